"""Tables of numbers, as people and spreadsheets save them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mechanobio.core.arrays import Array
from mechanobio.core.errors import InputError
from mechanobio.core.reading import errors_named_after, report_reading
from mechanobio.core.spreadsheets.files import (
    COULD_BE_THOUSANDS,
    GAPS,
    NUMBER,
    THOUSANDS,
    TableFile,
)
from mechanobio.core.spreadsheets.headings import Column, after, columns_of, factor
from mechanobio.core.text import listing

type Columns = str | PathLike[str] | Mapping[str, Any]
"""A CSV or .xlsx file, or columns by name, such as a pandas DataFrame."""

LARGEST_TABLE = 50 * 2**20  # bytes
_UNAMBIGUOUS = "save it as .xlsx, or with commas between cells and points for decimals"
_ONLY_NUMBERS = "put a unit in the heading, an sd in its own column, and nothing for a gap"
_LONGEST_FOOTNOTE = 50  # rows
_MEAN = r"mean|average|avg|median"
_SPREAD = r"s\W*d|s\W*e\W*m|st(an)?d?(ard)?\W*(dev|err)\w*|std|cv|total"
_SUMMARY, _LESSER = (
    re.compile(rf"(?i)({words})\W*(\(.*\))?")
    for words in (f"{_MEAN}|{_SPREAD}", "min|max|(?-i:n)|se|sum")
)
_NEARLY_A_NUMBER = re.compile(rf"\s*{NUMBER.pattern}\s?\S{{0,3}}\s*")
_MOST_UNLIKE = 3  # the ratio beyond which columns with no names of their own are not replicates


@dataclass(frozen=True)
class Spreadsheet:
    source: str
    headings: list[str]
    cells: pd.DataFrame
    """By line and by the column's place, with NaN for a gap."""
    decimal: str = "."
    left: list[str] = field(default_factory=list)
    """What is not used, in words."""
    used: set[int] = field(default_factory=set)

    @classmethod
    def given(cls, table: Columns, expected: Iterable[str]) -> "Spreadsheet":
        """A file's header is the first line that has the most of the `expected` names."""
        if not isinstance(table, str | PathLike):
            return cls._of_columns(table)
        names = list(dict.fromkeys(expected))
        with errors_named_after(table):
            file = TableFile(
                Path(table),
                lambda row: sum(any(after(name, cell) for cell in row) for name in names),
                LARGEST_TABLE,
            )
            if not file.found:
                wanted = " or ".join(map(repr, names))
                raise ValueError(f"no line near the top names a column {wanted}")
            return cls.of_file(str(table), file, file.cells())

    @classmethod
    def _of_columns(cls, table: Any) -> "Spreadsheet":
        if isinstance(table, pd.DataFrame) and any(table.index.names):
            table = table.reset_index(allow_duplicates=True)
        columns = [np.atleast_1d(np.asarray(values)) for _, values in table.items()]
        if len({each.shape for each in columns}) != 1 or not 0 < columns[0].size == len(columns[0]):
            raise InputError("the table: its columns should have one length, and not be empty")
        cells = pd.DataFrame(dict(enumerate(columns)), range(1, len(columns[0]) + 1))
        headings = [" ".join(map(str, np.atleast_1d(name))).strip() for name in table]
        return cls("the table", headings, cells.mask(cells.isin(GAPS)))

    @classmethod
    def of_file(cls, source: str, file: TableFile, cells: pd.DataFrame) -> "Spreadsheet":
        """Without its footnotes, which are the last rows that have no number."""
        last = cells.tail(_LONGEST_FOOTNOTE)
        numeric = last.map(lambda cell: bool(_NEARLY_A_NUMBER.fullmatch(str(cell)))).any(axis=1)
        notes = cells.index > (last.index[numeric].max() if numeric.any() else np.inf)
        sheet = cls(source, file.headings, cells, file.decimal, [*file.left])
        return sheet.without(notes, "footnotes")

    def without(self, rows: Any, what: str) -> "Spreadsheet":
        """The rows that are not marked. The others are noted as left."""
        if not len(lines := self.cells.index[np.asarray(rows)]):
            return self
        if len(lines) == len(self.cells):
            raise InputError(f"{self.source}: it has nothing but {what}")
        where = f"lines {listing(map(str, lines))}" if len(lines) <= 5 else f"{len(lines):,} rows"
        self.left.append(f"{what} ({where})".replace("lines", "line", len(lines) == 1))
        return replace(self, cells=self.cells[~np.asarray(rows)])

    def without_summaries(self, columns: Iterable[int]) -> "Spreadsheet":
        """Without the rows that any of these columns calls "Mean", "SD" and so on."""
        rows = np.zeros(len(self.cells), bool)
        for cells in (self.cells[at] for at in columns if self.cells[at].dtype.kind == "O"):
            words = {each: str(each).strip() for each in cells.unique()}
            if len(words) > 1 and any(map(_SUMMARY.fullmatch, words.values())):
                rows |= cells.isin(
                    [k for k, v in words.items() if _SUMMARY.fullmatch(v) or _LESSER.fullmatch(v)]
                ).to_numpy()
        return self.without(rows, "summaries")

    def has(self, name: str) -> bool:
        return bool(columns_of(name, self.headings, replicates=True))

    def column(self, name: str, replicates: bool = False) -> list[Column]:
        columns = columns_of(name, self.headings, replicates)
        if not columns or (len(columns) > 1 and not replicates):
            count = "more than one column" if columns else "no column"
            raise InputError(
                f"{self.source}: has {count} {name!r}; its columns are {listing(self.headings)}"
            )
        return columns

    def words(self, name: str) -> list[str]:
        return list(self.words_at(self.column(name)[0].at))

    def words_at(self, column: int) -> pd.Series:
        """As categories, with "" for a gap."""
        self.used.add(column)
        codes, words = pd.factorize(self.cells[column], use_na_sentinel=False)
        cleaned = ["" if pd.isna(word) else str(word).strip() for word in words]
        merged, names = pd.factorize(np.array(cleaned, object))
        return pd.Series(pd.Categorical.from_codes(merged[codes], names), self.cells.index)

    def numbers(self, name: str, unit: str, like: str | None = None) -> Array:
        """In `unit`. A column with none is taken to have that of the column `like`, or `unit`."""
        (column,) = self.column(name)
        if like and not self._unit_of(column):
            other = self.column(like, replicates=True)[0]
            if self._percent_signs(other).any():  # a spreadsheet formats each column alone
                raise InputError(
                    f"{self.source}: column {name}: has no unit, but {like} is in %; "
                    f"head it '{name} (%)' or '{name} (1)'"
                )
            column = column._replace(unit=other.unit)
        values = self._converted(column, name, unit)
        if np.isnan(values).any():
            raise self.fault(
                np.isnan(values).argmax(), name, "is empty; fill it in, and unmerge any cells"
            )
        return values

    def replicates(self, name: str, unit: str) -> pd.DataFrame:
        """Likewise, with NaN for a gap, and with a column for each specimen of a wide table."""
        columns = self.column(name, replicates=True)
        if len({bool(self._unit_of(column)) for column in columns}) > 1:
            raise InputError(
                f"{self.source}: only some columns of {name} have a unit; give it to all"
            )
        labels = [column.rest for column in columns]
        values = np.column_stack([self._converted(column, name, unit) for column in columns])
        sizes = np.nansum(np.abs(values[np.isfinite(values).all(axis=1)]), axis=0)
        if len({*labels}) < len(labels) and sizes.max() > _MOST_UNLIKE * sizes.min():
            raise InputError(
                f"{self.source}: the {len(labels)} columns under {name} are too unlike for "
                f"replicates; give each a heading, such as 'sd' or '{name} A'"
            )
        if len({*labels} - {""}) < len(labels):
            labels = [str(number + 1) for number in range(len(labels))]
        return pd.DataFrame(values, self.cells.index, labels if len(labels) > 1 else [""])

    def states_unit(self, name: str) -> bool:
        return bool(self._unit_of(self.column(name, replicates=True)[0]))

    def numbers_at(self, column: int, name: str) -> Array:
        """As they are written, with NaN for a gap."""
        self.used.add(column)
        cells = self.cells[column]
        if cells.dtype.kind in "iuf" and not np.isinf(cells).any():
            return cells.to_numpy(float, copy=True)
        text = cells.astype(str).where(cells.notna(), "").str.strip()
        text = text.mask(text.isin(GAPS), "")
        plain = (
            text.where(text.str.fullmatch(NUMBER), "nan")
            .str.rstrip(" %\xa0\u202f")
            .str.replace(THOUSANDS, "", regex=True)
        )
        values = plain.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-").to_numpy(float)
        if (wrong := ~np.isfinite(values) & (text != "")).any():
            cause = f"{text[wrong].iloc[0][:40]!r} is not a number; {_ONLY_NUMBERS}"
            raise self.fault(wrong.argmax(), name, cause)
        other, word = (",", "comma") if self.decimal == "." else (".", "point")
        if (marked := plain.str.contains(other, regex=False)).any() and (
            plain[marked].str.fullmatch(COULD_BE_THOUSANDS).all()
            or plain.str.contains(self.decimal, regex=False).any()
        ):
            cause = f"the {word} in {text[marked].iloc[0]!r} could mark decimals or thousands"
            raise self.fault(marked.argmax(), name, f"{cause}; {_UNAMBIGUOUS}")
        return values

    def fault(self, row: Any, name: str, cause: str) -> InputError:
        return InputError(f"{self.source}: line {self.cells.index[row]}, column {name}: {cause}")

    def report(self, taken: str) -> str:
        counts = Counter(self.headings[at] for at in sorted(self.used))
        used = listing((k + f" in {n} columns" * (n > 1) for k, n in counts.items()), "from")
        unused = (
            heading or f"number {at + 1}"
            for at, heading in enumerate(self.headings)
            if at not in self.used
            and (self.cells[at].notna().any() if at in self.cells else heading)
        )
        return report_reading(
            self.source, [f"{taken}, {used}"], [listing(unused, "columns"), *self.left]
        )

    def _percent_signs(self, column: Column) -> pd.Series:
        cells = self.cells[column.at].dropna()
        return cells.iloc[: 0 if cells.dtype.kind in "iuf" else None].astype(str).str.contains("%")

    def _unit_of(self, column: Column) -> str:
        return column.unit or "%" * bool(self._percent_signs(column).any())

    def _converted(self, column: Column, name: str, unit: str) -> Array:
        values, signed = self.numbers_at(column.at, name), self._percent_signs(column)
        if signed.any() and not column.unit.lower().endswith(("%", "percent")):
            row = self.cells.index.get_loc(signed.idxmax() if column.unit else signed.idxmin())
            if column.unit:
                raise self.fault(row, name, f"is in %, but its heading says {column.unit}")
            if not signed.all():
                raise self.fault(row, name, "has no %, though other cells have; give it to all")
        try:
            return values * factor(self._unit_of(column), unit)
        except ValueError as error:
            raise InputError(f"{self.source}: column {name}: {error}") from None


def as_text(cell: object) -> object:
    """A cell that a spreadsheet will not take for a formula."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        else cell
    )
