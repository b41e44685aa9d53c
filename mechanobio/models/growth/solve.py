"""Sets up the body: its pressures come on with growth frozen, and then it grows."""

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.errors import InputError
from mechanobio.core.job import Job
from mechanobio.core.parallel import on_root, total
from mechanobio.core.text import written
from mechanobio.fem.domain import Domain
from mechanobio.fem.field import DisplacementField
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.mechanics.body import PRELOAD, GrowingBody, LoadStep
from mechanobio.mechanics.growth.laws import LinearGrowth
from mechanobio.mechanics.loads.pressure import FollowerPressure
from mechanobio.mechanics.loads.slide import restrain
from mechanobio.mechanics.loads.supports import Restraint, restraints_of
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.growth.case import GrowthCase
from mechanobio.models.growth.output import GrowthSimulation

_NO_LAW = LinearGrowth.model_validate({"rate": "0 / day", "threshold": 1})


def solve(case: GrowthCase, level: str, job: Job) -> xr.Dataset:
    return job.run(GrowthSimulation(set_up(case, level, job.comm), case), case.output.times)


def set_up(case: GrowthCase, level: str, comm: MPI.Intracomm) -> GrowingBody:
    domain = Domain(lambda: _not_inverted(case.mesh(level)), comm)
    restraints = on_root(comm, lambda: _restraints(case, domain.whole))
    field = DisplacementField(domain.mesh)
    _place_on_grid(field)
    solid = _solid(case, domain, field)
    size = solid.gauss.integral(np.ones(1)) ** (1 / 3)
    cell_width = size / field.mesh.topology.index_map(3).size_global ** (1 / 3)
    return GrowingBody(
        comm,
        solid,
        case.solver,
        size,
        [LoadStep(PRELOAD, np.array([each.value for each in case.pressures]))],
        pressures=[FollowerPressure(field, domain.surfaces[each.on]) for each in case.pressures],
        parts=restrain(field, restraints, case.material.small_shear_modulus() * cell_width),
    )


def _solid(case: GrowthCase, domain: Domain, field: DisplacementField) -> GrowingSolid:
    stiffness, by_law = np.ones((2, len(domain.cells)))
    prescribed = np.zeros_like(by_law)
    for name, region in case.regions.items():
        inside = domain.cells_in([name])
        stiffness[inside] = region.stiffness_factor
        if region.prescribed_rate is not None:
            by_law[inside], prescribed[inside] = 0, region.prescribed_rate
    law = case.growth or _NO_LAW
    solid = GrowingSolid(field, case.material, law, None, factors=(stiffness, by_law))
    solid.history.prescribed_rate = prescribed[:, None]
    return solid


def _not_inverted(mesh: NamedMesh) -> NamedMesh:
    """A strongly curved cell can be valid, and yet give straight-sided ones that are not."""
    jacobians = quality(mesh)
    if jacobians.min() <= 0:
        place = written(mesh.points[mesh.cells[jacobians.argmin(), 0]])
        raise InputError(f"body: the cell at {place} folds as a hexahedron; mesh it more finely")
    return mesh


def _restraints(case: GrowthCase, mesh: NamedMesh) -> list[Restraint]:
    try:
        return [each for support in case.supports for each in restraints_of(support, mesh)]
    except ValueError as error:  # a surface can be flat at its corners alone
        raise InputError(f"supports: {error}") from None


def _place_on_grid(field: DisplacementField) -> None:
    """For multigrid: one whose cells have the mean extents of the mesh's."""
    comm, extents = field.mesh.comm, np.ptp(field.reference[field.space.dofmap.list], axis=1)
    field.spacing = total(comm, extents.sum(axis=0)) / total(comm, len(extents))
    origin = total(comm, field.reference.min(axis=0, initial=np.inf), MPI.MIN)
    field.places = (field.reference - origin) / field.spacing
