"""Exact distances on a grid whose planes are spread over the ranks, one axis at a time."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled


def depths(inside: NDArray[np.bool_], spacing: Array, comm: MPI.Intracomm) -> NDArray[np.float32]:
    """From the nearest node that is not inside, as none beyond the grid is."""
    squares = inside * (inside.shape[2] * spacing[2]) ** 2
    for axis in (2, 1):
        if np.isfinite(spacing[axis]):
            squares = _along(axis, squares, spacing[axis])
    # For the first axis, each rank trades its planes for some whole columns, and back.
    parts = comm.alltoall(np.array_split(squares, comm.size, axis=2))
    ends = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
    columns = np.sqrt(_along(0, np.concatenate(parts), spacing[0])).astype(np.float32)
    return np.concatenate(comm.alltoall(np.split(columns, ends)), axis=2)


def _along(axis: int, squares: Array, spacing: float) -> Array:
    lines = np.ascontiguousarray(np.moveaxis(squares, axis, -1))
    count = lines.shape[-1] + 2
    scratch = np.zeros(count), np.empty(count + 1), np.empty(count, np.int64)
    _lower_envelopes(lines.reshape(-1, count - 2), spacing**2, *scratch)
    return np.moveaxis(lines, -1, axis)


@compiled
def _lower_envelopes(
    lines: Array, step: float, heights: Array, starts: Array, lowest: NDArray[np.int64]
) -> None:
    """Felzenszwalb and Huttenlocher's: of a parabola on each value, and on a 0 beyond each end."""
    length = lines.shape[1]
    for line in range(len(lines)):
        for node in range(length):
            heights[node + 1] = lines[line, node]
        top, lowest[0], starts[0] = 0, 0, -np.inf
        for node in range(1, length + 2):
            while True:
                other = lowest[top]
                rise = (heights[node] - heights[other]) / (step * (node - other))
                crossing = (rise + node + other) / 2
                if crossing > starts[top]:
                    break
                top -= 1
            top += 1
            lowest[top], starts[top] = node, crossing
        for node in range(length, 0, -1):
            while starts[top] > node:
                top -= 1
            lines[line, node - 1] = heights[lowest[top]] + step * (node - lowest[top]) ** 2
