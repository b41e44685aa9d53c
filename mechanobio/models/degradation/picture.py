"""What is left of the implant over time, from outside and cut open. It needs no display."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray
from scipy import ndimage

from mechanobio.core.arrays import Array
from mechanobio.core.figures import CURVE_COLOUR, save, styled

_METAL, _LOST = "#55616c", "#f2b880"
_LIGHT = np.array([0.45, -0.8, -0.4])  # from above the eye, and to its left
_RIM = 2  # nodes of liquid around the implant
_MOST_NODES_ACROSS = 300


class Portrait:
    """Two images of a shape, whose first axis is upright and whose second is the line of sight."""

    def __init__(self, shape: NDArray[Any], cell: Array) -> None:
        stride = -(-max(shape.shape[1:]) // _MOST_NODES_ACROSS)
        shape, cell = shape[::stride, ::stride, ::stride].astype(np.float32), stride * cell
        self.section = np.pad(shape[:, shape.shape[1] // 2], _RIM)
        self.height, self.width = np.multiply(self.section.shape, cell[::2])
        self.outside = _lit(np.pad(shape, _RIM), cell) if shape.shape[1] > 1 else None


def _lit(shape: Array, cell: Array) -> Array:
    """Grey and opacity, where each line of sight first meets the shape."""
    smooth = ndimage.gaussian_filter(shape, 0.9, truncate=2.5)
    met = smooth >= 0.45
    first = met.argmax(axis=1)[:, None]
    before, at = (np.take_along_axis(smooth, first - back, axis=1)[:, 0] for back in (1, 0))
    seen = met.any(axis=1)
    distance = first[:, 0] - np.divide(at - 0.45, at - before, out=np.zeros_like(at), where=seen)
    distance = cell[1] * np.where(seen, distance, distance[seen].max(initial=0))
    up, right = np.gradient(distance, *cell[::2])
    normals = np.stack([up, -np.ones_like(up), right], axis=-1)
    grey = 0.25 + 0.7 * (normals @ _LIGHT / np.linalg.norm(normals, axis=-1)).clip(0, 1)
    return np.stack([0.92 * grey, 0.96 * grey, grey, seen], axis=-1)


@styled
def draw(path: Path, portraits: dict[float, Portrait], result: xr.Dataset, curve: Array) -> None:
    figure = Figure(figsize=(12, 5.2), dpi=120, layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=[2.1, 1])
    _draw_implants(figure.add_subfigure(halves[0]), portraits, result)
    _draw_curves(figure.add_subfigure(halves[1]), result, curve)
    save(figure, path)


def _draw_implants(figure: SubFigure, portraits: dict[float, Portrait], result: xr.Dataset) -> None:
    intact = portraits[0]
    rows = figure.subplots(1 + (intact.outside is not None), len(portraits), squeeze=False)
    placed = {"origin": "lower", "extent": (0, intact.width, 0, intact.height)}
    for column, (time, portrait) in zip(rows.T, portraits.items(), strict=True):
        loss = result["volume_loss"].sel(time=time).item() if time else 0
        column[0].set_title(f"day {time:.4g}\n{loss:.1%} lost", size=10)
        if portrait.outside is not None:
            column[0].imshow(portrait.outside, interpolation="bilinear", **placed)
        for section, colour in ((intact.section, _LOST), (portrait.section, _METAL)):
            tint = LinearSegmentedColormap.from_list("", [(colour, 0), (colour, 1)])
            column[-1].imshow(section, tint, vmin=0, vmax=1, interpolation="bilinear", **placed)
        for axes in column:
            axes.set_axis_off()
    view = "Below: cut through the middle. " if intact.outside is not None else ""
    figure.supxlabel(
        f"{view}Lost metal is orange. Each view is {intact.height:.2g} mm high.", size=10
    )


def _draw_curves(figure: SubFigure, result: xr.Dataset, curve: Array) -> None:
    above, below = figure.subplots(2, sharex=True)
    times = result["time"].values
    curve = np.vstack([curve, [2 * max(curve[-1, 0], *times), curve[-1, 1]]])  # once all is gone
    above.plot(curve[:, 0], 100 * curve[:, 1], color=CURVE_COLOUR)
    above.plot(times, 100 * result["volume_loss"], "o", color=CURVE_COLOUR, ms=4, clip_on=False)
    most = 110 * result["volume_loss"].values.max(initial=0)
    above.set(ylabel="volume loss (%)", xlim=(0, times.max(initial=0) or 1), ylim=(0, most or 1))

    section = result["smallest_cross_section"] / (result.attrs["initial_cross_section"] or np.inf)
    shares = {"smallest section": section.values}
    for load in result.coords.get("load", xr.DataArray([])).values:
        shares[f"{load} stiffness"] = result["residual_stiffness"].sel(load=load).values
    for name, share in shares.items():
        below.plot([0, *times], [100, *100 * share], "o-", ms=4, label=name, clip_on=False)
    below.set(xlabel="time (day)", ylabel="remaining (%)", ylim=(0, 105))
    below.legend(fontsize=9)
