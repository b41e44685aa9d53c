"""The deformed body, coloured by growth, beside its mean growth. It needs no display."""

from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LightSource, Normalize
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.named_mesh import FACES

_AZIMUTH, _ELEVATION = -115, 20  # degrees: into an octant, with its cut faces in view


def draw(path: Path, body: MeshFrame, title: str, curve: list[tuple[float, float]]) -> None:
    growth, faces = body.in_cells["growth"], FACES["hexahedron"]
    points = body.points + body.at_points["displacement"]
    cells, sides = np.divmod(FaceTable(body.cells, faces).outer_sides(), len(faces))
    scale = ScalarMappable(Normalize(min(growth.min(), 1), max(growth.max(), 1.01)), "viridis")
    colours = scale.to_rgba(growth[cells])

    figure = Figure(figsize=(11, 4.4), dpi=130)
    scene = Axes3D(figure, (0.0, 0.02, 0.5, 0.9), azim=_AZIMUTH, elev=_ELEVATION, proj_type="ortho")
    figure.add_axes(scene)
    scene.add_collection3d(
        Poly3DCollection(
            points[body.cells[cells[:, None], faces[sides]]],
            facecolors=colours,
            edgecolors=colours * [0.8, 0.8, 0.8, 1],
            linewidths=0.3,
            shade=True,
            lightsource=LightSource(90 - _AZIMUTH, _ELEVATION),
        )
    )
    scene.set_aspect("equal")
    scene.set_axis_off()
    figure.text(0.25, 0.93, title, ha="center", size=12)
    figure.colorbar(scale, figure.add_axes((0.5, 0.14, 0.015, 0.74)), label="volume growth")

    axes = figure.add_axes((0.68, 0.14, 0.3, 0.74), xlabel="time (day)", ylabel="mean growth")
    axes.plot(*np.transpose(curve), color="#2a6f97")
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
