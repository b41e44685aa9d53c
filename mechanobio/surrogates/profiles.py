"""How correlation falls with the squared distance s, in length scales.

GPy's kernels have the same formulas, but take real distances only, and four times as long.
"""

from typing import Literal

import numpy as np

from mechanobio.surrogates.arrays import Array

type Profile = Literal["rbf", "matern52", "matern32"]

_FARTHEST = 200.0  # an exponent; smaller values, or their products, would underflow slowly


def correlation(profile: Profile, s: Array) -> Array:
    if profile == "rbf":
        return _decay(0.5 * s)
    if profile == "matern32":
        r = np.sqrt(3 * s)
        return (1 + r) * _decay(r)
    r = np.sqrt(5 * s)
    return (1 + r + 5 / 3 * s) * _decay(r)


def slope(profile: Profile, s: Array) -> Array:
    """Of the correlation, by s."""
    if profile == "rbf":
        return -0.5 * _decay(0.5 * s)
    if profile == "matern32":
        return -1.5 * _decay(np.sqrt(3 * s))
    r = np.sqrt(5 * s)
    return -5 / 6 * (1 + r) * _decay(r)


def _decay(exponent: Array) -> Array:
    falling = np.minimum(exponent, _FARTHEST)
    return np.exp(np.negative(falling, out=falling), out=falling)
