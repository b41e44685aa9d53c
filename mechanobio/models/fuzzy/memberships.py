"""Linguistic variables and their terms. Numbers are in each variable's own unit."""

from collections.abc import Iterator
from math import log, sqrt
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from mechanobio.core.arrays import Array
from mechanobio.core.tables import Fault, Positive, Table
from mechanobio.core.units import Number, Unit

MOST_TERMS = 100
_AT_THE_LAG = 0.01  # a lower Gaussian's value, where the upper one's is the lag
_USUAL_NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("low", "medium", "high", "very_high"),
    5: ("very_low", "low", "medium", "high", "very_high"),
}


class LinguisticTerm(Table):
    mean: Number | None = None
    sd: Annotated[Number, Positive] | None = None
    triangle: tuple[Number, Number, Number] | None = None
    trapezoid: tuple[Number, Number, Number, Number] | None = None

    @property
    def corners(self) -> list[float]:
        return list(self.triangle or self.trapezoid or [])

    def upper(self, x: Array) -> Array:
        """The membership of type 1."""
        if self.sd:
            return np.exp(-0.5 * ((x - self.mean) / self.sd) ** 2)  # type: ignore[operator]
        start, first, *_, end = corners = self.corners
        # A side may be upright, which makes a shoulder.
        rising = (x - start) / (first - start) if first > start else x >= start
        falling = (end - x) / (end - corners[-2]) if end > corners[-2] else x <= end
        return np.clip(np.minimum(rising, falling), 0.0, 1.0)

    def lower(self, upper: Array, lag: float) -> Array:
        """It starts to rise where the upper membership is the lag."""
        if self.sd:
            return upper ** max(log(_AT_THE_LAG) / log(lag), 1)
        return np.maximum(upper - lag, 0) / (1 - lag)

    def moved(self, shift: float, widening: float) -> "LinguisticTerm":
        if self.sd:
            return LinguisticTerm.model_construct(
                mean=(self.mean or 0) + shift, sd=self.sd * widening
            )
        corners = np.array(self.corners)
        middle = corners[1:-1].mean()
        moved = tuple((middle + shift + widening * (corners - middle)).tolist())
        return self.model_copy(update={"triangle" if self.triangle else "trapezoid": moved})

    def faults(self) -> Iterator[Fault]:
        given = set(self.model_dump(exclude_none=True))
        if given not in ({"mean", "sd"}, {"triangle"}, {"trapezoid"}):
            yield (), "give a mean and an sd, a triangle or a trapezoid"
        elif self.corners != sorted(self.corners) or len(set(self.corners)) == 1:
            yield tuple(given), "its corners should rise from left to right"


class Variable(Table):
    unit: str = ""
    range: tuple[Number, Number]
    terms: Annotated[dict[str, LinguisticTerm], Field(min_length=1, max_length=MOST_TERMS)]

    @field_validator("terms", mode="before")
    @classmethod
    def _evenly_spaced(cls, terms: Any, info: ValidationInfo) -> Any:
        """A count stands for Gaussians over the range, which cross at a membership of a half."""
        if type(terms) is not int or "range" not in info.data:
            return terms
        if not 2 <= terms <= MOST_TERMS:
            raise ValueError(f"should be a table, or a count from 2 to {MOST_TERMS}")
        low, high = info.data["range"]
        names = _USUAL_NAMES.get(terms) or [f"level_{index + 1}" for index in range(terms)]
        means, spacing = np.linspace(low, high, terms, retstep=True)
        sd = (abs(spacing) or 1) / sqrt(8 * log(2))
        return {name: {"mean": mean, "sd": sd} for name, mean in zip(names, means, strict=True)}

    def memberships(self, x: Array, lag: float | None) -> Array:
        """A row for each term. Type 2 has the lower and then the upper set, and type 1 one set."""
        upper = [term.upper(x) for term in self.terms.values()]
        if not lag:
            return np.array([upper])
        terms = zip(self.terms.values(), upper, strict=True)
        return np.array([[term.lower(values, lag) for term, values in terms], upper])

    def faults(self) -> Iterator[Fault]:
        if self.range[0] >= self.range[1]:
            yield ("range",), "the second bound should be above the first"


class InputVariable(Variable):
    value: Number | None = None
    """By default, the middle of the range."""

    @field_validator("value", mode="before")
    @classmethod
    def _in_own_unit(cls, value: Any, info: ValidationInfo) -> Any:
        has_unit = isinstance(value, str) and value.strip()[-1:] not in "0123456789."
        return Unit(info.data.get("unit", "")).convert(value) if has_unit else value
