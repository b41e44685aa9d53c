"""How a step of diffusion moves the front between metal and liquid."""

from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.models.degradation.phases import Phases


def due_to_dissolve(concentration: Array, change: Array, saturation: float) -> NDArray[np.bool_]:
    """The nodes that reach saturation nearer to this step's end than to the next one's.

    Waiting until they are past it would hold the front back by half a step.
    """
    return concentration + change / 2 <= saturation


def longest_step(phases: Phases, saturation: float, tolerance: float) -> float:
    """In progress. A front in steady motion crosses a cell in about h δ C_solid / (3 C_sat)."""
    cell, horizon = phases.slab.lattice.spacing.min(), phases.stencil.bonds.max()
    return 1.3 * sqrt(tolerance) * cell * horizon / (3 * saturation) if saturation else inf
