"""A surrogate with the labels of its inputs and output: what every analysis starts from."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.horizons import HORIZON
from mechanobio.studies.analysis.failure_region import FailureRegion
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates import ExtrapolationWarning, Surrogate
from mechanobio.surrogates.arrays import Array


def unit_of(variable: xr.DataArray) -> str:
    unit = str(variable.attrs.get("units", ""))
    return "" if unit == "1" else unit


@dataclass(frozen=True)
class LabelledSurrogate:
    surrogate: Surrogate
    space: Space
    template: xr.DataArray
    """One run's output, for its dimensions, coordinates and unit."""
    failures: FailureRegion

    @property
    def name(self) -> str:
        return str(self.template.name)

    @property
    def horizon(self) -> float | None:
        """Of an event that some runs ended before. The surrogate has those at this time."""
        return self.template.attrs.get(HORIZON)

    def is_unreached(self, mean: Array, variance: Array) -> Array:
        """Whether that is likelier than not. At even odds, the mean is 0.68 sd from the horizon."""
        if self.horizon is None:
            return np.zeros(mean.shape, dtype=bool)
        return mean + 0.68 * np.sqrt(variance) >= self.horizon

    def extrapolates(self, points: Array) -> Array:
        """For each point, whether it is beyond the runs' range, or where they failed."""
        scaled = self.space.scaled(points)
        return self.surrogate.outside(scaled) | self.failures.holds(scaled)

    def column_names(self) -> list[str]:
        """Those that a table of measurements may have."""
        return [self.name, *map(str, self.template.dims), *map(str, self.template.coords)]

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The mean and variance. Callers report extrapolation in their own terms."""
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            mean, variance = self.surrogate.predict(self.space.scaled(points))
        shape = len(points), *self.template.shape
        return mean.reshape(shape), variance.reshape(shape)

    def part(self, entries: Array) -> "LabelledSurrogate":
        """For these flat indices into the output alone, which is cheaper to predict."""
        template = xr.DataArray(self.template.values.ravel()[entries], dims="entry")
        surrogate = Surrogate(self.surrogate.fit.of_outputs(entries))
        return LabelledSurrogate(surrogate, self.space, template, self.failures)

    def at(self, place: Mapping[str, Any]) -> "LabelledSurrogate":
        """Likewise for what xarray's `sel` picks, with its labels."""
        try:
            entries = self.label(np.arange(self.template.size).reshape(self.template.shape)).sel(
                place
            )
        except KeyError:
            known = {name: self.template[name].values[:12].tolist() for name in place}
            raise InputError(f"{self.name} has no entry at {dict(place)}, but {known}") from None
        return replace(self.part(entries.values.ravel()), template=self.template.sel(place))

    @property
    def reach(self) -> tuple[float, float]:
        """The least and greatest value in any run."""
        outputs = self.surrogate.fit.data.outputs
        return min(y.min() for y in outputs), max(y.max() for y in outputs)

    def label(self, values: Array, *leading: str) -> xr.DataArray:
        """An array that ends in the output's dimensions, and has its unit."""
        units = {"units": unit_of(self.template) or "1"}
        return xr.DataArray(
            values, self.template.coords, (*leading, *self.template.dims), attrs=units
        )
