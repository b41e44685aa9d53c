"""One step's motion: T cells migrate in every substep, and all cells push and pull."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import CONTACT, STEP, SUBSTEPS, T_RADIUS, TUMOUR_RADIUS, Agents
from mechanobio.models.tumour.bins import Bins, sort_into_bins, window
from mechanobio.models.tumour.kernels import subroutine
from mechanobio.models.tumour.migration import migrate
from mechanobio.models.tumour.outline import Outline

type Pairs = NDArray[np.uint32]

_SPRING, _DRAG, _ADHESION_DECAY = 50.0, 10.0, 12.0
_SUBSTEP = STEP / SUBSTEPS
_DIAMETER = 2 * TUMOUR_RADIUS
_RANGE = 1.5  # of adhesion, in diameters
_DRIFT = 3.0  # that is allowed for a tumour cell in a step. Forces that it misses are faint.
_NOISE = _SUBSTEP / _DRAG * np.sqrt(SUBSTEPS)  # all of a step's uniform kicks as one
_ENTRIES = 2048  # of the table, for each unit of (d / s)²


def _tabulated_pull() -> Array:
    """Force over distance, which depends only on the distance over the sum of the radii."""
    ratio = np.sqrt(np.maximum(np.arange(int(_RANGE**2 * _ENTRIES) + 2), 0.5) / _ENTRIES)
    adhesion = (ratio - 1) * np.exp(-_ADHESION_DECAY * (ratio - 1)) * (ratio < _RANGE)
    return _SPRING * np.where(ratio < 1, np.log10(ratio), adhesion) / ratio


_PULL = _tabulated_pull()


@subroutine
def _pull(squared_ratio: float) -> float:
    """Finite at 0, so coincident cells have no force until the noise parts them."""
    place = min(squared_ratio, _RANGE**2) * _ENTRIES
    entry = np.uint32(place)
    return _PULL[entry] + (place - entry) * (_PULL[entry + np.uint32(1)] - _PULL[entry])


@compiled
def tumour_pairs(tumour: Agents, bins: Bins) -> Pairs:
    """Those that may be within range during this step. The cells are in the bins' order."""
    reach, starts = _RANGE * _DIAMETER + _DRIFT, bins.starts
    pairs, count = np.empty((8 * len(tumour), 2), np.uint32), 0
    for one, cell in enumerate(tumour):
        rows, width = window(bins, cell.x, cell.y, reach)
        for row in rows:
            while count + starts[row + width] - starts[row] > len(pairs):
                pairs = _with_more_room(pairs)
            for other in range(max(starts[row], one + 1), starts[row + width]):
                pairs[count, 0], pairs[count, 1] = one, other
                count += (tumour[other].x - cell.x) ** 2 + (
                    tumour[other].y - cell.y
                ) ** 2 < reach**2
    return pairs[:count]


@subroutine
def _with_more_room(pairs: Pairs) -> Pairs:
    longer = np.empty((2 * len(pairs), 2), np.uint32)
    for pair in range(len(pairs)):
        longer[pair, 0], longer[pair, 1] = pairs[pair, 0], pairs[pair, 1]
    return longer


@compiled
def move(
    tumour: Agents,
    t_cells: Agents,
    bins: Bins,
    pairs: Pairs,
    outline: Outline,
    substeps_a_force: int,
    random: Generator,
) -> None:
    on_tumour, on_t = np.zeros((len(tumour), 2)), np.zeros((len(t_cells), 2))
    for _ in range(SUBSTEPS // substeps_a_force):
        migrate(t_cells, outline, substeps_a_force, random)
        _among_tumour_cells(tumour, pairs, on_tumour)
        _between_kinds(tumour, t_cells, bins, on_tumour, on_t)
        _among_t_cells(t_cells, on_t)
        _displace(tumour, on_tumour, substeps_a_force)
        _displace(t_cells, on_t, substeps_a_force)
    _add_random_motion(tumour, random)
    _add_random_motion(t_cells, random)


@subroutine
def crowding(tumour: Agents, pairs: Pairs) -> Array:
    """Each tumour cell's summed overlap with the others."""
    overlaps = np.zeros(len(tumour))
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        squared = (tumour[other].x - tumour[one].x) ** 2 + (tumour[other].y - tumour[one].y) ** 2
        overlap = max(_DIAMETER - np.sqrt(squared), 0)
        overlaps[one] += overlap
        overlaps[other] += overlap
    return overlaps


@subroutine
def _among_tumour_cells(tumour: Agents, pairs: Pairs, forces: Array) -> None:
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        dx, dy = tumour[other].x - tumour[one].x, tumour[other].y - tumour[one].y
        _exert(_pull((dx * dx + dy * dy) * (1 / _DIAMETER**2)), dx, dy, forces, one, forces, other)


@subroutine
def _between_kinds(
    tumour: Agents, t_cells: Agents, bins: Bins, on_tumour: Array, on_t: Array
) -> None:
    starts = bins.starts
    for one, cell in enumerate(t_cells):
        rows, width = window(bins, cell.x, cell.y, CONTACT + _DRIFT)
        for row in rows:
            for other in range(np.uint32(starts[row]), np.uint32(starts[row + width])):
                dx, dy = tumour[other].x - cell.x, tumour[other].y - cell.y
                squared = (dx * dx + dy * dy) * (1 / CONTACT**2)
                if squared < 1:
                    _exert(_pull(squared), dx, dy, on_t, one, on_tumour, other)


@subroutine
def _among_t_cells(t_cells: Agents, forces: Array) -> None:
    bins, order = sort_into_bins(t_cells)
    starts = bins.starts
    for place, one in enumerate(order):
        cell = t_cells[one]
        rows, width = window(bins, cell.x, cell.y, 2 * T_RADIUS)
        for row in rows:
            for later in range(max(starts[row], place + 1), starts[row + width]):
                other = order[later]
                dx, dy = t_cells[other].x - cell.x, t_cells[other].y - cell.y
                squared = (dx * dx + dy * dy) * (1 / (2 * T_RADIUS) ** 2)
                if squared < 1:
                    _exert(_pull(squared), dx, dy, forces, one, forces, other)


@subroutine
def _exert(
    pull: float, dx: float, dy: float, on_one: Array, one: int, on_other: Array, other: int
) -> None:
    on_one[one, 0] += pull * dx
    on_one[one, 1] += pull * dy
    on_other[other, 0] -= pull * dx
    on_other[other, 1] -= pull * dy


@subroutine
def _displace(agents: Agents, forces: Array, substeps: int) -> None:
    """It uses the forces up."""
    for index, agent in enumerate(agents):
        agent.x += substeps * _SUBSTEP / _DRAG * forces[index, 0]
        agent.y += substeps * _SUBSTEP / _DRAG * forces[index, 1]
        forces[index, 0] = forces[index, 1] = 0


@subroutine
def _add_random_motion(agents: Agents, random: Generator) -> None:
    for agent in agents:
        agent.x += _NOISE * (2 * random.random() - 1)
        agent.y += _NOISE * (2 * random.random() - 1)
