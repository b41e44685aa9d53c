"""What happens to the skin: fills, with growth frozen, and growth at a held volume."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Diverged, Goal
from mechanobio.mechanics.evolution import LEAST_GROWTH_SCALE, Evolution
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.settings import Solver

_LARGEST_FILL_STEP = 0.3  # of the footprint's area times its width
_ROUGH_TOLERANCE = 0.01  # of the expander's width
_FIRST_GROWTH = 0.03  # in the first step after a fill, where it is fastest


class Impossible(Exception):
    """A state that the model cannot describe, however it is approached."""


class Treatment(Evolution):
    _longest_extrapolation = 1  # steps lengthen as things slow down, so one seldom moves further

    def __init__(self, bodies: Bodies, solver: Solver) -> None:
        super().__init__(bodies.system, bodies.skin, solver.linear_solver)
        layout = bodies.layout
        self.volumes = np.array([each.volume_at_rest for each in layout.expanders])
        self._bodies = bodies
        self._footprints = [each.footprint for each in layout.expanders]
        self._copies = layout.symmetry.copies
        self._solver = solver
        self._tolerance = solver.tolerance * layout.thickness
        self._error_of_a_step = 0.0
        if solver.scheme == "backward-euler":
            self._explicit_share = 0.0
        # On a curved or faceted floor, a cavity measures from another volume than ours.
        self._offsets = bodies.system.evaluate(self._x).values - self.volumes / self._copies

    @property
    def pressures(self) -> Vector:
        return self._x[-len(self.volumes) :]

    def state(self) -> dict[str, Any]:
        """With the bodies' displacements and growth, all that `resume` needs."""
        return {
            "time": self.time,
            "volumes": self.volumes,
            "pressures": self.pressures,
            "steps": self.steps,
            "step_size": self._stepper.size if self._stepper else 0.0,
            "allowed_error": self._error_of_a_step,
        }

    def resume(self, state: Mapping[str, Any]) -> None:
        self.time, self.steps = float(state["time"]), int(state["steps"])
        self.volumes, self._error_of_a_step = state["volumes"], float(state["allowed_error"])
        self._x = self._system.present(state["pressures"])
        self._begin_path(self.time)
        size = float(state["step_size"])
        self._stepper = Stepper(size, self._solver.time_step or np.inf) if size else None
        if self.steps:
            self._bodies.engage(1)
        self.revert()
        self._history.commit()

    def fill(self, volumes: Vector, on_step: Callable[[], None]) -> None:
        """Nothing here depends on the path, so only the last step is solved closely."""
        start, first_fill = self.volumes, not self.steps
        if (volumes == start).all():
            return

        def attempt(_reached: float, fraction: float) -> float:
            if not self.steps:
                self.equilibrium.start_slack()
            if first_fill:
                self._bodies.engage(min(fraction / largest, 1))
            targets = volumes - (1 - fraction) * (volumes - start)
            rough = _ROUGH_TOLERANCE * widths.min() if fraction < 1 else None
            self._keep(fraction, self._hold_at(targets, self._guess(fraction), rough))
            self.volumes = targets
            on_step()
            return 0.0

        self._begin_path(0.0)
        widths, areas = np.transpose([(each.width, each.area) for each in self._footprints])
        scales = np.maximum(_LARGEST_FILL_STEP * widths * areas, start)
        largest = 1 / max(*np.abs(volumes - start) / scales, 1)
        Stepper(largest, largest).march(0.0, 1.0, attempt)
        self._begin_growth()

    def _begin_growth(self) -> None:
        self._begin_path(self.time)
        fastest = self._solid.fastest_growth()
        if not fastest:
            self._stepper = None
        elif fixed := self._solver.time_step:
            self._stepper = Stepper(fixed, fixed)
        else:
            self._stepper = Stepper(_FIRST_GROWTH / fastest)
        in_a_day = self._solid.gauss.root_mean_square(self._history.expected_within(1.0))
        self._error_of_a_step = self._solver.step_tolerance * max(in_a_day, LEAST_GROWTH_SCALE)

    def _allowed_error(self) -> float:
        return self._error_of_a_step

    def _step_error(self) -> float:
        return 0.0 if self._solver.time_step else super()._step_error()

    def _solve(self, at: float) -> Vector:
        return self._hold_at(self.volumes, self._guess(at))

    def _hold_at(
        self, volumes: Vector, guess: Vector, rough_tolerance: float | None = None
    ) -> Vector:
        targets = volumes / self._copies + self._offsets
        goal = Goal(targets, rough_tolerance or self._tolerance, strict=not rough_tolerance)
        state, balloons = self.equilibrium.solve(guess, goal), self._bodies.balloons
        if (state.multipliers < 0).any() and not balloons:
            raise Impossible("the skin went slack, and a pocket has no floor to hold it up")
        for balloon in balloons:
            if (breach := balloon.breach()) is not None:
                raise Diverged("the balloon came through the skin", breach)
        if any(one.touches(other) for one, other in combinations(balloons, 2)):
            raise Impossible("two balloons met, and contact between them is not modelled")
        return state.x
