"""States that a killed run resumes from. They are in the mesh's own order, so any ranks can."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mechanobio.core.parallel import on_root
from mechanobio.core.results import read_if_whole, stored_attributes, write_stored
from mechanobio.fem.gather import collect
from mechanobio.models.expansion.bodies import Bodies


class Checkpoints:
    def __init__(self, folder: Path, bodies: Bodies) -> None:
        self._folder, self._bodies, self._comm = folder, bodies, bodies.system.comm
        self._cells = bodies.skin.field.mesh.topology.original_cell_index

    def save(self, name: str, values: Mapping[str, Any]) -> None:
        """The bodies as they stand, with values that are the same on every rank."""
        spread = {"growth": collect(self._comm, self._cells, self._bodies.skin.history.committed())}
        for index, field in enumerate(self._bodies.fields):
            spread[f"displacement_{index}"] = collect(
                self._comm, field.node_numbers, field.displacement
            )

        def write() -> None:
            arrays = {**values, **{key: found[0] for key, found in spread.items() if found}}
            variables = {
                key: ([f"{key}_{axis}_" for axis in range(np.ndim(array))], array)
                for key, array in arrays.items()
            }
            self._folder.mkdir(exist_ok=True)
            write_stored(
                xr.Dataset(variables, attrs=stored_attributes()), self._folder / f"{name}.nc"
            )

        on_root(self._comm, write)

    def restore(self, name: str, unless_before: float) -> dict[str, Any] | None:
        """Set the displacements and the growth, and return the other values, if it was saved."""
        file = self._folder / f"{name}.nc"
        stored = on_root(self._comm, lambda: read_if_whole(file))
        if stored is None or stored["time"] < unless_before:
            return None
        values = {str(key): variable.values for key, variable in stored.items()}
        for index, field in enumerate(self._bodies.fields):
            field.displacement[:] = values[f"displacement_{index}"][field.node_numbers]
        self._bodies.skin.history.resume(values["growth"][self._cells])
        return values
