"""The connected pieces of a mask, found in place: an array of labels would take four times more."""

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Mask
from mechanobio.core.cache import compiled

type Marks = NDArray[np.uint8]

NEGLIGIBLE = 0.01
"""The share of the largest piece's volume below which a piece is noise."""

_EMPTY, _SOLID, _VISITED = 0, 1, 2


def drop_specks(mask: Mask) -> int:
    """Clear the negligible pieces, and count the rest. Voxels that share a corner are connected."""
    return _drop_specks(mask.view(np.uint8), corners=1)


def outside(mask: Mask) -> Mask:
    """Overwrite a mask that has an empty border with what the border reaches through faces."""
    marks = mask.view(np.uint8)
    _flood(marks, (0, 0, 0), np.uint8(_EMPTY), np.uint8(_VISITED), corners=0)
    marks //= _VISITED
    return mask


@compiled
def _drop_specks(marks: Marks, corners: int) -> int:
    empty, solid, visited = np.uint8(_EMPTY), np.uint8(_SOLID), np.uint8(_VISITED)
    largest, pieces = 0, []
    for z in range(marks.shape[0]):
        for y in range(marks.shape[1]):
            for x in range(marks.shape[2]):
                if marks[z, y, x] == solid:
                    size = _flood(marks, (z, y, x), solid, visited, corners)
                    largest = max(largest, size)
                    if size < NEGLIGIBLE * largest:
                        _flood(marks, (z, y, x), visited, empty, corners)
                    else:
                        pieces.append(((z, y, x), size))
    kept = 0
    for seed, size in pieces:
        keep = size >= NEGLIGIBLE * largest
        _flood(marks, seed, visited, solid if keep else empty, corners)
        kept += keep
    return kept


@compiled
def _flood(
    marks: Marks, seed: tuple[int, int, int], old: np.uint8, new: np.uint8, corners: int
) -> int:
    """Repaint a piece, one run along x at a time, and count its voxels. `corners` is 1 or 0."""
    pages, rows, columns = marks.shape
    size = 0
    front = [(seed[0], seed[1], *_paint_run(marks[seed[0], seed[1]], seed[2], old, new))]
    while front:
        behind, front = front, front[:0]
        for z, y, start, stop in behind:
            size += stop - start
            for k in range(max(z - 1, 0), min(z + 2, pages)):
                for j in range(max(y - 1, 0), min(y + 2, rows)):
                    if (k == z and j == y) or (k != z and j != y and not corners):
                        continue
                    row = marks[k, j]
                    first, last = max(start - corners, 0), min(stop + corners, columns)
                    if _holds(row[first:last], old):
                        for i in range(first, last):
                            if row[i] == old:
                                front.append((k, j, *_paint_run(row, i, old, new)))
    return size


@compiled
def _holds(run: Marks, mark: np.uint8) -> bool:
    """With no early exit this is vectorised, and most runs hold nothing new."""
    found = False
    for i in range(run.size):
        found |= run[i] == mark
    return found


@compiled
def _paint_run(row: Marks, at: int, old: np.uint8, new: np.uint8) -> tuple[int, int]:
    start = stop = at
    while stop < row.size and row[stop] == old:
        row[stop] = new
        stop += 1
    while start > 0 and row[start - 1] == old:
        start -= 1
        row[start] = new
    return start, stop
