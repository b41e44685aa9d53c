"""The fully Bayesian model: nothing is optimised, and every hyperparameter is integrated over.

Its kernel is exp(-sum(alpha * distance^2)), so a length scale is (2 alpha)^(-1/2).
"""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from scipy import special

from mechanobio.core.errors import InputError
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import (
    GRID_DIMENSIONS,
    grid_quadrature,
    log_integral,
    mcmc_draws,
    systematic_resample,
)
from mechanobio.surrogates.kernels import Term
from mechanobio.surrogates.methods import Method, Task
from mechanobio.surrogates.posterior import HyperparameterPosterior
from mechanobio.surrogates.profiles import Profile
from mechanobio.surrogates.regression import DesignMatrices
from mechanobio.surrogates.selection import representative_outputs
from mechanobio.surrogates.structure import HyperparameterNodes, Structure

_NOISE_BOUNDS = np.log([1e-10, 1e2])  # of its variance, in units of sigma^2
_MOST_ENTRIES = 20_000_000  # of the matrices that are kept for predicting
_SAMPLED_NODES, _STEPS, _IMPORTANCE_DRAWS = 200, 200, 2000


class Bayesian(Method):
    name: Literal["bayesian"] = "bayesian"
    degree: NonNegativeInt | list[NonNegativeInt] = 0
    """Of the trend, for all levels or for each."""
    kernel: Profile = "rbf"
    alpha_bounds: tuple[PositiveFloat, PositiveFloat] = (1e-3, 1e3)
    """Of the log-uniform prior."""
    nodes: list[list[list[PositiveFloat]]] | None = None
    """In place of that prior: for each level, rows of alpha."""
    prior_weights: list[list[NonNegativeFloat]] | None = None
    """For each level, those of `nodes`. By default they are equal."""
    nugget: Annotated[float, Field(ge=1e-12, le=1)] | None = None
    """The paper's is 1e-8. By default it is tiny, and runs are interpolated."""

    def choose(self, task: Task) -> list[HyperparameterNodes]:
        kernel = task.kernel(Term(self.kernel, task.inputs))
        kernel = replace(kernel, nugget=self.nugget or kernel.nugget)
        degree = (
            self.degree if isinstance(self.degree, int) else _of_level(self.degree, task, "degree")
        )
        # Variances exist only with 3 degrees of freedom.
        (structure,) = task.usable([Structure(kernel, task.link, degree)], spare_runs=3)
        design = DesignMatrices(
            structure, task.runs.of_outputs(representative_outputs(task.runs.y))
        )
        posterior = HyperparameterPosterior(design, nugget_is_meant=bool(self.nugget))
        theta, log_masses = (
            self._at_given_nodes(posterior, task)
            if self.nodes
            else self._integrate(posterior, task)
        )
        most = max(_MOST_ENTRIES // (len(task.runs.x) * sum(task.runs.y.shape)), 16)
        if task.runs.y.shape[1] > 1:
            most = min(most, 32)
        theta, weights = systematic_resample(theta, special.softmax(log_masses), most)
        # An exact fit has no finite evidence.
        exact = not posterior.weights.any()
        return [
            HyperparameterNodes(
                structure,
                theta,
                weights,
                log_evidence=np.inf if exact else special.logsumexp(log_masses),
            )
        ]

    def _at_given_nodes(
        self, posterior: HyperparameterPosterior, task: Task
    ) -> tuple[Array, Array]:
        alpha = _of_level(self.nodes or [], task, "nodes")
        prior = (
            _of_level(self.prior_weights, task, "prior_weights")
            if self.prior_weights
            else [1.0] * len(alpha)
        )
        if (
            task.noisy
            or {len(row) for row in alpha} != {len(task.inputs)}
            or len(prior) != len(alpha)
        ):
            raise InputError(
                f"level {task.level}: nodes need an alpha for each input, a weight, and no noise"
            )
        theta = log_length(np.array(alpha))
        with np.errstate(divide="ignore"):
            return theta, posterior.log_likelihood(theta) + np.log(np.divide(prior, sum(prior)))

    def _integrate(self, posterior: HyperparameterPosterior, task: Task) -> tuple[Array, Array]:
        """Nodes, and the logarithm of each one's part of the evidence."""
        bounds = [np.sort(log_length(np.array(self.alpha_bounds)))] * len(task.inputs)
        low, high = np.array(bounds + [_NOISE_BOUNDS] * bool(task.noisy)).T

        def log_density(posterior: HyperparameterPosterior, theta: Array) -> Array:
            values = np.full(len(theta), -np.inf)
            if (inside := ((low <= theta) & (theta <= high)).all(axis=1)).any():
                values[inside] = posterior.log_likelihood(theta[inside]) - np.log(high - low).sum()
            return values

        if low.size in GRID_DIMENSIONS:
            return grid_quadrature(partial(log_density, posterior), low, high)
        standard = HyperparameterPosterior(posterior.design.in_standard_form(), bool(self.nugget))
        mode = standard.mode(task.random, starts=3)
        walkers = standard.theta(standard.around(mode, max(4 * low.size, 32), task.random))
        margin = 0.5 * task.random.random(walkers.shape)
        draws = mcmc_draws(
            partial(log_density, standard),
            np.clip(walkers, low + margin, high - margin),
            _STEPS,
            task.random,
        )
        log_evidence = log_integral(
            partial(log_density, posterior), draws, _IMPORTANCE_DRAWS, task.random
        )
        theta = task.random.choice(draws, _SAMPLED_NODES, replace=False)
        return theta, np.full(_SAMPLED_NODES, log_evidence - np.log(_SAMPLED_NODES))


def log_length(alpha: Array) -> Array:
    return -np.log(2 * alpha) / 2


def _of_level[T](values: list[T], task: Task, name: str) -> T:
    if task.level >= len(values):
        raise InputError(f"level {task.level}: {name} has no entry for it")
    return values[task.level]
