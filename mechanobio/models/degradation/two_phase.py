"""The paper's model: diffusion through the metal and the liquid, by implicit Euler."""

from collections.abc import Callable

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.core.parallel import total
from mechanobio.core.stepping import Stepper
from mechanobio.models.degradation.band import DiffusionBand
from mechanobio.models.degradation.front import due_to_dissolve, longest_step
from mechanobio.models.degradation.phases import Phases
from mechanobio.models.degradation.settings import Diffusion
from mechanobio.models.degradation.transport import Transport

# At first the loss is as wrong as each step's share of it. Once diffusion has crossed some
# horizons it grows as the root of time, and then is about a quarter as wrong.
_LATER_ALLOWANCE, _EARLY_JUMPS = 4, 10
_SHORTEST_STEP = 0.01  # as a share of the loss so far: the front moves by jumps
_SOLVER_OVER_STEP = 0.05


class TwoPhase:
    """The unknown is the change in a step, so that metal below the band can be left out."""

    def __init__(
        self, phases: Phases, kinetics: Diffusion, saturation: float, tolerance: float
    ) -> None:
        assert kinetics.liquid_diffusivity
        self.phases, self._saturation, self._tolerance = phases, saturation, tolerance
        self._solid, self._liquid = kinetics.solid_diffusivity, kinetics.liquid_diffusivity
        self._layer, self._band = kinetics.layer, DiffusionBand(phases.stencil)
        self._transport = Transport(phases)
        self._capacity = phases.count_at_first * (1 - saturation)
        # Being of first order, these steps need to be shorter, and more so the faster the front.
        self._longest = longest_step(phases, saturation, tolerance) / max(2, 20 * saturation)
        self._depth = -np.inf

        self.concentration = phases.fresh_metal()
        self.time = self._loss = self._escaped = self._jumps = 0.0
        self.steps = 0
        self._trend = -phases.exposure * phases.metal  # of the concentration, with progress
        self._slope = -self._sum(self._trend[phases.slab.own]) / self._capacity

        collar = phases.slab.owned(True).astype(float)
        phases.slab.exchange(collar)
        self._to_collar = phases.sums_over(collar == 0)
        self._stepper = Stepper(3 * tolerance / (self._solid * phases.bonds.total))

    def advance(self, time: float, after_step: Callable[[float, float], None]) -> None:
        def attempt(start: float, stop: float) -> float:
            error = self._attempt(stop - start)
            if error <= 1:
                self.time = stop
                after_step(stop, self._loss)
            return error

        self._stepper.march(self.time, time, attempt)

    def effort(self) -> dict[str, float]:
        held = self._sum(self.concentration[self.phases.slab.own])
        return {
            "steps": self.steps,
            "iterations": self._transport.iterations,
            "mass_balance": (held + self._escaped) / self.phases.count_at_first - 1,
        }

    def close(self) -> None:
        self._transport.close()

    def _attempt(self, duration: float) -> float:
        """Returns the error as a share of what is allowed, and keeps the step if it is no more."""
        if not self.phases.count:
            return 0
        progress = self._layer.progress(self._solid * duration, self._loss, self._slope)
        self._cover(self.phases.front_depth + self._band.width_after(progress))
        transport = self._transport
        before = transport.gather(self.concentration)
        change = self._change(before, progress, self._liquid * duration)

        after = before + change
        in_metal, in_liquid = transport.split(after)
        of_metal = transport.split(change)[0]
        further = -self._sum(of_metal) / self._capacity
        due = due_to_dissolve(in_metal, of_metal, self._saturation)
        leftover = self._sum(in_metal[due] - self._saturation) / self._capacity
        scale = abs(further) + _SHORTEST_STEP * self._loss
        error = abs(further - progress * self._slope) / 2 + abs(leftover)
        allowance = np.interp(self._jumps, [0, _EARLY_JUMPS], [1, _LATER_ALLOWANCE])
        error /= allowance * self._tolerance * scale
        error = max(error, (progress / self._longest) ** 2)
        if error <= 1:
            self.steps += 1
            self._band.advance(progress)
            self._jumps += progress * self.phases.bonds.total
            self._loss += further + leftover
            self._slope = further / progress
            self._escaped += self._liquid * duration * self._sum(self._leaks * in_liquid)
            transport.scatter(after, self.concentration)
            transport.scatter(change / progress, self._trend)
            if self.phases.dissolve(transport.metal.indices_of(due)):
                self._choose_nodes()
        return error

    def _change(self, before: Array, in_solid: float, in_liquid: float) -> Array:
        transport = self._transport
        transport.conduct(1, in_solid, in_liquid)
        change = in_solid * transport.gather(self._trend)
        inflow = before.copy()
        transport.split(inflow)[0][:] += in_solid * self._to_core
        residual = inflow - transport.times(before + change, np.empty_like(before))

        size = np.sqrt(self._sum(transport.split(change)[0] ** 2))
        change += transport.solve(residual, 1e-8, _SOLVER_OVER_STEP * self._tolerance * size)

        # Galerkin's step along a uniform rise of the liquid, so that no residual is lost as mass.
        residual = inflow - transport.times(before + change, residual)
        stiffness = self._sum(transport.liquid.count + in_liquid * self._leaks.sum())
        transport.split(change)[1][:] += self._sum(residual) / stiffness
        return change

    def _cover(self, depth: float) -> None:
        if depth > self._depth:
            self._depth = 1.2 * depth  # with room for the next steps
            self._choose_nodes()

    def _choose_nodes(self) -> None:
        phases, transport = self.phases, self._transport
        transport.choose(phases.metal_within(self._depth))
        self._leaks = transport.liquid.gather(self._to_collar)
        core = phases.metal & (phases.depth > self._depth)
        self._to_core = phases.bonds.sums(transport.metal, core.astype(float)) if core.any() else 0

    def _sum(self, values: Array | float) -> float:
        return float(total(self.phases.comm, np.sum(values)))
