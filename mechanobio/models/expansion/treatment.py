"""What happens to the skin: fills, with growth frozen, and growth at a held volume."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Diverged, Equilibrium, Goal
from mechanobio.fem.system import Vector
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.settings import Solver

_LARGEST_FILL_STEP = 0.3  # of the footprint's area times its width
_ROUGH_TOLERANCE = 0.01  # of the expander's width
_FIRST_GROWTH = 0.03  # in the first step after a fill, where it is fastest
_LEAST_GROWTH_SCALE = 1e-3


class Impossible(Exception):
    """A state that the model cannot describe, however it is approached."""


class Treatment:
    """Its attributes describe the last state that was solved, even after `Diverged`."""

    def __init__(self, bodies: Bodies, solver: Solver) -> None:
        layout = bodies.layout
        self.time = 0.0
        self.volumes = np.array([each.volume_at_rest for each in layout.expanders])
        self.steps = 0
        self.equilibrium = Equilibrium(bodies.system, solver.linear_solver)
        self._bodies = bodies
        self._history = bodies.skin.history
        self._footprints = [each.footprint for each in layout.expanders]
        self._copies = layout.symmetry.copies
        self._solver = solver
        self._tolerance = solver.tolerance * layout.thickness
        self._x = bodies.system.at_rest()
        self._path: list[tuple[float, Vector]] = []
        self._stepper: Stepper | None = None
        self._allowed_error = 0.0
        # On a curved or faceted floor, a cavity measures from another volume than ours.
        self._offsets = bodies.system.evaluate(self._x).values - self.volumes / self._copies

    @property
    def pressures(self) -> Vector:
        return self._x[-len(self.volumes) :]

    def revert(self) -> None:
        """Put the bodies back in the last state that was solved."""
        self._history.begin_step(0.0, 0.0)
        self._bodies.system.evaluate(self._x)

    def state(self) -> dict[str, Any]:
        """With the bodies' displacements and growth, all that `resume` needs."""
        return {
            "time": self.time,
            "volumes": self.volumes,
            "pressures": self.pressures,
            "steps": self.steps,
            "step_size": self._stepper.size if self._stepper else 0.0,
            "allowed_error": self._allowed_error,
        }

    def resume(self, state: Mapping[str, Any]) -> None:
        self.time, self.volumes, self.steps = (
            float(state["time"]),
            state["volumes"],
            int(state["steps"]),
        )
        self._x, self._allowed_error = (
            self._bodies.system.present(state["pressures"]),
            float(state["allowed_error"]),
        )
        self._path, size = [(self.time, self._x)], float(state["step_size"])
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
            self._keep(fraction, self._solve(fraction, targets, rough))
            self.volumes = targets
            on_step()
            return 0.0

        self._path = [(0.0, self._x)]
        widths, areas = np.transpose([(each.width, each.area) for each in self._footprints])
        scales = np.maximum(_LARGEST_FILL_STEP * widths * areas, start)
        largest = 1 / max(*np.abs(volumes - start) / scales, 1)
        Stepper(largest, largest).march(0.0, 1.0, attempt)
        self._begin_growth()

    def hold(self, until: float, on_step: Callable[[], None]) -> None:
        def attempt(start: float, stop: float) -> float:
            explicit = (stop - start) / 2 if self._solver.scheme == "trapezoidal" else 0.0
            self._history.begin_step(explicit, stop - start - explicit)
            x = self._solve(stop, self.volumes)
            error = self._step_error()
            if error <= 1:
                self._keep(stop, x)
                self.time = stop
                on_step()
            return error

        if self._stepper:
            self._stepper.march(self.time, until, attempt)
        self.time = until

    def _begin_growth(self) -> None:
        self._path = [(self.time, self._x)]
        fastest = self._bodies.skin.fastest_growth()
        if not fastest:
            self._stepper = None
        elif fixed := self._solver.time_step:
            self._stepper = Stepper(fixed, fixed)
        else:
            self._stepper = Stepper(_FIRST_GROWTH / fastest)
        in_a_day = self._bodies.skin.gauss.root_mean_square(self._history.expected_within(1.0))
        self._allowed_error = self._solver.step_tolerance * max(in_a_day, _LEAST_GROWTH_SCALE)

    def _step_error(self) -> float:
        if self._solver.time_step:
            return 0.0
        gauss = self._bodies.skin.gauss
        return gauss.root_mean_square(self._history.step_error()) / self._allowed_error

    def _solve(self, at: float, volumes: Vector, rough_tolerance: float | None = None) -> Vector:
        guess = self._x
        if len(self._path) > 1:
            (before, previous), (now, _) = self._path
            # Steps lengthen as things slow down, so a longer step seldom moves further.
            guess = self._x + (self._x - previous) * min((at - now) / (now - before), 1)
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

    def _keep(self, at: float, x: Vector) -> None:
        self._history.commit()
        self._x = x
        self._path = [self._path[-1], (at, x)]
        self.steps += 1
