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
from scipy.special import ndtri
from scipy.stats import qmc

from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.studies.campaign import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.emulator import fit
from mechanobio.studies.runs import Runs
from mechanobio.studies.subjects import Function
from mechanobio.surrogates.arrays import Array

SECONDS_IN_A_DAY = 86_400
_CANDIDATES, _REFERENCE_POINTS = 64, 64
_BATCH_COST = (
    0.12  # of what has been spent; refitting after every cheap run would cost more than it
)
_MOST_IN_A_BATCH, _MOST_ROUNDS = 24, 100


class _Design(CandidatePointCalculator, ModelUpdater, StoppingCondition, UserFunction):  # type: ignore[misc]
    """The four parts of the loop, over one campaign. A row of X has quantiles, then a level.

    A point that is run on a level is run on those below too, so the design stays nested.
    """

    def __init__(self, campaign: Campaign, output: str, target_error: float, budget: float) -> None:
        self._campaign, self._output = campaign, output
        self._target_error, self._budget = target_error, budget
        self._space = campaign.subject.space
        self._reference = self._scaled(qmc.Sobol(len(self._space), rng=0).random(_REFERENCE_POINTS))
        self.runs = campaign.complete()
        self._rounds = 0
        self.update(None)

    def update(self, loop_state: LoopState | None) -> None:
        self.runs.require(3)
        self._emulator = fit(self.runs, self._output, seed=self._campaign.study.seed)
        self._costs = np.cumsum([batch.seconds / len(batch) for batch in self.runs.levels.values()])
        mean, variance = self._emulator.surrogate.predict(self._reference)
        self.expected_error = float(
            np.sqrt(2 / np.pi * variance).mean() / (np.abs(mean).mean() + 1e-300)
        )

    def should_stop(self, loop_state: LoopState) -> bool:
        spent = self.runs.seconds + self._costs[0] > self._budget
        stop = spent or self.expected_error <= self._target_error or self._rounds >= _MOST_ROUNDS
        return self._campaign.comm.bcast(bool(stop))

    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        self._rounds += 1
        return on_root(self._campaign.comm, self._best_batch)

    def evaluate(self, X: Array) -> list[UserFunctionResult]:
        plan = self._campaign.plan
        for point, top in zip(plan.add(X[:, :-1]), X[:, -1].astype(int), strict=True):
            for level in self._campaign.levels[: top + 1]:
                plan.chosen.setdefault(level, []).append(point)
        self.runs = self._campaign.complete()
        return [UserFunctionResult(row, np.zeros(1)) for row in X]  # the campaign keeps the results

    def _best_batch(self) -> Array:
        random = np.random.default_rng(
            [self._campaign.study.seed, len(self._campaign.plan.quantiles)]
        )
        # Arcsine-spaced, because a surrogate is least sure near the ends of its ranges.
        quantiles = (
            np.sin(np.pi / 2 * qmc.Sobol(len(self._space), rng=random).random(_CANDIDATES)) ** 2
        )
        quantiles = quantiles.clip(0.002, 0.998)
        left = self._budget - self.runs.seconds
        options = []
        for top, cost in enumerate(self._costs):
            wanted = max(round(_BATCH_COST * self.runs.seconds / cost), 1)
            if count := int(min(wanted, _MOST_IN_A_BATCH, max(left / cost, top == 0))):
                rows, gain = self._most_telling(self._scaled(quantiles), top, count)
                options.append((gain / (count * cost), top, rows))
        _, top, rows = max(options)
        return np.column_stack([quantiles[rows], np.full(len(rows), top)])

    def _most_telling(self, candidates: Array, level: int, count: int) -> tuple[list[int], float]:
        """Greedily, the candidates whose runs would remove most of the finest level's variance."""
        surrogate = self._emulator.surrogate
        among = surrogate.covariance(candidates, level=level).reshape(
            len(candidates), len(candidates), -1
        )
        across = surrogate.covariance(candidates, self._reference, level, -1).reshape(
            len(candidates), len(self._reference), -1
        )
        floor = 1e-6 * among.max(axis=(0, 1)) + 1e-300
        rows: list[int] = []
        removed = 0.0
        for _ in range(count):
            variances = np.maximum(among.diagonal().T, 0) + floor
            gains = ((across**2).sum(axis=1) / variances).sum(axis=1)
            gains[rows] = -1
            best = int(gains.argmax())
            rows.append(best)
            removed += gains[best]
            pull = (among[:, best] / variances[best])[:, None]
            among, across = among - pull * among[best], across - pull * across[best]
        return rows, removed

    def _scaled(self, quantiles: Array) -> Array:
        return self._space.scaled(self._space.at_scores(ndtri(quantiles.clip(0.002, 0.998))))


def refine(
    campaign: Campaign, output: str, target_error: float | None, budget: float | None
) -> Runs:
    """Add runs until the expected relative error is met, or the budget in seconds is spent."""
    design = _Design(campaign, output, target_error or 0.0, budget or np.inf)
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
    validation_runs: int | None = None,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Runs:
    """Start as `sample` does, then add the runs that are most worth their cost.

    It stops when the surrogate expects a mean relative error of `target_error` in `output`, or when
    the runs have taken `budget` seconds of computing, whichever is first.
    """
    if not ((target_error or 0) > 0 or (budget or 0) > 0):
        raise InputError("sequential design needs a positive target_error or budget")
    changes = {"runs": runs, "seed": seed, "validation_runs": validation_runs}
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(refine(campaign, output, target_error, budget), comm)
