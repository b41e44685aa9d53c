"""What a model gives the run loop: a state that advances in time, and can be measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mechanobio.core.errors import ComputationError
from mechanobio.core.stepping import StepFailed, cause_of
from mechanobio.core.vtk_series import VtkFrame

if TYPE_CHECKING:
    import xarray as xr


class Simulation(ABC):
    """The state of one run, which `Job.run` takes through the output times.

    Only `advance` and `measure` are required. Every rank calls every method but `draw`.
    """

    time: float = 0.0
    time_unit: str = "day"
    is_steady: bool = False
    """Set by `Job.run`, if that is given no times."""
    checkpoint_interval: float | None = None
    """In seconds. With one, `checkpoint` and `restore` let a killed run resume."""

    @abstractmethod
    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        """Step to `until`. After each step, set `time` and call `on_step`.

        `StepFailed` or `ComputationError`, raised on all ranks, ends the run with a partial result.
        """

    @abstractmethod
    def measure(self) -> Mapping[str, Any]:
        """Numbers, arrays or xarray's labelled arrays, by name, and the same on every rank."""

    def frames(self) -> Mapping[str, VtkFrame]:
        """Each body's fields, for ParaView. Only rank 0's answer is used."""
        return {}

    def functions(self) -> Mapping[str, Any]:
        """DOLFINx functions by name, for a callback. The first gives it the mesh."""
        return {}

    def checkpoint(self) -> Mapping[str, Any]:
        """Arrays that hold all of the state but `time`. Only rank 0's answer is used."""
        raise NotImplementedError

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Take up a checkpoint, which another number of ranks may have made. `time` is set."""
        raise NotImplementedError

    def progress(self, end: float) -> tuple[float, str]:
        """The fraction that is done, and a few words for the progress bar."""
        return self.time / (end or 1), self._present()

    def recover(self, error: StepFailed | ComputationError) -> str:
        """Go back to the last state that was solved, and say when and why the run stopped."""
        when = "on" if self.time_unit == "day" else "at"
        return f"stopped {when} {self._present()}: {cause_of(error)}"

    def finish(self, result: "xr.Dataset") -> "xr.Dataset":
        """Add to the measurements what belongs to the whole run, such as peaks and labels."""
        return result

    def draw(self, folder: Path, result: "xr.Dataset", failed: bool) -> None:  # noqa: B027
        """Write pictures, on rank 0, if the run has a folder."""

    def _present(self) -> str:
        time = f"{self.time:.6g}"
        return f"day {time}" if self.time_unit == "day" else f"{time} {self.time_unit}"
