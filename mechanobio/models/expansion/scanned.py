"""Skin under a scanned surface."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
from scipy.interpolate import LinearNDInterpolator

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.tables import Fault
from mechanobio.core.text import written
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.geometry.polygons import spread_over, unshared_edges
from mechanobio.geometry.surface import Surface, read_surface
from mechanobio.mechanics.settings import MOST_CELLS
from mechanobio.models.expansion.curved import CurvedLayout
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.geometry.patch import Patch, round_patch, whole_patch
from mechanobio.models.expansion.skin import RoundPatch, SurfaceFile

_LEAST_AREA = 0.25  # of the top's, that the underside has to keep


@lru_cache(maxsize=2)
def _surface_in(source: SurfaceFile) -> Surface:
    """Cached, because a study validates its case for every run."""
    return read_surface(source.file.path, source.unit)


@lru_cache(maxsize=4)
def _patch_of(source: SurfaceFile, chosen: RoundPatch | None) -> Patch:
    surface = _surface_in(source)
    if chosen is None:
        return whole_patch(surface, source.smoothing)
    return round_patch(surface, np.array(chosen.centre), chosen.radius, source.smoothing)


class ScannedLayout(CurvedLayout):
    """Nodes are numbered from the underside up, in a column at each point of a mesh in plan."""

    @property
    def patch(self) -> Patch:
        assert self.skin.surface
        return _patch_of(self.skin.surface, self.skin.patch)

    @cached_property
    def mesh(self) -> NamedMesh:
        (plan, quads, _), layers = self._plan, self.level.layers
        depths = np.tile(np.linspace(self.thickness, 0, layers + 1), len(plan))
        points = self.patch.below(plan.repeat(layers + 1, axis=0), depths)
        lowest = (layers + 1) * quads[:, None] + np.arange(layers)[:, None]
        cells = np.concatenate([lowest, lowest + 1], axis=-1).reshape(-1, 8)
        return NamedMesh(points, "hexahedron", cells, {}, {})

    @property
    def rests_on_bone(self) -> bool:
        return self.skin.bone is not False

    @property
    def description(self) -> str:
        return f"scanned patch, {self.across:.0f} mm across"

    def cell_width(self, expander: Expander) -> float:
        return self._spacing

    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        _, quads, in_pockets = self._plan
        column, layer = np.divmod(numbers, self.level.layers + 1)
        fixed, below = np.isin(column, unshared_edges(quads)), layer == 0
        if not self.has_pockets:
            return fixed, below
        attached = np.isin(column, quads[~in_pockets])
        return fixed | (below & attached), below & np.isin(column, quads[in_pockets])

    def normals(self, numbers: Indices) -> Array:
        return self.patch.normals(self._plan[0][numbers // (self.level.layers + 1)])

    def under_skin(self, plan: Array, depths: Array | float) -> Array:
        return self.patch.below(plan, self.thickness + depths)

    def in_skin(self, plan: Array, depth: float) -> Array:
        at_nodes = self.patch.below(self._plan[0], self.depth_inside(depth))
        return LinearNDInterpolator(self._plan[0], at_nodes, fill_value=np.inf)(plan)

    def solved_nodes(self) -> tuple[float, int]:
        return np.ptp(self.patch.rim, axis=0).prod() / self._spacing**2, self.level.layers + 1

    def faults(self) -> Iterator[Fault]:
        assert self.skin.surface
        try:
            extent = np.ptp(_surface_in(self.skin.surface).bounds, axis=0).max()
        except ValueError as error:
            yield ("skin", "surface", "file"), str(error)
            return
        if not self._narrowest < extent < 100 * self._narrowest:
            cause = f"makes it {extent:.3g} mm across, for an expander of {self._narrowest:g} mm"
            yield ("skin", "surface", "unit"), cause
            return
        try:
            yield from self._folds(self.patch)
        except ValueError as error:
            yield ("skin", "patch"), str(error)
            return
        yield from super().faults()

    def fault_of_level(self) -> str | None:
        if self.solved_nodes()[0] * self.level.layers > MOST_CELLS:
            return f"gives more than the limit of {MOST_CELLS:,} cells, on the {self.description}"
        return super().fault_of_level()

    def _folds(self, patch: Patch) -> Iterator[Fault]:
        least, place = _least_area(patch, self.thickness)
        if least < _LEAST_AREA:
            cause = f"folds the skin over itself at {place}, where the surface curves too tightly"
            yield ("skin", "thickness"), cause

    @property
    def _spacing(self) -> float:
        assert self.level.spacing
        return self.level.spacing

    @property
    def _narrowest(self) -> float:
        return min(each.footprint.width for each in self.expanders)

    @cached_property
    def _plan(self) -> tuple[Array, Indices, Mask]:
        from mechanobio.models.expansion.geometry.quadrangulation import quadrangulate  # loads gmsh

        pockets = list(map(self.outline, self.expanders)) if self.has_pockets else []
        return quadrangulate(self.patch.rim, pockets, self._spacing)


@lru_cache(maxsize=4)
def _least_area(patch: Patch, thickness: float) -> tuple[float, str]:
    """The least ratio of the underside's area to the top's, and where it is."""
    plan, step = spread_over(patch.rim, 70), 1e-3 * thickness

    def area(depth: float) -> Array:
        here, along, across = (patch.below(plan + each, depth) for each in step * np.eye(3, 2, -1))
        return np.sum(np.cross(along - here, across - here) * patch.normals(plan), axis=1)

    # Also at intermediate depths, because a sharp peak can invert twice.
    left = np.min([area(share * thickness) for share in (0.25, 0.5, 0.75, 1)], axis=0) / area(0)
    return left.min(), written(patch.below(plan[[left.argmin()]], 0)[0])
