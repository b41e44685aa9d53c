"""The order of events in a step. Both of the paper's models are this one, with other rules on."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import TUMOUR_RADIUS, Agents, Array, Rules
from mechanobio.models.tumour.bins import sort_into_bins
from mechanobio.models.tumour.immunity import interact, recruits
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
        living = len(tumour) - np.count_nonzero(tumour["dead"])
        if len(t_cells) < rules.most_t_ratio * living:
            owed += rules.recruitment * living
            t_cells = _joined(t_cells, recruits(int(owed), outline, rules, random))
            owed %= 1

        bins, order = sort_into_bins(tumour)
        tumour = tumour[order]
        t_cells = t_cells[sort_into_bins(t_cells)[1]]  # neighbours in space, so in memory too
        killed = interact(tumour, t_cells, bins, rules, random)
        pairs = tumour_pairs(tumour, bins)
        move(tumour, t_cells, bins, pairs, outline, rules.substeps_a_force, random)

        tumour = _live_and_die(tumour, killed, crowding(tumour, pairs), outline, rules, random)
        if rules.t_death:
            t_cells = t_cells[random.random(len(t_cells)) >= rules.t_death]
    return tumour, t_cells, owed


@compiled
def _live_and_die(
    tumour: Agents,
    killed: NDArray[np.bool_],
    overlaps: Array,
    outline: Outline,
    rules: Rules,
    random: Generator,
) -> Agents:
    """A cell that dies of age or hypoxia can still divide in that step, as in the original."""
    divides = np.zeros(len(tumour), np.bool_)
    for index, cell in enumerate(tumour):
        if cell.dead or killed[index]:
            cell.dead = True
            continue
        hypoxic = (cell.x - outline.x) ** 2 + (cell.y - outline.y) ** 2 < rules.hypoxic_radius**2
        survives = (1 - rules.tumour_death) * (1 - hypoxic * rules.hypoxic_death)
        cell.dead = random.random() >= survives
        divides[index] = overlaps[index] <= _MOST_OVERLAP and random.random() < rules.division

    daughters = tumour[divides]
    for cell in daughters:
        x, y = random.random() - 0.5, random.random() - 0.5
        cell.x += TUMOUR_RADIUS * x / np.hypot(x, y)
        cell.y += TUMOUR_RADIUS * y / np.hypot(x, y)
        cell.dead = False
    return _joined(tumour if rules.keeps_dead else tumour[~tumour["dead"]], daughters)


@compiled
def _joined(first: Agents, second: Agents) -> Agents:
    if not len(second):
        return first
    both = np.empty(len(first) + len(second), first.dtype)
    for index in range(len(both)):
        both[index] = first[index] if index < len(first) else second[index - len(first)]
    return both
