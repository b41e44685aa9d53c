"""The skin and its expander as finite-element bodies, on the part that symmetry leaves."""

from dataclasses import dataclass

import numpy as np
import ufl
from dolfinx import mesh
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.field import Field
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.fem.system import System
from mechanobio.geometry.symmetry import COINCIDENT
from mechanobio.mechanics.cavity import Cavity
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.expansion.balloon import Balloon
from mechanobio.models.expansion.layout import Layout

_UP = ufl.as_vector([0, 0, 1])


@dataclass(frozen=True)
class Bodies:
    skin: GrowingSolid
    balloon: Balloon | None
    system: System


def build(layout: Layout, comm: MPI.Intracomm) -> Bodies:
    site = layout.site
    field = _supported_skin(layout, comm)
    skin = GrowingSolid(field, site.skin.material, site.skin.growth, _UP)

    def lifts(x: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (x[2] < COINCIDENT) & _within(x.T, site.free_underside, COINCIDENT)

    underside = np.sort(mesh.locate_entities_boundary(field.mesh, 2, lifts))
    if site.expander.kind == "balloon":
        balloon = Balloon(layout, field, field.nodes_of_facets(underside), comm)
        parts = (skin, balloon.membrane, balloon.contact)
        return Bodies(skin, balloon, System(comm, [field, balloon.field], parts, [balloon.fluid]))

    tags = mesh.meshtags(field.mesh, 2, underside, 1)
    roof = ufl.ds(1, domain=field.mesh, subdomain_data=tags, degree=3)
    pocket = Cavity(field, roof, outward=_UP, apex=(*site.centre, 0))
    return Bodies(skin, None, System(comm, [field], [skin], [pocket]))


def _supported_skin(layout: Layout, comm: MPI.Comm) -> Field:
    site, grid = layout.site, layout.grid.part(layout.symmetry)
    points = grid.points(share_of(grid.node_count, comm))
    cells = grid.cells(share_of(grid.cell_count, comm))
    field = Field(distribute(comm, points, cells, "hexahedron"))

    nodes = field.reference
    whole = np.array([[0, length] for length in site.skin.size])
    on_sides = ~_within(nodes, whole, -COINCIDENT)
    held_below = (nodes[:, 2] < COINCIDENT) & ~_within(nodes, site.free_underside, -COINCIDENT)
    field.fixed[:] = layout.symmetry.on_plane(nodes)
    field.fixed[on_sides | held_below] = True
    return field


def _within(
    points: NDArray[np.float64], box: NDArray[np.float64], slack: float
) -> NDArray[np.bool_]:
    """Whether each point is, in plan, inside a rectangle that is widened by `slack`."""
    plan = points[:, :2]
    return ((plan > box[:, 0] - slack) & (plan < box[:, 1] + slack)).all(axis=1)
