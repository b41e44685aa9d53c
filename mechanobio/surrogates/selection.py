"""Candidates for a level: structures, each with its hyperparameters fitted."""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import mcmc_draws
from mechanobio.surrogates.posterior import HyperparameterPosterior
from mechanobio.surrogates.regression import DesignMatrices, Regression
from mechanobio.surrogates.structure import HyperparameterNodes, Structure, TrainingData

_MOST_OUTPUTS = 16  # that stand for a group
MOST_RUNS = 350  # that hyperparameters are fitted to
_FEW_RUNS, _FEW_RUNS_FOR_EACH_HYPERPARAMETER = 30, 6
_STEPS = 40
_TILTED_RBF = 3.0  # times its variance, which is far too small wherever its form is wrong
_IMPLAUSIBLE = 1e-6


class Candidate:
    """A structure at its most probable hyperparameters."""

    def __init__(
        self, structure: Structure, runs: TrainingData, random: np.random.Generator, starts: int = 1
    ) -> None:
        self.structure = structure
        alone = runs.y.shape[1] == 1
        self._runs = runs = runs.of_outputs(representative_outputs(runs.y))
        self._count = len(runs.x)
        self._few_for_each = _FEW_RUNS_FOR_EACH_HYPERPARAMETER if alone else 0
        self._posterior = HyperparameterPosterior(
            DesignMatrices(structure, at_most(runs, MOST_RUNS)).in_standard_form()
        )
        self._mode = self._posterior.mode(random, starts)
        self.at_mode = HyperparameterNodes(
            structure, self._posterior.theta(self._mode)[None], np.ones(1)
        )

    @cached_property
    def scores(self) -> Array:
        """For each output, the log density of every run when it is left out."""
        return self._fit.log_held_out()[0].sum(axis=0)

    def is_mostly_noise(self, variance_below: Array) -> bool:
        """Whether the fitted noise explains most of its error, and exceeds the level below's."""
        fit = self._fit
        noise = np.sqrt(self.structure.kernel.noise(fit.theta) * fit.S / fit.design.nu)[0, 0]
        errors = np.sqrt((fit.leave_one_out[0][0] ** 2).mean(axis=0))
        inherited = np.abs(fit.fitted_rho[0, 0]) * np.sqrt(variance_below.mean(axis=0))
        least = np.maximum(0.01 * self._runs.y.std(axis=0), inherited)
        return bool(np.mean((noise > 0.65 * errors) & (noise > least)) > 0.5)

    def interpolating(self) -> "Candidate":
        """The same fit, with its noise taken to be detail of the function that no run resolves."""
        other = copy(self)
        other.structure = replace(
            self.structure, kernel=replace(self.structure.kernel, noise_is="detail")
        )
        other.at_mode = replace(self.at_mode, structure=other.structure)
        return other

    def sample_hyperparameters(
        self, share: float, nodes: int, random: np.random.Generator
    ) -> HyperparameterNodes:
        """Posterior draws if runs are few, with the variance inflated for overfitting."""
        size = self._mode.size
        scores = self._mode[None]
        few = self._count <= max(_FEW_RUNS, self._few_for_each * size)
        if few and self._count <= MOST_RUNS and self._posterior.weights.any():
            walkers = (
                self._mode + self._posterior.around(self._mode, max(2 * size + 2, 32), random)
            ) / 2
            # On a thin ridge, a short walk leaves walkers stranded far below the mode.
            floor = self._posterior.log_density(scores)[0] - special.chdtri(size, _IMPLAUSIBLE) / 2
            draws = mcmc_draws(self._posterior.log_density, walkers, _STEPS, random, floor)
            if len(draws) >= (wanted := max(round(nodes * share), 3)):
                scores = random.choice(draws, wanted, replace=False)
        weights = np.full(len(scores), share / len(scores))
        # Akaike's final prediction error, to first order. The cheapest level's kernels differ
        # most, and choosing among them takes as much again.
        inflation = 1 + (4 if self._runs.below is None else 2) * size / self._count
        if self.structure.kernel.is_tilted_rbf:
            inflation *= _TILTED_RBF
        return HyperparameterNodes(
            self.structure, self._posterior.theta(scores), weights, inflation
        )

    @cached_property
    def _fit(self) -> Regression:
        return Regression(DesignMatrices(self.structure, self._runs), self.at_mode.theta)


def representative_outputs(y: Array) -> Array:
    """A few columns, spread through those that vary."""
    varying = np.flatnonzero(np.ptp(y, axis=0) > 0)
    if not varying.size:
        return np.zeros(1, dtype=int)
    return varying[np.unique(np.linspace(0, varying.size - 1, _MOST_OUTPUTS).round().astype(int))]


def at_most(runs: TrainingData, count: int) -> TrainingData:
    """At random, since a stride could fall in step with a grid. All candidates get the same."""
    if len(runs.x) <= count:
        return runs
    rows = np.random.default_rng(0).choice(len(runs.x), count, replace=False)
    return runs.of_rows(rows)
