"""A deformed body, coloured by its growth, beside a curve over time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from PIL import Image

from mechanobio.core.arrays import Array
from mechanobio.core.figures import CURVE_COLOUR, save, styled
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.polygons import vector_areas

_LIGHT = np.array([0, 0.6, 0.8])  # from above the eye
_UNDERLAY_COLOUR = "#dfe6ec"
_MOST_OUTLINED = 20_000  # faces, beyond which their edges would hide their colours
_SCENES_A_SECOND = 6
_ANIMATION_DPI = 80


class BodyPicture:
    """Faces are painted farthest first, which is much quicker than Matplotlib's 3D axes."""

    @styled
    def __init__(
        self,
        view: tuple[float, float],
        growth: tuple[str, Array],
        curve: tuple[str, list[tuple[float, float]]],
    ) -> None:
        """`view` is the eye's azimuth and elevation in degrees. The others have their labels."""
        azimuth, elevation = np.radians(view)
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        eye = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
        self._view = CoordinateFrame(np.zeros(3), np.array([right, np.cross(eye, right), eye]))

        self._figure = figure = Figure(figsize=(11, 4.4), dpi=130)
        self._scene = figure.add_axes((0.01, 0.16, 0.6, 0.74), aspect="equal")
        self._scene.set_axis_off()
        self._scene.margins(0.01)
        self._faces = PolyCollection([])
        self._scene.add_collection(self._faces)
        self._title = figure.text(0.31, 0.93, "", ha="center", size=12)

        label, values = growth
        ends = values.min(initial=1), values.max(initial=1.01)
        self._scale = ScalarMappable(Normalize(*ends), "viridis")
        bar = figure.add_axes((0.13, 0.11, 0.36, 0.03))
        figure.colorbar(self._scale, bar, orientation="horizontal", label=label)

        label, points = curve
        self._curve = figure.add_axes((0.7, 0.14, 0.28, 0.74), xlabel="time (day)", ylabel=label)
        self._curve.plot(*np.transpose(points), color=CURVE_COLOUR)
        self._curve.set_xlim(left=0)

    def show(self, title: str, faces: Array, growth: Array, underlay: Array | None = None) -> None:
        """Both have the corners of quadrilaterals, anticlockwise when seen from outside.

        `underlay` is plain, and gives way to the body where that lies close over it.
        The first that is shown sets the view.
        """
        faces = self._view.local(faces)
        nearness, colours = faces[..., 2].max(axis=1), self._scale.to_rgba(growth)
        if underlay is not None:
            underlay = self._view.local(underlay)
            plain = to_rgba_array(_UNDERLAY_COLOUR).repeat(len(underlay), axis=0)
            faces, colours = np.vstack([faces, underlay]), np.vstack([colours, plain])
            nearness = np.append(nearness, underlay[..., 2].min(axis=1))

        areas = vector_areas(faces)
        facing = np.flatnonzero(areas[:, 2] > 0)
        order = facing[np.argsort(nearness[facing])]
        lit = areas[order] @ _LIGHT / np.linalg.norm(areas[order], axis=1)
        shaded = colours[order, :3] * (0.7 + 0.3 * lit)[:, None]
        outlined = len(order) <= _MOST_OUTLINED
        self._faces.set(
            verts=faces[order, :, :2],
            facecolor=shaded,
            edgecolor=0.85 * shaded,
            linewidth=0.3 * outlined,
            antialiased=outlined,
        )
        self._title.set_text(title)
        if self._scene.get_autoscale_on():
            self._scene.update_datalim(faces[order, :, :2].reshape(-1, 2))
            self._scene.autoscale_view()
            self._scene.autoscale(False)

    def save(self, path: Path) -> None:
        save(self._figure, path)

    def animate(self, path: Path, scenes: Iterable[float]) -> None:
        """`scenes` shows each in turn, and yields its time. The last stays for a second more."""
        now = self._curve.axvline(0, color="grey", lw=1)
        moving = (self._faces, self._title, now)
        for artist in moving:
            artist.set_animated(True)
        self._figure.set_dpi(_ANIMATION_DPI)
        canvas: Any = FigureCanvasAgg(self._figure)  # whose methods have no types
        canvas.draw()
        still, images = canvas.copy_from_bbox(self._figure.bbox), []
        for time in scenes:
            now.set_xdata([time])
            canvas.restore_region(still)
            for artist in moving:
                self._figure.draw_artist(artist)
            images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).quantize())
        milliseconds = [1000 // _SCENES_A_SECOND] * len(images)
        milliseconds[-1] += 1000
        images[0].save(path, save_all=True, append_images=images[1:], duration=milliseconds, loop=0)
