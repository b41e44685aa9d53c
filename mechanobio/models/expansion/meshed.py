"""Skin from the user's volume mesh."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.errors import suggest
from mechanobio.core.tables import Fault
from mechanobio.geometry.mesh_table import MeshFile, mesh_in
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.geometry.polygons import encloses
from mechanobio.geometry.refinement import as_hexahedra
from mechanobio.mechanics.settings import MOST_CELLS
from mechanobio.models.expansion.curved import CurvedLayout
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.geometry.patch import Patch
from mechanobio.models.expansion.geometry.sheet import SIDES, UNDERSIDE, Sheet, sheet_of


@lru_cache(maxsize=2)
def _sheet_in(source: MeshFile, underside: str | None) -> Sheet:
    """Cached, because a study validates its case for every run."""
    return sheet_of(mesh_in(source), underside)


@lru_cache(maxsize=3)
def _refined(sheet: Sheet, refinements: int) -> NamedMesh:
    return as_hexahedra(sheet.mesh, refinements)


class MeshedLayout(CurvedLayout):
    """Its patch is the underside."""

    @property
    def patch(self) -> Patch:
        return self._sheet.underside

    @property
    def mesh(self) -> NamedMesh:
        return _refined(self._sheet, self.level.refinements or 0)

    @property
    def thickness(self) -> float:
        return self._sheet.thickness

    @property
    def rests_on_bone(self) -> bool:
        return bool(self.skin.bone)

    @property
    def description(self) -> str:
        return f"meshed skin, {self.across:.0f} mm across"

    def cell_width(self, expander: Expander) -> float:
        plan = self._underside_in_plan(self._sheet.mesh)
        over = max(int(encloses(self.outline(expander), plan).sum()), 1)
        over *= 3 if self._sheet.mesh.shape == "tetrahedron" else 1
        return np.sqrt(expander.footprint.area / over) / 2 ** (self.level.refinements or 0)

    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        mesh = self.mesh
        held = map(mesh.nodes_of, [SIDES] if self.skin.fixed is None else self.skin.fixed)
        underside = mesh.corners_of(mesh.surfaces[UNDERSIDE])
        lifts = np.ones(len(underside), bool)
        if self.has_pockets:
            plan = self._underside_in_plan(mesh)
            lifts = np.any([encloses(self.outline(each), plan) for each in self.expanders], axis=0)
        fixed = np.concatenate([*held, underside[~lifts].ravel()])
        free = lifts & ~np.isin(underside, fixed).all(axis=1)
        return np.isin(numbers, fixed), np.isin(numbers, underside[free])

    def factors(self, cells: Indices) -> tuple[Array, Array]:
        stiffness, growth_rate = np.ones((2, len(self.mesh.cells)))
        for name, region in self.skin.regions.items():
            stiffness[self.mesh.regions[name]] *= region.stiffness_factor
            growth_rate[self.mesh.regions[name]] *= region.rate_factor
        return stiffness[cells], growth_rate[cells]

    def normals(self, numbers: Indices) -> Array:
        return self.patch.normals(self.frame.local(self.mesh.points[numbers])[:, :2])

    def under_skin(self, plan: Array, depths: Array | float) -> Array:
        return self.patch.below(plan, depths)

    def in_skin(self, plan: Array, depth: float) -> Array:
        top = replace(self.patch, heights=self._sheet.top)
        return top.below(plan, self.depth_inside(depth))

    def solved_nodes(self) -> tuple[float, int]:
        columns = len(self._sheet.mesh.surfaces[UNDERSIDE]) * 4 ** (self.level.refinements or 0)
        columns *= 3 if self._sheet.mesh.shape == "tetrahedron" else 1
        return columns, round(self._cell_count / columns) + 1

    def faults(self) -> Iterator[Fault]:
        assert self.skin.mesh
        given = mesh_in(self.skin.mesh)
        named = [
            *((("underside",), name, given.surfaces) for name in [self.skin.underside] if name),
            *((("regions", name), name, given.regions) for name in self.skin.regions),
        ]
        if unknown := [(key, name, known) for key, name, known in named if name not in known]:
            for key, name, known in unknown:
                yield (
                    ("skin", *key),
                    f"the mesh has no such group, {name!r}; {suggest(name, known)}",
                )
            return
        try:
            sides = self._sheet.mesh.surfaces[SIDES]
        except ValueError as error:
            yield ("skin", "mesh", "file"), f"{self.skin.mesh.file.path}: {error}"
            return
        for at, name in enumerate(self.skin.fixed or ()):
            try:
                given.nodes_of(name)
            except ValueError as error:
                yield ("skin", "fixed", at), str(error)
        if not self.has_pockets and not len(sides if self.skin.fixed is None else self.skin.fixed):
            yield ("skin", "fixed"), "nothing holds the skin; name a surface or a set of nodes"
        yield from super().faults()

    def fault_of_level(self) -> str | None:
        if self._cell_count > MOST_CELLS:
            return f"gives {self._cell_count:,} cells, and the limit is {MOST_CELLS:,}"
        return super().fault_of_level()

    @property
    def _sheet(self) -> Sheet:
        assert self.skin.mesh
        return _sheet_in(self.skin.mesh, self.skin.underside)

    @property
    def _cell_count(self) -> int:
        split = 4 if self._sheet.mesh.shape == "tetrahedron" else 1
        return len(self._sheet.mesh.cells) * split * 8 ** (self.level.refinements or 0)

    @cached_property
    def _middle(self) -> Array:
        return (self.patch.rim.min(axis=0) + self.patch.rim.max(axis=0)) / 2

    def _underside_in_plan(self, mesh: NamedMesh) -> Array:
        """The middle of each of its faces."""
        return self.frame.local(
            mesh.points[mesh.corners_of(mesh.surfaces[UNDERSIDE])].mean(axis=1)
        )[:, :2]
