"""What happens to the skin: fills, with growth frozen, and growth at a held volume."""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from mechanobio.core.parallel import total
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Diverged, Equilibrium, Goal
from mechanobio.fem.system import Vector
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.settings import Solver

_LARGEST_FILL_STEP = 0.3  # of the footprint's area times its width
_ROUGH_TOLERANCE = 0.01  # of the expander's width
_FIRST_GROWTH = 0.03  # in the first step after a fill, where it is fastest
_LEAST_GROWTH_SCALE = 1e-3


class Collapsed(Exception):
    """A pocket's skin went slack. It would fold, and nothing keeps it from sinking."""


class Treatment:
    """Its attributes describe the last state that was solved, even after `Diverged`."""

    def __init__(self, bodies: Bodies, layout: Layout, solver: Solver) -> None:
        self.time = 0.0
        self.volume = layout.expander.volume_at_rest
        self.steps = 0
        self.equilibrium = Equilibrium(bodies.system, solver.linear_solver)
        self._bodies = bodies
        self._history = bodies.skin.history
        self._expander = layout.expander
        self._copies = layout.symmetry.copies
        self._solver = solver
        self._tolerance = solver.tolerance * layout.skin.thickness
        self._x = bodies.system.at_rest()
        self._path: list[tuple[float, Vector]] = []
        self._stepper: Stepper | None = None
        # On a curved or faceted floor, the cavity measures from another volume than ours.
        self._offset = bodies.system.evaluate(self._x).values - self.volume / self._copies

    @property
    def pressure(self) -> float:
        return float(self._x[-1])

    def revert(self) -> None:
        """Put the bodies back in the last state that was solved."""
        self._history.begin_step(0.0, 0.0)
        self._bodies.system.evaluate(self._x)

    def fill(self, volume: float, on_step: Callable[[], None]) -> None:
        """Nothing here depends on the path, so only the last step is solved closely."""
        start, first_fill, width = self.volume, not self.steps, self._expander.footprint.width
        if volume == start:
            return

        def attempt(_reached: float, fraction: float) -> float:
            if not self.steps:
                self.equilibrium.start_slack()
            if first_fill:
                self._bodies.engage(min(fraction / largest, 1))
            target = volume - (1 - fraction) * (volume - start)
            rough = _ROUGH_TOLERANCE * width if fraction < 1 else None
            self._keep(fraction, self._solve(fraction, target, rough))
            self.volume = target
            on_step()
            return 0.0

        self._path = [(0.0, self._x)]
        scale = max(_LARGEST_FILL_STEP * width * self._expander.footprint.area, start)
        largest = min(scale / abs(volume - start), 1)
        Stepper(largest, largest).march(0.0, 1.0, attempt)
        self._begin_growth()

    def hold(self, until: float, on_step: Callable[[], None]) -> None:
        def attempt(start: float, stop: float) -> float:
            explicit = (stop - start) / 2 if self._solver.scheme == "trapezoidal" else 0.0
            self._history.begin_step(explicit, stop - start - explicit)
            x = self._solve(stop, self.volume)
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
        rates = np.nan_to_num(self._history.rate, nan=1.0)  # the first step will report it
        fastest = float(total(self._bodies.system.comm, rates.max(initial=0), MPI.MAX))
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

    def _solve(self, at: float, volume: float, rough_tolerance: float | None = None) -> Vector:
        guess = self._x
        if len(self._path) > 1:
            (before, previous), (now, _) = self._path
            # Steps lengthen as things slow down, so a longer step seldom moves further.
            guess = self._x + (self._x - previous) * min((at - now) / (now - before), 1)
        targets = volume / self._copies + self._offset
        goal = Goal(targets, rough_tolerance or self._tolerance, strict=not rough_tolerance)
        state = self.equilibrium.solve(guess, goal)
        if state.multipliers[0] < 0 and not self._bodies.balloon:
            raise Collapsed
        if self._bodies.balloon and (breach := self._bodies.balloon.breach()) is not None:
            raise Diverged("the balloon came through the skin", breach)
        return state.x

    def _keep(self, at: float, x: Vector) -> None:
        self._history.commit()
        self._x = x
        self._path = [self._path[-1], (at, x)]
        self.steps += 1
