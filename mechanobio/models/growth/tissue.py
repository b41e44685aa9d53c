"""The body, its supports and its pressures, as one system of finite elements."""

import numpy as np
from mpi4py import MPI

from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root, root_only, total
from mechanobio.fem.field import Field
from mechanobio.fem.named import Distributed
from mechanobio.fem.system import Part, System
from mechanobio.geometry.frame import written
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.mechanics.growth_history import GrowthHistory
from mechanobio.mechanics.growth_laws import Linear
from mechanobio.mechanics.pressure import FollowerPressure
from mechanobio.mechanics.slide import Slide
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.growth.model import TissueGrowth
from mechanobio.models.growth.supports import Restraint, restraints_of

_NO_LAW = Linear.model_validate({"rate": "0 / day", "threshold": 1})
_SPRING = 1e7  # times a cell's stiffness: the gap that it leaves is below the solver's tolerance


class Tissue:
    def __init__(self, case: TissueGrowth, level: str, comm: MPI.Intracomm) -> None:
        whole = root_only(comm, lambda: _unfolded(case.mesh(level)))
        restraints = on_root(comm, lambda: _restraints(case, whole))
        self._case, self._mesh = case, Distributed(whole, comm)
        self.field = Field(self._mesh.mesh)
        _place_on_grid(self.field)
        self.solid = self._solid()
        self.size = self.solid.gauss.integral(np.ones(1)) ** (1 / 3)
        """The side of a cube of its volume."""
        self._pressures = [
            FollowerPressure(self.field, self._mesh.surfaces[each.on]) for each in case.pressures
        ]
        parts: list[Part] = [self.solid, *self._pressures, *self._support(restraints)]
        self.system = System(comm, [self.field], parts)

    def load(self, fraction: float) -> None:
        for part, pressure in zip(self._pressures, self._case.pressures, strict=True):
            part.value = fraction * pressure.value

    def _solid(self) -> GrowingSolid:
        stiffness, by_law = np.ones((2, len(self._mesh.cells)))
        prescribed = np.zeros_like(by_law)
        for name, region in self._case.regions.items():
            inside = self._mesh.cells_in([name])
            stiffness[inside] = region.stiffness_factor
            if region.prescribed_rate is not None:
                by_law[inside], prescribed[inside] = 0, region.prescribed_rate
        material, law = self._case.material, self._case.growth or _NO_LAW
        solid = GrowingSolid(self.field, material, law, None, factors=(stiffness, by_law))
        assert isinstance(solid.history, GrowthHistory)
        solid.history.prescribed_rate = prescribed[:, None]
        return solid

    def _support(self, restraints: list[Restraint]) -> list[Slide]:
        """Fix what lies along an axis, and return springs for the rest."""
        field, slides = self.field, []
        width = self.size / field.mesh.topology.index_map(3).size_global ** (1 / 3)
        spring = _SPRING * self._case.material.small_shear_modulus() * width
        for restraint in restraints:
            held = np.isin(field.node_numbers, restraint.nodes)
            if restraint.axis is None:
                owned = np.flatnonzero(held[: field.owned_nodes])
                slides.append(Slide(field, owned, restraint.direction, spring))
            else:
                field.fixed[held, restraint.axis] = True
        return slides


def _unfolded(mesh: NamedMesh) -> NamedMesh:
    """A strongly curved cell can be valid, and yet give straight-sided ones that are not."""
    jacobians = quality(mesh)
    if jacobians.min() <= 0:
        place = written(mesh.points[mesh.cells[jacobians.argmin(), 0]])
        raise InputError(f"body: the cell at {place} folds as a hexahedron; mesh it more finely")
    return mesh


def _restraints(case: TissueGrowth, mesh: NamedMesh | None) -> list[Restraint]:
    assert mesh
    try:
        return [each for support in case.supports for each in restraints_of(support, mesh)]
    except ValueError as error:  # a surface can be flat at its corners alone
        raise InputError(f"supports: {error}") from None


def _place_on_grid(field: Field) -> None:
    """For multigrid: one whose cells have the mean extents of the mesh's."""
    comm, extents = field.mesh.comm, np.ptp(field.reference[field.space.dofmap.list], axis=1)
    field.spacing = total(comm, extents.sum(axis=0)) / total(comm, len(extents))
    origin = total(comm, field.reference.min(axis=0, initial=np.inf), MPI.MIN)
    field.places = (field.reference - origin) / field.spacing
