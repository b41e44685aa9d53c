"""The agents' state and constants. Lengths are in µm, and times in hours."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

STEP = 0.25
SUBSTEPS = 50
TUMOUR_RADIUS, T_RADIUS = 10.0, 5.0
CONTACT = TUMOUR_RADIUS + T_RADIUS

TUMOUR_CELL = np.dtype([("x", float), ("y", float), ("pdl1", float), ("dead", bool)], align=True)
T_CELL = np.dtype([("x", float), ("y", float), ("depth", float), ("active", bool)], align=True)
"""`depth` is how far in it goes, as a share of the tumour's local radius."""

type Agents = NDArray[Any]  # of one of those records


class Rules(NamedTuple):
    """Chances are for one step. A rule that is off has a chance or a rate of 0."""

    division: float
    tumour_death: float
    keeps_dead: bool
    hypoxic_radius: float
    hypoxic_death: float
    kill: float
    t_death: float
    depth_spread: float
    recruitment: float
    """T cells for each tumour cell, in one step."""
    most_t_ratio: float
    influence_radius: float
    pdl1_increment: float
    pdl1_maximum: float
    substeps_a_force: int
