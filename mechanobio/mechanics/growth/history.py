"""Growth at material points through time, with a trial and a committed state."""

from math import sqrt

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.mechanics.growth.laws import GrowthLaw, TwoStretches
from mechanobio.mechanics.growth.update import GrowthUpdate
from mechanobio.mechanics.materials.internal_variables import InternalVariables


class GrowthHistory(InternalVariables):
    """`stretch`, `growth` and `slope` are the trial state. Only `commit` makes it last.

    The law sees the stretch times `prestretch`, and its rate is multiplied by `factor`.
    """

    def __init__(
        self,
        law: GrowthLaw,
        shape: tuple[int, ...],
        prestretch: float = 1.0,
        factor: Array | float = 1.0,
    ) -> None:
        self.stretch = np.ones(shape)
        """From the mesh's configuration."""
        self.growth = np.ones(shape)
        self.slope = np.zeros(shape)
        """The derivative of the growth by the stretch, within this step."""
        self.prescribed_rate: Array | float = 0.0
        self._threshold = law.threshold
        self._prestretch = prestretch
        self._factor = factor
        self._update = GrowthUpdate(law)
        self.commit()

    @property
    def variables(self) -> tuple["GrowthHistory", ...]:
        """The history of each growth variable."""
        return (self,)

    @property
    def directional(self) -> dict[str, Array]:
        return {}

    @property
    def elastic_stretch(self) -> Array:
        return self._whole_stretch / self.growth

    @property
    def _whole_stretch(self) -> Array:
        return self._prestretch * self.stretch

    def commit(self) -> None:
        self._old_growth = self.growth.copy()
        self.rate = self._factor * self._update.rates(self._whole_stretch, self.growth)
        self.begin_step(0.0, 0.0)

    def committed(self) -> Array:
        return self._old_growth

    def restore(self, committed: Array) -> None:
        self.growth[:] = committed
        self.commit()

    def begin_step(self, explicit: float, implicit: float) -> None:
        self._least = self._old_growth + (explicit + implicit) * self.prescribed_rate
        self._start = self._least + explicit * self.rate
        self._duration = (explicit + implicit) * self._factor
        self._implicit = implicit * self._factor

    def update_trial(self, stretch: Array) -> None:
        """Set the trial state: the end of the step, under this stretch."""
        self.stretch = stretch
        self._update.solve(
            self._whole_stretch, self._least, self._start, self._implicit, self.growth, self.slope
        )
        self.slope *= self._prestretch

    def accumulated(self) -> Array:
        return self.growth - 1

    def expected_within(self, duration: float) -> Array:
        return np.clip(self._whole_stretch / self._threshold - self.growth, 0, duration * self.rate)

    def step_error(self) -> Array:
        """The difference between backward Euler over the whole step and the trial growth."""
        least, other = self._least, self.growth.copy()
        self._update.solve(
            self._whole_stretch, least, least, self._duration, other, np.empty_like(other)
        )
        return other - self.growth


class TwoStretchHistory(InternalVariables):
    """Growth along a fibre and across it. `growth`, `stretch` and `rate` are those of the area."""

    def __init__(
        self, law: TwoStretches, shape: tuple[int, ...], prestretch: float, factor: Array | float
    ) -> None:
        self.stretch = np.ones(shape)
        self.prescribed_rate: Array | float = 0.0
        self._prestretch = prestretch
        self._along, self._across = self.variables = tuple(
            GrowthHistory(each, shape, sqrt(prestretch), factor) for each in (law.along, law.across)
        )
        self.commit()

    @property
    def growth(self) -> Array:
        return self._along.growth * self._across.growth

    @property
    def directional(self) -> dict[str, Array]:
        return {"growth_along": self._along.growth, "growth_across": self._across.growth}

    @property
    def elastic_stretch(self) -> Array:
        return self._prestretch * self.stretch / self.growth

    def commit(self) -> None:
        for variable in self.variables:
            variable.commit()
        self.rate = self._in_area(self._along.rate, self._across.rate)

    def committed(self) -> Array:
        return np.hstack([variable.committed() for variable in self.variables])

    def restore(self, committed: Array) -> None:
        for variable, own in zip(self.variables, np.hsplit(committed, 2), strict=True):
            variable.restore(own)
        self.commit()

    def begin_step(self, explicit: float, implicit: float) -> None:
        for variable in self.variables:
            variable.begin_step(explicit, implicit)

    def update_trial(self, along: Array, across: Array, area: Array) -> None:
        self._along.update_trial(along)
        self._across.update_trial(across)
        self.stretch = area

    def accumulated(self) -> Array:
        return self.growth - 1

    def expected_within(self, duration: float) -> Array:
        along, across = (variable.expected_within(duration) for variable in self.variables)
        return self._in_area(along, across) + along * across

    def step_error(self) -> Array:
        """In size only, so that the two directions' errors cannot cancel."""
        return self._in_area(*(np.abs(variable.step_error()) for variable in self.variables))

    def _in_area(self, along: Array, across: Array) -> Array:
        """The change in area growth that small changes in the two growths make."""
        return along * self._across.growth + across * self._along.growth
