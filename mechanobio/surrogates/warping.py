"""Warps for outputs that are far from Gaussian: bounded, flat past a threshold, or heavy-tailed.

A level's process is latent. The output is its inverse Box-Cox transform to the bounds.
"""

from dataclasses import dataclass

import numpy as np

from mechanobio.surrogates.arrays import ROUNDING, Array

_TIED = 1e-10  # of an output's range
_FEWEST_ON_A_PLATEAU = 3
_LONGEST_TAIL = 10.0  # ranges of the runs, to which a transform may extrapolate
_GAP_WITHOUT_AN_ORIGIN = 0.01
# The trapezoidal rule for a normal law. Gauss-Hermite's wider steps resolve a bound less well.
_SCORES = np.linspace(-5, 5, 25)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class Warp:
    """How a level's output depends on its latent process. By default they are the same."""

    plateaus: bool = False
    """Whether an extreme value that many runs share is a bound."""
    censored: bool = False
    """Whether a run on a bound says only that the latent value is beyond it: a Tobit model."""
    power: float = 1.0
    """The latent value is this power of the distance from an origin, or with 0 its logarithm."""
    gap: float = 0.0
    """From the origin to the runs, as a share of their range. With 0 it is the bound, or zero."""
    direction: int = 1
    """1 if the runs are above the origin, and -1 if they are below it."""

    @property
    def is_linear(self) -> bool:
        return not self.censored and self.power == 1


PLAIN = Warp()


class OutputMap:
    """A warp, placed on one level's runs. `bounds` has a row of low ends and one of high ends."""

    def __init__(self, warp: Warp, y: Array, bounds: Array) -> None:
        self.warp = warp
        self.bounds = self._latent_bounds = bounds
        self.is_identity = warp.power == 1 and not np.isfinite(bounds).any()
        self._least_variance = (ROUNDING * np.abs(y).max(axis=0)) ** 2
        if warp.power == 1:
            return
        rising, (near, far) = warp.direction * y, np.sort(warp.direction * bounds, axis=0)
        least, spread = rising.min(axis=0), np.ptp(rising, axis=0)
        self._spread = spread = np.where(spread > 0, spread, 1)
        natural = np.where(np.isfinite(near), near, 0)
        is_usable = natural <= least if warp.power else natural < least - _TIED * spread
        self._origin = np.where(
            is_usable & (not warp.gap),
            natural,
            least - (warp.gap or _GAP_WITHOUT_AN_ORIGIN) * spread,
        )
        ends = [np.maximum(near, self._origin), np.minimum(far, least + _LONGEST_TAIL * spread)]
        with np.errstate(divide="ignore"):
            self._latent_bounds = np.sort(self.latent(warp.direction * np.array(ends)), axis=0)

    @property
    def reach(self) -> Array:
        """The low and the high end of what `values` gives."""
        return self.values(self._latent_bounds)

    def latent(self, y: Array) -> Array:
        power = self.warp.power
        if power == 1:
            return y
        distance = self._distance(y)
        return self.warp.direction * (distance**power if power else np.log(distance))

    def log_slope(self, y: Array) -> Array:
        """Of the latent value by the output."""
        power = self.warp.power
        if power == 1:
            return np.zeros_like(y)
        return np.log((power or 1) / self._spread) + (power - 1) * np.log(
            self._distance(y) + 1e-300
        )

    def values(self, latent: Array) -> Array:
        if self.is_identity:
            return latent
        power, direction = self.warp.power, self.warp.direction
        if power != 1:
            rising = direction * latent.clip(*self._latent_bounds)
            distance = rising ** (1 / power) if power else np.exp(rising)
            latent = direction * (self._origin + self._spread * distance)
        return latent.clip(*self.bounds)  # by the real part, so a complex step passes through

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The output's, from those of the latent value, which is taken to be normal."""
        if self.is_identity:
            return mean, variance
        # An output that is 0 in every run has a variance that only keeps logarithms finite.
        deviation, centre = np.sqrt(variance * (variance.real > 1e-280)), self.values(mean)
        first, second = np.zeros((2, *centre.shape), centre.dtype)
        for score, weight in zip(_SCORES, _WEIGHTS, strict=True):
            offsets = self.values(mean + score * deviation) - centre
            first += weight * offsets
            second += weight * offsets**2
        return centre + first, second - first**2 + self._least_variance

    def gain(self, mean: Array, variance: Array) -> Array:
        """The output's standard deviation over the latent value's, which scales covariances."""
        return np.sqrt(self.moments(mean, variance)[1] / (variance + 1e-300))

    def _distance(self, y: Array) -> Array:
        return np.maximum(self.warp.direction * y - self._origin, 0) / self._spread


def with_plateaus(bounds: Array, y: Array, below: Array) -> Array:
    """An extreme that many runs share is a bound, and so is one that is a bound of the level below.

    It takes more ties than there are elsewhere: a grid over an idle input ties every value.
    """
    ordered, slack = np.sort(y, axis=0), _TIED * np.ptp(y, axis=0)
    ends = ordered[[0, -1]]
    at_ends = np.abs(ordered - ends[:, None]) <= slack
    counts = at_ends.sum(axis=1)
    tied_between = ((np.diff(ordered, axis=0) <= slack) & ~at_ends.any(axis=0)[1:]).sum(axis=0)
    found = (counts >= _FEWEST_ON_A_PLATEAU) & (counts > tied_between + 1) & (slack > 0)
    return np.where(found | (np.abs(ends - below) <= slack), ends, bounds)


def sides_of(y: Array, bounds: Array) -> Array:
    """For each value, -1 if it is on the low bound, 1 if on the high one, and otherwise 0."""
    slack = _TIED * np.ptp(y, axis=0)
    return (y >= bounds[1] - slack).astype(int) - (y <= bounds[0] + slack)
