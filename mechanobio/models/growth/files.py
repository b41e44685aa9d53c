"""The fields and the picture that a run writes."""

from pathlib import Path

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.fem.gather import gather
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.mechanics.solid import GrowingSolid


class Files:
    def __init__(self, folder: Path, solid: GrowingSolid) -> None:
        self._folder, self._solid = folder, solid
        self._series = VtkSeries(folder / FIELDS, folder / FIELD_FRAMES / "body")

    def add_present_state(self, time: float | None) -> None:
        """At an output time, or with None where a run stopped."""
        solid = self._solid
        in_cells = {
            "growth": solid.gauss.mean(solid.history.growth),
            "elastic_volume_change": solid.gauss.mean(solid.history.elastic_stretch),
            **solid.stress_fields(),
        }
        whole = gather(solid.field, in_cells)

        def write() -> None:
            assert whole
            self._latest = Snapshot(*whole)
            if time is None:
                self._series.write_apart("stopped", self._latest.frame())
            else:
                self._series.add(time, self._latest.frame())

        on_root(solid.field.mesh.comm, write)

    def finish(self, title: str, curve: list[tuple[float, float]]) -> None:
        """`curve` pairs each step's time with the mean growth."""

        def write() -> None:
            from mechanobio.models.growth.picture import draw  # only rank 0 needs matplotlib

            self._series.finish()
            draw(self._folder / PICTURE, self._latest, title, curve)

        on_root(self._solid.field.mesh.comm, write)
