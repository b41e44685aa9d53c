"""Sequential design: an Emukit loop picks the runs that remove the most variance for their cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from emukit.core.loop import (
    LoopState,
    ModelUpdater,
    OuterLoop,
    StoppingCondition,
    UserFunction,
    UserFunctionResult,
)
from emukit.core.loop.candidate_point_calculators import CandidatePointCalculator
from mpi4py import MPI
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.studies.calibration import Posterior
from mechanobio.studies.campaign import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.emulator import FEWEST_RUNS, fit
from mechanobio.studies.labelled import Labelled
from mechanobio.studies.measurements import Measurements
from mechanobio.studies.runs import Runs
from mechanobio.studies.subjects import Function
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import thinned

SECONDS_IN_A_DAY = 86_400
_CANDIDATES, _REFERENCE_POINTS, _MOST_ENTRIES = 64, 64, 64
_BATCH_COST = 0.12  # of what has been spent; a refit can cost more than a cheap run
_MOST_IN_A_BATCH, _MOST_ROUNDS = 24, 100
_MOST_IN_A_BATCH_WITH_DATA, _MOST_ROUNDS_WITH_DATA = 4, 20  # a posterior is small, and moves
_SMALL_BESIDE_THE_NOISE = 0.2


@dataclass(frozen=True)
class _Focus:
    """Where the surrogate has to be right. Points are rows of quantiles."""

    model: Labelled
    reference: Array
    candidates: Array
    weights: Array
    """Of the variance of each entry of the output."""
    expected_error: float
    is_met: bool = False

    @classmethod
    def on_the_prior(cls, model: Labelled, random: np.random.Generator) -> "_Focus":
        reference = qmc.Sobol(len(model.space), rng=0).random(_REFERENCE_POINTS)
        # Arcsine-spaced, because a surrogate is least sure near the ends of its ranges.
        even = qmc.Sobol(len(model.space), rng=random).random(_CANDIDATES)
        candidates = np.sin(np.pi / 2 * even) ** 2
        reference, candidates = reference.clip(0.002, 0.998), candidates.clip(0.002, 0.998)
        errors = _expected_errors(model, reference)
        # A field is judged on a sample of its entries, drawn in proportion to their errors.
        shares = (errors + 1e-300) / (errors + 1e-300).sum()
        entries, drawn = thinned(np.arange(errors.size), shares, _MOST_ENTRIES)
        weights = drawn / shares[entries]
        return cls(model.part(entries), reference, candidates, weights, errors.mean())

    @classmethod
    def on_the_posterior(
        cls, model: Labelled, sheet: Spreadsheet, random: np.random.Generator
    ) -> "_Focus":
        data = Measurements.read(sheet, model.template, model.reach)
        posterior = Posterior(model, model.space, data, int(random.integers(2**32)))
        entries, which = np.unique(data.entries, return_inverse=True)
        draws = random.permutation(np.unique(ndtr(posterior.scores.clip(-6, 6)), axis=0))
        model, reference = model.part(entries), draws[-_REFERENCE_POINTS:]
        return cls(
            model,
            reference,
            draws[:_CANDIDATES],
            np.bincount(which, posterior.typical_noise**-2),
            _expected_errors(model, reference).mean(),
            posterior.surrogate_error <= _SMALL_BESIDE_THE_NOISE,
        )

    def most_telling(self, level: int, count: int) -> tuple[list[int], float]:
        """Greedily, the candidates whose runs would remove most of the finest level's variance."""
        surrogate, space = self.model.surrogate, self.model.space
        candidates, reference = (
            space.scaled(space.at_scores(ndtri(each))) for each in (self.candidates, self.reference)
        )
        among = surrogate.covariance(candidates, level=level).reshape(
            len(candidates), len(candidates), -1
        )
        across = surrogate.covariance(candidates, reference, level, -1).reshape(
            len(candidates), len(reference), -1
        )
        floor = 1e-6 * among.max(axis=(0, 1)) + 1e-300
        rows: list[int] = []
        removed = 0.0
        for _ in range(count):
            variances = np.maximum(among.diagonal().T, 0) + floor
            gains = (self.weights * (across**2).sum(axis=1) / variances).sum(axis=1)
            gains[rows] = -1
            best = int(gains.argmax())
            rows.append(best)
            removed += gains[best]
            pull = (among[:, best] / variances[best])[:, None]
            among, across = among - pull * among[best], across - pull * across[best]
        return rows, removed


def _expected_errors(model: Labelled, quantiles: Array) -> Array:
    """The mean size of each entry's error, relative to that of the whole output."""
    mean, variance = model.moments(model.space.at_scores(ndtri(quantiles)))
    return np.sqrt(2 / np.pi * variance).mean(axis=0).ravel() / (np.abs(mean).mean() + 1e-300)


class _Design(CandidatePointCalculator, ModelUpdater, StoppingCondition, UserFunction):  # type: ignore[misc]
    """The four parts of the loop, over one campaign. A row of X has quantiles, then a level.

    A point that is run on a level is run on those below too, so the design stays nested.
    """

    def __init__(
        self,
        campaign: Campaign,
        output: str,
        target_error: float,
        budget: float,
        measurements: Columns | None,
    ) -> None:
        self._campaign, self._output, self._measurements = campaign, output, measurements
        self._target_error, self._budget = target_error, budget
        self._most_in_a_batch, self._rounds_left = (
            (_MOST_IN_A_BATCH, _MOST_ROUNDS)
            if measurements is None
            else (_MOST_IN_A_BATCH_WITH_DATA, _MOST_ROUNDS_WITH_DATA)
        )
        self.runs = campaign.complete()
        self.update(None)

    def update(self, loop_state: LoopState | None) -> None:
        self.runs.require(FEWEST_RUNS)
        self._costs = np.cumsum([batch.seconds / len(batch) for batch in self.runs.levels.values()])
        self._is_good_enough = on_root(self._campaign.comm, self._refocus)

    def should_stop(self, loop_state: LoopState) -> bool:
        spent = self.runs.seconds + self._costs[0] > self._budget
        stop = spent or self._is_good_enough or not self._rounds_left
        return self._campaign.comm.bcast(bool(stop))

    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        self._rounds_left -= 1
        return on_root(self._campaign.comm, self._best_batch)

    def evaluate(self, X: Array) -> list[UserFunctionResult]:
        plan = self._campaign.plan
        for point, top in zip(plan.add(X[:, :-1]), X[:, -1].astype(int), strict=True):
            for level in self._campaign.levels[: top + 1]:
                plan.chosen.setdefault(level, []).append(point)
        self.runs = self._campaign.complete()
        return [UserFunctionResult(row, np.zeros(1)) for row in X]  # the campaign keeps the results

    def _refocus(self) -> bool:
        """Fit the runs so far, and say whether they are enough. Only rank 0 has the focus."""
        seed = self._campaign.study.seed
        emulator = fit(self.runs, self._output, seed=seed)
        random = np.random.default_rng([seed, len(self._campaign.plan.quantiles)])
        if self._measurements is None:
            self._focus = _Focus.on_the_prior(emulator, random)
        else:
            sheet = Spreadsheet.given(self._measurements, emulator.column_names())
            self._focus = _Focus.on_the_posterior(emulator, sheet, random)
        return self._focus.is_met or self._focus.expected_error <= self._target_error

    def _best_batch(self) -> Array:
        left = self._budget - self.runs.seconds
        options = []
        for top, cost in enumerate(self._costs):
            wanted = max(round(_BATCH_COST * self.runs.seconds / cost), 1)
            if count := int(min(wanted, self._most_in_a_batch, max(left / cost, top == 0))):
                rows, gain = self._focus.most_telling(top, count)
                options.append((gain / (count * cost), top, rows))
        _, top, rows = max(options)
        return np.column_stack([self._focus.candidates[rows], np.full(len(rows), top)])


def refine(
    campaign: Campaign,
    output: str,
    target_error: float | None,
    budget: float | None,
    measurements: Columns | None,
) -> Runs:
    """Add runs until the surrogate is good enough, or the budget in seconds is spent."""
    design = _Design(campaign, output, target_error or 0.0, budget or np.inf, measurements)
    OuterLoop(design, design).run_loop(design, design)
    return design.runs


def sample_sequentially(
    model: Case | Function,
    output: str,
    runs: Mapping[str, int] | None = None,
    store: str | PathLike[str] | None = None,
    seed: int | None = None,
    *,
    target_error: float | None = None,
    budget: float | None = None,
    measurements: Columns | None = None,
    validation_runs: int | None = None,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Runs:
    """Start as `sample` does, then add the runs that are most worth their cost.

    It stops when the surrogate expects a mean relative error of `target_error` in `output`, or when
    the runs have taken `budget` seconds of computing, whichever is first.

    With `measurements` of `output`, as for `calibrate`, the runs go where the posterior is, and
    it also stops when the surrogate's error there is small beside their noise.
    """
    if measurements is None and not ((target_error or 0) > 0 or (budget or 0) > 0):
        raise InputError(
            "sequential design needs measurements, or a positive target_error or budget"
        )
    if measurements is not None:  # a wrong path should not wait for the runs
        on_root(comm, lambda: Spreadsheet.given(measurements, [output]).words(output))
    changes = {"runs": runs, "seed": seed, "validation_runs": validation_runs}
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(refine(campaign, output, target_error, budget, measurements), comm)
