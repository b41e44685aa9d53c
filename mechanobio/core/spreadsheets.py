"""Tables of numbers, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.errors import InputError
from mechanobio.core.text import read_text
from mechanobio.core.units import Unit

type Columns = str | PathLike[str] | Mapping[str, Any]
"""A CSV file, or columns by name, such as a pandas DataFrame."""

LARGEST_TABLE = 50 * 2**20  # bytes
_HEADER_WITHIN = 50  # lines
_HEADING = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]]|(?:\bin )?(%))?", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_UNIT_IN_WORDS = re.compile(r"(hour|day|week|month|year|percent)s?", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()


def _unit_after(name: str, heading: str) -> str | None:
    """In brackets, or a bare percent sign. None if the heading is not of that name."""
    heading, wanted = heading.strip()[:200], _plain(name)
    # A name may have brackets of its own, as Mg(OH)2 does.
    for start in (0, max(heading.rfind("("), heading.rfind("["), 0)):
        match = _HEADING.fullmatch(heading, start)
        assert match
        if _plain(heading[: match.end(1)]) == wanted:
            return match[2] or match[3] or ""
    return "" if heading.endswith((")", "]")) and _plain(heading) == wanted else None


def find_header(text: str, score: Callable[[list[str]], int]) -> tuple[int, int, str]:
    """The best score of a line near the top, how many lines are above it, and its separator."""
    found = [
        (score(row), -number, separator)
        for separator in "\t,;"
        for number, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN])
        for row in csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    ]
    best, below, separator = max(found, default=(0, 0, ","))
    return best, -below, separator


@dataclass(frozen=True)
class Spreadsheet:
    """Names are matched whatever their case and punctuation."""

    source: str
    headings: list[str]
    rows: dict[int, list[str]]
    """By line number."""
    separator: str = ","

    @classmethod
    def read(cls, path: Path, expected: Iterable[str]) -> "Spreadsheet":
        """The header is the first line that has the most of the `expected` names."""
        text, names = read_text(path, LARGEST_TABLE), list(expected)
        matches, above, separator = find_header(
            text,
            lambda row: sum(
                any(_unit_after(name, cell) is not None for cell in row) for name in set(names)
            ),
        )
        if not matches:
            raise InputError(
                f"{path}: no line near the top names a column {' or '.join(map(repr, names))}"
            )
        return cls.parse(str(path), text, above, separator)

    @classmethod
    def parse(cls, source: str, text: str, above: int, separator: str) -> "Spreadsheet":
        """`above` is the number of lines before the header."""
        reader = csv.reader(
            io.StringIO(text.split("\n", above)[-1]), delimiter=separator, skipinitialspace=True
        )
        try:
            headings = next(reader)
            rows = {}
            for row in reader:
                if any(map(str.strip, row)):
                    rows[reader.line_num + above] = row
        except csv.Error as error:
            raise InputError(f"{source}: line {reader.line_num + above}: {error}") from None
        for line, row in rows.items():
            if any(map(str.strip, row[len(headings) :])):
                raise InputError(
                    f"{source}: line {line} has more cells than the header (decimal commas?)"
                )
        if not rows:
            raise InputError(f"{source}: has no rows below its header")
        return cls(source, headings, rows, separator)

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[object]], source: str) -> "Spreadsheet":
        """From Python, such as a pandas DataFrame."""
        cells = [
            [str(value) for value in np.atleast_1d(np.asarray(columns[name]))] for name in columns
        ]
        if len(set(map(len, cells))) != 1 or not cells[0]:
            raise InputError(f"{source}: its columns should have one length, and not be empty")
        rows = dict(enumerate(map(list, zip(*cells, strict=True)), start=1))
        return cls(source, list(map(str, columns)), rows)

    @classmethod
    def given(cls, table: Columns, expected: Iterable[str]) -> "Spreadsheet":
        if isinstance(table, str | PathLike):
            return cls.read(Path(table), expected)
        return cls.of(table, "the table")

    def has(self, name: str) -> bool:
        return any(_unit_after(name, heading) is not None for heading in self.headings)

    def words(self, name: str) -> list[str]:
        column = self._column(name)
        return [row[column].strip() if column < len(row) else "" for row in self.rows.values()]

    def written_unit(self, name: str) -> str:
        """That of the heading, or else the percent sign of the cells."""
        signed = any(cell.endswith("%") for cell in self.words(name))
        return self._heading_unit(name) or "%" * signed

    def numbers(self, name: str, unit: str, like: str | None = None) -> NDArray[np.float64]:
        """In `unit`. A column with none is taken to have that of the column `like`, or `unit`."""
        cells = [
            cell.replace("\N{MINUS SIGN}", "-").removesuffix("%").rstrip()
            for cell in self.words(name)
        ]
        for line, cell in zip(self.rows, cells, strict=True):
            if not _NUMBER.fullmatch(cell) or not np.isfinite(float(cell.replace(",", "."))):
                raise self.fault(
                    line, name, f"{cell[:40]!r} is not a number" if cell else "is empty"
                )
        commas = {line: cell for line, cell in zip(self.rows, cells, strict=True) if "," in cell}
        unclear = self.separator != ";" and all(map(_COULD_BE_THOUSANDS.fullmatch, commas.values()))
        if commas and (unclear or any("." in cell for cell in cells)):
            line, cell = next(iter(commas.items()))
            raise self.fault(
                line,
                name,
                f"the comma in {cell!r} could mark decimals or thousands; use decimal points",
            )

        self._check_percent_signs(name)
        written = self.written_unit(name)
        if like and not written:
            written = self._heading_unit(like)
            if written != self.written_unit(like):  # a spreadsheet formats each column alone
                raise InputError(
                    f"{self.source}: column {name}: has no unit, but {like} is in %; "
                    f"head it '{name} (%)' or '{name} (1)'"
                )
        return self._factor(name, written, unit) * np.array(
            [float(cell.replace(",", ".")) for cell in cells]
        )

    def fault(self, line: int, name: str, cause: str) -> InputError:
        return InputError(f"{self.source}: line {line}, column {name}: {cause}")

    def _heading_unit(self, name: str) -> str:
        return _unit_after(name, self.headings[self._column(name)]) or ""

    def _check_percent_signs(self, name: str) -> None:
        heading = self._heading_unit(name)
        signed = [cell.endswith("%") for cell in self.words(name)]
        if not any(signed) or heading.casefold() in ("%", "percent"):
            return
        if heading:
            line = list(self.rows)[signed.index(True)]
            raise self.fault(line, name, f"is in %, but its heading says {heading}")
        if not all(signed):
            line = list(self.rows)[signed.index(False)]
            raise self.fault(line, name, "has no %, though other cells have; give it to all")

    def _factor(self, name: str, written: str, unit: str) -> float:
        if written.replace(" ", "") in ("", "-", unit.replace(" ", "") or "1"):
            return 1.0
        # Case tells symbols apart, as mPa from MPa, but not words such as "Days".
        spelled = written.lower() if _UNIT_IN_WORDS.fullmatch(written) else written
        try:
            return Unit(unit).convert(f"1 {spelled}")
        except ValueError as error:
            if written.casefold() == unit.casefold():  # a header in capitals
                return 1.0
            expected = f"; the model's is {unit}" if unit else ""
            raise InputError(f"{self.source}: column {name}: {error}{expected}") from None

    def _column(self, name: str) -> int:
        columns = [
            index
            for index, heading in enumerate(self.headings)
            if _unit_after(name, heading) is not None
        ]
        if len(columns) != 1:
            count = "more than one column" if columns else "no column"
            raise InputError(
                f"{self.source}: has {count} {name!r}; "
                f"its columns are {', '.join(self.headings)[:300]}"
            )
        return columns[0]


def as_text(cell: object) -> object:
    """A cell that a spreadsheet will not take for a formula."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        else cell
    )
