"""The skin and its expander as finite-element bodies, on the part that symmetry leaves."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mechanobio.core.parallel import shares_from_root, through_root
from mechanobio.fem.field import Field
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.fem.symbols import Expr
from mechanobio.fem.system import Part, System
from mechanobio.mechanics.bed import Bed
from mechanobio.mechanics.cavity import Cavity
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.expansion.balloon import Balloon
from mechanobio.models.expansion.curved import CurvedLayout
from mechanobio.models.expansion.layout import Layout

_UP = ufl.as_vector([0, 0, 1])
_SINKING = 0.01  # into the bone, as a share of the skin's thickness, under a typical pressure
_FIRST_SINKING = 0.1
_BONE_RADIUS = 100.0  # mm, which sets that pressure


@dataclass(frozen=True)
class Bodies:
    comm: MPI.Intracomm
    layout: Layout
    skin: GrowingSolid
    bone: Bed | None
    balloons: list[Balloon]
    cavities: list[Cavity]

    @property
    def fields(self) -> list[Field]:
        return [self.skin.field, *(balloon.field for balloon in self.balloons)]

    @property
    def without_expanders(self) -> list[Part]:
        return [self.skin, self.bone] if self.bone else [self.skin]

    @cached_property
    def system(self) -> System:
        of_balloons = [part for each in self.balloons for part in (each.membrane, each.contact)]
        parts = [*self.without_expanders, *of_balloons]
        return System(self.comm, self.fields, parts, self.cavities)

    def engage(self, fraction: float) -> None:
        """Set the contacts for a fraction of the first fill step. They start soft."""
        for balloon in self.balloons:
            balloon.engage(fraction)
        if self.bone:
            thickness = self.layout.thickness
            tension = self.layout.skin.material.small_shear_modulus() * thickness
            sinking = thickness * max(_SINKING, _FIRST_SINKING * (1 - fraction))
            self.bone.stiffness = tension / _BONE_RADIUS / sinking**2


def build(layout: Layout, comm: MPI.Intracomm) -> Bodies:
    # Each rank makes its own share of a flat skin. Rank 0 alone makes a curved one, and is asked.
    curved = layout if isinstance(layout, CurvedLayout) else None
    if curved:
        points, cells = shares_from_root(comm, lambda: layout.share_of_mesh(np.arange))
    else:
        points, cells = layout.share_of_mesh(partial(share_of, comm=comm))
    ask = partial(through_root, comm if curved else MPI.COMM_SELF)

    field = Field(distribute(comm, points, cells, "hexahedron"))
    field.places, field.spacing = layout.lattice(field.reference, field.node_numbers)
    fixed, lifts = ask(layout.supports, field.reference, field.node_numbers)
    field.fixed[:] = layout.symmetry.on_plane(field.reference)
    field.fixed[fixed] = True
    field.mesh.topology.create_connectivity(2, 3)
    outer = mesh.exterior_facet_indices(field.mesh.topology)
    underside = outer[lifts[field.nodes_of_facets(outer)].all(axis=1)]

    stiffness, growth_rate = ask(layout.factors, field.mesh.topology.original_cell_index)
    skin = GrowingSolid(
        field,
        layout.skin.material,
        layout.skin.growth,
        _normal_field(field, curved) if curved else _UP,
        prestretch=layout.skin.prestretch,
        factors=(stiffness, growth_rate),
    )
    if layout.has_pockets:
        return Bodies(comm, layout, skin, None, [], _pockets(layout, field, underside))
    facets = field.nodes_of_facets(underside)
    balloons = [Balloon(layout, each, field, facets, comm) for each in layout.expanders]
    bone = Bed(field, facets, curved.above_bone) if curved and curved.rests_on_bone else None
    return Bodies(comm, layout, skin, bone, balloons, [balloon.fluid for balloon in balloons])


def _pockets(layout: Layout, field: Field, roofs: NDArray[np.int32]) -> list[Cavity]:
    """Each facet of a roof is over the pocket whose outline is nearest to it."""
    outlines = np.array([layout.under_skin(layout.outline(each), 0) for each in layout.expanders])
    middles = field.reference[field.nodes_of_facets(roofs)].mean(axis=1)
    owners = KDTree(outlines.reshape(-1, 3)).query(middles)[1] // outlines.shape[1]
    outward = -ufl.FacetNormal(field.mesh) if isinstance(layout, CurvedLayout) else _UP
    pockets = []
    for index, expander in enumerate(layout.expanders):
        tags = mesh.meshtags(field.mesh, 2, roofs[owners == index], 1)
        roof = ufl.ds(1, domain=field.mesh, subdomain_data=tags, degree=3)
        (floor,) = layout.under_skin(layout.centre(expander)[None], 0)
        pockets.append(Cavity(field, roof, outward, apex=floor))
    return pockets


def _normal_field(field: Field, layout: CurvedLayout) -> Expr:
    """Of unit length at each Gauss point, where it is stored so that forms stay simple."""
    at_nodes = fem.Function(field.space)
    (normals,) = through_root(field.mesh.comm, lambda at: [layout.normals(at)], field.node_numbers)
    at_nodes.x.array[:] = normals.ravel()
    gauss = GaussPoints(field.mesh)
    normal, values = gauss.point_coefficient(shape=(3,))
    values[:] = gauss.compile(at_nodes / ufl.sqrt(ufl.inner(at_nodes, at_nodes)))()
    return normal
