"""The order of events in a step. Both of the paper's models are this one, with other rules on."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import TUMOUR_RADIUS, Agents, Rules
from mechanobio.models.tumour.bins import sort_into_bins
from mechanobio.models.tumour.immunity import interact, recruits
from mechanobio.models.tumour.kernels import subroutine, taken
from mechanobio.models.tumour.mechanics import crowding, move, tumour_pairs
from mechanobio.models.tumour.outline import Outline

_MOST_OVERLAP = 4.0  # that allows division


@compiled
def advance(
    tumour: Agents,
    t_cells: Agents,
    owed: float,
    outline: Outline,
    rules: Rules,
    steps: int,
    random: Generator,
) -> tuple[Agents, Agents, float]:
    """`owed` is the part of a T cell that recruitment carries over. It stops at extinction."""
    for _ in range(steps):
        if not len(tumour):
            break
        living = 0
        for cell in tumour:
            living += not cell.dead
        if len(t_cells) < rules.most_t_ratio * living:
            owed += rules.recruitment * living
            t_cells = _joined(t_cells, recruits(int(owed), outline, rules, random))
            owed %= 1

        bins, order = sort_into_bins(tumour)
        tumour = taken(tumour, order)
        t_cells = taken(t_cells, sort_into_bins(t_cells)[1])  # neighbours in memory too
        killed = interact(tumour, t_cells, bins, rules, random)
        pairs = tumour_pairs(tumour, bins)
        move(tumour, t_cells, bins, pairs, outline, rules.substeps_a_force, random)

        tumour = _live_and_die(tumour, killed, crowding(tumour, pairs), outline, rules, random)
        if rules.t_death:
            t_cells = _survivors(t_cells, rules.t_death, random)
    return tumour, t_cells, owed


@subroutine
def _live_and_die(
    tumour: Agents,
    killed: NDArray[np.bool_],
    overlaps: Array,
    outline: Outline,
    rules: Rules,
    random: Generator,
) -> Agents:
    """A cell that dies of age or hypoxia can still divide in that step, as in the original."""
    following, count = np.empty(2 * len(tumour), tumour.dtype), 0
    for index, cell in enumerate(tumour):
        if cell.dead or killed[index]:
            cell.dead = True
        else:
            squared = (cell.x - outline.x) ** 2 + (cell.y - outline.y) ** 2
            hypoxic = squared < rules.hypoxic_radius**2
            survives = (1 - rules.tumour_death) * (1 - hypoxic * rules.hypoxic_death)
            cell.dead = random.random() >= survives
            if overlaps[index] <= _MOST_OVERLAP and random.random() < rules.division:
                following[count] = cell
                daughter, x, y = following[count], random.random() - 0.5, random.random() - 0.5
                daughter.x += TUMOUR_RADIUS * x / np.sqrt(x * x + y * y)
                daughter.y += TUMOUR_RADIUS * y / np.sqrt(x * x + y * y)
                daughter.dead = False
                count += 1
        following[count] = cell
        count += rules.keeps_dead or not cell.dead
    return following[:count]


@subroutine
def _survivors(t_cells: Agents, death: float, random: Generator) -> Agents:
    count = 0
    for cell in t_cells:
        t_cells[count] = cell
        count += random.random() >= death
    return t_cells[:count]


@subroutine
def _joined(first: Agents, second: Agents) -> Agents:
    if not len(second):
        return first
    both = np.empty(len(first) + len(second), first.dtype)
    for index in range(len(both)):
        both[index] = first[index] if index < len(first) else second[index - len(first)]
    return both
