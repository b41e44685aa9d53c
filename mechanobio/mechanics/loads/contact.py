"""Frictionless contact between the facets of one body and a smooth surface that follows another.

Each rank handles its own facets. The surface's control net is small, and all ranks hold it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from mechanobio.core.arrays import Indices, Vector
from mechanobio.core.parallel import total
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.geometry.named_mesh import X_FASTEST
from mechanobio.geometry.polygons import vector_areas
from mechanobio.geometry.spline import Projection, project
from mechanobio.mechanics.loads.penalty import Penalty


@dataclass(frozen=True)
class Obstacle:
    """A spline surface whose control net is `net + follows @ displacement`."""

    field: DisplacementField
    net: NDArray[np.float64]
    follows: sparse.csr_array
    """Columns are the components of the field's nodes, in the order of `node_numbers`."""
    offset: float
    """From the spline to the surface that is touched."""


class Contact:
    """The pressure on a facet is `stiffness * (clearance - distance)**2`, at its centre.

    Force and tangent both start from zero, so facets enter and leave contact without chatter.
    `facets` lists local nodes, x fastest, and `hints` a control point near each facet.
    """

    def __init__(
        self,
        field: DisplacementField,
        facets: Indices,
        obstacle: Obstacle,
        hints: Indices,
        penalty: Penalty,
    ) -> None:
        self.clearance = self.stiffness = 0.0
        self._penalty = penalty
        self._field = field
        self._facets = facets
        self._hints = hints
        self._areas = facet_areas(field.reference[facets])

        self._obstacle = obstacle
        owned = obstacle.field.node_numbers[: obstacle.field.owned_nodes]
        self._follows = obstacle.follows[:, _components(owned).ravel()]
        self._pushes = self._follows.T.tocsr()

    def engage(self, fraction: float) -> None:
        """It begins an overlap early, so that under the usual pressure the gap is the offset."""
        self.stiffness = self._penalty.stiffness_at(fraction)
        offset = self._obstacle.offset * min(2 * fraction, 1)
        self.clearance = offset + self._penalty.overlap_at(fraction)

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        comm, obstacle = self._field.mesh.comm, self._obstacle
        owned = self._follows.shape[1]
        moved = total(comm, self._follows @ obstacle.field.displacement.ravel()[:owned])
        net = self._net = obstacle.net + moved.reshape(obstacle.net.shape)
        centres = self._field.positions[self._facets].sum(axis=1) / 4
        touch = self._touch = project(centres, net, self._hints, self.clearance)

        push = (self._magnitudes(touch) * touch.normal.T).T[:, None]
        on_body, on_net = forces[self._field], np.zeros(net.size)
        _scatter(on_body, self._facets[touch.points], np.repeat(-push / 4, 4, axis=1))
        _scatter(on_net, touch.controls, touch.basis[:, 0, :, None] * push)
        forces[obstacle.field][:owned] += self._pushes @ total(comm, on_net)

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        touch = self._touch
        used = 5 if tangent.loads else 1
        motions = self._motions(touch, used)
        moduli = self._moduli(touch)[:, :used, :used]
        own = np.arange(moduli.shape[0] * used).reshape(-1, 1, used)
        blocks = _rows(moduli, np.broadcast_to(own, moduli.shape), own.size)
        stiffness.add_coupling((motions.T @ (blocks @ motions)).tocoo())

    def reaches(self, points: NDArray[np.float64]) -> bool:
        """Whether any of these points is behind the obstacle, as it last stood."""
        nearest = KDTree(self._net.reshape(-1, 3)).query(points)[1]
        hints = np.column_stack(np.unravel_index(nearest, self._net.shape[:2]))
        return bool(project(points, self._net, hints, 0.0).points.size)

    def _magnitudes(self, touch: Projection) -> Vector:
        return self.stiffness * self._areas[touch.points] * (self.clearance - touch.distance) ** 2

    def _motions(self, touch: Projection, used: int) -> sparse.csr_array:
        """Rows over the global unknowns, the first `used` of five for each touching facet.

        They are its motion relative to the surface along the normal and the two tangents,
        and the surface's tilt along the tangents.
        """
        normal = touch.normal[:, None]
        directions = np.concatenate([normal, touch.surface[:, 1:3], normal, normal], axis=1)

        def rows(weights: NDArray[np.float64], columns: Indices, width: int) -> sparse.csr_array:
            values = weights[:, :used, :, None] * directions[:, :used, None]
            return _rows(values, np.broadcast_to(columns[:, None], values.shape), width)

        net_weights = touch.basis[:, [0, 0, 0, 1, 2]] * np.array([-1, -1, -1, 1, 1])[:, None]
        facet_weights = np.outer([1, 1, 1, 0, 0], np.full(4, 1 / 4))[None]
        to_unknowns = self._net_by_unknowns
        of_net = rows(net_weights, _components(touch.controls), to_unknowns.shape[0])
        of_facet = rows(
            facet_weights, self._field.rows[self._facets[touch.points]], to_unknowns.shape[1]
        )
        return of_facet + of_net @ to_unknowns

    def _moduli(self, touch: Projection) -> NDArray[np.float64]:
        """The second derivative of the contact energy by the five motions."""
        tangents, distance = touch.surface[:, 1:3], touch.distance[:, None, None]
        metric = tangents @ tangents.mT
        curvature = np.einsum("pabk,pk->pab", touch.surface[:, [[3, 4], [4, 5]]], touch.normal)
        sliding = np.linalg.inv(metric - distance * curvature)
        force = self._magnitudes(touch)
        moduli = np.zeros((touch.points.size, 5, 5))
        moduli[:, 1:3, 1:3] = np.linalg.solve(metric, curvature @ sliding)
        moduli[:, 1:3, 3:] = moduli[:, 3:, 1:3] = sliding
        moduli[:, 3:, 3:] = distance * sliding
        moduli *= force[:, None, None]
        moduli[:, 0, 0] = 2 * force / (self.clearance - touch.distance)
        return moduli

    @cached_property
    def _net_by_unknowns(self) -> sparse.csr_array:
        field, comm = self._obstacle.field, self._field.mesh.comm
        owned = slice(field.owned_nodes)
        rows = np.full((self._obstacle.follows.shape[1] // 3, 3), -1)
        for numbers, their_rows in comm.allgather((field.node_numbers[owned], field.rows[owned])):
            rows[numbers] = their_rows
        unknowns = (
            comm.allreduce(max(each.rows.max(initial=0) for each in (field, self._field)), MPI.MAX)
            + 1
        )
        column = rows.reshape(-1, 1, 1)
        return self._obstacle.follows @ _rows(np.ones(column.shape), column, unknowns)


def facet_areas(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.linalg.norm(vector_areas(corners[:, X_FASTEST[:4]]), axis=1)


def _components(nodes: Indices) -> Indices:
    return 3 * nodes[..., None] + np.arange(3)


def _scatter(into: Vector, nodes: Indices, forces: NDArray[np.float64]) -> None:
    np.add.at(into, _components(nodes).ravel(), forces.ravel())


def _rows(values: NDArray[np.float64], columns: Indices, width: int) -> sparse.csr_array:
    """A row for each entry of the first two axes. Negative columns, which are fixed, drop out."""
    height = values.shape[0] * values.shape[1]
    starts = np.arange(height + 1) * int(np.prod(values.shape[2:]))
    entries = np.where(columns < 0, 0.0, values).ravel()
    return sparse.csr_array(
        (entries, np.maximum(columns, 0).ravel(), starts), shape=(height, width)
    )
