"""Where one run happens, and the loop that takes any simulation through its output times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from mpi4py import MPI

from mechanobio.core.callbacks import Callback
from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.schedule import Schedule
from mechanobio.core.simulation import Simulation
from mechanobio.core.stepping import StepFailed
from mechanobio.core.threads import one_thread
from mechanobio.core.units import Unit
from mechanobio.core.vtk_series import VtkFrame, write_frames

if TYPE_CHECKING:
    import xarray as xr

STOPPED = "stopped"


@dataclass(frozen=True)
class Job:
    """What `Model.solve` is given.

    `comm` has the ranks of this run. `folder` takes its files, and is None if it writes none.
    `report(fraction, text)` moves the progress bar.
    """

    comm: MPI.Intracomm
    folder: Path | None
    report: Callable[[float, str], None]
    checkpoints: Path | None = None
    """A folder that may not be there yet. It outlives a kill, for the same job to resume from."""
    callback: Callback | None = None

    def run(
        self, simulation: Simulation, times: Sequence[float] | Schedule | None = None
    ) -> "xr.Dataset":
        """Record the simulation at each of the `times`, with progress, checkpoints and files.

        Numbers are in the simulation's `time_unit`, and a `Schedule` is converted to that.
        With no times it is steady: it advances to a pseudo-time of 1, and is recorded once.
        If it stops short, this raises `ComputationError` with the partial result.
        """
        from mechanobio.core.checkpoints import Checkpoints  # these load xarray
        from mechanobio.core.recorder import Recorder

        if isinstance(times, Schedule):
            times = [Unit(simulation.time_unit).convert(f"{day!r} day") for day in times.times]
        simulation.is_steady, stops = times is None, [1.0] if times is None else _rising(times)
        recorder = Recorder(simulation, self.comm, self.folder, self.callback)
        checkpoints = Checkpoints(simulation, self.comm, self.checkpoints)

        def on_step() -> None:
            self.report(*simulation.progress(stops[-1]))
            checkpoints.save_if_due()

        failure = None
        with one_thread():
            try:
                for index, time in enumerate(stops):
                    if not checkpoints.restore_output(index):
                        simulation.advance(time, on_step)
                        simulation.time = time
                        checkpoints.save_output(index)
                    recorder.record(0.0 if times is None else time)
            except (StepFailed, ComputationError) as error:
                failure = simulation.recover(error)
                self.write_frames(STOPPED, simulation.frames)
            result = recorder.finish()
        if folder := self.folder:
            self.report(1.0, "drawing the picture")
            on_root(self.comm, lambda: simulation.draw(folder, result, bool(failure)))
        if failure:
            raise ComputationError(failure, result)
        return result

    def write_frames(self, label: str, frames: Callable[[], Mapping[str, VtkFrame]]) -> None:
        """Write a state that is at no output time, if the run has a folder."""
        if folder := self.folder:
            bodies = frames()
            on_root(self.comm, lambda: write_frames(folder, label, bodies))


def _rising(times: Sequence[float]) -> list[float]:
    stops = np.array(times, float)
    if stops.ndim != 1 or not stops.size or not (stops[0] >= 0 and (np.diff(stops) > 0).all()):
        raise InputError(f"the output times should be one or more, rising from 0 or later: {stops}")
    return stops.tolist()
