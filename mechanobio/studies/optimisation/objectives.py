"""A goal in numbers: from a run, the objective to lessen and how far each constraint is met."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.core.case import refusal
from mechanobio.core.errors import suggest
from mechanobio.core.goals import Constraint, Goal, Quantity
from mechanobio.core.horizons import HORIZON, for_searching
from mechanobio.core.keys import Key
from mechanobio.core.units import Unit, unit_of
from mechanobio.studies.analysis import labelled
from mechanobio.studies.calibration.measurements import looks_like_a_percentage
from mechanobio.studies.campaign.alignment import in_the_unit_of
from mechanobio.studies.campaign.runs import Batch
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array


class Scorer:
    def __init__(self, goal: Goal, space: Space, source: str) -> None:
        self._goal, self._space, self._source = goal, space, Path(source)
        self._first: dict[Key, xr.DataArray] = {}

    def __call__(self, point: Array, result: xr.Dataset) -> Array:
        """The objective, and then a slack for each bound, which is negative where it is broken.

        The time of an event has one more bound: it has to be reached.
        """
        scores = []
        for key, quantity in self._goal.quantities().items():
            try:
                values = for_searching(self.value_of(quantity, point, result))
                values = in_the_unit_of(values, self._first.setdefault(key, values))
                if isinstance(quantity, Constraint):
                    scores += _slacks(quantity, values)
                elif values.size > 1:
                    along = ", ".join(str(name) for name, size in values.sizes.items() if size > 1)
                    raise ValueError(f"varies over {along}; pick an entry with at, or give over")
                else:
                    scores.append(-values.item() if self._goal.maximise else values.item())
                if HORIZON in values.attrs:
                    scores.append(values.attrs[HORIZON] - values.item())
            except ValueError as error:
                raise refusal(
                    self._source, [(("optimise", *key), f"{quantity.of}: {error}")]
                ) from None
        return np.array(scores, float)

    def of_batch(self, batch: Batch) -> Array:
        return np.array(list(map(self, batch.points, batch.results)))

    def unreached(self, result: xr.Dataset) -> list[str]:
        """The events of the goal that this run ended before."""
        names = {each.of for each in self._goal.quantities().values()} & set(map(str, result))
        return [name for name in sorted(names) if np.isinf(result[name]).any()]

    def refuse_percentages(self, results: Sequence[xr.Dataset]) -> None:
        """A bare bound far above an output that is a fraction in all these runs."""
        for index, constraint in enumerate(self._goal.constraints):
            outputs = [result[constraint.of] for result in results if constraint.of in result]
            if not outputs or outputs[0].attrs.get("units") != "1":
                continue
            values = np.concatenate([each.values.ravel() for each in outputs])
            low, high = values.min(), values.max()
            for side in ("at_least", "at_most"):
                if (written := getattr(constraint, side)) is None or unit_of(written):
                    continue
                bound = _in_unit_of(outputs[0], written)
                # A stretch or a growth starts from 1, and may well be bounded above that.
                if low < 1 and looks_like_a_percentage(bound, (low, high)):
                    cause = (
                        f"{bound:g} looks like a percentage, as the runs gave {constraint.of} from "
                        f'{low:.3g} to {high:.3g}; write "{bound:g} %", or "{100 * bound:g} %" if '
                        "it is not"
                    )
                    raise refusal(self._source, [(("optimise", "constraints", index, side), cause)])

    def value_of(self, quantity: Quantity, point: Array, result: xr.Dataset) -> xr.DataArray:
        if quantity.of in self._space.inputs:
            unit = self._space.inputs[quantity.of].unit
            return xr.DataArray(point[self._space.names.index(quantity.of)], attrs={"units": unit})
        if quantity.of not in result.data_vars:
            raise ValueError(f"is not in the result; {suggest(quantity.of, map(str, result))}")
        values = result[quantity.of]
        for name, wanted in quantity.at.items():
            if name not in values.dims:
                raise ValueError(
                    f"has no dimension {name!r}; {suggest(name, map(str, values.dims))}"
                )
            places = values[name].values
            numeric = places.dtype.kind in "iuf"
            found = (
                np.isclose(places, _in_unit_of(values[name], wanted), 1e-9, 0)
                if numeric
                else places == wanted
            )
            if not found.any():
                raise ValueError(
                    f"has no {name} {wanted!r}, but {', '.join(map(str, places[:12]))}"
                )
            values = values.isel({name: found.argmax()})
        return getattr(values, quantity.over)(keep_attrs=True) if quantity.over else values


def _slacks(constraint: Constraint, values: xr.DataArray) -> list[float]:
    sides = ((constraint.at_least, 1), (constraint.at_most, -1))
    return [
        (sign * (values.values - _in_unit_of(values, bound))).min()
        for bound, sign in sides
        if bound is not None
    ]


def _in_unit_of(values: xr.DataArray, written: object) -> float:
    return Unit(labelled.unit_of(values) if unit_of(written) else "").convert(written)
