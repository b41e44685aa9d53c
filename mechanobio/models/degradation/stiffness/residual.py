"""The residual stiffness over time, interpolated between few elastic solves."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import lru_cache
from math import floor

import numpy as np
import xarray as xr

from mechanobio.core.arrays import Array
from mechanobio.core.parallel import on_each
from mechanobio.models.degradation.remains import Gauge, Remains, RemainsAtLoss
from mechanobio.models.degradation.settings import Stiffness
from mechanobio.models.degradation.stiffness.bar import bar_stiffness

_LOADS = ("tension", "bending", "torsion")
_RUNG = 0.025  # of volume loss
_GENTLE = 0.85  # of the smallest cross-section, that is left from one solved shape to the next


def stiffnesses(
    remains: Sequence[Remains], gauge: Gauge, material: Stiffness, at_loss: RemainsAtLoss | None
) -> xr.Dataset:
    """`remains` starts with the intact implant. Each rank takes some of the solves."""
    comm, (intact, *later) = gauge.phases.comm, remains
    blends = [[(1.0, intact)], *(_interpolation_nodes(each, at_loss) for each in later)]
    fills = list(dict.fromkeys(each.fill.tobytes() for blend in blends for _, each in blend))
    grid = intact.fill.shape, tuple(gauge.coarse_cell)

    def mine() -> dict[bytes, Array]:
        return {fill: _rigidities(fill, *grid, material) for fill in fills[comm.rank :: comm.size]}

    solved = {fill: value for part in on_each(comm, mine) for fill, value in part.items()}
    loads = list(_LOADS[: gauge.phases.slab.lattice.dimensions])
    rigidities = np.array(
        [sum(share * solved[each.fill.tobytes()] for share, each in blend) for blend in blends]
    )[:, : len(loads)]
    # An implant in two pieces has no stiffness to lose.
    residual = rigidities[1:] / np.where(rigidities[0] > 0, rigidities[0], np.inf)
    by_load = {f"{load}_stiffness": ("time", rigidities[1:, at]) for at, load in enumerate(loads)}
    variables = {"residual_stiffness": (("time", "load"), residual), **by_load}
    return xr.Dataset(variables, coords={"load": loads})


def _interpolation_nodes(
    remains: Remains, at_loss: RemainsAtLoss | None
) -> list[tuple[float, Remains]]:
    """Shapes to solve, and their weights. They are at fixed losses, so a study reuses them."""
    below = floor(remains.volume_loss / _RUNG)
    share = remains.volume_loss / _RUNG - below
    if at_loss and share:
        lower, upper = at_loss(below * _RUNG), at_loss((below + 1) * _RUNG)
        if upper.smallest_section > _GENTLE * lower.smallest_section:
            return [(1 - share, lower), (share, upper)]
    return [(1.0, remains)]


@lru_cache(maxsize=100)
def _rigidities(
    fill: bytes, shape: tuple[int, ...], cell: tuple[float, float, float], material: Stiffness
) -> Array:
    shares = np.frombuffer(fill).reshape(shape)
    return np.array(
        astuple(bar_stiffness(shares, cell, material.youngs_modulus, material.poisson_ratio))
    )
