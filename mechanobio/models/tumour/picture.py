"""The tumour over time, its counts and its simplified image. It needs no display."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from mechanobio.core.figures import save, styled
from mechanobio.models.tumour.cells import CELL_TYPES, RADII, Cells

_COLOURS = {
    "tumour": "#e06c9f",
    "dead_tumour": "#3d3d3d",
    "active_t": "#0a9396",
    "suppressed_t": "#ee9b00",
}


@styled
def draw(
    path: Path, portraits: dict[float, Cells], history: dict[float, np.ndarray], image: xr.DataArray
) -> None:
    """`history` has the counts of each type, by day."""
    figure = Figure(figsize=(12, 7), dpi=120, layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=[2, 1])
    above = figure.add_subfigure(halves[0]).subplots(1, len(portraits) or 1, squeeze=False)
    everything = [np.abs(cells.positions).max(initial=100) for cells in portraits.values()]
    most = max((cells.pdl1.max(initial=0) for cells in portraits.values()), default=0)
    for axes, (time, cells) in zip(above[0], portraits.items(), strict=False):
        _draw_cells(axes, cells, 1.03 * max(everything), most)
        axes.set_title(f"day {time:g}" + ", darker for more PD-L1" * bool(most))

    curves, *planes = figure.add_subfigure(halves[1]).subplots(
        1, 1 + len(image), width_ratios=[2.2, *[1] * len(image)]
    )
    counts = np.reshape(list(history.values()), (-1, len(CELL_TYPES)))
    for name, column in zip(CELL_TYPES, counts.T, strict=True):
        if column.any():
            curves.plot(list(history), column, color=_COLOURS[name], label=name)
    curves.set(xlabel="time (day)", ylabel="cells", xlim=(0, None), ylim=(0, None))
    if counts.any():
        curves.legend(fontsize=9)
    for axes, plane in zip(planes, image, strict=True):
        axes.imshow(plane.T, "Purples", origin="lower", vmin=0, vmax=1)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
        axes.set_title(f"image: {plane['channel'].item()}", size=10)
    save(figure, path)


def _draw_cells(axes: Axes, cells: Cells, extent: float, most_pdl1: float) -> None:
    colours, living = to_rgba_array(list(_COLOURS.values()))[cells.types], cells.of_type("tumour")
    colours[living] = colormaps["RdPu"](0.3 + 0.55 * cells.pdl1[living] / (most_pdl1 or 1))
    sizes = 2 * RADII[cells.types]
    placed = {"offsets": cells.positions, "offset_transform": axes.transData}
    axes.add_collection(
        EllipseCollection(sizes, sizes, 0, units="xy", facecolors=colours, linewidths=0, **placed)
    )
    axes.set(xlim=(-extent, extent), ylim=(-extent, extent), aspect="equal", xlabel="µm")
    axes.spines[:].set_visible(False)
