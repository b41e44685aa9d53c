"""A level's training data: its runs, and the fitted level below's predictions at them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc

from mechanobio.surrogates.arrays import Array, matching_rows
from mechanobio.surrogates.level import LevelModel, Moments
from mechanobio.surrogates.structure import HyperparameterNodes, TrainingData
from mechanobio.surrogates.warping import OutputMap, Warp, sides_of, with_plateaus

_SURVEYED = 128  # points


@dataclass(frozen=True)
class LowerFidelity:
    """The level below. Its moments are of its latent process."""

    level: LevelModel
    predict: Callable[[Array], Moments]
    held_out: Callable[[], Moments]
    """At each of its runs, without that point on any level."""


class LevelData:
    def __init__(self, runs: TrainingData, bounds: Array, lower: LowerFidelity | None) -> None:
        self.runs, self._declared, self._lower = runs, bounds, lower
        if lower:
            self._twins = matching_rows(runs.x, lower.level.runs.x)
        self._below: dict[bool, Moments] = {}
        self._survey: Moments | None = None

    def output_map(self, warp: Warp) -> OutputMap:
        bounds = self._declared
        if warp.plateaus:
            below = self._lower.level.output.bounds if self._lower else bounds
            bounds = with_plateaus(bounds, self.runs.y, below)
        return OutputMap(warp, self.runs.y, bounds)

    @property
    def warp_below(self) -> Warp | None:
        return self._lower.level.output.warp if self._lower else None

    def under(self, warp: Warp) -> TrainingData:
        """The training data in the latent space of this warp."""
        output = self.output_map(warp)
        censored = sides_of(self.runs.y, output.bounds) if warp.censored else None
        runs = replace(self.runs, y=output.latent(self.runs.y), censored=censored)
        if not self._lower:
            return runs
        return replace(runs, below=self.below(warp).mean, nested=not self.gaps(warp).size)

    def level(self, mixture: Sequence[HyperparameterNodes]) -> LevelModel:
        warp = mixture[0].warp
        return LevelModel(mixture, self.under(warp), self.output_map(warp), self.runs.y)

    def gaps(self, warp: Warp) -> Array:
        """The runs that have a value of their own, but only a prediction of the level below."""
        return np.flatnonzero((self._unknown_below(warp) & ~self.censored(warp)).any(axis=1))

    def censored(self, warp: Warp) -> Array:
        if not warp.censored:
            return np.zeros(self.runs.y.shape, dtype=bool)
        return sides_of(self.runs.y, self.output_map(warp).bounds) != 0

    def below(self, warp: Warp) -> Moments:
        """At the runs."""
        assert self._lower
        if warp.is_linear not in self._below:
            level, unknown = self._lower.level, self._unknown_below(warp)
            mean = (level.observed if warp.is_linear else level.runs.y)[self._twins]
            variance, rows = np.zeros_like(mean), unknown.any(axis=1)
            predicted = level.handed_to(warp, self._lower.predict(self.runs.x[rows]))
            mean[unknown] = predicted.mean[unknown[rows]]
            variance[unknown] = predicted.variance[unknown[rows]]
            self._below[warp.is_linear] = Moments(self.runs.x, mean, variance)
        return self._below[warp.is_linear]

    def survey(self, warp: Warp) -> Moments:
        """The level below at points that fill the range of the inputs."""
        if self._survey is None:
            x = qmc.Halton(self.runs.x.shape[1], rng=0).random(_SURVEYED)
            zeros = np.zeros((len(x), self.runs.y.shape[1]))
            self._survey = self._lower.predict(x) if self._lower else Moments(x, zeros, zeros)
        return self._lower.level.handed_to(warp, self._survey) if self._lower else self._survey

    def held_out(self, level: LevelModel) -> Moments:
        """Each run's prediction with its point left out of this level and of those below."""
        if not self._lower:
            return level.held_out(None)
        warp, nested = level.output.warp, (self._twins >= 0)[:, None]
        known, left_out = (
            self.below(warp),
            self._lower.level.handed_to(warp, self._lower.held_out()),
        )
        return level.held_out(
            Moments(
                known.x,
                np.where(nested, left_out.mean[self._twins], known.mean),
                np.where(nested, left_out.variance[self._twins], known.variance),
            )
        )

    def _unknown_below(self, warp: Warp) -> Array:
        assert self._lower
        level = self._lower.level
        unknown = np.broadcast_to(((self._twins < 0) | level.noisy)[:, None], self.runs.y.shape)
        if warp.is_linear or level.runs.censored is None:
            return unknown.copy()
        return unknown | (level.runs.censored[self._twins] != 0)
