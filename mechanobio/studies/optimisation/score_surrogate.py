"""A surrogate of a goal's scores, each as a share of its spread over the runs."""

from warnings import catch_warnings

import numpy as np

from mechanobio import surrogates
from mechanobio.studies.adaptive import Strategy, on_level, scaled_points
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.studies.campaign.space import Space
from mechanobio.studies.optimisation.objectives import Scorer
from mechanobio.surrogates.arrays import Array

WORTHWHILE = 2e-3  # a gain in the objective
MARGIN = 2e-4  # of a slack: a real run should land inside the constraint


class ScoreSurrogate:
    def __init__(self, surrogate: surrogates.Surrogate, space: Space) -> None:
        self._surrogate, self._space = surrogate, space
        self.spread = spread_of(np.vstack(surrogate.fit.data.outputs))
        self.noise = np.sqrt(surrogate.noise_variance()) / self.spread
        """The standard deviation from run to run of a stochastic model."""
        # With noise, the best run would be the luckiest.
        finest = surrogate.predict(surrogate.X)[0] if self.noise.any() else surrogate.Y
        self.finest = finest / self.spread
        """The scores of the finest level's runs, without any noise."""

    def moments(self, quantiles: Array) -> tuple[Array, Array]:
        """The mean, with the slacks less their margin, and the standard deviation."""
        with catch_warnings(action="ignore", category=surrogates.ExtrapolationWarning):
            mean, variance = self._surrogate.predict(
                scaled_points(self._space, quantiles.clip(0, 1))
            )
        mean /= self.spread
        mean[:, 1:] -= MARGIN
        return mean, np.sqrt(variance) / self.spread


class GoalStrategy(Strategy):
    """It models a goal's scores, and runs each point that it chooses on every level."""

    def __init__(self, campaign: Campaign, scorer: Scorer) -> None:
        super().__init__(campaign)
        self._scorer = scorer

    @property
    def scores(self) -> ScoreSurrogate:
        return ScoreSurrogate(self.surrogate, self.space)

    @property
    def runs_chosen(self) -> int:
        return len(self.campaign.plan.chosen.get(self.campaign.levels[-1], []))

    def responses(self, runs: Runs) -> list[Array]:
        self.options.setdefault("noise", runs.noise_by_level)
        return [self._scorer.of_batch(batch) for batch in runs.levels.values()]

    def on_every_level(self, quantiles: Array) -> Array:
        return on_level(quantiles, len(self.campaign.levels) - 1)


def spread_of(scores: Array) -> Array:
    spread = np.ptp(scores, axis=0)
    return np.where(spread > 0, spread, 1)
