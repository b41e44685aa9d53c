"""Emukit's linear and nonlinear multi-fidelity models, each of one scalar, behind one interface."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import Any

import GPy
import numpy as np
from emukit.multi_fidelity.convert_lists_to_array import convert_xy_lists_to_arrays
from emukit.multi_fidelity.kernels import LinearMultiFidelityKernel
from emukit.multi_fidelity.models import GPyLinearMultiFidelityModel
from emukit.multi_fidelity.models.non_linear_multi_fidelity_model import (
    NonLinearMultiFidelityModel,
    make_non_linear_kernels,
)
from scipy.special import ndtri

from mechanobio.surrogates.arrays import Array

_JITTER = 1e-8  # the noise variance of a level that has none, in units of the data's variance
_FIRST_NOISE = 0.1
_SAMPLES = 10  # of each level below, which Emukit's nonlinear model passes upwards


class MultiFidelityGP(ABC):
    """`model` is Emukit's own object. Variances are of the function, without the noise."""

    model: Any

    def __init__(self, x: Sequence[Array], y: Sequence[Array], noisy: Sequence[bool]) -> None:
        self.x, self.y, self.noisy = x, y, noisy
        with _isolated(seed=0):
            self._build(*convert_xy_lists_to_arrays(list(x), [each[:, None] for each in y]))
            for level, is_noisy in enumerate(noisy):
                variance = self._noise(level)
                variance.unfix()
                variance[:] = _FIRST_NOISE if is_noisy else _JITTER
                if not is_noisy:
                    variance.fix()

    @property
    def hyperparameters(self) -> Array:
        return np.concatenate([gp.param_array for gp in self._gps])

    def with_hyperparameters(self, values: Array) -> "MultiFidelityGP":
        ends = np.cumsum([gp.param_array.size for gp in self._gps])
        for gp, own in zip(self._gps, np.split(values, ends[:-1]), strict=True):
            gp[:] = own
        return self

    def optimise(self, restarts: int, seed: int) -> "MultiFidelityGP":
        with _isolated(seed):
            self._optimise(restarts)
        return self

    def without(self, dropped: Sequence[Array]) -> "MultiFidelityGP":
        """The same hyperparameters, without the runs in these masks."""
        x, y = (
            [each[~rows] for each, rows in zip(side, dropped, strict=True)]
            for side in (self.x, self.y)
        )
        return type(self)(x, y, self.noisy).with_hyperparameters(self.hyperparameters)

    def noise_variance(self, level: int) -> float:
        return self._noise(level).values.item() * self.noisy[level]

    def leave_one_out(self, level: int) -> Array:
        """The mean and the variance of each run, in closed form."""
        posterior, rows = self._posterior(level)
        variance = 1 / posterior.woodbury_inv.diagonal()[rows]
        return np.array([self.y[level] - variance * posterior.woodbury_vector[rows, 0], variance])

    @abstractmethod
    def predict(self, x: Array, level: int) -> Array:
        """The mean, and then the variance."""

    @abstractmethod
    def covariance(self, left: Array, right: Array, lower: int, upper: int) -> Array: ...

    @property
    @abstractmethod
    def _gps(self) -> list[GPy.core.GP]: ...

    @abstractmethod
    def _build(self, X: Array, Y: Array) -> None: ...

    @abstractmethod
    def _optimise(self, restarts: int) -> None: ...

    @abstractmethod
    def _noise(self, level: int) -> GPy.core.Param: ...

    @abstractmethod
    def _posterior(self, level: int) -> tuple[Any, Array | slice]:
        """GPy's, and its rows that are of this level."""


class LinearGP(MultiFidelityGP):
    """Kennedy and O'Hagan's autoregressive model: one joint process over all levels."""

    def predict(self, x: Array, level: int) -> Array:
        return np.hstack(self.model.predict_noiseless(_on_level(x, level))).T

    def covariance(self, left: Array, right: Array, lower: int, upper: int) -> Array:
        points = _on_level(left, lower), _on_level(right, upper)
        return self.model.posterior_covariance_between_points(*points, include_likelihood=False)

    @property
    def _gps(self) -> list[GPy.core.GP]:
        return [self.model]

    def _build(self, X: Array, Y: Array) -> None:
        kernels = [GPy.kern.RBF(X.shape[1] - 1, ARD=True) for _ in self.x]
        kernel = LinearMultiFidelityKernel(kernels)
        self.model = GPyLinearMultiFidelityModel(X, Y, kernel, n_fidelities=len(self.x))

    def _optimise(self, restarts: int) -> None:
        self.model.optimize_restarts(restarts, verbose=False, robust=True)

    def _noise(self, level: int) -> GPy.core.Param:
        return self.model.likelihood.likelihoods_list[level].variance

    def _posterior(self, level: int) -> tuple[Any, Array]:
        return self.model.posterior, np.asarray(self.model.X)[:, -1] == level


class NonlinearGP(MultiFidelityGP):
    """Perdikaris and others' NARGP: each level is a process in the inputs and the level below."""

    def with_hyperparameters(self, values: Array) -> MultiFidelityGP:
        super().with_hyperparameters(values)
        self.model.set_data(self.model.X, self.model.Y)  # a level's inputs depend on those below
        return self

    def predict(self, x: Array, level: int) -> Array:
        """Emukit's Monte Carlo sum, for all points at once. Its own `predict` loops over them."""
        mean, variance = self._gps[0].predict_noiseless(x)
        for gp in self._gps[1 : level + 1]:
            normals = self.model.monte_carlo_rand_numbers.T
            below = (mean + np.sqrt(variance) * normals).reshape(-1, 1)
            mean, variance = gp.predict_noiseless(
                np.hstack([x.repeat(len(below) // len(x), axis=0), below])
            )
        mean, variance = mean.reshape(len(x), -1), variance.reshape(len(x), -1)
        return np.array([mean.mean(axis=1), variance.mean(axis=1) + mean.var(axis=1)])

    def covariance(self, left: Array, right: Array, lower: int, upper: int) -> Array:
        """Emukit has none. This linearises each level in the one below."""
        covariance = np.zeros((len(left), len(right)))
        lefts, rights = self._at_the_means(left), self._at_the_means(right)
        for level, gp in enumerate(self._gps[: upper + 1]):
            if level:
                covariance *= _slope(gp, rights[level])
            if 0 < level <= lower:
                covariance *= _slope(gp, lefts[level])[:, None]
            if level <= lower:
                covariance += gp.posterior_covariance_between_points(
                    lefts[level], rights[level], include_likelihood=False
                )
        return covariance

    @property
    def _gps(self) -> list[GPy.core.GP]:
        return self.model.models

    def _at_the_means(self, x: Array) -> list[Array]:
        """Each level's inputs."""
        inputs = [x]
        for gp in self._gps[:-1]:
            inputs.append(np.hstack([x, gp.predict_noiseless(inputs[-1])[0]]))
        return inputs

    def _build(self, X: Array, Y: Array) -> None:
        kernels = make_non_linear_kernels(GPy.kern.RBF, len(self.x), X.shape[1] - 1, ARD=True)
        self.model = NonLinearMultiFidelityModel(X, Y, len(self.x), kernels, n_samples=_SAMPLES)
        # Stratified in place of random, so that few are enough and a stored model repeats itself.
        strata = ndtri((np.arange(_SAMPLES) + 0.5) / _SAMPLES)
        self.model.monte_carlo_rand_numbers = (strata / strata.std())[:, None]

    def _optimise(self, restarts: int) -> None:
        self.model.optimization_restarts = restarts
        self.model.optimize()

    def _noise(self, level: int) -> GPy.core.Param:
        return self._gps[level].likelihood.variance

    def _posterior(self, level: int) -> tuple[Any, slice]:
        return self._gps[level].posterior, slice(None)


def _on_level(x: Array, level: int) -> Array:
    return np.column_stack([x, np.full(len(x), level)])


def _slope(gp: GPy.core.GP, inputs: Array) -> Array:
    """Of its mean, by the level below."""
    return gp.kern.gradients_X(gp.posterior.woodbury_vector.T, inputs, gp.X)[:, -1]


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """GPy and Emukit draw from numpy's global generator, and talk of each failed restart."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
