"""The rigidities of a bar of any shape, given as the share of solid in each cell of a grid.

For tension and bending the grips keep the end faces plane, and let them slide and contract.
For torsion they turn the faces, and let them warp. Saint-Venant's solutions meet both conditions,
so a prism has no end effect however short it is. And as only displacements are imposed,
removing solid never stiffens a bar.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mechanobio.core.threads import one_thread
from mechanobio.models.degradation.stiffness.box_element import box_element
from mechanobio.models.degradation.stiffness.condensation import condense
from mechanobio.models.degradation.stiffness.voxels import assemble

_LEAST_FILL = 1e-6  # a cell with less is empty


@dataclass(frozen=True)
class BarStiffness:
    """The rigidities of the uniform bar that is as stiff between the same grips."""

    tension: float
    """EA in N, for a pull through the elastic centre."""
    bending: float
    """EI in N mm² about the weakest axis, with no axial or shear force."""
    torsion: float
    """GJ in N mm², with no other force or moment. Zero for a plate."""


def bar_stiffness(
    fill: NDArray[np.float64],
    cell: tuple[float, float, float],
    youngs_modulus: float,
    poisson_ratio: float,
) -> BarStiffness:
    """Small-strain elasticity, on this rank alone, of a bar that is gripped at the ends of axis 0.

    A cell's modulus is in proportion to its fill. With one cell along axis 1, the bar is a plate
    of thickness `cell[1]` in plane stress, and bends in its plane.
    """
    fill = _load_bearing(fill)
    if not fill.any():
        return BarStiffness(0.0, 0.0, 0.0)
    plate = fill.shape[1] == 1
    weights, sides = (fill[:, 0] * cell[1], cell[::2]) if plate else (fill, cell)
    spacing = np.array(sides, dtype=float)

    with one_thread():
        nodes, matrix = assemble(weights, box_element(tuple(spacing), poisson_ratio))
        gripped = np.isin(nodes[:, :1], (0, len(fill)))
        moved = nodes[:, :1] == len(fill)
        axial = np.arange(len(sides)) == 0
        points = (nodes - nodes.mean(axis=0)) * spacing

        pull_and_tilts = np.vstack([np.ones(len(nodes)), points.T[1:]])[..., None] * axial
        plane = condense(matrix, nodes, spacing, gripped & axial, moved * pull_and_tilts)
        torsion = 0.0
        if not plate:
            twist = np.cross(axial, points)[None]
            torsion = condense(matrix, nodes, spacing, gripped & ~axial, moved * twist).item()

    # A pull through the elastic centre is the one that does not tilt the grips.
    tension = plane[0, 0]
    bending = np.linalg.eigvalsh(plane[1:, 1:] - np.outer(plane[0, 1:], plane[0, 1:]) / tension)[0]
    scale = youngs_modulus * len(fill) * cell[0]
    # Round-off can take a bar that hangs by a thread below zero.
    return BarStiffness(*(max(float(scale * each), 0.0) for each in (tension, bending, torsion)))


def _load_bearing(fill: NDArray[np.float64]) -> NDArray[np.float64]:
    """Only the pieces that reach both grips. An edge or a corner joins nothing."""
    pieces, _ = ndimage.label(fill >= _LEAST_FILL)
    spanning = np.setdiff1d(np.intersect1d(pieces[0], pieces[-1]), 0)
    return np.where(np.isin(pieces, spanning), fill, 0.0)
