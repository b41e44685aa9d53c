"""A surrogate of one output of a study, which knows its inputs' names, units and distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mechanobio import surrogates
from mechanobio.core.bounds import OutputBounds
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.memory import in_gigabytes, memory_of_result, usable_memory
from mechanobio.core.results import (
    SURROGATE_FORMAT,
    read_stored,
    stored_attributes,
    with_storable_names,
    write_stored,
)
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.studies.analysis.failure_region import FailureRegion
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.studies.analysis.propagation import forecast, propagate
from mechanobio.studies.analysis.responses import Responses
from mechanobio.studies.analysis.sensitivity import sobol
from mechanobio.studies.analysis.validation import validate
from mechanobio.studies.calibration.posterior import calibrate
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates import storage
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.fitting import AnyMethod

SURROGATE = "surrogate.nc"


@dataclass(frozen=True, repr=False)
class Emulator(LabelledSurrogate):
    held_out_points: Array
    held_out: Array
    description: str

    def __repr__(self) -> str:
        return (
            f"<Emulator of {self.name}{dict(self.template.sizes)} in {', '.join(self.space.names)}>"
        )

    def predict(self, inputs: Columns) -> xr.Dataset:
        """The `mean` and `sd` for each `row` of inputs, and whether that is `extrapolated`."""
        points = self.space.points_in(inputs)
        if (needed := 2 * memory_of_result(len(points) * self.template.size)) > usable_memory():
            raise InputError(
                f"{len(points):,} rows of {self.name} need {in_gigabytes(needed)} of memory; "
                "give fewer at a time, or use `mechanobio predict`, which writes them in pieces"
            )
        return self.predict_at(points)

    def predict_at(self, points: Array) -> xr.Dataset:
        mean, variance = self.moments(points)
        mean[self.is_unreached(mean, variance)] = np.inf
        moments = {"mean": self.label(mean, "row"), "sd": self.label(np.sqrt(variance), "row")}
        return xr.Dataset(moments).merge(self.rows_of(points))

    def rows_of(self, points: Array) -> xr.Dataset:
        """The inputs of a prediction, and whether each row is `extrapolated`."""
        for name in self.space.inputs.keys() & {*self.template.dims, *self.template.coords}:
            raise InputError(f"{name!r} is an input and a coordinate of {self.name}; rename one")
        columns = {
            name: ("row", values, {"units": each.unit or each.bare_unit or "1"})
            for (name, each), values in zip(self.space.inputs.items(), points.T, strict=True)
        }
        return xr.Dataset({"extrapolated": ("row", self.extrapolates(points))}, columns)

    def validate(self) -> xr.Dataset:
        """Errors on held-out finest runs, beside surrogates of the finest and cheapest level alone.

        With no such runs, each finest run is left out in turn. Each time and place is judged too.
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
    method: str | AnyMethod | None = None,
    noise: bool | Sequence[bool | None] | None = None,
    bounds: OutputBounds | None = None,
    seed: int = 0,
) -> Emulator:
    """Fit a multi-fidelity surrogate to one output of a campaign.

    `method`, `noise` and the output's `bounds` are by default the study's or the model's.
    """
    responses = Responses.of(runs, output, bounds)
    inputs = [runs.space.scaled(batch.points) for batch in runs.levels.values()]
    try:
        surrogate = surrogates.fit(
            inputs,
            responses.by_level,
            seed,
            method=method or runs.method,
            noise=runs.noise_by_level if noise is None else noise,
            bounds=runs.space.scaled_bounds,
            output_bounds=responses.bounds,
        )
    except InputError as error:
        raise InputError(f"{output}: {error}") from None
    failed = [runs.space.scaled(runs.failed_points(level)) for level in runs.levels]
    return Emulator(
        surrogate,
        runs.space,
        responses.template,
        FailureRegion(inputs, failed),
        runs.validation.points,
        responses.held_out,
        runs.description,
    )


def save_emulators(emulators: Sequence[Emulator], path: Path) -> None:
    """One file, with a group for each output's surrogate and one below it for its labels."""
    first = emulators[0]
    attributes = {"subject": first.description, "space": first.space.to_json()}
    groups = {
        "/": xr.Dataset(
            attrs=stored_attributes(SURROGATE_FORMAT)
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
        failed = each.failures.failed
        failures = {
            "failed_inputs": (("failed_run", "uncertain_input"), np.vstack(failed)),
            "failed_level": ("failed_run", np.repeat(range(len(failed)), list(map(len, failed)))),
        }
        labels = xr.Dataset({"template": each.template, **held_out, **failures})
        groups[f"/labels_{index}"] = with_storable_names(labels)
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
    stored = storage.from_dataset(read_stored(file, f"surrogate_{index}"))
    inputs = stored.data.inputs
    failed = [x[:0] for x in inputs]  # format 1 does not record them
    if "failed_level" in labels:
        points, levels = labels["failed_inputs"].values, labels["failed_level"].values
        failed = [points[levels == level] for level in range(len(inputs))]
    return Emulator(
        surrogates.Surrogate(stored),
        Space.from_json(header["space"]),
        labels["template"].rename(names[index]),
        FailureRegion(inputs, failed),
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
