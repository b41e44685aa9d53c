"""What supports hold, and whether they leave a body free to move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import StrictBool

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.tables import AnySpelling, Fault, Table
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.mesh_table import Name
from mechanobio.geometry.named_mesh import FACES, NamedMesh

_FLAT = 1e-3  # of a plane's width: files round their coordinates
_ALIGNED = 1e-6  # radians from an axis
_LEAST_LEVER = 1e-5  # of a piece's size


class Support(Table):
    on: Name
    fixed: tuple[Annotated[Literal["x", "y", "z"], AnySpelling], ...] = ()
    slides: StrictBool = False

    def faults(self) -> Iterator[Fault]:
        if not (self.fixed or self.slides):
            yield ("fixed",), 'missing; give it, such as ["x", "y", "z"], or slides = true'
        elif self.fixed and self.slides:
            yield ("slides",), "give it or fixed, not both"


@dataclass(frozen=True)
class Restraint:
    """These nodes do not move along this unit vector."""

    nodes: Indices
    direction: Array

    @property
    def axis(self) -> int | None:
        """Which of x, y and z the direction is, if any."""
        axes = np.flatnonzero(np.abs(self.direction) > _ALIGNED)
        return int(axes[0]) if len(axes) == 1 else None


def restraints_of(support: Support, mesh: NamedMesh) -> list[Restraint]:
    """Raises `ValueError` if the mesh has no such place, or nothing could slide on it."""
    nodes = mesh.nodes_of(support.on)
    if support.slides:
        return [Restraint(nodes, _normal_of(mesh.points[nodes], support.on))]
    return [Restraint(nodes, np.eye(3)["xyz".index(axis)]) for axis in support.fixed]


def rigid_body_mode(mesh: NamedMesh, restraints: Sequence[Restraint]) -> str | None:
    """One that the restraints leave to some piece of the body, in words."""
    pieces = list(_pieces(mesh))
    for nodes in pieces:
        points = mesh.points[nodes]
        centre, size = points.mean(axis=0), np.ptp(points, axis=0).max()
        # A row for each held node: its speed under three translations and three rotations.
        rows = [np.zeros((6, 6))]
        for each in restraints:
            arms = (mesh.points[np.intersect1d(each.nodes, nodes)] - centre) / size
            rows.append(
                np.hstack(np.broadcast_arrays(each.direction, np.cross(arms, each.direction)))
            )
        speeds = np.vstack(rows)
        what = "the body" if len(pieces) == 1 else f"the piece around {_written(centre)} mm"
        for count, motion in ((3, "move along"), (6, "turn about")):
            _, strengths, motions = np.linalg.svd(speeds[:, :count], full_matrices=False)
            if strengths[-1] <= _LEAST_LEVER * strengths[0]:
                axis = motions[-1, -3:] / np.linalg.norm(motions[-1, -3:])
                axis *= np.sign(axis[np.abs(axis).argmax()])
                return f"leave {what} free to {motion} {_written(axis)}"
    return None


def _normal_of(points: Array, name: str) -> Array:
    arms = points - points.mean(axis=0)
    spreads, axes = np.linalg.eigh(arms.T @ arms)
    if spreads[1] <= _ALIGNED**2 * spreads[2]:
        raise ValueError(f"{name!r} lies along one line, which gives no plane to slide on")
    if np.abs(arms @ axes[:, 0]).max() > _FLAT * np.ptp(arms @ axes[:, 1]):
        raise ValueError(f"{name!r} is not flat, so it gives no plane to slide on")
    return axes[:, 0]


def _pieces(mesh: NamedMesh) -> Iterator[Indices]:
    """The nodes of each set of cells that faces join. An edge or a corner is only a hinge."""
    labels = FaceTable(mesh.cells, FACES[mesh.shape]).pieces()
    return (np.unique(mesh.cells[labels == piece]) for piece in range(labels.max() + 1))


def _written(vector: Array) -> str:
    return "({:.3g}, {:.3g}, {:.3g})".format(*vector.round(3) + 0.0)
