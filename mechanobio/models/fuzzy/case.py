"""A whole fuzzy case."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mechanobio.core.arrays import Array
from mechanobio.core.bounds import FRACTION, OutputBounds
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.keys import Key
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.output import PICTURE
from mechanobio.core.tables import AnySpelling, Count, Fault
from mechanobio.core.units import Number
from mechanobio.models.fuzzy.inference import ANY, LEAST_FIRING, InferenceSystem
from mechanobio.models.fuzzy.memberships import InputVariable, Variable

if TYPE_CHECKING:
    import xarray as xr

MOST_RULES = 10_000
_ANY_TERM = "any"


class FuzzyCase(Model):
    files = (PICTURE,)
    is_cheap = True

    lag: Annotated[Number, Field(ge=0, lt=1)] | None = None
    reduction: Annotated[Literal["centroid", "centre-of-sets"], AnySpelling] = "centroid"
    samples: Annotated[Count, Field(ge=3, le=10_001)] = 101
    rules: Annotated[tuple[tuple[str, ...], ...], Field(max_length=MOST_RULES)] = ()
    inputs: Annotated[dict[str, InputVariable], Field(min_length=1, max_length=100)]
    responses: Annotated[dict[str, Variable], Field(alias="outputs", min_length=1, max_length=100)]

    @property
    def outputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(name + ending for ending in self._endings for name in self.responses)

    @property
    def _endings(self) -> list[str]:
        return ["", *["_lower", "_upper"] * bool(self.lag), "_firing"]

    @property
    def bounds(self) -> Mapping[str, OutputBounds]:  # type: ignore[override]
        return {
            name + ending: FRACTION if ending == "_firing" else each.range
            for name, each in self.responses.items()
            for ending in self._endings
        }

    @property
    def variables(self) -> dict[str, Variable]:
        return {**self.inputs, **self.responses}

    @property
    def point(self) -> dict[str, float]:
        """The inputs' values."""
        return {
            name: sum(each.range) / 2 if each.value is None else each.value
            for name, each in self.inputs.items()
        }

    def bare_unit(self, key: Key) -> str:
        is_an_input = key[0] == "inputs" and key[2:] == ("value",)
        return self.inputs[str(key[1])].unit if is_an_input else ""

    def system(self) -> InferenceSystem:
        indices = [
            {_ANY_TERM: ANY} | {term: index for index, term in enumerate(each.terms)}
            for each in self.variables.values()
        ]
        rules = [list(map(dict.__getitem__, indices, rule)) for rule in self.rules]
        return InferenceSystem(
            list(self.inputs.values()),
            list(self.responses.values()),
            np.array(rules, int).reshape(-1, len(indices)),
            self.lag or None,
            self.reduction == "centroid",
            self.samples,
        )

    def evaluate(self, inputs: Mapping[str, Any]) -> "xr.Dataset":
        """At arrays of inputs, which broadcast. Any that is left out has the case's value.

        An output is NaN where no rule fires.
        """
        import xarray as xr

        if not self.rules:
            raise InputError("rules: there are none; write them, or use `mechanobio learn`")
        for name in inputs.keys() - self.inputs.keys():
            raise InputError(f"{name!r} is not an input; {suggest(name, self.inputs)}")
        given = list({**self.point, **inputs}.values())
        if any(isinstance(each, xr.DataArray) for each in given):
            columns = xr.broadcast(*map(xr.DataArray, given))
        else:
            columns = tuple(map(xr.DataArray, np.broadcast_arrays(*given)))
        rows = np.column_stack([each.values.ravel() for each in columns]).astype(float)
        found, variables = self.system().infer(rows), {}
        for (name, output), (low, high, firing) in zip(
            self.responses.items(), found.transpose(1, 2, 0), strict=True
        ):
            parts = {"": (low + high) / 2, "_lower": low, "_upper": high, "_firing": firing}
            for ending, values in parts.items():
                unit = "1" if ending == "_firing" else output.unit or "1"
                shaped = values.reshape(columns[0].shape)
                variables[name + ending] = columns[0].dims, shaped, {"units": unit}
        return xr.Dataset({name: variables[name] for name in self.outputs}, columns[0].coords)

    def level_names(self) -> list[str]:
        return ["coarse"]

    def summarise(self, level: str) -> LevelSummary:
        kind = f"interval type 2, by {self.reduction}" if self.lag else "type 1"
        return LevelSummary({"system": kind, "rules": f"{len(self.rules):,}"}, 2e8)

    def learn(self, inputs: Array, outputs: Array, afresh: bool) -> dict[str, object]:
        """The values of its keys that fit these rows. `afresh` disregards the case's own rules."""
        from mechanobio.models.fuzzy.learning import with_learned_rules, with_tuned_terms

        system = self.system()
        if afresh or not self.rules:
            if (mixes := prod(len(each.terms) for each in system.inputs)) > MOST_RULES:
                raise InputError(
                    f"inputs: their terms make {mixes:,} rules, and the limit is {MOST_RULES:,}"
                )
            system = with_learned_rules(system, inputs, outputs)
        system = with_tuned_terms(system, inputs, outputs)
        names = [[*each.terms, _ANY_TERM] for each in self.variables.values()]
        sides: dict[str, tuple[Mapping[str, Variable], list[Variable]]] = {
            "inputs": (self.inputs, system.inputs),
            "outputs": (self.responses, system.outputs),
        }
        tables = {
            key: {
                name: each.model_dump(exclude_none=True) for name, each in zip(*side, strict=True)
            }
            for key, side in sides.items()
        }
        return {
            "rules": [list(map(list.__getitem__, names, rule)) for rule in system.rules],
            **tables,
        }

    def faults(self) -> Iterator[Fault]:
        for name, output in self.responses.items():
            if name in self.inputs or self.outputs.count(name) > 1:
                yield ("outputs", name), "has the name of another variable; choose another"
                return
            if "/" in name or not name.strip():
                yield ("outputs", name), "a result's name cannot be empty or have a slash"
            grades = output.memberships(np.linspace(*output.range, self.samples), None)[0]
            for term, row in zip(output.terms, grades, strict=True):
                if row.max() < LEAST_FIRING:
                    cause = "is 0 at every sample of the range; widen it, or raise samples"
                    yield ("outputs", name, "terms", term), cause
        for index, rule in enumerate(self.rules):
            if len(rule) != len(self.variables):
                yield (
                    ("rules", index),
                    f"should have a term for each of {', '.join(self.variables)}",
                )
                continue
            for place, (term, (name, each)) in enumerate(
                zip(rule, self.variables.items(), strict=True)
            ):
                if term != _ANY_TERM and term not in each.terms:
                    cause = f"{term!r} is not a term of {name}; {suggest(term, each.terms)}"
                    yield ("rules", index, place), cause
