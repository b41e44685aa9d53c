"""Cell lists: agents sorted into the squares of a grid, row by row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import Agents
from mechanobio.models.tumour.kernels import subroutine

_SMALLEST_BIN = 16.0


class Bins(NamedTuple):
    left: float
    bottom: float
    per_length: float
    columns: int
    rows: int
    starts: NDArray[np.int32]
    """Where each bin starts among the sorted agents."""


@compiled
def sort_into_bins(agents: Agents) -> tuple[Bins, NDArray[np.int32]]:
    """The bins, of which there are about as many as agents, and the order that sorts them."""
    count = len(agents)
    left = right = agents[0].x if count else 0.0
    bottom = top = agents[0].y if count else 0.0
    for agent in agents:
        left, right = min(left, agent.x), max(right, agent.x)
        bottom, top = min(bottom, agent.y), max(top, agent.y)
    per_length = 1 / max(_SMALLEST_BIN, np.sqrt((right - left) * (top - bottom) / (2 * count + 1)))
    columns, rows = int((right - left) * per_length) + 1, int((top - bottom) * per_length) + 1

    keys, starts = np.empty(count, np.int32), np.zeros(columns * rows + 2, np.int32)
    for index, agent in enumerate(agents):
        row, column = int((agent.y - bottom) * per_length), int((agent.x - left) * per_length)
        keys[index] = row * columns + column
        starts[keys[index] + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    order = np.empty(count, np.int32)
    for index in range(count):
        order[starts[keys[index] + 1]] = index
        starts[keys[index] + 1] += 1
    return Bins(left, bottom, per_length, columns, rows, starts), order


@subroutine
def window(bins: Bins, x: float, y: float, reach: float) -> tuple[range, int]:
    """The first bin of each row that is within reach of a point, and how many follow it."""
    first_column = max(int(np.floor((x - reach - bins.left) * bins.per_length)), 0)
    first_row = max(int(np.floor((y - reach - bins.bottom) * bins.per_length)), 0)
    width = (
        min(int(np.floor((x + reach - bins.left) * bins.per_length)) + 1, bins.columns)
        - first_column
    )
    end_row = min(int(np.floor((y + reach - bins.bottom) * bins.per_length)) + 1, bins.rows)
    end = end_row * bins.columns if width > 0 else 0
    return range(first_row * bins.columns + first_column, end, bins.columns), width
