"""What a tissue-expansion run records and draws."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.arrays import Array
from mechanobio.core.errors import ComputationError
from mechanobio.core.horizons import time_of_event
from mechanobio.core.output import PICTURE
from mechanobio.core.parallel import on_root, total
from mechanobio.core.results import label
from mechanobio.core.stepping import StepFailed, cause_of
from mechanobio.fem.quadrature import PointValues
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.mechanics.body import GrowingBody
from mechanobio.mechanics.simulation import BodySimulation
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.settings import ANIMATION

_LABELS = {
    "time": ("day", "time"),
    "growth": ("1", "area growth"),
    "growth_along": ("1", "growth along the fibres"),
    "growth_across": ("1", "growth across the fibres"),
    "area_stretch": ("1", "total area stretch"),
    "pressure": ("kPa", "pressure in the expander"),
    "volume": ("mL", "volume of the expander"),
    "area_gain": ("mm^2", "area of new skin"),
    "area_increase": ("mm^2", "increase in area, by growth and stretch"),
    "retained_increase": ("mm^2", "increase in area that is left after deflation"),
    "peak_pressure": ("kPa", "highest pressure"),
    "peak_elastic_stretch": ("1", "highest elastic area stretch"),
    "time_to_gain": ("day", "time at which the wanted area is gained"),
}
_MOST_SCENES = 48


class ExpansionSimulation(BodySimulation):
    body_names = ("skin", "balloon")

    def __init__(
        self, body: GrowingBody, layout: Layout, wanted_gain: float | None, animated: bool
    ) -> None:
        self._layout, self._wanted_gain, self._animated = layout, wanted_gain, animated
        super().__init__(body, on_root(body.comm, lambda: layout.probe_points), layout.symmetry)
        self._peaks = np.array([0.0, layout.skin.prestretch])
        """Of the pressure, and of the elastic stretch in any cell."""
        self._scenes: list[tuple[str, float, list[Snapshot]]] = []
        self._steps, self._stride = 0, 1
        self._keep_scene("0, at rest")

    def total_growth(self) -> float:
        return self._area_beyond(self.solid.history.growth)

    def point_fields(self) -> dict[str, PointValues]:
        history = self.solid.history
        return {
            "growth": history.growth,
            **history.directional,
            "area_stretch": history.stretch,
            "elastic_area_stretch": history.elastic_stretch,
        }

    def after_step(self) -> None:
        super().after_step()
        stretch = self.solid.gauss.mean(self.solid.history.elastic_stretch).max(initial=0)
        now = total(self.body.comm, [self.body.cavity_pressures.max(), stretch], MPI.MAX)
        self._peaks = np.maximum(self._peaks, now)
        self._keep_scene(self._caption())

    def measure(self) -> dict[str, object]:
        history, at_probes = self.solid.history, self.probes.extrapolate
        grown = {"growth": history.growth, **history.directional}.items()
        return {
            # Extrapolation undershoots where growth begins, and skin never shrinks.
            **{name: xr.Variable("probe", at_probes(each).clip(min=1)) for name, each in grown},
            "area_stretch": xr.Variable("probe", at_probes(history.stretch)),
            "pressure": xr.Variable("expander", self.body.cavity_pressures * 1000),
            "volume": xr.Variable("expander", self.body.loads / 1000),
            "area_gain": self.total_growth(),
            "area_increase": self._area_beyond(history.stretch),
        }

    def frames(self) -> dict[str, MeshFrame]:
        frames = super().frames()
        if self._animated and self._scenes[-1][1] != self.time:
            self._scenes.append((self._caption(), self.time, self.last_frames))
        return frames

    def skin_frame(self) -> dict[str, MeshFrame]:
        return {"skin": whole[0].frame()} if (whole := self.snapshots()) else {}

    def progress(self, end: float) -> tuple[float, str]:
        return super().progress(end)[0], f"day {self._caption()}"

    def explain(self, error: StepFailed | ComputationError) -> str:
        volumes = _millilitres(self.body.loads)
        doing = f"with the volume held at {volumes}"
        if fill := self.body.ramp:
            doing = f"at {volumes} of the fill to {_millilitres(fill.loads)}"
        return f"stopped on day {self.time:.6g}, {doing}: {cause_of(error)}"

    def checkpoint(self) -> dict[str, Any]:
        return super().checkpoint() | {"peaks": self._peaks}

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        super().restore(checkpoint)
        self._peaks = checkpoint["peaks"]

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        result = super().finish(result).assign_attrs(symmetry=str(self.symmetry))
        result["peak_pressure"], result["peak_elastic_stretch"] = self._peaks * [1000, 1]
        if self._wanted_gain:
            result["time_to_gain"] = self._time_to(self._wanted_gain)
        if ("expander",) in self._layout.by_key:
            return label(result.squeeze("expander", drop=True), _LABELS)
        return label(
            result.assign_coords(expander=[key[-1] for key in self._layout.by_key]), _LABELS
        )

    def with_deflated_state(self, result: xr.Dataset) -> xr.Dataset:
        retained = self._area_beyond(self.solid.history.stretch)
        return label(result.assign(retained_increase=retained), _LABELS)

    def draw(self, folder: Path, result: xr.Dataset, failed: bool) -> None:
        from mechanobio.models.expansion.picture import Picture  # only rank 0 needs matplotlib

        picture = Picture(self._layout, self.last_frames, self.curve)
        picture.save(folder / PICTURE, f"{'Stopped on day' if failed else 'Day'} {self._caption()}")
        if self._animated:
            picture.animate(folder / ANIMATION, self._scenes)

    def _keep_scene(self, caption: str) -> None:
        """For the animation. Whenever there are too many, every other is dropped."""
        if self._animated and not self._steps % self._stride:
            self._scenes.append((caption, self.time, self.snapshots()))
            if len(self._scenes) > _MOST_SCENES:
                self._scenes, self._stride = self._scenes[::2], 2 * self._stride
        self._steps += 1

    def _caption(self) -> str:
        return f"{self.time:.4g}, {_millilitres(self.body.loads)}"

    def _area_beyond(self, stretch: Array) -> float:
        """The stretch is averaged through the thickness, then integrated over the mid-surface."""
        layout = self._layout
        return self.solid.gauss.integral(stretch - 1) * layout.symmetry.copies / layout.thickness

    def _time_to(self, wanted: float) -> xr.DataArray:
        times, gains = np.transpose(self.curve)
        step = slice((first := int(np.argmax(gains >= wanted))) - 1, first + 1)
        time = float(np.interp(wanted, gains[step], times[step])) if first else None
        return time_of_event(time, times[-1], gains[-1] / wanted)


def _millilitres(volumes: Array) -> str:
    return " and ".join(f"{volume / 1000:.4g}" for volume in volumes) + " mL"
