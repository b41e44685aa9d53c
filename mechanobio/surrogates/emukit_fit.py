"""The methods "emukit-linear" and "emukit-nonlinear", with all that a study asks of a surrogate."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from mechanobio.core.errors import InputError
from mechanobio.core.threads import one_thread
from mechanobio.core.uncertain import MOST_EMUKIT_RUNS
from mechanobio.surrogates.arrays import Array, matching_rows
from mechanobio.surrogates.chain import Chain
from mechanobio.surrogates.data import Data
from mechanobio.surrogates.fitting import Fit, Recipe, noise_by_level
from mechanobio.surrogates.methods import Emukit, EmukitLinear
from mechanobio.surrogates.principal_components import Basis

if TYPE_CHECKING:  # GPy is slow to import
    from mechanobio.surrogates.emukit_gps import MultiFidelityGP

_FEWEST_RUNS, _MOST_FOLDS = 3, 10
_POINTS_AT_ONCE = 512
_DIFFERENCE = 1e-4  # of an input's range


@dataclass(frozen=True)
class EmukitChain:
    """It answers as a `Chain` does, from one of Emukit's models for each component."""

    data: Data
    basis: Basis
    gps: Sequence["MultiFidelityGP"]
    truncation: Array
    """For each level and output, the variance that the components leave out."""

    @property
    def hyperparameters(self) -> Array:
        return np.array([gp.hyperparameters for gp in self.gps] or np.empty((0, 0)))

    def predict(self, x: Array, top: int) -> Array:
        if np.iscomplexobj(x):  # GPy cannot take a complex step, so a central difference stands in
            size = np.abs(x.imag).max() / _DIFFERENCE
            ahead, behind = (self.predict(x.real + sign * x.imag / size, top) for sign in (1, -1))
            return (ahead + behind) / 2 + 0.5j * size * (ahead - behind)
        batches = [
            x[start : start + _POINTS_AT_ONCE] for start in range(0, len(x), _POINTS_AT_ONCE)
        ]
        return self._as_outputs(
            lambda gp: np.hstack([np.empty((2, 0)), *(gp.predict(each, top) for each in batches)]),
            len(x),
            top,
        )

    def covariance(self, left: Array, right: Array, lower: int, upper: int) -> Array:
        of_scores = self._stacked(
            (gp.covariance(left, right, lower, upper) for gp in self.gps), len(left), len(right)
        )
        return of_scores @ self.basis.loadings**2

    def draw(self, x: Array, normals: Sequence[Array], seed: int) -> Array:
        """The components are independent, so `normals` gives only the level and the count."""
        top, count, random = len(normals) - 1, len(normals[0]), np.random.default_rng(seed)
        of_each = (
            random.multivariate_normal(
                gp.predict(x, top)[0], gp.covariance(x, x, top, top), count, check_valid="ignore"
            )
            for gp in self.gps
        )
        draws = self.basis.outputs(self._stacked(of_each, count, len(x)), top)
        draws += np.sqrt(self.truncation[top]) * random.normal(size=(count, 1, draws.shape[-1]))
        return draws.clip(*self.data.output_bounds)

    def leave_one_out(self, index: int) -> Array:
        return self._as_outputs(lambda gp: gp.leave_one_out(index), self._count(index), index)

    def held_out(self, index: int) -> Array:
        """In folds, as each needs Emukit's model built anew."""
        inputs = [level.runs.x for level in self.data.levels]
        folds = np.arange(self._count(index)) % _MOST_FOLDS

        def cross_validate(gp: "MultiFidelityGP") -> Array:
            moments = np.empty((2, folds.size))
            for fold in np.unique(folds):
                points = inputs[index][folds == fold]
                others = gp.without([matching_rows(x, points) >= 0 for x in inputs])
                moments[:, folds == fold] = others.predict(points, index)
            moments[1] += gp.noise_variance(index)
            return moments

        return self._as_outputs(cross_validate, folds.size, index)

    def unit_residuals(self, index: int) -> Array:
        residuals = self.leave_one_out(index)[0] - self.data.levels[index].runs.y
        return residuals / np.maximum(np.linalg.norm(residuals, axis=0), np.finfo(float).tiny)

    def noise_variance(self, index: int) -> Array:
        return np.array([gp.noise_variance(index) for gp in self.gps]) @ self.basis.loadings**2

    def reach(self, index: int) -> Array:
        return np.outer(self.data.output_bounds, np.ones(self.truncation.shape[1]))

    def _count(self, index: int) -> int:
        return len(self.data.levels[index].runs.x)

    def _as_outputs(
        self, moments: Callable[["MultiFidelityGP"], Array], rows: int, level: int
    ) -> Array:
        mean, variance = self._stacked(map(moments, self.gps), 2, rows)
        mean = self.basis.outputs(mean, level).clip(*self.data.output_bounds)
        return np.array([mean, variance.clip(0) @ self.basis.loadings**2 + self.truncation[level]])

    def _stacked(self, of_each: Iterable[Array], *shape: int) -> Array:
        """With a last axis for the components, of which constant outputs have none."""
        with one_thread():
            return np.moveaxis(np.reshape(list(of_each), (len(self.gps), *shape)), 0, -1)


@dataclass(frozen=True)
class EmukitFit(Fit):
    @property
    def chain(self) -> EmukitChain:
        return cast(EmukitChain, self.chains[0])

    @classmethod
    def of(cls, data: Data, recipe: Recipe) -> "EmukitFit":
        method, counts = recipe.method, [len(level.runs.x) for level in data.levels]
        assert isinstance(method, Emukit)
        if min(counts) < _FEWEST_RUNS or sum(counts) > MOST_EMUKIT_RUNS:
            raise InputError(
                f"{method.name} takes at least {_FEWEST_RUNS} distinct runs on each level, and at "
                f"most {MOST_EMUKIT_RUNS:,} in all, not {counts}"
            )
        basis = Basis.of([level.runs.y for level in data.levels], method.components)
        fit = cls._untrained(data, recipe, basis)
        with one_thread():
            for gp in fit.chain.gps:
                gp.optimise(method.restarts, recipe.seed)
        return fit

    @classmethod
    def restore(
        cls, data: Data, recipe: Recipe, basis: Basis, hyperparameters: Array
    ) -> "EmukitFit":
        fit = cls._untrained(data, recipe, basis)
        for gp, values in zip(fit.chain.gps, hyperparameters, strict=True):
            gp.with_hyperparameters(values)
        return fit

    def with_data(self, data: Data) -> "EmukitFit":
        return self.restore(data, self.recipe, self.chain.basis, self.chain.hyperparameters)

    def of_outputs(self, columns: Array) -> "EmukitFit":
        chain, data = self.chain, self.data.of_outputs(columns)
        loadings = chain.basis.loadings[:, columns]
        used = np.flatnonzero(loadings.any(axis=1))
        basis = Basis(chain.basis.centres[:, columns], loadings[used])
        gps = [chain.gps[index] for index in used.tolist()]
        return self._around(
            EmukitChain(data, basis, gps, chain.truncation[:, columns]), self.recipe
        )

    @classmethod
    def _untrained(cls, data: Data, recipe: Recipe, basis: Basis) -> "EmukitFit":
        from mechanobio.surrogates.emukit_gps import LinearGP, NonlinearGP

        runs = [level.runs for level in data.levels]
        # On one level both are GPy's plain regression, which only the nonlinear class can be.
        is_linear = isinstance(recipe.method, EmukitLinear) and len(runs) > 1
        x, noisy = [each.x for each in runs], list(map(bool, noise_by_level(data, recipe)))
        scores = [basis.scores(each.y, level) for level, each in enumerate(runs)]
        gps = [
            (LinearGP if is_linear else NonlinearGP)(x, [y[:, column] for y in scores], noisy)
            for column in range(len(basis.loadings))
        ]
        left_out = [each.y - basis.outputs(scores[level], level) for level, each in enumerate(runs)]
        truncation = np.array([(each**2).mean(axis=0) for each in left_out])
        return cls._around(EmukitChain(data, basis, gps, truncation), recipe)

    @classmethod
    def _around(cls, chain: EmukitChain, recipe: Recipe) -> "EmukitFit":
        one_group = np.zeros(chain.truncation.shape[1], int)
        return cls(chain.data, recipe, one_group, [cast(Chain, chain)])
