"""A synthetic head, as a closed surface in mm. It is nobody's: all its shapes are formulas.

    ./run python meshes/head.py    writes meshes/head.stl

The origin is between the ears. The x axis points to the right, y forward and z up.
"""

from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray

HALF_AXES = np.array([74.0, 95.0, 98.0])
SQUARENESS = 2.25  # an ellipsoid has 2, and a skull is flatter at the sides and the crown
FEATURES = [  # its direction, its widths along x, y and z on the unit sphere, and its height in mm
    ((0, -1, 0.15), (0.6, 0.6, 0.45), 7),  # the back of the skull
    ((0.8, -0.4, 0.55), (0.4, 0.4, 0.4), 4),  # parietal bulges
    ((0, 1, 0.1), (0.5, 0.5, 0.1), 3),  # brow
    ((0.36, 1, -0.08), (0.16, 0.3, 0.11), -8),  # eye sockets
    ((0, 1, -0.33), (0.11, 0.3, 0.16), 20),  # nose
    ((0, 0.8, -0.62), (0.2, 0.2, 0.06), 5),  # lips
    ((0, 0.55, -0.85), (0.3, 0.22, 0.2), 24),  # chin
    ((0.75, 0, -0.7), (0.35, 0.6, 0.35), -16),  # the sides of the jaw
    ((0, -0.75, -0.7), (0.7, 0.35, 0.3), -22),  # nape
    ((0, -0.2, -1), (0.42, 0.33, 0.4), 30),  # neck
    ((1, -0.08, -0.18), (0.3, 0.1, 0.2), 12),  # ears
]


def head(subdivisions: int = 4) -> trimesh.Trimesh:
    """It has 20 * 4**subdivisions triangles."""
    sphere = trimesh.creation.icosphere(subdivisions)
    directions = np.asarray(sphere.vertices)
    radii = 1 / np.linalg.norm(directions / HALF_AXES, ord=SQUARENESS, axis=1) + _relief(directions)
    return trimesh.Trimesh(directions * radii[:, None], sphere.faces)


def _relief(directions: NDArray[np.float64]) -> NDArray[np.float64]:
    relief = np.zeros(len(directions))
    for (x, y, z), widths, height in FEATURES:
        for side in {x, -x}:
            centre = np.array([side, y, z]) / np.linalg.norm([x, y, z])
            relief += height * np.exp(-(((directions - centre) / widths) ** 2).sum(axis=1))
    return relief


if __name__ == "__main__":
    head().export(Path(__file__).with_name("head.stl"))
