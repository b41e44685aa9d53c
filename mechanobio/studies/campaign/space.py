"""The uncertain inputs of a study. Points are rows of values in the inputs' own units."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

import numpy as np
from pydantic import TypeAdapter, ValidationError

from mechanobio.core.errors import InputError, suggest
from mechanobio.core.keys import format_key
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.core.tables import faults_in
from mechanobio.core.uncertain import Distribution, Input
from mechanobio.surrogates.arrays import Array

_AS_JSON = TypeAdapter(dict[str, Input])


def read_distribution(name: str, table: object, unit: str | None = None) -> Input:
    try:
        return Distribution.model_validate(table).in_numbers(unit)
    except ValidationError as error:
        key, cause = faults_in(error)[0]
        raise InputError(f"{format_key((name, *key))}: {cause}") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


@dataclass(frozen=True)
class Space:
    inputs: dict[str, Input]

    @classmethod
    def from_json(cls, text: str) -> "Space":
        return cls(_AS_JSON.validate_json(text))

    def to_json(self) -> str:
        return _AS_JSON.dump_json(self.inputs).decode()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def names(self) -> list[str]:
        return list(self.inputs)

    @property
    def short_names(self) -> list[str]:
        return [aliases[-1] for aliases in self.aliases.values()]

    @property
    def aliases(self) -> dict[str, list[str]]:
        """Each dotted key, its last part and that before a final "value", if no other has them."""
        ends = {
            name: {each.rpartition(".")[2]: None for each in (name, name.removesuffix(".value"))}
            for name in self.inputs
        }
        counts = Counter(end for each in ends.values() for end in each)
        return {name: [name, *(end for end in ends[name] if counts[end] == 1)] for name in ends}

    @property
    def scaled_bounds(self) -> Array:
        return np.array([each.scaled_range for each in self.inputs.values()])

    def named(self, name: str) -> str:
        """The input that has this name, in full or short."""
        known = {alias: own for own, aliases in self.aliases.items() for alias in aliases}
        if name not in known:
            raise InputError(f"{name!r} is not an uncertain input; {suggest(name, self.inputs)}")
        return known[name]

    def at_scores(self, scores: Array) -> Array:
        return np.column_stack(
            [
                each.at_score(column)
                for each, column in zip(self.inputs.values(), scores.T, strict=True)
            ]
        )

    def scaled(self, points: Array) -> Array:
        """As the surrogate sees them: logarithms, for inputs whose distribution is in those."""
        for (name, each), column in zip(self.inputs.items(), points.T, strict=True):
            if each.logarithmic and (column <= 0).any():
                raise InputError(f"{name}: should be positive, not {column.min():g}")
        return np.column_stack(
            [
                each.scaled(column)
                for each, column in zip(self.inputs.values(), points.T, strict=True)
            ]
        )

    def with_distributions(self, tables: Mapping[str, object]) -> "Space":
        changed = {self.named(name): table for name, table in tables.items()}
        return Space(
            self.inputs
            | {
                name: read_distribution(name, table, self.inputs[name].unit)
                for name, table in changed.items()
            }
        )

    def points_in(self, table: Columns) -> Array:
        aliases = self.aliases
        sheet = Spreadsheet.given(table, [alias for each in aliases.values() for alias in each])
        points = np.column_stack(
            [
                sheet.numbers(
                    next(filter(sheet.has, aliases[name]), name), each.unit or each.bare_unit
                )
                for name, each in self.inputs.items()
            ]
        )
        if isinstance(table, str | PathLike):
            sheet.report(f"{len(points):,} rows of inputs")
        return points

    def is_like(self, other: "Space") -> bool:
        """The same inputs in the same order, units and distributions."""
        return list(self.inputs.items()) == list(other.inputs.items())
