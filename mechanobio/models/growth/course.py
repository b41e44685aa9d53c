"""What happens to the tissue: the pressures come on, with growth frozen, and then it grows."""

from collections.abc import Callable
from math import inf

import numpy as np

from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Equilibrium, Goal
from mechanobio.fem.system import Vector
from mechanobio.models.growth.model import TissueGrowth
from mechanobio.models.growth.tissue import Tissue

_FIRST_GROWTH = 0.01  # by the law in the first step, where it is fastest
_MOST_PRESCRIBED = 0.1  # growth in one step, lest it stride over the law's threshold
_LEAST_GROWTH_SCALE = 1e-3


class Course:
    """Its attributes describe the last state that was solved, even after `Diverged`."""

    def __init__(self, case: TissueGrowth, tissue: Tissue) -> None:
        self.time = 0.0
        self.loaded = 0.0
        """The fraction of the pressures that is on."""
        self.steps = 0
        self.equilibrium = Equilibrium(tissue.system, case.solver.linear_solver)
        self._case, self._tissue, self._history = case, tissue, tissue.solid.history
        self._goal = Goal(np.zeros(0), case.solver.tolerance * tissue.size)
        self._x = tissue.system.at_rest()
        self._velocity = np.zeros_like(self._x)

    def load(self) -> None:
        def attempt(start: float, stop: float) -> float:
            self._tissue.load(stop)
            self._keep(self._solve(stop - start), stop - start)
            self.loaded = stop
            return 0.0

        Stepper(1.0).march(0.0, 1.0, attempt)
        self._velocity[:] = 0
        self._stepper = self._growth_stepper()

    def grow(self, until: float, on_step: Callable[[], None]) -> None:
        def attempt(start: float, stop: float) -> float:
            self._history.begin_step((stop - start) / 2, (stop - start) / 2)
            x = self._solve(stop - start)
            error = self._step_error()
            if error <= 1:
                self._keep(x, stop - start)
                self.time = stop
                on_step()
            return error

        self._stepper.march(self.time, until, attempt)

    def revert(self) -> None:
        """Put the body back in the last state that was solved."""
        self._tissue.load(self.loaded)
        self._history.begin_step(0.0, 0.0)
        self._tissue.system.evaluate(self._x)

    def _growth_stepper(self) -> Stepper:
        by_law = self._tissue.solid.fastest_growth()
        regions = self._case.regions.values()
        prescribed = max((abs(each.prescribed_rate or 0) for each in regions), default=0)
        return Stepper(
            _FIRST_GROWTH / by_law if by_law else inf,
            _MOST_PRESCRIBED / prescribed if prescribed else inf,
        )

    def _step_error(self) -> float:
        size = self._tissue.solid.gauss.root_mean_square
        scale = max(size(self._history.growth - 1), _LEAST_GROWTH_SCALE)
        return size(self._history.step_error()) / (self._case.solver.step_tolerance * scale)

    def _solve(self, step: float) -> Vector:
        return self.equilibrium.solve(self._x + step * self._velocity, self._goal).x

    def _keep(self, x: Vector, step: float) -> None:
        self._history.commit()
        self._x, self._velocity = x, (x - self._x) / step
        self.steps += 1
