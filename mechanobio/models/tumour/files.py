"""The cells for ParaView, and a picture of the tumour over time. It needs no display."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.tumour.agents import T_RADIUS, TUMOUR_RADIUS
from mechanobio.models.tumour.cells import CELL_TYPES, Cells

_COLOURS = {
    "tumour": "#e06c9f",
    "dead_tumour": "#3d3d3d",
    "active_t": "#0a9396",
    "suppressed_t": "#ee9b00",
}
_RADII = np.array([T_RADIUS if name.endswith("_t") else TUMOUR_RADIUS for name in CELL_TYPES])
_MOST_PORTRAITS = 3


class Files:
    def __init__(self, folder: Path, times: Sequence[float]) -> None:
        self._folder = folder
        self._series = VtkSeries(folder / FIELDS, folder / FIELD_FRAMES / "cells")
        self._portrayed = {
            times[round(at)] for at in np.linspace(0, len(times) - 1, _MOST_PORTRAITS)
        }
        self._portraits: dict[float, Cells] = {}
        self._counts: dict[float, np.ndarray] = {}

    def note(self, day: float, counts: np.ndarray) -> None:
        self._counts[day] = counts

    def add(self, time: float, cells: Cells) -> None:
        if time in self._portrayed:
            self._portraits[time] = cells
        if len(cells.types):  # a file with no point is not valid
            points, each = np.pad(cells.positions, ((0, 0), (0, 1))), np.arange(len(cells.types))
            values = {"type": cells.types, "radius": _RADII[cells.types], "pdl1": cells.pdl1}
            self._series.add(time, MeshFrame(points, "vertex", each[:, None], values, {}))

    def finish(self, image: xr.DataArray) -> None:
        self._series.finish()
        figure = Figure(figsize=(12, 7), dpi=120, layout="constrained")
        halves = figure.add_gridspec(2, 1, height_ratios=[2, 1])
        above = figure.add_subfigure(halves[0]).subplots(
            1, len(self._portraits) or 1, squeeze=False
        )
        everything = [
            np.abs(cells.positions).max(initial=100) for cells in self._portraits.values()
        ]
        most = max((cells.pdl1.max(initial=0) for cells in self._portraits.values()), default=0)
        for axes, (time, cells) in zip(above[0], self._portraits.items(), strict=False):
            _draw_cells(axes, cells, 1.03 * max(everything), most)
            axes.set_title(f"day {time:g}" + ", darker for more PD-L1" * bool(most))

        curves, *planes = figure.add_subfigure(halves[1]).subplots(
            1, 1 + len(image), width_ratios=[2.2, *[1] * len(image)]
        )
        counts = np.reshape(list(self._counts.values()), (-1, len(CELL_TYPES)))
        for name, column in zip(CELL_TYPES, counts.T, strict=True):
            if column.any():
                curves.plot(list(self._counts), column, color=_COLOURS[name], label=name)
        curves.set(xlabel="time (day)", ylabel="cells", xlim=(0, None), ylim=(0, None))
        curves.spines[["top", "right"]].set_visible(False)
        if counts.any():
            curves.legend(frameon=False, fontsize=9)
        for axes, plane in zip(planes, image, strict=True):
            axes.imshow(plane.T, "Purples", origin="lower", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"image: {plane['channel'].item()}", size=10)
        figure.savefig(self._folder / PICTURE)


def _draw_cells(axes: Axes, cells: Cells, extent: float, most_pdl1: float) -> None:
    colours, living = to_rgba_array(list(_COLOURS.values()))[cells.types], cells.of_type("tumour")
    colours[living] = colormaps["RdPu"](0.3 + 0.55 * cells.pdl1[living] / (most_pdl1 or 1))
    sizes = 2 * _RADII[cells.types]
    placed = {"offsets": cells.positions, "offset_transform": axes.transData}
    axes.add_collection(
        EllipseCollection(sizes, sizes, 0, units="xy", facecolors=colours, linewidths=0, **placed)
    )
    axes.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal", xlabel="µm")
    axes.spines[:].set_visible(False)
