"""Equal rows of an array, found by sorting one integer key. `np.unique(axis=0)` is far slower."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices

ABSENT = -1
_MOST_KEYS = 2**62


def first_equal(rows: NDArray[Any]) -> Indices:
    """For each row, the index of the first that equals it."""
    ranks, count = _ranks(_keys(rows))
    first = np.full(count, len(rows))
    np.minimum.at(first, ranks, np.arange(len(rows)))
    return first[ranks]


def distinct_rows(rows: NDArray[Any]) -> tuple[Indices, Indices]:
    """The indices of the distinct rows, in order of appearance, and each row's place among them."""
    first = first_equal(rows)
    is_new = first == np.arange(len(first))
    return np.flatnonzero(is_new), (np.cumsum(is_new) - 1)[first]


def find_rows(rows: NDArray[Any], among: NDArray[Any]) -> Indices:
    """For each of `rows`, the index of the first equal row of `among`, or `ABSENT`."""
    found = first_equal(np.vstack([among, rows]))[len(among) :]
    return np.where(found < len(among), found, ABSENT)


def _keys(rows: NDArray[Any]) -> Indices:
    """Each column is a digit. Keys are replaced by their ranks before they would overflow."""
    keys, count = np.zeros(len(rows), np.int64), 1
    for column in rows.T:
        is_index = column.dtype.kind == "i" and column.min(initial=0) >= 0
        digits, base = column, int(column.max(initial=0)) + 1 if is_index else _MOST_KEYS
        if base > 2**31:
            digits, base = _ranks(column)
        if count * base > _MOST_KEYS:
            keys, count = _ranks(keys)
        keys, count = keys * base + digits, count * base
    return keys


def _ranks(values: NDArray[Any]) -> tuple[Indices, int]:
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks, len(distinct)
