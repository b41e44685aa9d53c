"""The `[optimise]` table, which any model's case may have."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from mechanobio.core.keys import Key
from mechanobio.core.tables import AnySpelling, Count, Fault, Table
from mechanobio.core.uncertain import MOST_RUNS, Distribution
from mechanobio.core.units import Number


class Quantity(Table):
    """An output or a key that is varied. `at` picks entries of an output, and `over` joins them."""

    of: str
    at: dict[str, object] = Field(default_factory=dict)
    over: Annotated[Literal["min", "max", "mean"], AnySpelling] | None = None


class Constraint(Quantity):
    """It holds for every entry. A bare number is in the quantity's own unit."""

    at_least: object = None
    at_most: object = None

    def faults(self) -> Iterator[Fault]:
        if self.at_least is None and self.at_most is None:
            yield (), "give at_least, at_most or both"


def _named(value: object) -> object:
    return {"of": value} if isinstance(value, str) else value


def _between(value: object) -> object:
    return {"uniform": value} if isinstance(value, list | tuple) else value


class Goal(Table):
    maximise: Annotated[Quantity | None, BeforeValidator(_named)] = None
    minimise: Annotated[Quantity | None, BeforeValidator(_named)] = None
    vary: Annotated[
        dict[str, Annotated[Distribution, BeforeValidator(_between)]],
        Field(min_length=1, max_length=30),
    ]
    constraints: Annotated[tuple[Constraint, ...], Field(max_length=100)] = ()
    method: Annotated[Literal["auto", "direct", "surrogate"], AnySpelling] = "auto"
    rounds: Annotated[Count, Field(le=1000)] = 12
    probability: Annotated[Number, Field(ge=0.5, le=0.999)] | None = None
    confirmations: Annotated[Count, Field(le=MOST_RUNS)] = 100

    @property
    def objective(self) -> Quantity:
        objective = self.maximise or self.minimise
        assert objective
        return objective

    def quantities(self) -> dict[Key, Quantity]:
        """By their keys, the objective first."""
        first: dict[Key, Quantity] = {
            ("maximise" if self.maximise else "minimise",): self.objective
        }
        return first | {("constraints", at): each for at, each in enumerate(self.constraints)}

    def faults(self) -> Iterator[Fault]:
        if (self.maximise is None) == (self.minimise is None):
            yield (), "give exactly one of maximise and minimise"
        if self.probability and self.method == "direct":
            yield ("method",), "a goal with a probability goes through a surrogate"
        for name, bounds in self.vary.items():
            if not (bounds.uniform or bounds.loguniform):
                yield (
                    ("vary", f'"{name}"'),
                    "needs bounds: [low, high], or loguniform = [low, high]",
                )
