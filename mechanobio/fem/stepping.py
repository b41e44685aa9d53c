"""Adaptive steps that end exactly where they are told to, and cut back on failure."""

from collections.abc import Callable
from math import inf, sqrt

from mechanobio.fem.equilibrium import Diverged

_CUTBACK = 0.25
_MOST_CUTBACKS = 12  # in one call, less those that successes have made up for
_FASTEST_GROWTH = 3.0
_SAFETY = 0.85


class Stepper:
    """Remembers its step size from one interval to the next."""

    def __init__(self, first: float, largest: float = inf) -> None:
        self._size = min(first, largest)
        self._largest = largest

    def march(self, start: float, end: float, attempt: Callable[[float, float], float]) -> None:
        """Step from `start` to `end`. Raises the last `Diverged` when cutting back does not help.

        `attempt(t0, t1)` returns its error as a fraction of what is allowed, which is taken to
        grow as the square of the step. It keeps the step unless that is above 1.
        """
        cutbacks = 0.0
        while start < end:
            stop = self._next_stop(start, end)
            taken = stop - start
            try:
                error = attempt(start, stop)
            except Diverged:
                if (cutbacks := cutbacks + 1) > _MOST_CUTBACKS:
                    raise
                self._size = _CUTBACK * taken
                continue
            wanted = taken * _SAFETY / sqrt(error) if error else inf
            self._size = min(wanted, max(_FASTEST_GROWTH * taken, self._size), self._largest)
            if error <= 1:
                start = stop
                cutbacks = max(cutbacks - 0.25, 0)

    def _next_stop(self, start: float, end: float) -> float:
        remaining = end - start
        if remaining <= self._size * (1 + 1e-9):
            return end
        return start + min(self._size, remaining / 2)  # leave no sliver before the end
