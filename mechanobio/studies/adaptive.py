"""The one adaptive loop: Emukit's, which refits a surrogate and asks a strategy for more runs.

A row of Emukit's `X` has a point's quantiles, and then its level. `Y` has the responses.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from emukit.core.loop import LoopState, ModelUpdater, OuterLoop, UserFunction, UserFunctionResult
from emukit.core.loop.candidate_point_calculators import CandidatePointCalculator
from scipy.special import ndtri

from mechanobio import surrogates
from mechanobio.core.parallel import on_root, root_only
from mechanobio.core.threads import one_thread
from mechanobio.studies.campaign.runs import FEWEST_RUNS, Runs
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array

NO_POINTS = np.empty((0, 0))


class Strategy(CandidatePointCalculator):  # type: ignore[misc]
    """What to model, and where to run next. Only rank 0's is used."""

    surrogate: surrogates.Surrogate
    """Of the responses, on all the runs so far."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.space = campaign, campaign.subject.space
        self.options: dict[str, Any] = {"method": campaign.study.method}
        """For `surrogates.fit`."""

    @abstractmethod
    def responses(self, runs: Runs) -> Sequence[Array]:
        """For each level, a row for each run."""

    @abstractmethod
    def compute_next_points(self, loop_state: LoopState, context: Any = None) -> Array:
        """Rows of `X`, or `NO_POINTS` to stop. Each is run on the levels below its own too."""


def adapt(strategy: Strategy) -> Runs:
    """Complete the strategy's campaign, and add runs until it asks for none.

    All ranks make the runs, so we drive the loop by `get_next_points`, and not by `run_loop`.
    """
    comm, simulator = strategy.campaign.comm, _Simulator(strategy)
    loop, results = OuterLoop(strategy, _Refit(strategy)), simulator.evaluate(NO_POINTS)

    def next_points() -> Array:
        with one_thread():  # other threads round otherwise, and would move a resumed plan
            return loop.get_next_points(results)

    while len(points := on_root(comm, next_points)):
        results = simulator.evaluate(points)
    return simulator.runs


def on_level(quantiles: Array, level: int) -> Array:
    return np.column_stack([quantiles, np.full(len(quantiles), level)])


def scaled_points(space: Space, quantiles: Array) -> Array:
    return space.scaled(space.at_scores(ndtri(quantiles)))


class _Simulator(UserFunction):  # type: ignore[misc]
    runs: Runs

    def __init__(self, strategy: Strategy) -> None:
        self._strategy, self._campaign = strategy, strategy.campaign
        self._reported = dict.fromkeys(strategy.campaign.levels, 0)

    def evaluate(self, X: Array) -> list[UserFunctionResult]:
        """On rank 0, the results that the loop has not had yet. A failed run has none."""
        campaign = self._campaign
        for row in X:
            (point,) = campaign.plan.add(row[None, :-1])
            for level in campaign.levels[: round(row[-1]) + 1]:  # the design stays nested
                campaign.plan.chosen.setdefault(level, []).append(point)
        self.runs = campaign.complete()
        self.runs.require(FEWEST_RUNS)
        return root_only(campaign.comm, self._new_results) or []

    def _new_results(self) -> list[UserFunctionResult]:
        results, responses = [], self._strategy.responses(self.runs)
        for index, (level, batch) in enumerate(self.runs.levels.items()):
            X = on_level(self._campaign.quantiles(level), index)
            for row in range(self._reported[level], len(batch)):
                seconds = np.array([batch.results[row].attrs["seconds"]])
                Y = np.ravel(responses[index][row])
                results.append(UserFunctionResult(X[row], Y, cost=seconds))
            self._reported[level] = len(batch)
        return results


class _Refit(ModelUpdater):  # type: ignore[misc]
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def update(self, loop_state: LoopState) -> None:
        strategy, X, Y = self._strategy, loop_state.X, loop_state.Y
        levels = [X[:, -1] == level for level in np.unique(X[:, -1])]
        strategy.surrogate = surrogates.fit(
            [scaled_points(strategy.space, X[rows, :-1]) for rows in levels],
            [Y[rows] for rows in levels],
            bounds=strategy.space.scaled_bounds,
            **strategy.options,
        )
