"""A table too large to hold, of which a few columns are read."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.core.spreadsheets import Spreadsheet, find_header

MOST_CELLS = 10_000_000
LARGEST_FILE = 16 * 2**30  # bytes
_TOP = 2**19  # characters
_MISSING = ["", "#N/A", "N/A", "n/a", "NA", "NaN", "nan", "null", "NULL", "None", "-"]
# Java on Windows writes the µ of a heading in the system's code page. No number is affected.
_ENCODING, _UNDECODABLE = "utf-8-sig", "replace"


class LargeTable:
    """`top` has the headings and the first rows. Columns go by their index."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool]) -> None:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"may have at most {LARGEST_FILE >> 30} GiB; export fewer columns")
        with path.open(encoding=_ENCODING, errors=_UNDECODABLE) as file:
            text = file.read(_TOP)
        if "\0" in text:
            raise ValueError("is neither UTF-8 text nor a TIFF, PNG or JPEG; save it as one")
        if not text.strip():
            raise ValueError("is empty")
        if len(text) == _TOP:
            text = text.rpartition("\n")[0]
        found, above, separator = find_header(text, is_header)
        if not found:  # the widest line, so that an error can list the columns
            _, above, separator = find_header(text, len)
        self._path, self._above = path, above
        self.top = Spreadsheet.parse(str(path), text, above, separator)
        self.headings = [heading.strip() for heading in self.top.headings]

    def first_values(self, column: int) -> list[str]:
        """Without the missing ones."""
        cells = (row[column].strip() for row in self.top.rows.values() if column < len(row))
        return [cell for cell in cells if cell not in _MISSING]

    def read(self, numbers: Iterable[int], words: Iterable[int]) -> pd.DataFrame:
        """Indexed by line. Words are categories, and `self.numbers` finishes the others."""
        numbers, words = set(numbers), set(words)
        values = [value for column in numbers for value in self.first_values(column)]
        # A comma that three digits do not follow can only be a decimal one.
        decimal_commas = any(re.search(r",(\d\d?|\d{4,})$", value) for value in values)
        with self._path.open(encoding=_ENCODING, errors=_UNDECODABLE) as file:
            for _ in range(self._above):
                file.readline()
            chunks = pd.read_csv(
                file,
                sep=self.top.separator,
                decimal="," if decimal_commas and self.top.separator != "," else ".",
                header=0,
                names=list(map(str, range(len(self.headings)))),
                index_col=False,
                usecols=list(map(str, numbers | words)),
                dtype=dict.fromkeys(map(str, words), str),
                na_values=_MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=MOST_CELLS + 1,
                chunksize=2**21 // len(self.headings) + 1,
                low_memory=False,
            )
            rows = pd.concat(chunks).rename(columns=int)
        if len(rows) > MOST_CELLS:
            raise ValueError(f"may have at most {MOST_CELLS:,} rows")
        for column in words - numbers:
            rows[column] = renamed(rows[column].fillna("").astype("category"), str.strip)
        rows.index += self._above + 2
        return rows

    def numbers(self, rows: pd.DataFrame, column: int) -> NDArray[np.float64]:
        """NaN where one is missing."""
        cells = rows[column]
        if cells.dtype.kind in "iuf" and not np.isinf(cells).any():
            return cells.to_numpy(float, copy=True)
        written = cells.dropna().astype(str).str.strip()
        written = written[~written.isin(_MISSING)]
        name = re.sub(r"[][()%]", "", self.headings[column])  # a unit is not converted here
        lines = {line: [cell] for line, cell in written.items()}
        values = Spreadsheet(self.top.source, [name], lines, self.top.separator).numbers(name, "")
        return pd.Series(values, written.index).reindex(rows.index).to_numpy(float, copy=True)


def renamed(words: pd.Series, rename: Callable[[str], str]) -> pd.Series:
    """Of categories, so that each distinct word is looked at once."""
    words = words.cat.remove_unused_categories()
    codes, names = pd.factorize(np.array([rename(word) for word in words.cat.categories], object))
    return pd.Series(pd.Categorical.from_codes(codes[words.cat.codes], names), words.index)


def joined(columns: list[pd.Series], separator: str) -> pd.Series:
    """Each row's words, as categories."""
    whole, *others = columns
    for other in others:
        before, after = list(whole.cat.categories), list(other.cat.categories)
        pairs = whole.cat.codes.astype(np.int64) * len(after) + other.cat.codes
        names = {
            pair: separator.join(
                filter(None, [before[pair // len(after)], after[pair % len(after)]])
            )
            for pair in pairs.unique()
        }
        whole = pairs.map(names).astype("category")
    return whole
