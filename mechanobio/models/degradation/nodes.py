"""A set of nodes, as runs in memory."""

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled

LONGEST_RUN = 512  # so that a run's neighbours stay in the processor's cache


class NodeSet:
    """A field has a value for every node of a slab, and a vector for these nodes alone."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        self.runs = _runs_of(mask.ravel())
        self.count = int((self.runs[:, 1] - self.runs[:, 0]).sum())

    def gather[T: np.generic](self, field: NDArray[T]) -> NDArray[T]:
        vector = np.empty(self.count, field.dtype)
        _gather(self.runs, field.ravel(), vector)
        return vector

    def scatter(self, vector: Array, field: Array, factor: float = 1.0) -> None:
        _scatter(self.runs, vector, field.ravel(), factor)

    def indices_of(self, chosen: NDArray[np.bool_]) -> Indices:
        """Where in a flattened field the chosen entries of a vector lie."""
        starts, stops = self.runs.astype(np.int64).T
        ends, places = np.cumsum(stops - starts), np.flatnonzero(chosen)
        return places + (stops - ends)[np.searchsorted(ends, places, side="right")]


@compiled
def _runs_of(mask: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Rows of a start and a stop, unsigned: numba's test for negative indices stops SIMD."""
    edges = 0
    for node in range(1, len(mask)):
        edges += mask[node] != mask[node - 1]
    runs = np.empty((edges // 2 + len(mask) // LONGEST_RUN + 2, 2), np.uint64)
    count = node = 0
    while node < len(mask):
        start, last = node, min(node + LONGEST_RUN, len(mask))
        while node < last and mask[node] == mask[start]:
            node += 1
        if mask[start]:
            runs[count, 0], runs[count, 1] = start, node
            count += 1
    return runs[:count]


@compiled
def _gather[T: np.generic](runs: NDArray[np.uint64], field: NDArray[T], vector: NDArray[T]) -> None:
    place = np.uint64(0)
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for node in range(length):
            vector[place + node] = field[start + node]
        place += length


@compiled
def _scatter(runs: NDArray[np.uint64], vector: Array, field: Array, factor: float) -> None:
    place = np.uint64(0)
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for node in range(length):
            field[start + node] = factor * vector[place + node]
        place += length
