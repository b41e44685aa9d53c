"""The deformed skin, coloured by growth and cut open over the expander. It needs no display."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mechanobio.geometry.snapshot import Snapshot
from mechanobio.models.expansion.layout import Layout

type Array = NDArray[np.float64]

# Anticlockwise when seen from outside.
_HEXAHEDRON_FACES = [
    [0, 2, 3, 1],
    [4, 5, 7, 6],
    [0, 1, 5, 4],
    [2, 6, 7, 3],
    [0, 4, 6, 2],
    [1, 3, 7, 5],
]
_QUADRILATERAL = [0, 1, 3, 2]
_AZIMUTH, _ELEVATION = np.radians([-55, 27])
_SCENES_A_SECOND = 6
_BALLOON_COLOUR = "#dfe6ec"


class Picture:
    """Snapshots are the skin's, and then the balloons' if there are any."""

    def __init__(
        self, layout: Layout, last: list[Snapshot], area_gains: list[tuple[float, float]]
    ) -> None:
        self._layout, self._last = layout, last
        self._scale = ScalarMappable(
            Normalize(1, max(last[0].in_cells["growth"].max(), 1.01)), "viridis"
        )
        self._figure = figure = Figure(figsize=(11, 4.4), dpi=130)
        self._scene = figure.add_axes((0.01, 0.16, 0.6, 0.74))
        self._title = figure.text(0.31, 0.93, "", ha="center", size=12)
        bar = figure.add_axes((0.13, 0.11, 0.36, 0.03))
        figure.colorbar(self._scale, bar, orientation="horizontal", label="area growth")

        self._curve = curve = figure.add_axes(
            (0.7, 0.14, 0.28, 0.74), xlabel="time (day)", ylabel="area gained (mm²)"
        )
        curve.plot(*np.transpose(area_gains), color="#2a6f97")
        curve.set(xlim=(0, None), ylim=(0, None))
        curve.spines[["top", "right"]].set_visible(False)

    def save(self, path: Path, title: str) -> None:
        self._show(self._last, title)
        self._figure.savefig(path)

    def animate(self, path: Path, scenes: list[tuple[str, float, list[Snapshot]]]) -> None:
        """Each scene has a caption and a time. The view is the one that `save` chose."""
        self._scene.autoscale(False)
        now, writer = self._curve.axvline(0, color="grey", lw=1), PillowWriter(_SCENES_A_SECOND)
        with writer.saving(self._figure, path, dpi=80):
            for caption, time, bodies in [*scenes, *scenes[-1:] * _SCENES_A_SECOND]:
                self._show(bodies, f"Day {caption}")
                now.set_xdata([time])
                writer.grab_frame()

    def _show(self, bodies: list[Snapshot], title: str) -> None:
        layout = self._layout
        skin, *balloons = (
            replace(
                each,
                points=layout.frame.local(each.points),
                displacement=each.displacement @ layout.frame.axes.T,
            )
            for each in bodies
        )
        faces, owners = _cut_open(skin, layout.centre(layout.expanders[0]))
        polygons = [(skin.points + skin.displacement)[faces]]
        colours = [self._scale.to_rgba(skin.in_cells["growth"][owners])]
        for each in balloons:
            polygons.append((each.points + each.displacement)[each.cells[:, _QUADRILATERAL]])
            colours.append(to_rgba_array([_BALLOON_COLOUR]).repeat(len(each.cells), axis=0))
        for earlier in list(self._scene.collections):
            earlier.remove()
        _render(self._scene, np.concatenate(polygons), np.concatenate(colours), in_front=len(faces))
        self._title.set_text(f"{title}; {layout.description}, a quarter cut away")


def _cut_open(skin: Snapshot, centre: Array) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The outer faces, and their cells, without the quarter that is nearest to the eye."""
    x, y, _ = skin.points[skin.cells].mean(axis=1).T
    kept = np.flatnonzero((x < centre[0]) | (y > centre[1]))
    faces = skin.cells[kept][:, _HEXAHEDRON_FACES].reshape(-1, 4)
    _, first, counts = np.unique(np.sort(faces), axis=0, return_index=True, return_counts=True)
    outer = first[counts == 1]
    return faces[outer], kept[outer // len(_HEXAHEDRON_FACES)]


def _render(axes: Axes, polygons: Array, colours: Array, in_front: int) -> None:
    """Paint those that face the eye, farthest first. Matplotlib's 3D axes are much slower.

    The first `in_front` polygons are the skin, which wins where it lies close over the balloon.
    """
    eye = np.cos(_ELEVATION) * np.array([np.cos(_AZIMUTH), np.sin(_AZIMUTH), np.tan(_ELEVATION)])
    right = np.array([-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0])
    up = np.cross(eye, right)
    normals = np.cross(polygons[:, 2] - polygons[:, 0], polygons[:, 3] - polygons[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    facing = np.flatnonzero(normals @ eye > 0)
    nearness = polygons @ eye
    nearness = np.append(nearness[:in_front].max(axis=1), nearness[in_front:].min(axis=1))
    order = facing[np.argsort(nearness[facing])]
    shaded = colours[order, :3] * (0.7 + 0.3 * normals[order] @ (0.8 * eye + 0.6 * up))[:, None]
    flat = polygons[order] @ np.column_stack([right, up])
    axes.add_collection(
        PolyCollection(flat, facecolors=shaded, edgecolors=0.85 * shaded, linewidths=0.3)
    )
    axes.margins(0.01)
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
