"""Runs of a level at which the level below was not run, and so is only predicted.

The error of that prediction becomes part of the level's fitted correction. At such a run it is
therefore gone, and from there it spreads to wherever the run has weight in a prediction.
"""

from dataclasses import dataclass

import numpy as np

from mechanobio.surrogates.arrays import Array, squared_distances
from mechanobio.surrogates.level import LevelModel, Moments


@dataclass(frozen=True)
class NonNestedCorrection:
    level: LevelModel
    rows: Array
    variance: Array
    """Of the level below, at each of `rows`. Those errors are taken to be independent."""
    reach: float
    """The distance over which the error of the level below changes."""

    def remaining(self, x: Array) -> Array:
        """The fraction of the lower level's error that is left at each point, as a column."""
        if self.level.noisy:  # it does not pass through its runs
            return np.ones((len(x), 1))
        near = squared_distances(x, self.level.runs.x[self.rows]) / self.reach**2
        return np.sqrt(np.prod(1 - np.exp(-near), axis=1, keepdims=True))

    def spread(self, below: Moments) -> tuple[Array, Array]:
        """Weights and slopes: an error e at the runs moves a prediction by weights @ e * slopes."""
        weights = self.level.weights_of_runs(below)[:, self.rows]
        return self.remaining(below.x) * weights, self.level.slope(below)

    def added_variance(self, below: Moments) -> Array:
        weights, slopes = self.spread(below)
        return weights**2 @ self.variance * slopes**2

    def added_covariance(self, left: Moments, right: Moments) -> Array:
        (a, left_slopes), (b, right_slopes) = self.spread(left), self.spread(right)
        return (
            np.einsum("ie,je,ep->ijp", a, b, self.variance, optimize=True)
            * left_slopes[:, None]
            * right_slopes
        )

    def added_draws(self, below: Moments, count: int, random: np.random.Generator) -> Array:
        weights, slopes = self.spread(below)
        return (
            weights
            @ (random.normal(size=(count, self.rows.size, 1)) * np.sqrt(self.variance))
            * slopes
        )
