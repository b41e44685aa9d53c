"""The recursion through the levels, for one group of outputs. Every method shares it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from mechanobio.surrogates.arrays import Array, matching_rows, not_negative, squared_distances
from mechanobio.surrogates.level import LevelModel, Moments
from mechanobio.surrogates.level_data import LevelData, LowerFidelity
from mechanobio.surrogates.non_nested import NonNestedCorrection
from mechanobio.surrogates.structure import HyperparameterNodes, TrainingData

_ENTRIES_AT_ONCE = 400_000  # to stay in the processor's cache


class Chain:
    """`choose` gives the mixture for a level's index and footing. Each level is fitted alone.

    `bounds` has a row for the outputs' low ends, and one for their high ends.
    """

    def __init__(
        self,
        data: Sequence[TrainingData],
        bounds: Array,
        choose: Callable[[int, LevelData], Sequence[HyperparameterNodes]],
    ) -> None:
        self.levels: list[LevelModel] = []
        self._level_data: list[LevelData] = []
        self._gaps: dict[int, NonNestedCorrection] = {}
        self._held_out: dict[int, Moments] = {}
        lower = None
        for index, runs in enumerate(data):
            self._level_data.append(level_data := LevelData(runs, bounds, lower))
            self.levels.append(level := level_data.level(choose(index, level_data)))
            if lower and (rows := level_data.gaps(warp := level.output.warp)).size:
                variance = level_data.below(warp).variance[rows]
                self._gaps[index] = NonNestedCorrection(
                    level, rows, variance, _spacing(data[0].x) / 2
                )
            lower = LowerFidelity(
                level, partial(self._latent, top=index), partial(self._latent_held_out, index)
            )

    def predict(self, x: Array, top: int) -> tuple[Array, Array]:
        found = self._latent(x, top, partial(self._as_output, top))
        return found.mean, found.variance

    def held_out(self, index: int) -> Array:
        """The mean and then the variance of each run, without that point on any level."""
        found = self.levels[index].as_output(self._latent_held_out(index))
        return np.array([found.mean, found.variance])

    def leave_one_out(self, index: int) -> Array:
        return self.levels[index].leave_one_out

    def unit_residuals(self, index: int) -> Array:
        return self.levels[index].unit_residuals()

    def noise_variance(self, index: int) -> Array:
        return self.levels[index].noise_variance()

    def reach(self, index: int) -> Array:
        return self.levels[index].output.reach

    def predict_by_monte_carlo(
        self, x: Array, top: int, draws: int, seed: int
    ) -> tuple[Array, Array]:
        """Pass draws up through the levels. All points share them, so the result is smooth in x."""
        random = np.random.default_rng(seed)
        strata = special.ndtri((np.arange(draws) + 0.5) / draws)
        normals = [random.permutation(strata)[:, None, None] for _ in range(top)]
        means, variances = [], []
        for batch in self._batches(x, draws):
            passes = self._passes(batch, top)
            mean, variance = passes[0][1].mean[None], passes[0][1].variance[None]
            for index, normal in enumerate(normals, start=1):
                below = self._inherited(mean + np.sqrt(variance) * normal, passes[index][0], index)
                mean, variance = self.levels[index].at_values(batch, below)
                if gaps := self._gaps.get(index):
                    variance = variance + gaps.added_variance(passes[index][0])
            mean, variance = self.levels[top].output.moments(mean, variance)
            means.append(mean.mean(axis=0))
            variances.append((variance + (mean - means[-1]) ** 2).mean(axis=0))
        return np.vstack(means), np.vstack(variances)

    def covariance(self, left: Array, right: Array, lower: int, upper: int) -> Array:
        """Between level `lower` at `left` and level `upper` at `right`."""
        lefts, rights = self._passes(left, lower), self._passes(right, upper)
        covariance = np.zeros((len(left), *rights[0][0].mean.shape))
        twins = matching_rows(left, right)
        same = np.flatnonzero(twins >= 0)
        for index, (below_right, at_right) in enumerate(rights):
            level, gaps = self.levels[index], self._gaps.get(index)
            covariance *= gaps.remaining(right) if gaps else 1
            if index > lower:
                covariance *= level.slope(below_right)
            else:
                below_left, at_left = lefts[index]
                covariance *= gaps.remaining(left)[:, None] if gaps else 1
                covariance = level.covariance(below_left, below_right, covariance)
                covariance += gaps.added_covariance(below_left, below_right) if gaps else 0
                # Linearising a nonlinear level loses some variance, which is put back.
                covariance[same, twins[same]] = at_left.variance[same]
                covariance *= self._gain(at_left, index, lower)[:, None]
            covariance *= self._gain(at_right, index, upper)
        return covariance

    def draw(self, x: Array, normals: Sequence[Array], seed: int) -> Array:
        """Joint samples of the level that `normals` reaches."""
        random = np.random.default_rng(seed)
        draws = np.zeros_like(normals[0][:, 1:])
        for index, (below, _) in enumerate(self._passes(x, len(normals) - 1)):
            draws = self.levels[index].draw(
                x, self._inherited(draws, below, index), normals[index], random
            )
            if gaps := self._gaps.get(index):
                draws += gaps.added_draws(below, len(draws), random)
        return self.levels[len(normals) - 1].output.values(draws)

    def _latent(
        self, x: Array, top: int, finish: Callable[[Moments], Moments] = lambda found: found
    ) -> Moments:
        pieces = [finish(self._passes(batch, top)[-1][1]) for batch in self._batches(x, 1)]
        means, variances = zip(*((each.mean, each.variance) for each in pieces), strict=True)
        return Moments(x, np.vstack(means), np.vstack(variances))

    def _as_output(self, index: int, latent: Moments) -> Moments:
        """Map to the output, with no variance at a censored run, whose output is its bound."""
        level = self.levels[index]
        if level.runs.censored is not None:
            near = squared_distances(latent.x, level.runs.x) / self._close**2
            known = np.exp(-near) @ np.abs(level.runs.censored)
            latent = replace(latent, variance=latent.variance * not_negative(1 - known))
        return level.as_output(latent)

    @cached_property
    def _close(self) -> float:
        return _spacing(self.levels[0].runs.x) / 10

    def _latent_held_out(self, index: int) -> Moments:
        if index not in self._held_out:
            self._held_out[index] = self._level_data[index].held_out(self.levels[index])
        return self._held_out[index]

    def _gain(self, latent: Moments, index: int, top: int) -> Array:
        """The factor by which the output map scales a level's latent standard deviation."""
        output = self.levels[index].output
        if output.is_identity or (index < top and not self.levels[index + 1].output.warp.is_linear):
            return np.ones_like(latent.mean)
        return output.gain(latent.mean, latent.variance)

    def _passes(self, x: Array, top: int) -> list[tuple[Moments, Moments]]:
        """For each level, the moments of its input from below, and of its latent process."""
        zeros = np.zeros((len(x), self.levels[0].runs.y.shape[1]))
        passes, below = [], Moments(x, zeros, zeros)
        for index, level in enumerate(self.levels[: top + 1]):
            if index and level.output.warp.is_linear:
                below = self._as_output(index - 1, below)
            if gaps := self._gaps.get(index):
                below = replace(below, variance=below.variance * gaps.remaining(x) ** 2)
            own = level.moments(below)
            if gaps:
                own = replace(own, variance=own.variance + gaps.added_variance(below))
            passes.append((below, own))
            below = own
        return passes

    def _inherited(self, draws: Array, below: Moments, index: int) -> Array:
        """Latent draws of the level below, transformed into this level's input."""
        if index and self.levels[index].output.warp.is_linear:
            draws = self.levels[index - 1].output.values(draws)
        gaps = self._gaps.get(index)
        return below.mean + gaps.remaining(below.x) * (draws - below.mean) if gaps else draws

    def _batches(self, x: Array, copies: int) -> Iterator[Array]:
        widest = max(level.entries_for_each_point for level in self.levels)
        size = max(_ENTRIES_AT_ONCE // (widest * copies), 16)
        return (x[start : start + size] for start in range(0, max(len(x), 1), size))


def _spacing(x: Array) -> float:
    """The usual distance from a run to the nearest other."""
    sites = np.unique(x, axis=0)
    return float(np.median(KDTree(sites).query(sites, k=2)[0][:, 1]))
