"""Adaptive steps that end exactly where they are told to, and cut back on failure."""

from collections.abc import Callable
from math import inf, isfinite, sqrt, ulp

from mechanobio.core.arrays import Vector
from mechanobio.core.text import written

_CUTBACK = 0.25
_SHORTEST = 1e-3  # of the first step
_VANISHING = 1e-9  # of that shortest step; a law with a sharp onset needs far less than it
_MOST_CUTBACKS = 100
_FASTEST_GROWTH = 3.0
_GROWTH_AFTER_CUTBACK = 1.5
_SAFETY = 0.85


class StepFailed(Exception):
    """A step could not be solved, though a shorter one might. `point` is where it was worst."""

    def __init__(self, cause: str, point: Vector | None = None) -> None:
        super().__init__(cause)
        self.point = point


def cause_of(error: Exception) -> str:
    """Why a run stopped, and for a step that cutting back did not help, where."""
    if not isinstance(error, StepFailed):
        return str(error)
    place = "" if error.point is None else f" It was worst at {written(error.point)}, as meshed."
    return f"{error}, however short the step.{place}"


class Stepper:
    """Adaptive steps with cutback. It remembers its step `size` from one interval to the next."""

    def __init__(self, first: float, largest: float = inf) -> None:
        self.size = min(first, largest)
        self._first = self.size
        self._largest = largest

    def march(self, start: float, end: float, attempt: Callable[[float, float], float]) -> None:
        """Step from `start` to `end`. Raises `StepFailed` when shorter steps do not help.

        `attempt(t0, t1)` returns its error as a fraction of what is allowed, which is taken to
        grow as the square of the step. It keeps the step unless that is above 1.
        """
        cutbacks, shortest = 0, _SHORTEST * min(self._first, end - start)
        while start < end:
            stop = self._next_stop(start, end)
            taken = stop - start
            try:
                error = attempt(start, stop)
                if not isfinite(error):
                    raise StepFailed("the estimate of its error is not a number")
            except StepFailed:
                cutbacks += 1
                if taken < shortest or cutbacks > _MOST_CUTBACKS:
                    raise
                self.size = _CUTBACK * taken
                continue
            growth = _GROWTH_AFTER_CUTBACK if cutbacks else _FASTEST_GROWTH
            wanted = taken * _SAFETY / sqrt(error) if error else inf
            self.size = min(wanted, max(growth * taken, self.size), self._largest)
            if error <= 1:
                start = stop
            if start < end and self.size < max(_VANISHING * shortest, 8 * ulp(start)):
                raise StepFailed(f"its error stays at {error:.3g} times what is allowed")

    def _next_stop(self, start: float, end: float) -> float:
        remaining = end - start
        if remaining <= self.size * (1 + 1e-9):
            return end
        return start + min(self.size, remaining / 2)  # leave no sliver before the end
