"""The skin and its expander as finite-element bodies, on the part that symmetry leaves."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

from mechanobio.fem.field import Field
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.fem.symbols import Expr
from mechanobio.fem.system import System
from mechanobio.mechanics.bed import Bed
from mechanobio.mechanics.cavity import Cavity
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.expansion.balloon import Balloon
from mechanobio.models.expansion.layout import CurvedLayout, Layout

_UP = ufl.as_vector([0, 0, 1])
_SINKING = 0.01  # into the bone, as a share of the skin's thickness, under a typical pressure
_FIRST_SINKING = 0.1


@dataclass(frozen=True)
class Bodies:
    skin: GrowingSolid
    balloon: Balloon | None
    bone: Bed | None
    system: System
    layout: Layout

    def engage(self, fraction: float) -> None:
        """Set the contacts for a fraction of the first fill step. They start soft."""
        if self.balloon:
            self.balloon.engage(fraction)
        if self.bone:
            skin = self.layout.skin
            tension = skin.material.small_shear_modulus() * skin.thickness
            sinking = skin.thickness * max(_SINKING, _FIRST_SINKING * (1 - fraction))
            self.bone.stiffness = tension / (2 * self.layout.expander.footprint.width) / sinking**2


def build(layout: Layout, comm: MPI.Intracomm) -> Bodies:
    share = layout.share_of_mesh(partial(share_of, comm=comm))
    field = Field(distribute(comm, *share, "hexahedron"))
    fixed, lifts = layout.supports(field.reference, field.node_numbers)
    field.fixed[:] = layout.symmetry.on_plane(field.reference)
    field.fixed[fixed] = True
    field.mesh.topology.create_connectivity(2, 3)
    outer = mesh.exterior_facet_indices(field.mesh.topology)
    underside = outer[lifts[field.nodes_of_facets(outer)].all(axis=1)]

    scan = layout if isinstance(layout, CurvedLayout) else None
    normal = _normal_field(field, scan) if scan else _UP
    skin = GrowingSolid(field, layout.skin.material, layout.skin.growth, normal)
    if layout.expander.kind == "balloon":
        facets = field.nodes_of_facets(underside)
        balloon = Balloon(layout, field, facets, comm)
        bone = Bed(field, facets, scan.above_bone) if scan else None
        parts = (skin, balloon.membrane, balloon.contact, *([bone] if bone else []))
        system = System(comm, [field, balloon.field], parts, [balloon.fluid])
        return Bodies(skin, balloon, bone, system, layout)

    tags = mesh.meshtags(field.mesh, 2, underside, 1)
    roof = ufl.ds(1, domain=field.mesh, subdomain_data=tags, degree=3)
    (floor,) = layout.under_skin(np.zeros((1, 2)), np.zeros(1))
    pocket = Cavity(field, roof, outward=-ufl.FacetNormal(field.mesh) if scan else _UP, apex=floor)
    return Bodies(skin, None, None, System(comm, [field], [skin], [pocket]), layout)


def _normal_field(field: Field, layout: CurvedLayout) -> Expr:
    """Of unit length at each Gauss point, where it is stored so that forms stay simple."""
    at_nodes = fem.Function(field.space)
    at_nodes.x.array[:] = layout.normals(field.node_numbers).ravel()
    gauss = GaussPoints(field.mesh)
    normal, values = gauss.point_coefficient(shape=(3,))
    values[:] = gauss.compile(at_nodes / ufl.sqrt(ufl.inner(at_nodes, at_nodes)))()
    return normal
