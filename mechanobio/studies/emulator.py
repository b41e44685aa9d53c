"""A surrogate of one output of a study, which knows its inputs' names, units and distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mechanobio import surrogates
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.results import read_stored, stored_attributes, write_stored
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.studies.calibration import calibrate
from mechanobio.studies.labelled import Labelled
from mechanobio.studies.propagation import forecast, propagate
from mechanobio.studies.runs import Runs
from mechanobio.studies.sensitivity import sobol
from mechanobio.studies.space import Space
from mechanobio.studies.validation import validate
from mechanobio.surrogates import storage
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.fitting import AnyMethod

SURROGATE = "surrogate.nc"
FEWEST_RUNS = 3


@dataclass(frozen=True, repr=False)
class Emulator(Labelled):
    held_out_points: Array
    held_out: Array
    description: str

    def __repr__(self) -> str:
        return (
            f"<Emulator of {self.name}{dict(self.template.sizes)} in {', '.join(self.space.names)}>"
        )

    def predict(self, inputs: Columns) -> xr.Dataset:
        """The `mean` and `sd` for each `row` of inputs, and whether that is `extrapolated`."""
        sheet = Spreadsheet.given(inputs, [*self.space.names, *self.space.short_names])
        points = self.space.points_in(sheet)
        mean, variance = self.moments(points)
        columns = {
            name: ("row", values, {"units": each.unit or "1"})
            for (name, each), values in zip(self.space.inputs.items(), points.T, strict=True)
        }
        outside = self.surrogate.outside(self.space.scaled(points))
        variables = {
            "mean": self.label(mean, "row"),
            "sd": self.label(np.sqrt(variance), "row"),
            "extrapolated": ("row", outside),
        }
        return xr.Dataset(variables, coords=columns)

    def validate(self) -> xr.Dataset:
        """Errors on held-out finest runs, beside surrogates of the finest and cheapest level alone.

        With no such runs, each finest run is left out in turn.
        """
        return validate(self, self.held_out_points, self.held_out)

    def propagate(
        self, count: int = 10_000, inputs: Mapping[str, Any] | None = None, seed: int = 0
    ) -> xr.Dataset:
        """The output's distribution, with the surrogate's own uncertainty apart.

        `inputs` replaces some distributions: by a table as in `[uncertain]`, a fixed value,
        a SciPy distribution, or an array of draws.
        """
        return propagate(self, count, inputs or {}, seed)

    def sobol(
        self,
        count: int = 4096,
        at: Mapping[str, Any] | None = None,
        over: str | None = None,
        seed: int = 0,
    ) -> xr.Dataset:
        """First-order and total Sobol indices, with 95% intervals.

        `at` selects part of the output, as xarray's `sel`. `over` treats a dimension as an input.
        """
        return sobol(self, count, at or {}, over, seed)

    def calibrate(
        self, measurements: Columns, priors: Mapping[str, Any] | None = None, seed: int = 0
    ) -> xr.Dataset:
        """The posterior of the inputs. `priors` has tables that replace those of `[uncertain]`."""
        sheet = Spreadsheet.given(measurements, self.column_names())
        return calibrate(self, sheet, priors or {}, seed)

    def forecast(self, posterior: xr.Dataset, seed: int = 0) -> xr.DataArray:
        """The 5, 50 and 95% quantiles of this output, given a calibration of any of the study's."""
        return forecast(self, posterior, seed)

    def save(self, path: str | PathLike[str]) -> None:
        save_emulators([self], Path(path).expanduser())


def fit(
    runs: Runs,
    output: str,
    *,
    method: str | AnyMethod = "auto",
    noise: bool | None = None,
    seed: int = 0,
) -> Emulator:
    """Fit a multi-fidelity surrogate to one output of a campaign."""
    runs.require(FEWEST_RUNS)
    outputs = [batch[output] for batch in runs.levels.values()]
    inputs = [runs.space.scaled(batch.points) for batch in runs.levels.values()]
    surrogate = surrogates.fit(
        inputs,
        [each.values for each in outputs],
        seed,
        method=method,
        noise=noise,
        bounds=runs.space.scaled_bounds,
    )
    held_out = runs.validation[output].values if runs.validation else outputs[-1].values[:0]
    return Emulator(
        surrogate, runs.space, outputs[-1][0], runs.validation.points, held_out, runs.description
    )


def save_emulators(emulators: Sequence[Emulator], path: Path) -> None:
    """One file, with a group for each output's surrogate and one below it for its labels."""
    first = emulators[0]
    attributes = {"subject": first.description, "space": first.space.to_json()}
    groups = {
        "/": xr.Dataset(
            attrs=stored_attributes()
            | attributes
            | {"outputs": "\n".join(each.name for each in emulators)}
        )
    }
    for index, each in enumerate(emulators):
        groups[f"/surrogate_{index}"] = storage.to_dataset(each.surrogate.fit)
        held_out = {
            "held_out": each.label(each.held_out, "held_out_run"),
            "held_out_inputs": (("held_out_run", "uncertain_input"), each.held_out_points),
        }
        groups[f"/labels_{index}"] = xr.Dataset({"template": each.template, **held_out})
    write_stored(xr.DataTree.from_dict(groups), path)


def stored_outputs(path: str | PathLike[str]) -> list[str]:
    return _header(_file(path))["outputs"].split("\n")


def open_surrogate(path: str | PathLike[str], output: str | None = None) -> Emulator:
    """Read a study's `surrogate.nc`, or its folder's. `output` is by default the first."""
    file, names = _file(path), stored_outputs(path)
    if output is not None and output not in names:
        raise InputError(f"{file}: has no surrogate of {output!r}; {suggest(output, names)}")
    index, header = names.index(output) if output else 0, _header(file)
    labels = read_stored(file, f"labels_{index}")
    return Emulator(
        surrogates.Surrogate(storage.from_dataset(read_stored(file, f"surrogate_{index}"))),
        Space.from_json(header["space"]),
        labels["template"].rename(names[index]),
        labels["held_out_inputs"].values,
        labels["held_out"].values,
        header["subject"],
    )


def _file(path: str | PathLike[str]) -> Path:
    file = Path(path).expanduser()
    return file / SURROGATE if file.is_dir() else file


def _header(file: Path) -> dict[Any, Any]:
    attributes = read_stored(file).attrs
    if "outputs" not in attributes:
        raise InputError(f"{file}: is not the surrogate of a study")
    return attributes
