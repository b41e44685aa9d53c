"""Candidates for a level: each fitted, then judged by leave-one-out cross-validation."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import by_sampling
from mechanobio.surrogates.posterior import Posterior
from mechanobio.surrogates.regression import Design, Regression
from mechanobio.surrogates.structure import Nodes, Runs, Structure

_MOST_OUTPUTS = 16  # that stand for a group
_MOST_RUNS = 350  # that hyperparameters are fitted to
_WORST_LOSS = 30.0  # in log score, so that one odd output cannot decide for its group
_TEMPERATURE = 4.0  # scores of few runs are noisy, and flatter the hyperparameters
_LEAST_SHARE = 0.05
_FEW_RUNS, _FEW_RUNS_FOR_EACH_HYPERPARAMETER = 30, 6
_STEPS = 40
_IMPLAUSIBLE = 1e-6


class Candidate:
    """A structure at its most probable hyperparameters."""

    def __init__(
        self, structure: Structure, runs: Runs, random: np.random.Generator, starts: int = 1
    ) -> None:
        self.structure = structure
        alone = runs.y.shape[1] == 1
        runs = runs.of_outputs(representative_outputs(runs.y))
        self._count = len(runs.x)
        self._few_for_each = _FEW_RUNS_FOR_EACH_HYPERPARAMETER if alone else 0
        self._posterior = Posterior(
            Design(structure, _at_most(runs, _MOST_RUNS)).in_standard_form()
        )
        self._mode = self._posterior.mode(random, starts)
        self.at_mode = Nodes(structure, self._posterior.theta(self._mode)[None], np.ones(1))
        fit = Regression(Design(structure, runs), self.at_mode.theta)
        self.scores = fit.log_held_out()[0].sum(axis=0)
        """For each output, the log density of every run when it is left out."""
        noise = np.sqrt(structure.kernel.noise(fit.theta) * fit.S / fit.design.nu)[0, 0]
        errors = np.sqrt((fit.leave_one_out[0][0] ** 2).mean(axis=0))
        self.mostly_noise = (
            np.mean((noise > 0.65 * errors) & (noise > 0.01 * runs.y.std(axis=0))) > 0.5
        )
        """Whether it puts its errors down to noise, and they are not negligible."""

    def with_its_doubts(self, share: float, nodes: int, random: np.random.Generator) -> Nodes:
        """Draws of the hyperparameters if runs are few, and more variance for fitting them."""
        size = self._mode.size
        scores = self._mode[None]
        few = self._count <= max(_FEW_RUNS, self._few_for_each * size)
        if few and self._count <= _MOST_RUNS and self._posterior.weights.any():
            walkers = (
                self._mode + self._posterior.around(self._mode, max(2 * size + 2, 32), random)
            ) / 2
            # On a thin ridge, a short walk leaves walkers stranded far below the mode.
            floor = self._posterior.log_density(scores)[0] - special.chdtri(size, _IMPLAUSIBLE) / 2
            draws = by_sampling(self._posterior.log_density, walkers, _STEPS, random, floor)
            if len(draws) >= (wanted := max(round(nodes * share), 3)):
                scores = random.choice(draws, wanted, replace=False)
        weights = np.full(len(scores), share / len(scores))
        # Akaike's final prediction error, to first order.
        inflation = 1 + 2 * size / self._count
        return Nodes(self.structure, self._posterior.theta(scores), weights, inflation)


def scores_of(candidates: Sequence[Candidate]) -> Array:
    """Each one's log score, less the best for each output, averaged over the outputs."""
    scores = np.array([candidate.scores for candidate in candidates])
    losses = scores.max(axis=0) - scores
    return -(losses if losses.shape[1] == 1 else np.minimum(losses, _WORST_LOSS)).mean(axis=1)


def shares_of(candidates: Sequence[Candidate]) -> Array:
    shares = special.softmax(scores_of(candidates) / _TEMPERATURE)
    shares[shares < _LEAST_SHARE] = 0
    return shares / shares.sum()


def advantage(candidate: Candidate, rivals: Sequence[Candidate]) -> float:
    """In log score, over the best of them."""
    scores = scores_of([candidate, *rivals])
    return float(scores[0] - scores[1:].max())


def representative_outputs(y: Array) -> Array:
    """A few columns, spread through those that vary."""
    varying = np.flatnonzero(np.ptp(y, axis=0) > 0)
    if not varying.size:
        return np.zeros(1, dtype=int)
    return varying[np.unique(np.linspace(0, varying.size - 1, _MOST_OUTPUTS).round().astype(int))]


def _at_most(runs: Runs, count: int) -> Runs:
    """At random, since a stride could fall in step with a grid. All candidates get the same."""
    if len(runs.x) <= count:
        return runs
    rows = np.random.default_rng(0).choice(len(runs.x), count, replace=False)
    return Runs(runs.x[rows], runs.y[rows], None if runs.below is None else runs.below[rows])
