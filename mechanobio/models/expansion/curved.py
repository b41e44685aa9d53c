"""What skin from a scan and skin from a mesh share: a smooth surface, and a whole mesh."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.tables import Fault
from mechanobio.core.text import written
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import X_FASTEST, NamedMesh
from mechanobio.geometry.polygons import encloses, spread_over
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.geometry.heights import HeightField
from mechanobio.models.expansion.geometry.patch import Patch
from mechanobio.models.expansion.layout import Layout

_BONE_SPANS = 30
_FEWEST_CELLS_ACROSS = 4  # an expander
_INSIDE = 0.03  # of the thickness: a probe on a curved face could fall outside the mesh


class CurvedLayout(Layout):
    @property
    @abstractmethod
    def patch(self) -> Patch: ...

    @property
    @abstractmethod
    def mesh(self) -> NamedMesh:
        """Of hexahedra with eight nodes. In a run, only rank 0 makes it."""

    @property
    @abstractmethod
    def rests_on_bone(self) -> bool: ...

    @abstractmethod
    def normals(self, numbers: Indices) -> Array:
        """At these nodes."""

    @property
    def frame(self) -> CoordinateFrame:
        return self.patch.frame

    def centre(self, expander: Expander) -> Array:
        if expander.centre is None:
            return self._middle
        given = np.array(expander.centre)
        return given if len(given) == 2 else self.frame.local(given)[:2]

    def in_plan(self, expander: Expander, offsets: Array) -> Array:
        """Lengths are kept in the plane that touches the skin at the expander's centre."""
        centre = self.centre(expander)
        (normal,) = self.patch.heights.normals(centre[None])
        along = np.cross([0, 1, 0], normal)
        along /= np.linalg.norm(along)
        return centre + offsets @ np.array([along, np.cross(normal, along)])[:, :2]

    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        points, cells = self.mesh.points, self.mesh.cells
        return points[share(len(points))], np.ascontiguousarray(
            cells[share(len(cells))][:, X_FASTEST]
        )

    def lattice(self, points: Array, numbers: Indices) -> tuple[Array, Array]:
        width, layers = min(map(self.cell_width, self.expanders)), self.solved_nodes()[1] - 1
        plan = self.frame.local(points)[:, :2] - self.patch.rim.min(axis=0) + self.thickness
        heights = np.clip(self.above_bone(points)[0] / self.thickness, 0, 1)
        places = np.column_stack([np.maximum(plan, 0) / width, heights * layers])
        return places, np.array([width, width, self.thickness / layers])

    def above_bone(self, points: Array) -> tuple[Array, Array]:
        """The points' distances from the underside at rest, and its normals there."""
        gaps, normals = self._bone.gaps(self.frame.local(points))
        return gaps, normals @ self.frame.axes

    def facts(self) -> dict[str, str]:
        axes = " and ".join(
            "({:.2f}, {:.2f}, {:.2f})".format(*axis + 0.0) for axis in self.frame.axes[:2].round(2)
        )
        return {
            "cells": f"{len(self.mesh.cells):,} hexahedra",
            "unknowns": f"about {self.mesh.points.size:,}",
            "plan": f"x and y are from {written(self.frame.origin)}, along {axes}",
            "quality": f"scaled Jacobians from {quality(self.mesh).min():.2f}",
        }

    def faults(self) -> Iterator[Fault]:
        for key, expander in self.by_key.items():
            outline = self.outline(expander)
            if (beyond := ~encloses(self.patch.rim, outline)).any():
                place = "({:.4g}, {:.4g}) mm in plan".format(*outline[beyond.argmax()])
                yield key, f"reaches beyond the {self.description}, at {place}"
        yield from super().faults()
        if (plan := self.probes.in_plan()) is not None:
            for index in np.flatnonzero(~encloses(self.patch.rim, plan))[:1]:
                place = "({:g}, {:g}) mm in plan".format(*plan[index])
                yield ("output", "probes"), f"probe {index}, at {place}, is outside the skin"

    def fault_of_level(self) -> str | None:
        for expander in self.expanders:
            if _FEWEST_CELLS_ACROSS * self.cell_width(expander) > expander.footprint.width:
                return f"should give at least {_FEWEST_CELLS_ACROSS} cells across an expander"
        return None

    def depth_inside(self, depth: float) -> float:
        return self.thickness * float(np.clip(depth / self.thickness, _INSIDE, 1 - _INSIDE))

    @property
    def across(self) -> float:
        return np.ptp(self.patch.rim, axis=0).max()

    @property
    def _middle(self) -> Array:
        return np.zeros(2)

    @cached_property
    def _bone(self) -> HeightField:
        underside = self.under_skin(spread_over(self.patch.rim, 70), 0)
        return HeightField(self.frame.local(underside), self.across / _BONE_SPANS)
