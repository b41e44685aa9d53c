"""States that a killed run resumes from: one at each output time, and the latest between them."""

from pathlib import Path
from time import monotonic

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.parallel import on_root
from mechanobio.core.results import read_if_whole, stored_attributes, write_stored
from mechanobio.core.simulation import Simulation

_LATEST = "latest"


class Checkpoints:
    """They do nothing without a `folder`, or for a simulation with no `checkpoint_interval`."""

    def __init__(self, simulation: Simulation, comm: MPI.Comm, folder: Path | None) -> None:
        self._simulation, self._comm = simulation, comm
        self._folder = None if simulation.checkpoint_interval is None else folder
        self._resuming, self._last_saved = True, monotonic()

    def restore_output(self, index: int) -> bool:
        """False if the simulation has to advance to it, from the latest state that there is."""
        if self._resuming and not self._restore(f"output-{index}"):
            self._resuming = False
            self._restore(_LATEST)
        return self._resuming

    def save_output(self, index: int) -> None:
        self._save(f"output-{index}")

    def save_if_due(self) -> None:
        interval = self._simulation.checkpoint_interval or 0
        if self._folder and self._comm.bcast(monotonic() - self._last_saved >= interval):
            self._save(_LATEST)

    def _save(self, name: str) -> None:
        if not (folder := self._folder):
            return
        arrays = {**self._simulation.checkpoint(), "time": self._simulation.time}

        def write() -> None:
            variables = {
                key: ([f"{key}_{axis}_" for axis in range(np.ndim(array))], array)
                for key, array in arrays.items()
            }
            folder.mkdir(exist_ok=True)
            write_stored(xr.Dataset(variables, attrs=stored_attributes()), folder / f"{name}.nc")

        on_root(self._comm, write)
        self._last_saved = monotonic()

    def _restore(self, name: str) -> bool:
        folder = self._folder
        stored = on_root(self._comm, lambda: folder and read_if_whole(folder / f"{name}.nc"))
        if not stored or stored["time"] < self._simulation.time:
            return False
        self._simulation.time = stored["time"].item()
        self._simulation.restore({str(key): each.values for key, each in stored.items()})
        return True
