"""Finding rows of integers among millions, without sorting them."""

import numpy as np

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled

ABSENT = -1


class RowIndex:
    """A hash table of rows. `first` has, for each row, the first that equals it."""

    def __init__(self, rows: Indices) -> None:
        self._rows = np.ascontiguousarray(rows, np.int64)
        self._slots = np.full(1 << (3 * len(rows) // 2).bit_length(), ABSENT)
        self.first = _probe(self._rows, self._slots, self._rows, True)

    def find(self, rows: Indices) -> Indices:
        """The first row that equals each of these, or `ABSENT`."""
        return _probe(self._rows, self._slots, np.ascontiguousarray(rows, np.int64), False)

    def numbered(self) -> tuple[Indices, Indices]:
        """The distinct rows in their order of appearance, and each row's place among them."""
        new = self.first == np.arange(len(self.first))
        return np.flatnonzero(new), (np.cumsum(new) - 1)[self.first]


@compiled
def _probe(rows: Indices, slots: Indices, wanted: Indices, enter: bool) -> Indices:
    last_slot, width = len(slots) - 1, rows.shape[1]
    found = np.empty(len(wanted), np.int64)
    # Hashing in a pass of its own lets the processor wait for several slots at once.
    for row in range(len(wanted)):
        mixed = np.uint64(0)
        for column in range(width):
            mixed = (mixed ^ np.uint64(wanted[row, column])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        found[row] = mixed & np.uint64(last_slot)
    for row in range(len(wanted)):
        slot = found[row]
        while slots[slot] != ABSENT:
            column = 0
            while column < width and rows[slots[slot], column] == wanted[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & last_slot
        if enter and slots[slot] == ABSENT:
            slots[slot] = row
        found[row] = slots[slot]
    return found
