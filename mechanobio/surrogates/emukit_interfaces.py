"""Emukit's model interfaces, so that its design and optimisation loops drive our surrogates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from emukit.bayesian_optimization.acquisitions import ExpectedImprovement
from emukit.bayesian_optimization.interfaces import IEntropySearchModel
from emukit.core.interfaces import IDifferentiable, IModel
from emukit.experimental_design.interfaces import ICalculateVarianceReduction
from numpy.typing import ArrayLike

from mechanobio.core.errors import InputError
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.fitting import Fit


class _Interfaces(IModel, IDifferentiable, IEntropySearchModel, ICalculateVarianceReduction):  # type: ignore[misc]
    """What follows from `predict` and `get_covariance_between_points`."""

    def predict_covariance(self, X: Array, with_noise: bool = True) -> Array:
        return self.get_covariance_between_points(X, X)

    def calculate_variance_reduction(self, x_train_new: Array, x_test: Array) -> Array:
        variance = self.predict(x_train_new)[1].reshape(-1, 1) + self._noise_at(x_train_new)
        return self.get_covariance_between_points(x_train_new, x_test) ** 2 / (
            variance + np.finfo(float).tiny
        )


class EmukitModel(_Interfaces, ABC):
    """A surrogate as a model of its finest level: loops see and add to those runs alone."""

    fit: Fit

    @abstractmethod
    def gradients(self, x: ArrayLike, level: int = -1) -> tuple[Array, Array]: ...

    @abstractmethod
    def covariance(
        self,
        x: ArrayLike,
        other: ArrayLike | None = None,
        level: int = -1,
        other_level: int | None = None,
    ) -> Array: ...

    @abstractmethod
    def noise_variance(self, level: int = -1) -> Array: ...

    @property
    def X(self) -> Array:
        return self.fit.data.inputs[-1]

    @property
    def Y(self) -> Array:
        return self.fit.data.outputs[-1].reshape(len(self.X), -1)

    def set_data(self, X: Array, Y: Array) -> None:
        """Replace the finest level's runs, and keep the hyperparameters."""
        data = self.fit.data
        self.set_runs([*data.inputs[:-1], X], [*data.outputs[:-1], Y])

    def set_runs(self, inputs: list[Array], outputs: list[Array]) -> None:
        """Likewise for every level. Outputs take Emukit's shape: a column each."""
        columns = [y.reshape(len(y), -1) for y in outputs]
        self.fit = self.fit.with_data(self.fit.data.with_runs(inputs, columns))

    def optimize(self) -> None:
        self.fit = self.fit.of(self.fit.data, self.fit.recipe)

    def get_prediction_gradients(self, X: Array) -> tuple[Array, Array]:
        mean, variance = (
            _one_output(each, axes=1, trailing=X.shape[1]) for each in self.gradients(X)
        )
        return mean, variance

    def get_covariance_between_points(self, X1: Array, X2: Array) -> Array:
        return _one_output(self.covariance(X1, X2), axes=2)[..., 0]

    def _noise_at(self, _X: Array) -> Array:
        return self.noise_variance().reshape(1, 1)


class AcrossLevels(_Interfaces):
    """A surrogate as a model of all its levels. As in Emukit, X's last column is the level."""

    def __init__(self, surrogate: EmukitModel) -> None:
        self.surrogate = surrogate

    @property
    def X(self) -> Array:
        inputs = self.surrogate.fit.data.inputs
        return np.vstack(
            [np.column_stack([x, np.full(len(x), level)]) for level, x in enumerate(inputs)]
        )

    @property
    def Y(self) -> Array:
        return np.vstack([y.reshape(len(y), -1) for y in self.surrogate.fit.data.outputs])

    def set_data(self, X: Array, Y: Array) -> None:
        levels = [X[:, -1].round() == level for level in range(len(self.surrogate.fit.data.levels))]
        self.surrogate.set_runs([X[rows, :-1] for rows in levels], [Y[rows] for rows in levels])

    def optimize(self) -> None:
        self.surrogate.optimize()

    def predict(self, X: Array) -> tuple[Array, Array]:
        moments = np.empty((2, len(X), self.surrogate.fit.groups.size))
        for level, rows in _by_level(X):
            moments[:, rows] = np.reshape(
                self.surrogate.predict(X[rows, :-1], level), (2, rows.size, -1)
            )
        return moments[0], moments[1]

    def get_prediction_gradients(self, X: Array) -> tuple[Array, Array]:
        gradients = np.zeros((2, *X.shape))
        for level, rows in _by_level(X):
            found = np.array(self.surrogate.gradients(X[rows, :-1], level))
            gradients[:, rows, :-1] = _one_output(found, axes=2, trailing=X.shape[1] - 1)
        return gradients[0], gradients[1]

    def get_covariance_between_points(self, X1: Array, X2: Array) -> Array:
        covariance = np.empty((len(X1), len(X2)))
        for first, rows in _by_level(X1):
            for second, columns in _by_level(X2):
                block = self.surrogate.covariance(X1[rows, :-1], X2[columns, :-1], first, second)
                covariance[np.ix_(rows, columns)] = _one_output(block, axes=2)[..., 0]
        return covariance

    def _noise_at(self, X: Array) -> Array:
        return np.array(
            [[self.surrogate.noise_variance(round(level)).item()] for level in X[:, -1]]
        )


class FinestImprovement(ExpectedImprovement):  # type: ignore[misc]
    """Expected improvement for `AcrossLevels`. Emukit's would take its best from any level."""

    def _get_y_minimum(self) -> Array:
        return self.model.surrogate.Y.min(axis=0)


def _by_level(X: Array) -> Iterator[tuple[int, Array]]:
    levels = X[:, -1].round().astype(int)
    return ((int(level), np.flatnonzero(levels == level)) for level in np.unique(levels))


def _one_output(values: Array, axes: int, trailing: int = 1) -> Array:
    """With the outputs' axes, which follow the first `axes`, removed."""
    if np.prod(values.shape[axes:]) != trailing:
        raise InputError("Emukit's acquisitions need a surrogate with one output")
    return values.reshape(*values.shape[:axes], trailing)
