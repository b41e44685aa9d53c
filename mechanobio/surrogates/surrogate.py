"""A fitted surrogate, as users and Emukit's loops see it."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mechanobio.core.errors import InputError
from mechanobio.surrogates.arrays import COMPLEX_STEP, Array
from mechanobio.surrogates.chain import Chain
from mechanobio.surrogates.emukit_interfaces import EmukitModel
from mechanobio.surrogates.fitting import Fit
from mechanobio.surrogates.methods import Nonlinear
from mechanobio.surrogates.parameters import ParameterPosterior
from mechanobio.surrogates.storage import write

_MOST_ENTRIES = 200_000_000  # of a covariance

_RUNS_FOR_A_CORRELATION = 30  # with fewer, that of the level below counts as much


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for outside the range of the training inputs."""


class Surrogate(EmukitModel):
    """Results have an axis for the points, then the shape of one run's outputs.

    `level` counts from 0 for the cheapest, and is by default the finest. Variances are of the
    underlying function: add `noise_variance` for those of a new measurement.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def __repr__(self) -> str:
        data = self.fit.data
        runs = "/".join(str(len(x)) for x in data.inputs)
        shapes = f"{data.low.size} inputs, outputs of shape {data.output_shape}"
        return f"<Surrogate {self.method}: {runs} runs, {shapes}>"

    @property
    def method(self) -> str:
        return self.fit.recipe.method.name

    def predict(self, x: ArrayLike, level: int = -1) -> tuple[Array, Array]:
        """The mean and the variance."""
        return self._moments(self._scaled(x), self._index(level))

    def gradients(self, x: ArrayLike, level: int = -1) -> tuple[Array, Array]:
        """Of the mean and of the variance, with a last axis for the inputs."""
        data, top = self.fit.data, self._index(level)
        points = self._flagged(x)
        gradients = np.zeros((2, len(points), *data.output_shape, data.low.size))
        for column in np.flatnonzero(data.varying):
            step = COMPLEX_STEP * (data.high - data.low) * (np.arange(data.low.size) == column)
            gradients[..., column] = (
                np.imag(self._moments(data.scaled(points + 1j * step), top)) / step[column]
            )
        return gradients[0], gradients[1]

    def covariance(
        self,
        x: ArrayLike,
        other: ArrayLike | None = None,
        level: int = -1,
        other_level: int | None = None,
    ) -> Array:
        """For each output, between the points of `x` and those of `other`, by default the same."""
        left = self._scaled(x)
        right = left if other is None else self._scaled(other)
        first, second = (
            self._index(level),
            self._index(level if other_level is None else other_level),
        )
        if len(left) * len(right) * self.fit.groups.size > _MOST_ENTRIES:
            raise InputError(
                f"the limit is {_MOST_ENTRIES:,} entries in a covariance; use fewer points"
            )
        if first > second:
            return self._joined(
                lambda chain, _: chain.covariance(right, left, second, first)
            ).swapaxes(0, 1)
        return self._joined(lambda chain, _: chain.covariance(left, right, first, second))

    def sample(self, x: ArrayLike, count: int, seed: int = 0, level: int = -1) -> Array:
        """Joint draws, on the first axis. Outputs are correlated as their leave-one-out errors."""
        points, random = self._scaled(x), np.random.default_rng(seed)
        normals = []
        for index in range(self._index(level) + 1):
            residuals = self._unit_residuals(index)
            if index and len(residuals) < _RUNS_FOR_A_CORRELATION:
                residuals = np.vstack([residuals, self._unit_residuals(index - 1)]) / np.sqrt(2)
            root = np.linalg.qr(residuals, mode="r")
            normals.append(random.normal(size=(count, len(points) + 1, len(root))) @ root)
        shared = int(random.integers(2**32))
        return self._joined(
            lambda chain, columns: chain.draw(
                points, [each[..., columns] for each in normals], shared
            )
        )

    def error_patterns(self) -> Array:
        """Rows over the flattened outputs, whose products give the correlation of their errors."""
        levels = range(self._index(-1) + 1)
        return np.vstack([self._unit_residuals(index) for index in levels]) / np.sqrt(len(levels))

    def output_range(self, level: int = -1) -> tuple[Array, Array]:
        """For each output, the least and the greatest value that a draw can have."""
        index = self._index(level)
        low, high = self._joined(lambda chain, _: chain.reach(index))
        return low, high

    def outside(self, x: ArrayLike) -> Array:
        """For each point, whether predicting there is extrapolation."""
        return self.fit.data.outside(self.fit.data.points(x)).any(axis=1)

    def leave_one_out(self, level: int = -1) -> tuple[Array, Array]:
        """The mean and variance of each run, predicted in closed form from the other runs."""
        return self._at_runs(lambda chain, index: chain.leave_one_out(index), level)

    def cross_validate(self, level: int = -1) -> tuple[Array, Array]:
        """Likewise without that point on any level, so that the errors of all levels count."""
        return self._at_runs(lambda chain, index: chain.held_out(index), level)

    def leave_one_out_error(self, level: int = -1) -> Array:
        """For each output, the mean squared error as a fraction of its variance over the runs."""
        mean = self.leave_one_out(level)[0]
        observed = self.fit.data.outputs[level].reshape(mean.shape)
        varies = np.ptp(observed, axis=0) > 0
        return (
            varies
            * ((mean - observed) ** 2).mean(axis=0)
            / np.where(varies, observed.var(axis=0), 1)
        )

    def noise_variance(self, level: int = -1) -> Array:
        """For each output. It is zero on a level that is taken to be free of noise."""
        index = self._index(level)
        return self._joined(lambda chain, _: chain.noise_variance(index))

    def parameters(self, level: int = -1, output: int | tuple[int, ...] = 0) -> ParameterPosterior:
        """The posterior of a level's parameters. `output` indexes one run's outputs."""
        if self.method not in ("kriging", "linear", "bayesian"):
            raise InputError(
                f'the {self.method} method has no one set of parameters; use "bayesian"'
            )
        flat = (
            output
            if isinstance(output, int)
            else np.ravel_multi_index(output, self.fit.data.output_shape)
        )
        group = self.fit.groups[flat]
        column = int((self.fit.groups[:flat] == group).sum())
        return ParameterPosterior(
            self.fit.chains[group].levels[self._index(level)].expert_of(column)
        )

    @property
    def log_evidence(self) -> float:
        """Of the Bayesian method. It compares kernels and priors, but not trends."""
        if self.method != "bayesian" or len(self.fit.chains) < self.fit.groups.size:
            raise InputError(
                'only the "bayesian" method, with outputs that are fitted alone, has an evidence'
            )
        levels = [level for chain in self.fit.chains for level in chain.levels]
        return float(np.sum(np.array([level.mixture[0].log_evidence for level in levels])))

    def save(self, path: str | PathLike[str]) -> None:
        """As NetCDF. An earlier file is replaced only once this one is whole."""
        write(self.fit, path)

    def _at_runs(self, moments: Callable[[Chain, int], Array], level: int) -> tuple[Array, Array]:
        """With a row for each of the user's runs, repeats too."""
        index = self._index(level)
        distinct = self._joined(lambda chain, _: moments(chain, index))
        mean, variance = distinct[:, self.fit.data.levels[level].rows]
        return mean, variance

    def _unit_residuals(self, index: int) -> Array:
        residuals = self._joined(lambda chain, _: chain.unit_residuals(index))
        return residuals.reshape(len(residuals), -1)

    def _moments(self, points: Array, top: int) -> tuple[Array, Array]:
        recipe = self.fit.recipe
        if isinstance(recipe.method, Nonlinear) and (draws := recipe.method.draws):
            both = self._joined(
                lambda chain, _: np.array(
                    chain.predict_by_monte_carlo(points, top, draws, recipe.seed)
                )
            )
        else:
            both = self._joined(lambda chain, _: np.array(chain.predict(points, top)))
        return both[0], both[1]

    def _joined(self, of_group: Callable[[Chain, Array], Array]) -> Array:
        """Put each group's result, whose last axis is its outputs, in the shape of the outputs."""
        groups = self.fit.groups
        columns = [np.flatnonzero(groups == group) for group in range(len(self.fit.chains))]
        parts = np.concatenate(
            [of_group(chain, own) for chain, own in zip(self.fit.chains, columns, strict=True)],
            axis=-1,
        )
        in_order = parts.take(np.argsort(np.concatenate(columns)), axis=-1)
        return in_order.reshape(parts.shape[:-1] + self.fit.data.output_shape)

    def _scaled(self, x: ArrayLike) -> Array:
        return self.fit.data.scaled(self._flagged(x))

    def _flagged(self, x: ArrayLike) -> Array:
        points = self.fit.data.points(x)
        if (beyond := np.flatnonzero(self.fit.data.outside(points).any(axis=0))).size:
            inputs = ", ".join(map(str, beyond))
            message = f"extrapolating beyond the training range of input {inputs}; see `outside`"
            warnings.warn(
                message,
                ExtrapolationWarning,
                skip_file_prefixes=(str(Path(__file__).parent),),
            )
        return points

    def _index(self, level: int) -> int:
        """Among the levels that were fitted."""
        count = len(self.fit.data.levels)
        if not -count <= level < count or level % count < self.fit.first_level:
            raise InputError(
                f"there is no level {level}: the model has {self.fit.first_level} to {count - 1}"
            )
        return level % count - self.fit.first_level
