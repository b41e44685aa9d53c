"""A rigid, frictionless surface that a body's nodes rest on, and may slide along or leave."""

from collections.abc import Callable, Mapping

import numpy as np

from mechanobio.core.arrays import Indices, Vector
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.mechanics.loads.contact import facet_areas
from mechanobio.mechanics.loads.penalty import Penalty

type SignedDistance = Callable[[Vector], tuple[Vector, Vector]]
"""From points to their distances above the surface, and its normals there."""


class RigidContact:
    """The pressure is `stiffness * depth**2`, as in `Contact`. At rest, the nodes just touch it."""

    def __init__(
        self, field: DisplacementField, facets: Indices, gaps: SignedDistance, penalty: Penalty
    ) -> None:
        self.stiffness, self._penalty = 0.0, penalty
        self._field, self._gaps = field, gaps
        self._nodes, corners = np.unique(facets, return_inverse=True)
        quarters = facet_areas(field.reference[facets]).repeat(4) / 4
        self._areas = np.bincount(corners.ravel(), quarters, len(self._nodes))
        self._at_rest = gaps(field.reference[self._nodes])[0]

    def engage(self, fraction: float) -> None:
        self.stiffness = self._penalty.stiffness_at(fraction)

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        gaps, self._normals = self._gaps(self._field.positions[self._nodes])
        self.depths = np.maximum(self._at_rest - gaps, 0)
        pushes = self.stiffness * self._areas * self.depths**2
        forces[self._field].reshape(-1, 3)[self._nodes] -= pushes[:, None] * self._normals

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        """The turning of the normal is left out: it is smaller by the depth over the radius."""
        moduli = 2 * self.stiffness * self._areas * self.depths
        blocks = np.einsum("n,ni,nj->nij", moduli, self._normals, self._normals)
        stiffness.add_at_nodes(self._field, self._nodes, blocks)
