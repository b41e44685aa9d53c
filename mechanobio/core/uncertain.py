"""The `[uncertain]` and `[study]` tables, which any model's case may have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, StrictBool, StrictInt

from mechanobio.core.errors import suggest
from mechanobio.core.tables import AnySpelling, Count, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Number, Time, Unit, unit_of

type _Pair = tuple[object, object]
type Family = Literal["uniform", "loguniform", "normal", "lognormal"]
MethodName = Literal[
    "auto", "kriging", "linear", "nonlinear", "bayesian", "emukit-linear", "emukit-nonlinear"
]

MOST_RUNS = 100_000
MOST_FITTED_RUNS, MOST_INPUTS = 5_000, 100  # of a surrogate, on one level
MOST_EMUKIT_RUNS = 2_000  # on all levels together
_NORMAL_RANGE = 3.3  # standard deviations, which hold all but a thousandth


@dataclass(frozen=True)
class Input:
    """A distribution in numbers. On its own scale, logarithmic or not, it is uniform or normal."""

    family: Family
    first: float
    second: float
    unit: str
    bare_unit: str = field(default="", compare=False)
    """What the model takes its numbers to be in, if they are written with no unit."""

    def __str__(self) -> str:
        unit = f" {self.unit}".rstrip()
        if self.family.endswith("uniform"):
            return f"{self.family} from {self.first:g} to {self.second:g}{unit}"
        if self.family == "normal":
            return f"normal, {self.first:g} ± {self.second:g}{unit}"
        return f"lognormal, median {self.first:g}{unit}, its logarithm ± {self.second:g}"

    @property
    def logarithmic(self) -> bool:
        return self.family.startswith("log")

    @property
    def scaled_range(self) -> tuple[float, float]:
        low, high = self.scaled(
            self.at_score(
                np.array([-1, 1]) * (np.inf if self.family.endswith("uniform") else _NORMAL_RANGE)
            )
        )
        return low, high

    def scaled(self, values: ArrayLike) -> NDArray[np.float64]:
        return np.log(values) if self.logarithmic else np.asarray(values, dtype=float)

    def at_score(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The values that are as probable as these of a standard normal."""
        from scipy.special import ndtr  # slow to import, and only studies need it

        first = log(self.first) if self.logarithmic else self.first
        if self.family.endswith("uniform"):
            scaled = first + (self.scaled(self.second) - first) * ndtr(scores)
        else:
            scaled = first + self.second * scores
        return np.exp(scaled) if self.logarithmic else scaled

    def written(self, value: float) -> str | float:
        """As a case file would have it."""
        return f"{float(value)!r} {self.unit}" if self.unit else float(value)


class Distribution(Table):
    """One family with its two parameters, as written: their unit is that of the key they vary."""

    uniform: _Pair | None = None
    loguniform: _Pair | None = None
    normal: _Pair | None = None
    lognormal: _Pair | None = None

    def in_numbers(self, unit: str | None = None) -> Input:
        """In `unit`, by default that of its first parameter."""
        ((family, (first, second)),) = self.model_dump(exclude_none=True).items()
        own = Unit(unit_of(first) if unit is None else unit)
        spread = Unit("") if family == "lognormal" else own
        return Input(family, own.convert(first), spread.convert(second), own.symbol)  # type: ignore[arg-type]

    def typical_values(self) -> tuple[object, ...]:
        """Values that the varied key has to accept: the bounds, or else the centre."""
        centred = self.normal or self.lognormal
        return centred[:1] if centred else self.uniform or self.loguniform or ()

    def faults(self) -> Iterator[Fault]:
        if len(given := self.model_dump(exclude_none=True)) != 1:
            yield (), f"give exactly one of {', '.join(type(self).model_fields)}"
            return
        key = tuple(given)
        try:
            numbers = self.in_numbers()
        except ValueError as error:
            yield key, str(error)
            return
        if numbers.logarithmic and numbers.first <= 0:
            yield key, "its first value should be positive"
        elif numbers.family.endswith("uniform") and numbers.second <= numbers.first:
            yield key, "the second bound should be above the first"
        elif numbers.family.endswith("normal") and numbers.second <= 0:
            yield key, "its standard deviation should be positive"


class Study(Table):
    """How many runs a study takes, and of what."""

    outputs: tuple[str, ...] = ()
    runs: dict[str, Annotated[Count, Field(le=MOST_RUNS)]] = Field(default_factory=dict)
    validation_runs: Annotated[StrictInt, Field(ge=0, le=MOST_RUNS)] = 0
    seed: Annotated[StrictInt, NotNegative] = 0
    ranks: dict[str, Count] = Field(default_factory=dict)
    target_error: Annotated[Number, Positive] | None = None
    budget: Annotated[Time, Positive] | None = None
    noise: StrictBool | dict[str, StrictBool] | None = None
    method: Annotated[MethodName, AnySpelling] = "auto"
    time_limit: Annotated[float, Unit("s"), Field(gt=0, le=1e8)] | None = None

    def beyond_a_surrogate(self, inputs: int, is_thinned: bool) -> Iterator[Fault]:
        """A stochastic model's surrogate `is_thinned`: it takes only some of the runs."""
        if inputs > MOST_INPUTS:
            yield ("uncertain",), f"a surrogate takes at most {MOST_INPUTS} inputs"
        if self.method.startswith("emukit") and sum(self.runs.values()) > MOST_EMUKIT_RUNS:
            yield ("study", "runs"), f"{self.method} takes at most {MOST_EMUKIT_RUNS:,} in all"
        for level, count in self.runs.items():
            if count > MOST_FITTED_RUNS and not is_thinned:
                yield ("study", "runs", level), f"a surrogate takes at most {MOST_FITTED_RUNS:,}"

    def unknown_levels(self, levels: list[str]) -> Iterator[Fault]:
        noise = self.noise if isinstance(self.noise, dict) else {}
        for key, by_level in (("runs", self.runs), ("ranks", self.ranks), ("noise", noise)):
            for level in by_level:
                if level not in levels:
                    yield ("study", key, level), f"no such level; {suggest(level, levels)}"
