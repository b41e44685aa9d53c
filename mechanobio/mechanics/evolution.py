"""A growing body through time: steps that are tried, judged by their error in growth, and kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import StepFailed, Stepper
from mechanobio.fem.equilibrium import Equilibrium
from mechanobio.fem.settings import LinearSolver
from mechanobio.fem.system import System
from mechanobio.geometry.frame import written
from mechanobio.mechanics.solid import GrowingSolid

LEAST_GROWTH_SCALE = 1e-3  # against which a step's error is measured


def defeat(error: StepFailed) -> str:
    """Why cutting a step back did not help, and where."""
    place = "" if error.point is None else f" It was worst at {written(error.point)}, as meshed."
    return f"{error}, however short the step.{place}"


class Evolution(ABC):
    """Its attributes describe the last state that was solved, even after `StepFailed`."""

    _explicit_share = 0.5
    """Of each step, that is taken at the rate of its start. Backward Euler takes the rest."""
    _longest_extrapolation: float
    """Of a first guess, as a multiple of the last step."""

    def __init__(self, system: System, solid: GrowingSolid, solver: LinearSolver) -> None:
        self.time = 0.0
        self.steps = 0
        self.equilibrium = Equilibrium(system, solver)
        self._system, self._solid, self._history = system, solid, solid.history
        self._x = system.at_rest()
        self._stepper: Stepper | None = None
        self._begin_path(0.0)

    @property
    def effort(self) -> dict[str, int]:
        return {"steps": self.steps, **vars(self.equilibrium.effort)}

    def grow(self, until: float, on_step: Callable[[], None]) -> None:
        """Under the loads as they stand. Without a stepper, nothing grows."""

        def attempt(start: float, stop: float) -> float:
            explicit = self._explicit_share * (stop - start)
            self._history.begin_step(explicit, stop - start - explicit)
            x = self._solve(stop)
            error = self._step_error()
            if error <= 1:
                self._keep(stop, x)
                self.time = stop
                on_step()
            return error

        if self._stepper:
            self._stepper.march(self.time, until, attempt)
        self.time = until

    def revert(self) -> None:
        """Put the body back in the last state that was solved."""
        self._history.begin_step(0.0, 0.0)
        self._system.evaluate(self._x)

    @abstractmethod
    def _solve(self, at: float) -> Vector:
        """The equilibrium at this place on the path. Raises `Diverged`."""

    @abstractmethod
    def _allowed_error(self) -> float:
        """In the root mean square of one step's growth."""

    def _step_error(self) -> float:
        error = self._solid.gauss.root_mean_square(self._history.step_error())
        return error / self._allowed_error()

    def _begin_path(self, at: float) -> None:
        """A path runs along time, or along the fraction of a load."""
        self._path = [(at, self._x)]

    def _guess(self, at: float) -> Vector:
        if len(self._path) == 1:
            return self._x
        (before, previous), (now, _) = self._path
        ahead = min((at - now) / (now - before), self._longest_extrapolation)
        return self._x + ahead * (self._x - previous)

    def _keep(self, at: float, x: Vector) -> None:
        self._history.commit()
        self._x = x
        self._path = [self._path[-1], (at, x)]
        self.steps += 1
