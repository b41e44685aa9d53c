"""The fields and the picture that a run writes, always of the whole body."""

from pathlib import Path

import numpy as np

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.fem.gather import gather
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.layout import Layout


class Files:
    def __init__(self, folder: Path, bodies: Bodies, layout: Layout) -> None:
        self._folder = folder
        self._bodies = bodies
        self._layout = layout
        frames = folder / FIELD_FRAMES
        self._series = [VtkSeries(folder / FIELDS, frames / "skin")]
        if bodies.balloon:
            self._series.append(VtkSeries(frames / "balloon.pvd", frames / "balloon"))
        self._latest: list[Snapshot] = []

    def add_present_state(self, time: float | None) -> None:
        """At an output time, or with None where a run stopped."""
        skin, balloon = self._bodies.skin, self._bodies.balloon
        stress = skin.cauchy_stress()
        deviator = stress - np.trace(stress, axis1=1, axis2=2)[:, None, None] / 3 * np.eye(3)
        in_cells = {
            "growth": skin.gauss.mean(skin.history.growth),
            "area_stretch": skin.gauss.mean(skin.history.stretch),
            "elastic_area_stretch": skin.gauss.mean(skin.history.stretch / skin.history.growth),
            "stress": stress,
            "von_mises_stress": np.sqrt(1.5 * (deviator**2).sum(axis=(1, 2))),
        }
        parts = [gather(skin.field, in_cells), *([gather(balloon.field, {})] if balloon else [])]

        def write() -> None:
            self._latest = [
                Snapshot(*part).unfolded(self._layout.symmetry) for part in parts if part
            ]
            for series, snapshot in zip(self._series, self._latest, strict=True):
                if time is None:
                    series.write_apart("stopped", snapshot.frame())
                else:
                    series.add(time, snapshot.frame())

        on_root(self._bodies.system.comm, write)

    def finish(self, title: str, area_gains: list[tuple[float, float]]) -> None:
        """`area_gains` pairs each step's time with the area gained by then."""

        def write() -> None:
            from mechanobio.models.expansion.picture import draw  # only rank 0 needs matplotlib

            for series in self._series:
                series.finish()
            draw(self._folder / PICTURE, self._latest, self._layout, title, area_gains)

        on_root(self._bodies.system.comm, write)
