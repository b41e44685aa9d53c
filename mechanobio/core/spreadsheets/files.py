"""A table's headings and cells, from text with any separator or from an Excel workbook."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from zipfile import ZipFile

import pandas as pd

from mechanobio.core.text import listing, open_text

type Score = Callable[[list[str]], int]
"""How much a row looks like the header."""

GAPS = ["", "-", "\N{EN DASH}", "#N/A", "N/A", "n/a", "NA", "NaN", "nan", "null", "NULL", "None"]
GAPS += ["n.d.", "n.a.", "ND", "nd"]
THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}(?:,\d{3})*\.)|\.(?=\d{3}(?:\.\d{3})*,)|[\xa0\u202f'])")
"""A mark that can only group digits, as in 1,200.5."""
NUMBER = re.compile(
    rf"[-+\N{{MINUS SIGN}}]?(?:\d+(?:{THOUSANDS.pattern}\d{{3}})*[.,]?\d*|[.,]\d+)"
    r"(?:[eE][+-]?\d+)?\s?%?"
)
COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
MOST_CELLS = 50_000_000
LARGEST_WORKBOOK = 200 * 2**20  # bytes, unpacked
_BRACKETS = str.maketrans("\uff08\uff09", "()")  # as East Asian keyboards type them
_HEADER_WITHIN, _TOP = 50, 2**19  # rows, and characters


class _Header(NamedTuple):
    score: int
    height: int
    """Minus the number of rows above it."""
    separator: str


class TableFile:
    """Raises `ValueError`. A workbook's sheet is the one with the header, or is `FILE:SHEET`."""

    def __init__(self, path: Path, score: Score, largest: int) -> None:
        name, *sheet = re.split(r"(?i)(?<=\.xls[xm]):", str(path), maxsplit=1)
        path = Path(name).expanduser()
        if path.stat().st_size > largest or not path.is_file():
            raise ValueError(f"should be a file of at most {largest >> 20:,} MiB")
        self.left: list[str] = []
        self._open: Callable[[], TextIO] = partial(open_text, path)
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            self._open = partial(io.StringIO, self._sheet(path, next(iter(sheet), None), score))
        with self._open() as file:
            text = file.read(_TOP) + file.readline(_TOP)
        if "\0" in text:
            raise ValueError("is not UTF-8 text or an .xlsx workbook; save it as one of those")
        header = _find_header(text, score)
        self.found, self._separator = header.score > 0, header.separator
        reader = _rows(text, self._separator)
        numbered = ((reader.line_num, row) for row in islice(reader, -header.height, None))
        rows = [
            (line, [each.strip() for each in row]) for line, row in numbered if "".join(row).strip()
        ]
        if len(rows) < 2:
            raise ValueError("has no rows below its header" if rows else "is empty")
        self._take_headings(rows)
        cells = (cell for _, row in rows for cell in row if not COULD_BE_THOUSANDS.fullmatch(cell))
        marks = {*THOUSANDS.sub("", " ".join(filter(NUMBER.fullmatch, cells)))} & {*".,"}
        self.decimal = marks.pop() if len(marks) == 1 else "," if self._separator == ";" else "."
        """The decimal mark that its first rows show, or else the one that suits its separator."""

    def cells(
        self, numbers: Collection[int] = (), words: Collection[int] = (), rows: int | None = None
    ) -> pd.DataFrame:
        """By line and column, with NaN for a gap. By default all columns, as text."""
        chosen = [*numbers, *words]
        with self._open() as file, warnings.catch_warnings(action="ignore"):  # of mixed types
            for _ in range(self._above):
                file.readline()
            table = pd.read_csv(
                file,
                sep=self._separator,
                decimal=self.decimal if self.decimal != self._separator else ".",
                names=range(self._width),
                usecols=chosen or None,
                dtype=dict.fromkeys(words, object) if chosen else object,
                na_values=GAPS,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=rows or MOST_CELLS // self._width + 1,
            )
        _check_size(0 if chosen else table.size)
        return table.set_axis(table.index + self._above + 1).dropna(how="all")

    def _take_headings(self, rows: list[tuple[int, list[str]]]) -> None:
        """A merged heading covers the columns beside it, and a row of units or names joins it."""
        self._width, count = max(len(row) for _, row in rows), len(rows[0][1])
        _check_size(self._width * len(rows))
        columns = list(
            zip(*(row + [""] * (self._width - len(row)) for _, row in rows), strict=True)
        )
        for line, row in rows:
            if any(map(NUMBER.fullmatch, row[count:])):
                raise ValueError(f"line {line} has more cells than the header (decimal commas?)")
        numbers = list(filter(NUMBER.fullmatch, second := rows[1][1]))
        count_specimens = numbers == [str(n + 1) for n in range(len(numbers))] and not second[0]
        two_rows = (not numbers or (count_specimens and "" in rows[0][1][1:])) and any(
            below not in GAPS and any(map(NUMBER.fullmatch, cells)) for _, below, *cells in columns
        )
        self._above, self.headings, merged = rows[two_rows][0], [], ""
        for top, *cells in columns:
            top, below = re.sub(r"^Unnamed: \d+$", "", top), cells.pop(0) if two_rows else ""
            has_values = any(NUMBER.fullmatch(cell) or cell in GAPS[1:] for cell in cells)
            merged = top or (merged if has_values else "")
            below *= below not in GAPS and f"({below.strip('()')})" not in merged
            self.headings.append(" ".join(f"{merged} {below}".translate(_BRACKETS).split()))

    def _sheet(self, path: Path, name: str | None, score: Score) -> str:
        import openpyxl  # pandas would drop the format that makes 0.094 a percentage

        try:
            with ZipFile(path) as archive, warnings.catch_warnings(action="ignore"):
                if sum(each.file_size for each in archive.infolist()) > LARGEST_WORKBOOK:
                    raise ValueError(f"it unpacks to over {LARGEST_WORKBOOK >> 20} MiB")
                book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), True, data_only=True)
                sheets = {each.title: each for each in book.worksheets}
                tops = {
                    k: _as_tsv(v, _HEADER_WITHIN) for k, v in sheets.items() if name in (None, k)
                }
                scores = {title: _find_header(top, score).score for title, top in tops.items()}
                best = [title for title in scores if scores[title] == max(scores.values())]
                text = _as_tsv(sheets[best[0]], None) if best else ""
        except Exception as error:  # openpyxl lets the errors of zip and XML through
            raise ValueError(f"cannot be read as a workbook: {error}") from None
        if not best or (len(best) > 1 and scores[best[0]]):
            raise ValueError(f"choose a sheet from {listing(best or sheets)}, as {path.name}:SHEET")
        self.left.append(listing([title for title in sheets if title != best[0]], "sheets"))
        return text


def _rows(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _find_header(text: str, score: Score) -> _Header:
    """The first of the best rows near the top. If none scores, the widest, for an error to list."""
    found = [
        (score(row), len(row) * (not score(row)), -above, separator)
        for separator in "\t,;"
        for above, row in enumerate(islice(_rows(text[:100_000], separator), _HEADER_WITHIN))
    ]
    best, _, height, separator = max(found, default=(0, 0, 0, ","))
    return _Header(best, height, separator)


def _as_tsv(sheet: Any, rows: int | None) -> str:
    sheet.reset_dimensions()  # which some programs state wrongly
    cells = {
        (cell.row, cell.column): _as_shown(cell)
        for row in islice(sheet.iter_rows(), rows)
        for cell in row
        if cell.value is not None  # cells that are only formatted may reach the sheet's far corner
    }
    height, width = (max((place[axis] for place in cells), default=0) for axis in (0, 1))
    _check_size(height * width)
    lines = ([cells.get((y + 1, x + 1)) for x in range(width)] for y in range(height))
    csv.writer(text := io.StringIO(), "excel-tab").writerows(lines)
    return text.getvalue()


def _as_shown(cell: Any) -> object:
    is_percentage = "%" in re.sub(r'".*?"|\\.', "", cell.number_format)  # and not a quoted sign
    scaled = is_percentage and type(cell.value) in (int, float)
    return f"{100 * cell.value:.14g}%" if scaled else cell.value


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"its rows and columns span over {MOST_CELLS:,} cells")
