"""Activation-controlled dissolution: metal leaves along every bond to liquid, at a set rate."""

from collections.abc import Callable
from math import inf

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled
from mechanobio.core.parallel import total
from mechanobio.models.degradation.phases import Phases
from mechanobio.models.degradation.settings import Activation, Alloy

_ROUNDING = 1 + 1e-6  # an output time that is a whole number of steps gets no sliver


class Dissolution:
    """By forward Euler. A node's rate changes only when a neighbour dissolves, so it is kept."""

    def __init__(
        self, phases: Phases, kinetics: Activation, alloy: Alloy, tolerance: float
    ) -> None:
        self.phases, self._layer, self._time_step = phases, kinetics.layer, kinetics.time_step
        self._speed, self._saturation = kinetics.speed(alloy), alloy.saturation_ratio
        self._capacity = phases.count_at_first * (1 - self._saturation)
        self._horizon = kinetics.horizon
        # A node at the front has half its bonds in liquid, and overshoots by half a step.
        self._stride = 4 * tolerance * (1 - self._saturation) / phases.bonds.total
        self._depth = -inf
        self._dissolved = np.empty(phases.metal.size, np.int64)  # pages cost nothing until used

        self.concentration = phases.fresh_metal()
        self.time = self._loss = 0.0
        self.steps = 0
        self._slope = (
            float(total(phases.comm, phases.exposure[phases.metal].sum())) / self._capacity
        )

    def advance(self, time: float, after_step: Callable[[float, float], None]) -> None:
        layer = self._layer
        while self.time < time and self.phases.count:
            duration = self._time_step or (
                layer.drive(self._stride, self._loss, self._stride * self._slope) / self._speed
            )
            if last := time - self.time <= _ROUNDING * duration:
                duration = time - self.time
            self._step(layer.progress(self._speed * duration, self._loss, self._slope))
            self.time = time if last else self.time + duration
            after_step(self.time, self._loss)

    def effort(self) -> dict[str, float]:
        return {"steps": self.steps}

    def close(self) -> None:
        pass

    def _step(self, progress: float) -> None:
        phases = self.phases
        if phases.front_depth + _ROUNDING * self._horizon > self._depth:
            self._depth = phases.front_depth + 1.25 * self._horizon
            self._band = phases.metal_within(self._depth)
        fields = self.concentration.ravel(), phases.exposure.ravel(), phases.metal.ravel()
        count, lost = _attack(self._band.runs, *fields, progress, self._saturation, self._dissolved)
        further = float(total(phases.comm, lost)) / self._capacity
        self._loss, self._slope = self._loss + further, further / progress
        phases.dissolve(self._dissolved[:count])
        self.steps += 1


@compiled
def _attack(
    runs: NDArray[np.uint64],
    concentration: Array,
    exposure: Array,
    metal: NDArray[np.bool_],
    progress: float,
    saturation: float,
    dissolved: Indices,
) -> tuple[int, float]:
    """Returns how many nodes it has listed in `dissolved`, and the metal that was lost."""
    count, lost = 0, 0.0
    for run in range(len(runs)):
        for node in range(runs[run, 0], runs[run, 1]):
            if metal[node]:
                loss = progress * exposure[node]
                lost += min(loss, concentration[node] - saturation)
                concentration[node] -= loss
                if concentration[node] < saturation:
                    concentration[node] = 0
                    dissolved[count] = node
                    count += 1
    return count, lost
