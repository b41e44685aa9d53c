"""One output of a campaign's runs, as the arrays that a surrogate is fitted to."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from mechanobio.core.bounds import UNBOUNDED, OutputBounds, checked_bounds
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.horizons import HORIZON
from mechanobio.studies.campaign.runs import FEWEST_RUNS, Runs
from mechanobio.surrogates.arrays import Array

_OUR_DIMENSIONS = {"run", "row", "model", "input", "draw", "probability"}


@dataclass(frozen=True)
class Responses:
    """An event that some runs did not reach is censored at their horizon."""

    by_level: list[Array]
    held_out: Array
    template: xr.DataArray
    """One run's output, for its dimensions, coordinates and unit."""
    bounds: tuple[float, float]

    @classmethod
    def of(cls, runs: Runs, output: str, bounds: OutputBounds | None = None) -> "Responses":
        runs.require(FEWEST_RUNS)
        known = list(map(str, next(iter(runs.levels.values())).results[0].data_vars))
        for name in runs.bounds.keys() - known:
            raise InputError(f"bounds: {name!r} is not an output; {suggest(name, known)}")
        values = runs.values(output, runs.validation)
        if values[0].dtype.kind not in "biuf":
            raise InputError(f"{output} cannot be studied: it is not made of real numbers")
        template = values[-2][-1].astype(float)
        for name in _OUR_DIMENSIONS.intersection(map(str, [*template.dims, *template.coords])):
            raise InputError(
                f"{output} cannot be studied: results use the name {name!r}; rename yours"
            )
        low, high = checked_bounds(bounds or runs.bounds.get(output, UNBOUNDED), "bounds")
        arrays, is_event = [each.values for each in values], template.attrs.pop(HORIZON, None)
        if is_event is not None and any(np.isinf(each).any() for each in arrays):
            batches = [*runs.levels.values(), runs.validation]
            high = min(each.attrs[HORIZON] for batch in batches for each in batch.variables(output))
            arrays = [each.clip(max=high) for each in arrays]
            template = template.clip(max=high).assign_attrs({HORIZON: high})
        return cls(arrays[:-1], arrays[-1], template, (low, high))
