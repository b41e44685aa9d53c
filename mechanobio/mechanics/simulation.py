"""A growing body in the run loop: its probes, fields, checkpoints and curve through time."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from mechanobio.core.arrays import Array
from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.simulation import Simulation
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.domain import WHOLE_MESHES
from mechanobio.fem.gather import gather
from mechanobio.fem.probes import GaussProbes
from mechanobio.fem.quadrature import PointValues
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.geometry.symmetry import Symmetry
from mechanobio.mechanics.body import GrowingBody

_LOADING_SHARE = 0.25  # of the progress bar


class BodySimulation(Simulation):
    """`points` are the probes. The body is the part that `symmetry` leaves."""

    body_names: ClassVar[tuple[str, ...]] = ("body",)
    """In the files: the solid's, and then one for all that is attached to it."""

    def __init__(self, body: GrowingBody, points: Array, symmetry: Symmetry) -> None:
        self.body, self.solid, self.symmetry = body, body.solid, symmetry
        try:
            self.points, self.probes = points, GaussProbes(self.solid.gauss, symmetry.fold(points))
        except InputError as error:
            raise InputError(f"output.probes: {error}") from None
        self.checkpoint_interval = body.solver.checkpoint_interval
        self.curve = [(0.0, self.total_growth())]
        """After each step, its time and `total_growth`."""
        self.last_frames: list[Snapshot] = []

    @property
    def time(self) -> float:
        return self.body.time

    @time.setter
    def time(self, time: float) -> None:
        self.body.time = time

    @abstractmethod
    def total_growth(self) -> float:
        """One number for how much the whole body has grown."""

    @abstractmethod
    def point_fields(self) -> dict[str, PointValues]:
        """Those to show beside the displacement and the stress."""

    @abstractmethod
    def explain(self, error: StepFailed | ComputationError) -> str:
        """When and why the run stopped, in the terms of the model's loads."""

    def after_step(self) -> None:
        """Called at each state that is solved closely, which is not within a load step."""
        self.curve.append((self.time, self.total_growth()))

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        def step() -> None:
            if not self.body.ramp:
                self.after_step()
            on_step()

        self.body.advance(until, step)
        self.curve.append((until, self.curve[-1][1]))

    def progress(self, end: float) -> tuple[float, str]:
        fraction, text = super().progress(end)
        loaded = self.body.load_steps_done / (len(self.body.load_steps) or 1)
        return _LOADING_SHARE * loaded + (1 - _LOADING_SHARE) * fraction, text

    def recover(self, error: StepFailed | ComputationError) -> str:
        self.body.revert()
        return self.explain(error)

    def checkpoint(self) -> dict[str, Any]:
        return self.body.checkpoint() | {"curve": np.array(self.curve)}

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        self.body.restore(checkpoint)
        self.curve = list(map(tuple, checkpoint["curve"]))

    def cell_fields(self) -> dict[str, Array]:
        means = {name: self.solid.gauss.mean(each) for name, each in self.point_fields().items()}
        return means | self.solid.stress_fields()

    def functions(self) -> dict[str, Any]:
        in_cells = self.cell_fields().items()
        return {"displacement": self.solid.field.function} | {
            name: self.solid.gauss.cell_function(values) for name, values in in_cells
        }

    def snapshots(self) -> list[Snapshot]:
        """Of the whole bodies, on rank 0. The other ranks get none."""
        solid, *attached = self.body.fields
        parts = [gather(solid, self.cell_fields()), *(gather(each, {}) for each in attached)]
        whole = [Snapshot(*part).unfolded(self.symmetry) for part in parts if part]
        return [*whole[:1], *([Snapshot.joined(whole[1:])] if whole[1:] else [])]

    def frames(self) -> dict[str, MeshFrame]:
        self.last_frames = self.snapshots()
        named = zip(self.body_names, self.last_frames, strict=False)
        frames = {name: snapshot.frame() for name, snapshot in named}
        if whole := WHOLE_MESHES.get(self.solid.field.mesh):
            frames[self.body_names[0]] = frames[self.body_names[0]].with_names_of(whole)
        return frames

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return result.assign_coords(self.probes.coordinates(self.points)).assign_attrs(
            self.body.effort
        )
