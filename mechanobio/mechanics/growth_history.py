"""Growth at material points through time, with a trial and a committed state."""

import numpy as np

from mechanobio.mechanics.growth_laws import GrowthLaw
from mechanobio.mechanics.growth_update import Array, GrowthUpdate


class GrowthHistory:
    """`stretch`, `growth` and `slope` are the trial state. Only `commit` makes it last."""

    def __init__(self, law: GrowthLaw, shape: tuple[int, ...]) -> None:
        self.stretch = np.ones(shape)
        self.growth = np.ones(shape)
        self.slope = np.zeros(shape)
        """The derivative of the growth by the area stretch, within this step."""
        self._threshold = law.threshold
        self._update = GrowthUpdate(law)
        self.commit()

    def commit(self) -> None:
        self._old_growth = self.growth.copy()
        self.rate = self._update.rates(self.stretch, self.growth)
        """The committed rate of growth."""
        self.begin_step(0.0, 0.0)

    def committed(self) -> Array:
        """All that `resume` needs, with a row for each cell."""
        return self._old_growth

    def resume(self, committed: Array) -> None:
        """The body then has to be evaluated at its displacements, and committed."""
        self.growth[:] = committed
        self.commit()

    def begin_step(self, explicit: float, implicit: float) -> None:
        """Grow for `explicit` days at the committed rate, then for `implicit` by backward Euler."""
        self._start = self._old_growth + explicit * self.rate
        self._duration = explicit + implicit
        self._implicit = implicit

    def respond(self, stretch: Array) -> None:
        """Set the trial state: the end of the step, under this total area stretch."""
        self.stretch = stretch
        self._update.solve(
            stretch, self._old_growth, self._start, self._implicit, self.growth, self.slope
        )

    def expected_within(self, duration: float) -> Array:
        """Roughly how much would grow in this time, were the committed stretch held."""
        return np.clip(self.stretch / self._threshold - self.growth, 0, duration * self.rate)

    def step_error(self) -> Array:
        """How far backward Euler over the whole step lands from the trial growth."""
        old, other = self._old_growth, self.growth.copy()
        self._update.solve(self.stretch, old, old, self._duration, other, np.empty_like(other))
        return other - self.growth
