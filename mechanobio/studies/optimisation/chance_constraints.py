"""The best plan under uncertainty, on one surrogate of the varied and uncertain inputs together.

A plan is the quantiles of the varied inputs, and a scenario those of the uncertain ones.
A campaign's points are a plan followed by a scenario.
"""

from dataclasses import dataclass
from functools import partial
from math import ceil, log2
from typing import Any

import numpy as np
from emukit.core.loop import LoopState
from scipy.special import betainc, ndtr, ndtri
from scipy.stats import qmc

from mechanobio import surrogates
from mechanobio.core.goals import Goal
from mechanobio.core.parallel import on_root
from mechanobio.studies.adaptive import NO_POINTS, adapt
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.campaign.sampling import Campaign, warn_of_failures
from mechanobio.studies.optimisation.objectives import Scorer
from mechanobio.studies.optimisation.score_surrogate import (
    MARGIN,
    WORTHWHILE,
    GoalStrategy,
    ScoreSurrogate,
)
from mechanobio.studies.optimisation.search import local_search, promising_starts
from mechanobio.surrogates.arrays import Array

RUNS_A_ROUND = 4
_TO_SCREEN, _TO_DESCEND, _TO_FINISH = 3, 25, 100  # scenarios that lie in the tail, at least
# The surrogate's standard deviations that count against the objective, and against the slacks.
_OPTIMISTIC, _CAUTIOUS = (-1, 0), (0.5, 2)
_EXPLORING = 0.7  # of the rounds; the rest go first to the plan that would be proposed
_MISJUDGED = 0.1  # scenarios that the surrogate may put on the wrong side, as a share of the tail
_DIGITS = 5  # of a plan, so that a repeated search finds its confirmations in the store


@dataclass(frozen=True)
class Proposal:
    plan: Array
    objective: float
    """The surrogate's forecast of its quantile, with the sign of a score."""
    is_feasible: bool
    runs: int
    converged: bool


def propose(campaign: Campaign, scorer: Scorer, goal: Goal) -> Proposal:
    strategy = _TailRefinement(campaign, scorer, goal)
    warn_of_failures(adapt(strategy), campaign.comm)
    return on_root(campaign.comm, lambda: strategy.proposal)


class _TailRefinement(GoalStrategy):
    """Rounds of runs in the tail of the optimistic plan, until the surrogate is sure of it."""

    proposal: Proposal

    def __init__(self, campaign: Campaign, scorer: Scorer, goal: Goal) -> None:
        super().__init__(campaign, scorer)
        self._goal = goal
        if campaign.study.method == "auto":  # whose mixture is too slow for a million predictions
            self.options["method"] = surrogates.Linear(kernel="matern52")

    def responses(self, runs: Runs) -> list[Array]:
        self.options["noise"] = list(map(bool, runs.noise_by_level))
        return super().responses(runs)

    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        spent = self.runs_chosen / (RUNS_A_ROUND * self._goal.rounds)
        problem = ChanceConstrainedProblem(self.scores, self._goal, len(self.space))
        optimistic = problem.optimistic_plan()
        doubtful = problem.ambiguous_points(optimistic)
        if spent < _EXPLORING and self._any_is_new(doubtful):
            return self.on_every_level(doubtful)
        plan, is_feasible = problem.conservative_plan(optimistic)
        for points in (problem.ambiguous_points(plan), doubtful) if spent < 1 else ():
            if self._any_is_new(points):
                return self.on_every_level(points)
        runs, converged = len(loop_state.results), not doubtful.size
        self.proposal = Proposal(plan, problem.forecast(plan), is_feasible, runs, converged)
        return NO_POINTS

    def _any_is_new(self, points: Array) -> bool:
        """Doubtful points that the campaign has already are failed runs, and would fail again."""
        return any(row not in self.campaign.plan.quantiles for row in points.tolist())


class ChanceConstrainedProblem:
    """All plans are judged on the same Sobol scenarios, so that their quantiles vary smoothly."""

    def __init__(self, surrogate: ScoreSurrogate, goal: Goal, inputs: int) -> None:
        assert goal.probability
        self.surrogate = surrogate
        self._probability, self._varied = goal.probability, len(goal.vary)
        uncertain = inputs - self._varied
        sobol = qmc.Sobol(uncertain + len(surrogate.spread), rng=0)
        draws = sobol.random(self._count(_TO_FINISH)).clip(1e-9, 1 - 1e-9)
        self._scenarios, self._errors = draws[:, :uncertain], ndtri(draws[:, uncertain:])

    def optimistic_plan(self) -> Array:
        """With its objective less one standard deviation, which draws runs to unknown plans."""
        scores = partial(self._tails, caution=_OPTIMISTIC)
        starts = promising_starts(partial(scores, in_tail=_TO_SCREEN), self._varied)
        return local_search(partial(scores, in_tail=_TO_DESCEND), starts)

    def conservative_plan(self, start: Array) -> tuple[Array, bool]:
        """The best plan with a margin for the surrogate's error, and whether it is feasible.

        That error does not average out: near one plan, it has one sign in most scenarios.
        """
        scores = partial(self._tails, in_tail=_TO_FINISH, caution=_CAUTIOUS)
        plan = local_search(scores, start[None])
        return plan.round(_DIGITS), scores(plan[None])[0, 1] >= -MARGIN / 2

    def forecast(self, plan: Array) -> float:
        """Of the objective's quantile, in its own unit."""
        return self._tails(plan[None], _TO_FINISH, (0, 0))[0, 0] * self.surrogate.spread[0]

    def ambiguous_points(self, plan: Array) -> Array:
        """Likely scenarios that may be on either side of a bound, or of the objective's quantile.

        There are none if such scenarios are too rare to matter.
        """
        (mean,), (deviation,) = self._moments(plan[None], _TO_FINISH)
        mean[:, 0] -= self._quantile(mean[:, 0])
        mean[:, 0] = np.abs(mean[:, 0]) + WORTHWHILE
        deviation = np.maximum(deviation, 1e-12)
        misjudged = ndtr(-np.abs(mean) / np.hypot(deviation, self.surrogate.noise))
        misjudged *= deviation**2 / (deviation**2 + self.surrogate.noise**2)  # runs remove no noise
        if misjudged.mean(axis=0).max() < _MISJUDGED * (1 - self._probability):
            return np.empty((0, self._varied + self._scenarios.shape[1]))

        places = ndtri(self._scenarios)
        worth = misjudged.sum(axis=1) * np.exp(-(places**2).sum(axis=1) / 4)
        chosen = []
        for _ in range(RUNS_A_ROUND):
            chosen.append(worth.argmax())
            worth *= -np.expm1(-((places - places[chosen[-1]]) ** 2).sum(axis=1) / 2)
        return points_of(plan[None], self._scenarios[chosen])

    def _moments(self, plans: Array, in_tail: int) -> tuple[Array, Array]:
        """With axes for the plans, the scenarios and the scores."""
        scenarios = self._scenarios[: self._count(in_tail)]
        mean, deviation = self.surrogate.moments(points_of(plans, scenarios))
        shape = len(plans), len(scenarios), -1
        return mean.reshape(shape), deviation.reshape(shape)

    def _tails(self, plans: Array, in_tail: int, caution: tuple[float, float]) -> Array:
        """For each plan, the bad quantile of the objective and that of the least slack."""
        scores, deviation = self._moments(plans, in_tail)
        scores += self.surrogate.noise * self._errors[: scores.shape[1]]
        scores[..., 0] += caution[0] * deviation[..., 0]
        scores[..., 1:] -= caution[1] * deviation[..., 1:]
        least_slack = scores[..., 1:].min(axis=-1, initial=1)
        return np.column_stack([self._quantile(scores[..., 0]), -self._quantile(-least_slack)])

    def _quantile(self, values: Array) -> Array:
        """Harrell and Davis's, along the last axis. It has no kinks to stall a descent."""
        count, share = values.shape[-1], self._probability
        below = betainc(
            (count + 1) * share, (count + 1) * (1 - share), np.linspace(0, 1, count + 1)
        )
        return np.sort(values) @ np.diff(below)

    def _count(self, in_tail: int) -> int:
        return 2 ** ceil(log2(in_tail / min(1 - self._probability, 0.05)))


def points_of(plans: Array, scenarios: Array) -> Array:
    """Each plan in each scenario."""
    return np.hstack([plans.repeat(len(scenarios), axis=0), np.tile(scenarios, (len(plans), 1))])
