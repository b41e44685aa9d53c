"""The fields and the pictures that a run writes, always of the whole body."""

from pathlib import Path

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.fem.gather import gather
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.settings import ANIMATION

_MOST_SCENES = 48


class Files:
    """Snapshots are on rank 0 alone: the skin's, and then one of all the balloons."""

    def __init__(self, folder: Path, bodies: Bodies, animated: bool) -> None:
        self._folder, self._bodies, self._comm = folder, bodies, bodies.system.comm
        frames = folder / FIELD_FRAMES
        self._series = [VtkSeries(folder / FIELDS, frames / "skin")]
        if bodies.balloons:
            self._series.append(VtkSeries(frames / "balloon.pvd", frames / "balloon"))
        self._latest: list[Snapshot] = []
        self._animated, self._steps, self._stride = animated, 0, 1
        self._scenes: list[tuple[str, float, list[Snapshot]]] = []
        self.note_step("0, at rest", 0)

    def note_step(self, caption: str, time: float) -> None:
        """Keep a scene for the animation. Whenever there are too many, every other is dropped."""
        if self._animated and not self._steps % self._stride:
            self._scenes.append((caption, time, self._snapshots()))
            if len(self._scenes) > _MOST_SCENES:
                self._scenes, self._stride = self._scenes[::2], 2 * self._stride
        self._steps += 1

    def add_present_state(self, time: float, caption: str) -> None:
        self._latest = self._snapshots()
        if self._animated and not any(at == time for _, at, _ in self._scenes[-1:]):
            self._scenes.append((caption, time, self._latest))

        def write() -> None:
            for series, snapshot in zip(self._series, self._latest, strict=True):
                series.add(time, snapshot.frame())

        on_root(self._comm, write)

    def add_apart(self, label: str, with_balloons: bool = True) -> None:
        """A state that is at no output time."""
        self._latest = self._snapshots()

        def write() -> None:
            for series, snapshot in zip(
                self._series[: 1 + with_balloons], self._latest, strict=False
            ):
                series.write_apart(label, snapshot.frame())

        on_root(self._comm, write)

    def finish(self, title: str, area_gains: list[tuple[float, float]]) -> None:
        """`area_gains` pairs each step's time with the area gained by then."""

        def write() -> None:
            from mechanobio.models.expansion.picture import Picture  # only rank 0 needs matplotlib

            for series in self._series:
                series.finish()
            picture = Picture(self._bodies.layout, self._latest, area_gains)
            picture.save(self._folder / PICTURE, title)
            if self._animated:
                picture.animate(self._folder / ANIMATION, self._scenes)

        on_root(self._comm, write)

    def _snapshots(self) -> list[Snapshot]:
        skin, symmetry = self._bodies.skin, self._bodies.layout.symmetry
        history = skin.history
        at_points = {
            "growth": history.growth,
            **history.directional,
            "area_stretch": history.stretch,
            "elastic_area_stretch": history.elastic_stretch,
        }
        in_cells = {name: skin.gauss.mean(values) for name, values in at_points.items()}
        in_cells |= skin.stress_fields()
        parts = [
            gather(skin.field, in_cells),
            *(gather(each.field, {}) for each in self._bodies.balloons),
        ]
        whole = [Snapshot(*part).unfolded(symmetry) for part in parts if part]
        return [*whole[:1], *([Snapshot.joined(whole[1:])] if whole[1:] else [])]
