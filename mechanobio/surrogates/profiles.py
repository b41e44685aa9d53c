"""GPy's stationary kernels, as functions of the squared distance s, in length scales."""

from functools import cache
from typing import Any, Literal

import numpy as np

from mechanobio.surrogates.arrays import Array

type Profile = Literal["rbf", "matern52", "matern32"]

_NAMES = {"rbf": "RBF", "matern52": "Matern52", "matern32": "Matern32"}
# Farther, a correlation is below 1e-60, and its products would underflow slowly.
_FARTHEST = {"rbf": 20.0, "matern52": 90.0, "matern32": 90.0}
_NEAREST = 1e-100  # a complex step can leave a square just below 0


def correlation(profile: Profile, s: Array) -> Array:
    """GPy takes real distances only, so a complex step is carried through by the slope."""
    values = np.asarray(_kernel(profile).K_of_r(_distance(profile, s.real)))
    return values + 1j * s.imag * slope(profile, s.real) if np.iscomplexobj(s) else values


def slope(profile: Profile, s: Array) -> Array:
    """Of the correlation, by s."""
    r = _distance(profile, s)
    return np.asarray(_kernel(profile).dK_dr(r)) / (2 * r)


def _distance(profile: Profile, s: Array) -> Array:
    clipped = s.clip(_NEAREST**2, _FARTHEST[profile] ** 2)
    return np.sqrt(clipped, out=clipped)


@cache
def _kernel(profile: Profile) -> Any:
    import GPy  # slow to import, and a study's runs have no need of it

    return getattr(GPy.kern, _NAMES[profile])(1)
