"""The skin, its expanders and their fills as a growing body, on the part that symmetry leaves."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, repeat

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mechanobio.core.errors import ComputationError
from mechanobio.core.parallel import shares_from_root, through_root
from mechanobio.fem.domain import WHOLE_MESHES
from mechanobio.fem.equilibrium import Diverged
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.fem.symbols import Expr
from mechanobio.fem.system import State
from mechanobio.mechanics.body import GrowingBody, LoadStep
from mechanobio.mechanics.loads.cavity import Cavity
from mechanobio.mechanics.loads.penalty import Penalty
from mechanobio.mechanics.loads.rigid_contact import RigidContact
from mechanobio.mechanics.settings import Solver
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.expansion.balloon import Balloon
from mechanobio.models.expansion.curved import CurvedLayout
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.meshed import MeshedLayout

_UP = ufl.as_vector([0, 0, 1])
_SINKING = 0.01  # into the bone, as a share of the skin's thickness, under a typical pressure
_FIRST_SINKING = 0.1
_BONE_RADIUS = 100.0  # mm, which sets that pressure
_LARGEST_FILL_STEP = 0.3  # of the footprint's area times its width
_ROUGH_TOLERANCE = 0.01  # of the expander's width


def set_up(
    layout: Layout, solver: Solver, until: float, comm: MPI.Intracomm
) -> tuple[GrowingBody, list[RigidContact]]:
    """The body, and among its contacts the bone, if it rests on one."""
    skin, underside = _skin(layout, comm)
    field, fills = skin.field, list(_fills(layout, until))
    body = partial(GrowingBody, comm, skin, solver, layout.thickness, fills)
    if layout.has_pockets:
        return body(cavities=_pockets(layout, field, underside), check=_require_taut), []
    facets = field.nodes_of_facets(underside)
    balloons = [Balloon(layout, each, field, facets, comm) for each in layout.expanders]
    bones = []
    if isinstance(layout, CurvedLayout) and layout.rests_on_bone:
        tension = layout.skin.material.small_shear_modulus() * layout.thickness
        sinking = _SINKING * layout.thickness, _FIRST_SINKING * layout.thickness
        penalty = Penalty(tension / _BONE_RADIUS, *sinking)
        bones = [RigidContact(field, facets, layout.above_bone, penalty)]
    return body(
        cavities=[each.fluid for each in balloons],
        contacts=[*bones, *(each.contact for each in balloons)],
        parts=[each.membrane for each in balloons],
        attached=[each.field for each in balloons],
        check=lambda _: _require_apart(balloons),
    ), bones


def _fills(layout: Layout, until: float) -> Iterator[LoadStep]:
    """One at each time at which any expander's volume changes."""
    schedules = [dict(each.schedule()) for each in layout.expanders]
    volumes = np.array([each.volume_at_rest for each in layout.expanders])
    footprints = [each.footprint for each in layout.expanders]
    widths, areas = np.transpose([(each.width, each.area) for each in footprints])
    for time in sorted({time for schedule in schedules for time in schedule if time < until}):
        filled = np.array(list(map(dict.get, schedules, repeat(time), volumes)))
        if (filled != volumes).any():
            scales = np.maximum(_LARGEST_FILL_STEP * widths * areas, volumes)
            increment = 1 / max(*np.abs(filled - volumes) / scales, 1)
            yield LoadStep(time, filled, increment, _ROUGH_TOLERANCE * widths.min())
        volumes = filled


def _require_taut(state: State) -> None:
    if (state.multipliers < 0).any():
        raise ComputationError("the skin went slack, and a pocket has no floor to hold it up")


def _require_apart(balloons: list[Balloon]) -> None:
    for balloon in balloons:
        if (breach := balloon.breach()) is not None:
            raise Diverged("the balloon came through the skin", breach)
    if any(one.touches(other) for one, other in combinations(balloons, 2)):
        raise ComputationError("two balloons met, and contact between them is not modelled")


def _skin(layout: Layout, comm: MPI.Intracomm) -> tuple[GrowingSolid, NDArray[np.int32]]:
    """With the facets of its underside that can lift."""
    # Each rank makes its own share of a flat skin. A curved one exists on rank 0 alone.
    curved = layout if isinstance(layout, CurvedLayout) else None
    if curved:
        points, cells = shares_from_root(comm, lambda: layout.share_of_mesh(np.arange))
    else:
        points, cells = layout.share_of_mesh(partial(share_of, comm=comm))
    ask = partial(through_root, comm if curved else MPI.COMM_SELF)

    field = DisplacementField(distribute(comm, points, cells, "hexahedron"))
    if isinstance(layout, MeshedLayout) and comm.rank == 0:
        WHOLE_MESHES[field.mesh] = layout.mesh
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
    return skin, underside


def _pockets(layout: Layout, field: DisplacementField, roofs: NDArray[np.int32]) -> list[Cavity]:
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
        copies = layout.symmetry.copies
        pockets.append(Cavity(field, roof, outward, floor, expander.volume_at_rest, copies))
    return pockets


def _normal_field(field: DisplacementField, layout: CurvedLayout) -> Expr:
    """Of unit length at each Gauss point, where it is stored so that forms stay simple."""
    at_nodes = fem.Function(field.space)
    (normals,) = through_root(field.mesh.comm, lambda at: [layout.normals(at)], field.node_numbers)
    at_nodes.x.array[:] = normals.ravel()
    gauss = GaussPoints(field.mesh)
    normal, values = gauss.point_coefficient(shape=(3,))
    values[:] = gauss.compile(at_nodes / ufl.sqrt(ufl.inner(at_nodes, at_nodes)))()
    return normal
