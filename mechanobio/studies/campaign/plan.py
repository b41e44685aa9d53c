"""Which points are run on which levels. A plan only ever grows."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, Field
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import qmc

from mechanobio.surrogates.arrays import Array

_MOST_OPTIMISED = 200  # points of a hypercube; more are spread well enough as they are


class Plan(BaseModel):
    quantiles: list[list[float]] = Field(default_factory=list)
    """A row for each point: where each input lies in its distribution."""
    planned: dict[str, list[int]] = Field(default_factory=dict)
    """The points of each level, in the order in which they were asked for."""
    chosen: dict[str, list[int]] = Field(default_factory=dict)
    """Likewise those that sequential design added."""
    validation: list[int] = Field(default_factory=list)

    def scores(self, points: list[int]) -> Array:
        return ndtri([self.quantiles[point] for point in points])

    def extend(
        self, counts: Mapping[str, int], validation_runs: int, inputs: int, seed: int
    ) -> None:
        """`counts` is by level, cheapest first.

        A new plan is a Latin hypercube for each level, run on that level and all below it.
        Later, a level gets more by promoting the points that are farthest from those it has.
        """
        earlier = [point for points in self.planned.values() for point in points]
        above: list[int] = []
        for level, count in reversed(list(counts.items())):
            points = self.planned.setdefault(level, [])
            have = set(points)
            points += [point for point in above if point not in have][: max(count - len(points), 0)]
            below = list(counts)[: list(counts).index(level)]
            for pool in (*(self.planned.get(name, []) for name in reversed(below)), earlier):
                self._promote(points, pool, count)
            points += self._hypercube(count - len(points), inputs, seed)
            above = points[:count]
        self.validation += self._hypercube(validation_runs - len(self.validation), inputs, seed)

    def add(self, quantiles: Array) -> list[int]:
        first = len(self.quantiles)
        self.quantiles += quantiles.tolist()
        return list(range(first, len(self.quantiles)))

    def find_or_add(self, quantiles: Array) -> list[int]:
        known = {tuple(row): point for point, row in enumerate(self.quantiles)}
        for row in quantiles:
            if tuple(row) not in known:
                (known[tuple(row)],) = self.add(row[None])
        return [known[tuple(row)] for row in quantiles]

    def _promote(self, points: list[int], pool: list[int], count: int) -> None:
        pool = sorted(set(pool) - set(points))
        if not pool or len(points) >= count:
            return
        places = np.array(self.quantiles)
        gaps = cdist(places[pool], places[points]).min(axis=1, initial=np.inf)
        for _ in range(min(count - len(points), len(pool))):
            points.append(pool[gaps.argmax()])
            gaps = np.minimum(gaps, np.linalg.norm(places[pool] - places[points[-1]], axis=1))

    def _hypercube(self, count: int, inputs: int, seed: int) -> list[int]:
        if count <= 0:
            return []
        optimised = "random-cd" if 2 < count <= _MOST_OPTIMISED and inputs > 1 else None
        random = np.random.default_rng([seed, len(self.quantiles)])
        return self.add(
            qmc.LatinHypercube(inputs, optimization=optimised, rng=random).random(count)
        )
