"""The deformed skin, coloured by growth and cut open over the expander."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.geometry.body_picture import BodyPicture
from mechanobio.geometry.snapshot import Snapshot
from mechanobio.models.expansion.layout import Layout

_VIEW = (-55, 27)


class Picture:
    """Snapshots are the skin's, and then the balloons' if there are any."""

    def __init__(
        self, layout: Layout, last: list[Snapshot], area_gains: list[tuple[float, float]]
    ) -> None:
        self._layout, self._last, skin = layout, last, last[0]
        growth, curve = ("area growth", skin.in_cells["growth"]), ("area gained (mm²)", area_gains)
        self._picture = BodyPicture(_VIEW, growth, curve)

        # Without the quarter that is nearest to the eye.
        x, y, _ = layout.frame.local(skin.points[skin.cells].mean(axis=1)).T
        centre = layout.centre(layout.expanders[0])
        self._faces, self._owners = skin.outer_faces((x < centre[0]) | (y > centre[1]))

    def save(self, path: Path, title: str) -> None:
        self._show(self._last, title)
        self._picture.save(path)

    def animate(self, path: Path, scenes: list[tuple[str, float, list[Snapshot]]]) -> None:
        """Each scene has a caption and a time. The view is the one that `save` chose."""

        def show_each() -> Iterator[float]:
            for caption, time, bodies in scenes:
                self._show(bodies, f"Day {caption}")
                yield time

        self._picture.animate(path, show_each())

    def _show(self, bodies: list[Snapshot], title: str) -> None:
        skin, *balloons = bodies
        walls = [self._moved(each)[each.vtk_cells] for each in balloons]
        self._picture.show(
            f"{title}; {self._layout.description}, a quarter cut away",
            self._moved(skin)[self._faces],
            skin.in_cells["growth"][self._owners],
            np.concatenate(walls) if walls else None,
        )

    def _moved(self, body: Snapshot) -> Array:
        return self._layout.frame.local(body.points + body.displacement)
