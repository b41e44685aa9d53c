"""What T cells do to tumour cells, and tumour cells to them."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import CONTACT, STEP, T_CELL, Agents, Rules
from mechanobio.models.tumour.bins import Bins, window
from mechanobio.models.tumour.kernels import subroutine
from mechanobio.models.tumour.outline import Outline

_ENTRY_DISTANCE, _ENTRY_DECAY = 200.0, 0.023021
_INFLUENCE_DECAY = 6.9063  # over the influence radius
_INFLUENCE_RANGE = 1.5  # influence radii, where one T cell's is 3e-5
_ENTRIES = 4096

# 1 - P(I) is the exponential of -STEP times the sum of this over T cells. It is by distance.
_HAZARD = -np.log1p(
    -np.exp(-_INFLUENCE_DECAY * _INFLUENCE_RANGE * (np.arange(_ENTRIES + 1) + 0.5) / _ENTRIES)
)
_HAZARD[-1] = 0


@subroutine
def recruits(count: int, outline: Outline, rules: Rules, random: Generator) -> Agents:
    """Each enters on the ray through an edge cell."""
    cells: Agents = np.empty(count, T_CELL)
    for cell in cells:
        radius, x, y = outline.edge[int(random.random() * len(outline.edge))]
        radius += max(_ENTRY_DISTANCE, random.standard_exponential() / _ENTRY_DECAY)
        cell.x, cell.y = outline.x + radius * x, outline.y + radius * y
        cell.depth, cell.active = abs(rules.depth_spread * random.standard_normal()), True
    return cells


@compiled
def interact(
    tumour: Agents, t_cells: Agents, bins: Bins, rules: Rules, random: Generator
) -> NDArray[np.bool_]:
    """Influence, suppression, PD-L1 and killing, in that order. Returns who was killed."""
    exposure = _exposure(tumour, t_cells, bins, rules)
    killed, touched = np.zeros(len(tumour), np.bool_), np.empty(len(tumour), np.int64)
    for cell in t_cells:
        if not cell.active:
            continue
        count = _find_touched(tumour, bins, cell.x, cell.y, touched)
        escapes = 1.0
        for other in touched[:count]:
            escapes *= 1 - tumour[other].pdl1
        if escapes < 1 and random.random() >= escapes**STEP:
            cell.active = False
            continue
        for other in touched[:count]:
            killed[other] |= random.random() < rules.kill
    for index, target in enumerate(tumour):
        if exposure[index] and random.standard_exponential() < STEP * exposure[index]:
            target.pdl1 = min(target.pdl1 + rules.pdl1_increment, rules.pdl1_maximum)
    return killed


@subroutine
def _exposure(tumour: Agents, t_cells: Agents, bins: Bins, rules: Rules) -> Array:
    exposure, starts = np.zeros(len(tumour)), bins.starts
    if not rules.pdl1_increment:
        return exposure
    reach = _INFLUENCE_RANGE * rules.influence_radius
    entries_a_length = _ENTRIES / reach
    for cell in t_cells:
        if cell.active:
            rows, width = window(bins, cell.x, cell.y, reach)
            for row in rows:
                for other in range(np.uint32(starts[row]), np.uint32(starts[row + width])):
                    gap = np.sqrt((tumour[other].x - cell.x) ** 2 + (tumour[other].y - cell.y) ** 2)
                    exposure[other] += _HAZARD[np.uint32(min(gap * entries_a_length, _ENTRIES))]
    return exposure


@subroutine
def _find_touched(tumour: Agents, bins: Bins, x: float, y: float, found: NDArray[np.int64]) -> int:
    """List the living tumour cells that a T cell touches, and count them."""
    (rows, width), count = window(bins, x, y, CONTACT), 0
    for row in rows:
        for other in range(bins.starts[row], bins.starts[row + width]):
            cell = tumour[other]
            if not cell.dead and (cell.x - x) ** 2 + (cell.y - y) ** 2 <= CONTACT**2:
                found[count] = other
                count += 1
    return count
