"""Two cuts through the body, with its tissues and equipotentials, and the signal over time."""

from pathlib import Path

import numpy as np
import pyvista
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from mechanobio.core.figures import save, styled
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.models.impedance.case import ImpedanceCase

_COLOURS = {
    "muscle": "#ecd5c5",
    "mediastinum": "#e3c6b2",
    "lung": "#b9d7ea",
    "heart": "#b5838d",
    "spine": "#a9a9a9",
    "aorta": "#d62828",
    "blood": "#e5605f",
    "false_lumen": "#6a1b4d",
}
_MOST_NAMED = 10


@styled
def draw(
    path: Path,
    case: ImpedanceCase,
    mesh: NamedMesh,
    potential: np.ndarray,
    region: np.ndarray,
    result: xr.Dataset,
) -> None:
    regions = result.attrs["regions"].split("\n")
    spare = colormaps["Set3"]
    colours = [_COLOURS.get(name, spare(index % spare.N)) for index, name in enumerate(regions)]
    palette = ListedColormap(to_rgba_array(colours))
    shown = mesh.cells[mesh.regions[case.heartbeat.lumen]] if case.heartbeat else mesh.cells
    corners = mesh.points[shown].reshape(-1, 3)
    # A little aside, so that no cut runs along the faces of a layer of cells.
    centre = (corners.min(axis=0) + corners.max(axis=0)) / 2 - 1e-3 * np.ptp(corners, axis=0)

    figure = Figure(figsize=(13 if case.heartbeat else 9, 4.6), dpi=120, layout="constrained")
    panels = figure.subplots(1, 3 if case.heartbeat else 2)
    levels = np.linspace(potential.min(), potential.max(), 22)[1:-1]
    for axes, normal in zip(panels, (2, 1), strict=False):
        # Only the cells that the plane passes through are worth handing to VTK.
        above = (mesh.points[:, normal] > centre[normal])[mesh.cells]
        met = above.any(axis=1) & ~above.all(axis=1)
        in_cells = {"region": region[met]}
        frame = MeshFrame(
            mesh.points, mesh.cell_type, mesh.cells[met], {"potential": potential}, in_cells
        )
        _draw_cut(axes, frame, centre, normal, palette, levels)
    for name in case.electrodes.attached():
        outline = mesh.points[mesh.corners_of(mesh.surfaces[name])].reshape(-1, 3)[:, ::2]
        low, high = outline.min(axis=0), outline.max(axis=0)
        around = np.array([low, [high[0], low[1]], high, [low[0], high[1]], low])
        panels[1].plot(*around.T, color="#1d3557", lw=2, clip_on=False)

    handles = [
        Patch(color=colour, label=_plain(name))
        for name, colour in zip(regions, colours, strict=True)
    ]
    figure.legend(handles=handles[:_MOST_NAMED], loc="outside lower center", ncols=_MOST_NAMED)
    first = result.isel(dict.fromkeys(result.dims, 0))
    impedance = complex(first["resistance"].item(), first["reactance"].item())
    figure.suptitle(
        f"Z = {impedance:.5g} Ω at {case.electrodes.frequency / 1000:g} kHz, as first measured. "
        "Thin lines are equipotentials, and thick ones outline the electrodes.",
        size=11,
    )
    if case.heartbeat:
        _draw_signal(panels[2], result["impedance_change"])
    save(figure, path)


def _draw_cut(
    axes: Axes,
    frame: MeshFrame,
    centre: np.ndarray,
    normal: int,
    palette: ListedColormap,
    levels: np.ndarray,
) -> None:
    across = [axis for axis in range(3) if axis != normal]
    names = [f"{'xyz'[axis]} (mm)" for axis in across]
    title = f"{'xyz'[normal]} = {centre[normal]:.3g} mm"
    axes.set(aspect="equal", xlabel=names[0], ylabel=names[1], title=title)
    axes.spines[:].set_visible(False)
    if not len(frame.cells):  # the middle of a body need not be in it
        return
    grid = pyvista.from_meshio(frame.as_meshio())
    cut = grid.slice(normal=np.eye(3)[normal], origin=centre, generate_triangles=True)
    triangles = Triangulation(cut.points[:, across[0]], cut.points[:, across[1]], cut.regular_faces)
    axes.tripcolor(
        triangles, facecolors=cut["region"], cmap=palette, vmin=-0.5, vmax=palette.N - 0.5
    )
    if ((cut["potential"].min() < levels) & (levels < cut["potential"].max())).any():
        axes.tricontour(triangles, cut["potential"], levels, colors="k", linewidths=0.4)


def _draw_signal(axes: Axes, change: xr.DataArray) -> None:
    names = change["measurement"].values.tolist() if "measurement" in change.dims else []
    lines = axes.plot(change["time"], 1000 * change, "o-", ms=3)
    if 0 < len(names) <= _MOST_NAMED:
        axes.legend(lines, list(map(_plain, names)))
    axes.set(xlabel="time (s)", ylabel="|Z| less its mean (mΩ)")


def _plain(name: str) -> str:
    """A legend would leave out a name that starts with an underscore."""
    return name.replace("_", " ")
