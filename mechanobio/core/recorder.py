"""What a run keeps at its output times: the result's values, and the frames for ParaView."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.callbacks import Callback
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.results import as_variables
from mechanobio.core.simulation import Simulation
from mechanobio.core.vtk_series import VtkSeries


class Recorder:
    def __init__(
        self,
        simulation: Simulation,
        comm: MPI.Intracomm,
        folder: Path | None,
        callback: Callback | None,
    ) -> None:
        self._simulation, self._comm, self._callback = simulation, comm, callback
        self._series = VtkSeries(folder) if folder else None
        self._rows: dict[float, dict[str, Any]] = {}
        self._of_callback: set[str] = set()

    def record(self, time: float) -> None:
        row = as_variables(self._simulation.measure())
        if self._callback:
            returned = self._callback(time, self._simulation.functions(), self._comm)
            self._of_callback |= returned.keys()
            _refuse_clashes(self._of_callback, {"time", *row})
            row |= returned
        first = next(iter(self._rows.values()), row)
        for name in first | row:
            if name not in first or name not in row or first[name].shape != row[name].shape:
                raise InputError(f"{name} has to be given at every output time, in one shape")
        self._rows[time] = {name: each.copy() for name, each in row.items()}
        if series := self._series:
            frames = self._simulation.frames()
            on_root(self._comm, lambda: series.add(time, frames))

    def finish(self) -> xr.Dataset:
        """The result, with no dimension of time if the simulation is steady."""
        if self._series:
            on_root(self._comm, self._series.finish)
        rows = list(self._rows.values())
        # A run that reached no output time still has its variables, with no values.
        first = rows[0] if rows else as_variables(self._simulation.measure())
        time = ("time", np.array(list(self._rows), float), {"units": self._simulation.time_unit})
        over_time = xr.Dataset(
            {name: _stacked(like, [row[name] for row in rows]) for name, like in first.items()},
            {"time": time},
        )
        if self._simulation.is_steady and rows:
            over_time = over_time.squeeze("time", drop=True)
        if not self._of_callback:
            return self._simulation.finish(over_time)
        result = self._simulation.finish(over_time.drop_vars(self._of_callback))
        _refuse_clashes(self._of_callback, {*map(str, [*result.variables, *result.dims])})
        return result.assign({name: over_time[name] for name in first if name in self._of_callback})


def _stacked(like: Any, values: list[Any]) -> Any:
    data = np.array([each.values for each in values]).reshape(len(values), *like.shape)
    if isinstance(like, xr.DataArray):
        return xr.DataArray(data, like.coords, ("time", *like.dims), attrs=like.attrs)
    return xr.Variable(("time", *like.dims), data, like.attrs)


def _refuse_clashes(of_callback: set[str], of_model: set[str]) -> None:
    for name in sorted(of_callback & of_model):
        raise InputError(f"the callback returns {name!r}, which the model's result has; rename it")
