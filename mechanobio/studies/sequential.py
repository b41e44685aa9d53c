"""Sequential design: an Emukit loop picks the runs that remove the most variance for their cost."""

from collections.abc import Mapping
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

from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.core.uncertain import MOST_FITTED_RUNS
from mechanobio.studies.campaign import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.emulator import FEWEST_RUNS, fit
from mechanobio.studies.focus import Focus
from mechanobio.studies.functions import Function
from mechanobio.studies.runs import Runs
from mechanobio.surrogates.arrays import Array

SECONDS_IN_A_DAY = 86_400
_BATCH_COST = 0.12  # of what has been spent; a refit can cost more than a cheap run
_MOST_IN_A_BATCH, _MOST_ROUNDS = 24, 100
_MOST_IN_A_BATCH_WITH_DATA, _MOST_ROUNDS_WITH_DATA = 4, 20  # a posterior is small, and moves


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
        self._costs = self.runs.costs
        self._is_good_enough = on_root(self._campaign.comm, self._refocus)

    def should_stop(self, loop_state: LoopState) -> bool:
        spent = self.runs.seconds + self._costs[0] > self._budget
        is_full = max(map(len, self.runs.levels.values())) + _MOST_IN_A_BATCH > MOST_FITTED_RUNS
        stop = spent or is_full or self._is_good_enough or not self._rounds_left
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
            self._focus = Focus.on_the_prior(emulator, random)
        else:
            sheet = Spreadsheet.given(self._measurements, emulator.column_names())
            self._focus = Focus.on_the_posterior(emulator, sheet, random)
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
    noise: bool | Mapping[str, bool] | None = None,
    time_limit: float | None = None,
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
    changes: dict[str, object] = {"runs": runs, "seed": seed, "validation_runs": validation_runs}
    changes |= {"noise": noise, "time_limit": time_limit}
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(refine(campaign, output, target_error, budget, measurements), comm)
