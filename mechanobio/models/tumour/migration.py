"""Active T cells walk towards the tumour's centre, until each is as deep as it goes.

All that are on their way take each substep together. One cell's substeps would each wait for the
roots of the last, and these loops fill the processor's vector units instead.
"""

import numpy as np
from numpy.random import Generator

from mechanobio.core.arrays import Array
from mechanobio.models.tumour.agents import STEP, SUBSTEPS, Agents
from mechanobio.models.tumour.kernels import subroutine
from mechanobio.models.tumour.outline import Outline, is_short_of_its_depth

_STRIDE = 240.0 * STEP / SUBSTEPS  # at 240 µm an hour
_BIAS = 0.3
_LEVELS = 2.0**17  # so that the 53 bits of one random number give three


@subroutine
def migrate(t_cells: Agents, outline: Outline, substeps: int, random: Generator) -> None:
    size = len(t_cells)
    xs, ys, radii, depths, draws = (
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
    )
    walkers, count = np.empty(size, np.int32), 0
    for index, cell in enumerate(t_cells):
        x, y = cell.x - outline.x, cell.y - outline.y
        walkers[count], xs[count], ys[count], depths[count] = index, x, y, cell.depth
        radii[count] = np.sqrt(x * x + y * y)
        count += cell.active

    for _ in range(substeps):
        before, count = count, 0
        for at in range(before):
            walker, x, y, radius, depth = walkers[at], xs[at], ys[at], radii[at], depths[at]
            surely = radius > (1 - depth) * outline.farthest
            if surely or (
                radius > (1 - depth) * outline.nearest
                and is_short_of_its_depth(outline, x, y, radius, depth)
            ):
                walkers[count], xs[count], ys[count] = walker, x, y
                radii[count], depths[count], draws[count] = radius, depth, random.random()
                count += 1
        _stride(xs, ys, radii, draws, count)
        for at in range(count):
            cell = t_cells[walkers[at]]
            cell.x, cell.y = outline.x + xs[at], outline.y + ys[at]


@subroutine
def _stride(xs: Array, ys: Array, radii: Array, draws: Array, count: int) -> None:
    for at in range(count):
        # The original draws its direction in three dimensions, which sets the drift's speed.
        u, rest = _split(draws[at])
        v, rest = _split(rest)
        w, _ = _split(rest)
        wander, inward = (1 - _BIAS) * (radii[at] + 1e-12), _BIAS * np.sqrt(u * u + v * v + w * w)
        dx, dy = wander * u - inward * xs[at], wander * v - inward * ys[at]
        scale = _STRIDE / np.sqrt(dx * dx + dy * dy)
        x, y = xs[at] + scale * dx, ys[at] + scale * dy
        xs[at], ys[at], radii[at] = x, y, np.sqrt(x * x + y * y)


@subroutine
def _split(draw: float) -> tuple[float, float]:
    """From a uniform number: one between -1/2 and 1/2, and another that is independent of it."""
    level = np.floor(draw * _LEVELS)
    return (level + 0.5) / _LEVELS - 0.5, draw * _LEVELS - level
