"""How the mesh moves as the lumens swell. Remeshing noise would hide the signal."""

from collections.abc import Sequence

import basix
import numpy as np
import ufl
from dolfinx import fem
from dolfinx.mesh import entities_to_geometry, exterior_facet_indices
from mpi4py import MPI

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import total
from mechanobio.fem.domain import Domain, marked
from mechanobio.fem.jit import compile_expression, compile_form
from mechanobio.models.impedance.condensed_system import CondensedSystem
from mechanobio.models.impedance.diffusion_matrix import DiffusionMatrix, over

_BLEND_TOLERANCE = 1e-7  # it only shapes the cells within one tissue
_MOST_SQUEEZE = 0.15  # of a cell's volume, that may be left


class MeshMotion:
    """The lumens swell as one about their common axis. The regions that touch them give way.

    The share of that swelling that a point follows is harmonic, and falls to 0 at any other
    region and at the skin. Faces across the axis slide.
    """

    def __init__(self, body: Domain, lumens: Sequence[str], axis: int) -> None:
        self._body, self._mesh, self._axis = body, body.mesh, axis
        self._space = space = body.space(body.degree)
        self._dof_of_point = np.empty(len(self._mesh.geometry.x), np.int32)
        self._dof_of_point[self._mesh.geometry.dofmaps[0]] = space.dofmap.list
        self._at_rest = self._mesh.geometry.x.copy()

        self.lumen = body.cells_in(lumens)
        in_lumen = marked(space, space.dofmap.list[self.lumen])
        touches = in_lumen[space.dofmap.list].any(axis=1) & ~self.lumen
        regions = body.regions
        touched = total(self._mesh.comm, [touches[rows].any() for rows in regions.values()])
        beside = [name for name, count in zip(regions, touched, strict=True) if count]
        self.yielding = body.cells_in(beside) & ~self.lumen

        held = marked(space, space.dofmap.list[~self.lumen & ~self.yielding]) | self._skin()
        outward = self._at_rest - self._volume_and_centre(self.lumen)[1]
        outward[:, axis] = 0
        self.direction = self._blend(held & ~in_lumen, in_lumen)[self._dof_of_point, None] * outward
        """Each point's displacement, for a unit strain."""

    def swell(self, strain: float) -> None:
        self._mesh.geometry.x[:] = self._at_rest + strain * self.direction

    def radius_of(self, region: str) -> float:
        """That of a straight tube of the same length and volume."""
        length = self._body.extent_of(region)[self._axis]
        return np.sqrt(self._volume_and_centre(self._body.cells_in([region]))[0] / (np.pi * length))

    def require_room(self, strains: Array) -> None:
        corners = basix.geometry(self._mesh.basix_cell())
        jacobian = compile_expression(ufl.JacobianDeterminant(self._mesh), corners)
        cells = np.flatnonzero(self.yielding).astype(np.int32)
        at_rest, least = jacobian.eval(self._mesh, cells), 1.0
        for strain in (strains.min(), strains.max()):
            self.swell(strain)
            least = (jacobian.eval(self._mesh, cells) / at_rest).min(initial=least)
        self.swell(0)
        if total(self._mesh.comm, least, MPI.MIN) < _MOST_SQUEEZE:
            raise InputError(
                "heartbeat.distension: crushes the cells beside the lumen; lessen it, or check "
                "that the lumen runs along heartbeat.axis and has room around it"
            )

    def _blend(self, held: Mask, in_lumen: Mask) -> Array:
        if not total(self._mesh.comm, held.sum()):
            return np.ones(len(held))
        matrix = DiffusionMatrix(self._space, self.yielding).assemble()
        unknowns = CondensedSystem(self._space, matrix, held, [in_lumen])
        blend = unknowns.solve(unknowns.shares[0], _BLEND_TOLERANCE)
        return blend / total(self._mesh.comm, unknowns.shares[0] @ blend)

    def _skin(self) -> Mask:
        self._mesh.topology.create_connectivity(2, 3)
        self._mesh.topology.create_entity_permutations()
        points = entities_to_geometry(self._mesh, 2, exterior_facet_indices(self._mesh.topology))
        extents = np.ptp(self._at_rest[points], axis=1)
        lengthwise = extents[:, self._axis] > 1e-4 * extents.max(axis=1)
        return marked(self._space, self._dof_of_point[points[lengthwise]])

    def _volume_and_centre(self, cells: Mask) -> tuple[float, Array]:
        form = compile_form(ufl.TestFunction(self._space) * over(self._space, cells, 4))
        weights = fem.assemble_vector(form).array[self._dof_of_point]
        volume = float(total(self._mesh.comm, weights.sum()))
        return volume, total(self._mesh.comm, weights @ self._at_rest) / volume
