"""Skin under a scanned surface, on the bone that its underside rests on."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

import numpy as np
from matplotlib.path import Path
from scipy.interpolate import LinearNDInterpolator

from mechanobio.core.tables import Fault
from mechanobio.geometry.frame import Frame, written
from mechanobio.geometry.heights import Heights
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.geometry.patch import Patch, round_patch, whole_patch
from mechanobio.geometry.surface import Surface, read_surface
from mechanobio.geometry.symmetry import Symmetry
from mechanobio.models.expansion.layout import Array, CurvedLayout, Indices, Mask
from mechanobio.models.expansion.settings import MOST_CELLS, RoundPatch, SurfaceFile

_FEWEST_CELLS_ACROSS = 4  # the expander
_LEAST_AREA = 0.25  # of the top's, that the underside has to keep
_INSIDE = 0.03  # of the thickness: a probe on a curved face could fall outside the mesh


@lru_cache(maxsize=2)
def _surface_in(source: SurfaceFile) -> Surface:
    """A study validates its case for every run."""
    return read_surface(source.file.path, source.unit)


@lru_cache(maxsize=4)
def _patch_of(source: SurfaceFile, chosen: RoundPatch | None) -> Patch:
    if chosen is None:
        return whole_patch(_surface_in(source), source.smoothing)
    return round_patch(
        _surface_in(source), np.array(chosen.centre), chosen.radius, source.smoothing
    )


class ScannedLayout(CurvedLayout):
    """Nodes are numbered from the underside up, in a column at each point of a mesh in plan."""

    @property
    def patch(self) -> Patch:
        assert self.skin.surface
        return _patch_of(self.skin.surface, self.skin.patch)

    @property
    def frame(self) -> Frame:
        return self.patch.frame

    @property
    def centre(self) -> Array:
        given = np.array(self.expander.centre or (0.0, 0.0))
        return given if len(given) == 2 else self.frame.local(given)[:2]

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry()

    @property
    def cell_width(self) -> float:
        assert self.level.spacing
        return self.level.spacing

    @property
    def description(self) -> str:
        return f"scanned skin, {np.ptp(self.patch.rim, axis=0).max():.0f} mm across"

    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        points, cells = self._mesh
        return points[share(len(points))], cells[share(len(cells))]

    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        _, quads, in_pocket = self._plan
        column, layer = np.divmod(numbers, self.level.layers + 1)
        edges = np.sort(quads[:, [[0, 1], [1, 3], [3, 2], [2, 0]]].reshape(-1, 2))
        edges, uses = np.unique(edges, axis=0, return_counts=True)
        fixed, below = np.isin(column, edges[uses == 1]), layer == 0
        if self.expander.kind == "balloon":
            return fixed, below
        attached = np.isin(column, np.delete(quads, in_pocket, axis=0))
        return fixed | (below & attached), below & np.isin(column, quads[in_pocket])

    def normals(self, numbers: Indices) -> Array:
        return self.patch.normals(self._plan[0][numbers // (self.level.layers + 1)])

    def above_bone(self, points: Array) -> tuple[Array, Array]:
        gaps, normals = self._bone.gaps(self.frame.local(points))
        return gaps, normals @ self.frame.axes

    def under_skin(self, offsets: Array, depths: Array) -> Array:
        return self.patch.below(self._in_plan(offsets), self.skin.thickness + depths)

    def in_skin(self, plan: Array, depth: float) -> Array:
        share = np.clip(depth / self.skin.thickness, _INSIDE, 1 - _INSIDE)
        at_nodes = self.patch.below(self._plan[0], share * self.skin.thickness)
        return LinearNDInterpolator(self._plan[0], at_nodes)(plan)

    def facts(self) -> dict[str, str]:
        points, cells = self._mesh
        whole = NamedMesh(points, "hexahedron", cells[:, [0, 1, 3, 2, 4, 5, 7, 6]], {}, {})
        axes = ", ".join("({:.2f}, {:.2f}, {:.2f})".format(*axis) for axis in self.frame.axes[:2])
        return {
            "cells": f"{len(cells):,} hexahedra",
            "unknowns": f"about {3 * len(points):,}",
            "plan": f"from {written(self.frame.origin)}, along {axes}",
            "quality": f"scaled Jacobians from {quality(whole).min():.2f}",
        }

    def solved_nodes(self) -> tuple[float, int]:
        return np.ptp(self.patch.rim, axis=0).prod() / self.cell_width**2, self.level.layers + 1

    def faults(self) -> Iterator[Fault]:
        assert self.skin.surface
        try:
            surface = _surface_in(self.skin.surface)
        except ValueError as error:
            yield ("skin", "surface", "file"), str(error)
            return
        extent, width = np.ptp(surface.bounds, axis=0).max(), self.expander.footprint.width
        if not width < extent < 1000 * width:
            cause = f"makes the surface {extent:.3g} mm across, for an expander of {width:g} mm"
            yield ("skin", "surface", "unit"), cause
            return
        try:
            rim = Path(self.patch.rim)
        except ValueError as error:
            yield ("skin", "patch"), str(error)
            return
        if not rim.contains_points(self._outline).all():
            place = self.patch.below(self._outline[~rim.contains_points(self._outline)], 0)[0]
            yield ("expander",), f"reaches beyond the patch, at {written(place)}"
        yield from self._folds()
        yield from super().faults()
        if (plan := self.probes.in_plan()) is not None:
            for index in np.flatnonzero(~rim.contains_points(plan))[:1]:
                cause = "probe {}, at ({:g}, {:g}) mm from the patch's centre, is outside it"
                yield ("output", "probes"), cause.format(index, *plan[index])

    def fault_of_level(self) -> str | None:
        if self.cell_width * _FEWEST_CELLS_ACROSS > self.expander.footprint.width:
            return f"should give at least {_FEWEST_CELLS_ACROSS} cells across the expander"
        if self.solved_nodes()[0] * self.level.layers > MOST_CELLS:
            return f"gives more than the limit of {MOST_CELLS:,} cells, on {self.description}"
        return None

    def _folds(self) -> Iterator[Fault]:
        """Thickening squeezes the underside where the surface is convex."""
        plan, step = self._samples_in_plan, 1e-3 * self.skin.thickness

        def area(depth: float) -> Array:
            here, *beside = (
                self.patch.below(plan + each, depth) for each in ([0, 0], [step, 0], [0, step])
            )
            return np.sum(
                np.cross(beside[0] - here, beside[1] - here) * self.patch.normals(plan), axis=1
            )

        # Half way too, because a sharp peak turns over twice.
        left = np.min(
            [area(share * self.skin.thickness) for share in (0.25, 0.5, 1)], axis=0
        ) / area(0)
        if left.min() < _LEAST_AREA:
            place = written(self.patch.below(plan[[left.argmin()]], 0)[0])
            yield (
                ("skin", "thickness"),
                f"folds the skin over itself at {place}, where the surface curves too tightly",
            )

    @cached_property
    def _samples_in_plan(self) -> Array:
        rim = self.patch.rim
        grid = np.stack(
            np.meshgrid(*np.linspace(rim.min(axis=0), rim.max(axis=0), 70).T), -1
        ).reshape(-1, 2)
        return np.vstack([grid[Path(rim).contains_points(grid)], rim])

    @cached_property
    def _bone(self) -> Heights:
        assert self.skin.surface
        underside = self.patch.below(self._samples_in_plan, self.skin.thickness)
        return Heights(self.frame.local(underside), self.skin.surface.smoothing / 2)

    @cached_property
    def _outline(self) -> Array:
        return self._in_plan(self.expander.footprint.outline())

    def _in_plan(self, offsets: Array) -> Array:
        """Lengths are kept in the plane that touches the skin at the expander's centre."""
        (normal,) = self.patch.heights.normals(self.centre[None])
        along = np.cross([0, 1, 0], normal)
        along /= np.linalg.norm(along)
        return self.centre + offsets @ np.array([along, np.cross(normal, along)])[:, :2]

    @cached_property
    def _plan(self) -> tuple[Array, Indices, Indices]:
        from mechanobio.geometry.quadrangulation import quadrangulate  # loads gmsh

        pocket = self._outline if self.expander.kind == "pocket" else None
        return quadrangulate(self.patch.rim, pocket, self.cell_width)

    @cached_property
    def _mesh(self) -> tuple[Array, Indices]:
        (plan, quads, _), layers = self._plan, self.level.layers
        depths = np.linspace(self.skin.thickness, 0, layers + 1)
        points = self.patch.below(plan.repeat(layers + 1, axis=0), np.tile(depths, len(plan)))
        lowest = (layers + 1) * quads[:, None] + np.arange(layers)[:, None]
        return points, np.concatenate([lowest, lowest + 1], axis=-1).reshape(-1, 8)
