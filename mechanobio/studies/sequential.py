"""Sequential design: the runs that remove the most variance for their cost."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from emukit.core.loop import LoopState
from mpi4py import MPI

from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.core.uncertain import MOST_EMUKIT_RUNS, MOST_FITTED_RUNS
from mechanobio.studies.adaptive import NO_POINTS, Strategy, adapt, on_level
from mechanobio.studies.analysis.failure_region import FailureRegion
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.studies.analysis.responses import Responses
from mechanobio.studies.campaign.functions import Function
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.campaign.sampling import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.design_criterion import DesignCriterion
from mechanobio.surrogates.arrays import Array

SECONDS_IN_A_DAY = 86_400
_BATCH_COST = 0.12  # of what has been spent; a refit can cost more than a cheap run
_MOST_IN_A_BATCH, _MOST_ROUNDS = 24, 100
_MOST_IN_A_BATCH_WITH_DATA, _MOST_ROUNDS_WITH_DATA = 4, 20  # a posterior is small, and moves


class _VarianceReduction(Strategy):
    def __init__(
        self,
        campaign: Campaign,
        output: str,
        target_error: float,
        budget: float,
        measurements: Columns | None,
    ) -> None:
        super().__init__(campaign)
        self._output, self._measurements = output, measurements
        self._target_error, self._budget = target_error, budget
        self._most_in_a_batch, self._rounds_left = (
            (_MOST_IN_A_BATCH, _MOST_ROUNDS)
            if measurements is None
            else (_MOST_IN_A_BATCH_WITH_DATA, _MOST_ROUNDS_WITH_DATA)
        )

    def responses(self, runs: Runs) -> list[Array]:
        responses, seed = Responses.of(runs, self._output), self.campaign.study.seed
        self.options |= {
            "noise": runs.noise_by_level,
            "output_bounds": responses.bounds,
            "seed": seed,
        }
        self._template = responses.template
        return responses.by_level

    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        levels, seconds = loop_state.X[:, -1].astype(int), loop_state.cost.ravel()
        counts, spent = np.bincount(levels), seconds.sum()
        costs = np.cumsum(np.bincount(levels, seconds) / counts)  # with the levels below
        if not self._rounds_left or spent + costs[0] > self._budget or self._is_full(counts):
            return NO_POINTS
        self._rounds_left -= 1
        focus = self._focus()
        if focus.is_met or focus.expected_error <= self._target_error:
            return NO_POINTS

        options = []
        for top, cost in enumerate(costs):
            wanted = max(round(_BATCH_COST * spent / cost), 1)
            affordable = max((self._budget - spent) / cost, top == 0)
            if count := int(min(wanted, self._most_in_a_batch, affordable)):
                rows, gain = focus.greedy_variance_reduction(top, count)
                options.append((gain / (count * cost), top, rows))
        _, top, rows = max(options)
        return on_level(focus.candidates[rows], top)

    def _is_full(self, counts: Array) -> bool:
        """Whether another batch could be more than the surrogate takes."""
        after = counts + _MOST_IN_A_BATCH
        is_emukit = self.campaign.study.method.startswith("emukit")
        return bool(after.sum() > MOST_EMUKIT_RUNS if is_emukit else after.max() > MOST_FITTED_RUNS)

    def _focus(self) -> DesignCriterion:
        model = LabelledSurrogate(self.surrogate, self.space, self._template, FailureRegion([], []))
        random = np.random.default_rng(
            [self.campaign.study.seed, len(self.campaign.plan.quantiles)]
        )
        if self._measurements is None:
            return DesignCriterion.on_the_prior(model, random)
        sheet = Spreadsheet.given(self._measurements, model.column_names())
        return DesignCriterion.on_the_posterior(model, sheet, random)


def refine(
    campaign: Campaign,
    output: str,
    target_error: float | None,
    budget: float | None,
    measurements: Columns | None,
) -> Runs:
    """Add runs until the surrogate is good enough, or the budget in seconds is spent."""
    limits = target_error or 0.0, budget or np.inf
    return adapt(_VarianceReduction(campaign, output, *limits, measurements))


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
    method: str | None = None,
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
        on_root(comm, lambda: Spreadsheet.given(measurements, [output]).column(output, True))
    changes: dict[str, object] = {"runs": runs, "seed": seed, "validation_runs": validation_runs}
    changes |= {"method": method, "noise": noise, "time_limit": time_limit}
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(refine(campaign, output, target_error, budget, measurements), comm)
