"""Bayesian optimisation by the lower confidence bound, under the constraints' means."""

from typing import Any

from emukit.core.loop import LoopState

from mechanobio.studies.adaptive import NO_POINTS
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.studies.optimisation.objectives import Scorer
from mechanobio.studies.optimisation.score_surrogate import WORTHWHILE, GoalStrategy
from mechanobio.studies.optimisation.search import (
    best_row,
    local_search,
    promising_starts,
    violation,
)
from mechanobio.surrogates.arrays import Array


class LowerConfidenceBound(GoalStrategy):
    """Each round runs the point where it is least, until none promises a worthwhile gain."""

    def __init__(self, campaign: Campaign, scorer: Scorer, rounds: int) -> None:
        super().__init__(campaign, scorer)
        self.converged, self._rounds = False, rounds

    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        if self.runs_chosen >= self._rounds:
            return NO_POINTS
        scores = self.scores

        def bound(quantiles: Array) -> Array:
            mean, deviation = scores.moments(quantiles)
            mean[:, 0] -= deviation[:, 0]
            return mean

        quantiles = local_search(bound, promising_starts(bound, len(self.space)))[None]
        best, (expected,) = scores.finest[best_row(scores.finest)], bound(quantiles)
        if (best[1:] >= 0).all():
            self.converged = bool(expected[0] >= best[0] - WORTHWHILE)
        else:  # no run is feasible yet, so go on while one is expected to come nearer
            self.converged = bool(violation(expected) >= violation(best))
        return NO_POINTS if self.converged else self.on_every_level(quantiles)
