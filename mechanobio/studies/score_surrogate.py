"""A surrogate of a goal's scores, each as a share of its spread over the runs."""

from typing import Any
from warnings import catch_warnings

import numpy as np
from scipy.special import ndtri

from mechanobio import surrogates
from mechanobio.studies.campaign import Campaign
from mechanobio.studies.emulator import FEWEST_RUNS
from mechanobio.studies.objectives import Scorer
from mechanobio.studies.runs import Runs
from mechanobio.surrogates.arrays import Array

WORTHWHILE = 2e-3  # a gain in the objective
MARGIN = 2e-4  # of a slack: a real run should land inside the constraint


class ScoreSurrogate:
    def __init__(self, runs: Runs, scorer: Scorer, **options: Any) -> None:
        """`options` are those of `surrogates.fit`."""
        runs.require(FEWEST_RUNS)
        self._space, batches = runs.space, runs.levels.values()
        scores = [scorer.of_batch(batch) for batch in batches]
        self.spread = spread_of(np.vstack(scores))
        self.finest = scores[-1] / self.spread
        """The scores of the finest level's runs, without any noise."""
        self._surrogate = surrogates.fit(
            [self._space.scaled(batch.points) for batch in batches],
            [each / self.spread for each in scores],
            bounds=self._space.scaled_bounds,
            **options,
        )
        if self._surrogate.noise_variance().any():  # or the best would be the luckiest
            self.finest = self._surrogate.predict(self._surrogate.X)[0]
        self.noise = np.sqrt(self._surrogate.noise_variance())
        """The standard deviation from run to run of a stochastic model."""

    def moments(self, quantiles: Array) -> tuple[Array, Array]:
        """The mean, with the slacks less their margin, and the standard deviation."""
        points = self._space.at_scores(ndtri(quantiles.clip(0, 1)))
        with catch_warnings(action="ignore", category=surrogates.ExtrapolationWarning):
            mean, variance = self._surrogate.predict(self._space.scaled(points))
        mean[:, 1:] -= MARGIN
        return mean, np.sqrt(variance)


def spread_of(scores: Array) -> Array:
    spread = np.ptp(scores, axis=0)
    return np.where(spread > 0, spread, 1)


def run_on_every_level(campaign: Campaign, quantiles: Array) -> Runs:
    """So that the design stays nested."""
    points = campaign.plan.add(quantiles)
    for level in campaign.levels:
        campaign.plan.chosen.setdefault(level, []).extend(points)
    return campaign.complete()


def runs_chosen(campaign: Campaign) -> int:
    return len(campaign.plan.chosen.get(campaign.levels[-1], []))
