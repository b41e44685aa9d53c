"""Growth under a held area stretch, from the laws' own equations."""

import numpy as np
from scipy.optimize import brentq


def linear(law, stretch, time):
    """g' = k c (s / g - 1) integrates to k c t = 1 - g - s ln((s - g) / (s - 1))."""

    def when(g):
        return (1 - g - stretch * np.log((stretch - g) / (stretch - 1))) / (
            law.rate * law.threshold
        )

    return _invert(when, time, stretch / law.threshold)


def hill(law, stretch, time):
    """With n = 1, k dt = (1 + K g / (s - c g)) dg, which integrates likewise."""
    c, K = law.threshold, law.half_saturation
    assert law.exponent == 1

    def when(g):
        tail = -K * stretch / c**2 * np.log((stretch - c * g) / (stretch - c))
        return ((1 - K / c) * (g - 1) + tail) / law.rate

    return _invert(when, time, stretch / c * (1 - 1e-14))


def _invert(when, time, limit):
    return limit if when(limit) <= time else brentq(lambda g: when(g) - time, 1, limit, xtol=1e-14)
