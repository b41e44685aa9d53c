"""Adaptive steps that end exactly where they are told to, and cut back on failure."""

from collections.abc import Callable
from math import inf, sqrt

_CUTBACK = 0.25
_SHORTEST = 1e-3  # of the first step
_MOST_CUTBACKS = 100
_FASTEST_GROWTH = 3.0
_GROWTH_AFTER_CUTBACK = 1.5
_SAFETY = 0.85


class StepFailed(Exception):
    """A step could not be solved, though a shorter one might."""


class Stepper:
    """Remembers its step `size` from one interval to the next."""

    def __init__(self, first: float, largest: float = inf) -> None:
        self.size = min(first, largest)
        self._first = self.size
        self._largest = largest

    def march(self, start: float, end: float, attempt: Callable[[float, float], float]) -> None:
        """Step from `start` to `end`. Raises the last `StepFailed` when cutting back does not help.

        `attempt(t0, t1)` returns its error as a fraction of what is allowed, which is taken to
        grow as the square of the step. It keeps the step unless that is above 1.
        """
        cutbacks, shortest = 0, _SHORTEST * min(self._first, end - start)
        while start < end:
            stop = self._next_stop(start, end)
            taken = stop - start
            try:
                error = attempt(start, stop)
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

    def _next_stop(self, start: float, end: float) -> float:
        remaining = end - start
        if remaining <= self.size * (1 + 1e-9):
            return end
        return start + min(self.size, remaining / 2)  # leave no sliver before the end
