"""The `[uncertain]` and `[study]` tables, which any model's case may have."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, StrictInt

from mechanobio.core.tables import Count, Fault, NotNegative, Table

type _Pair = tuple[object, object]


class Distribution(Table):
    """One family with its two parameters, as written: their unit is that of the key they vary."""

    uniform: _Pair | None = None
    loguniform: _Pair | None = None
    normal: _Pair | None = None
    lognormal: _Pair | None = None

    def faults(self) -> Iterator[Fault]:
        if len(self.model_fields_set) != 1:
            yield (), f"give exactly one of {', '.join(type(self).model_fields)}"

    def typical_values(self) -> tuple[object, ...]:
        """Values that the varied key has to accept: the bounds, or else the centre."""
        centred = self.normal or self.lognormal
        return centred[:1] if centred else self.uniform or self.loguniform or ()


class Study(Table):
    """How many runs a study takes, and of what."""

    outputs: tuple[str, ...] = ()
    runs: dict[str, Count] = Field(default_factory=dict)
    validation_runs: Annotated[StrictInt, NotNegative] = 0
    seed: Annotated[StrictInt, NotNegative] = 0
