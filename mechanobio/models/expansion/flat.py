"""A flat rectangle of skin, on a grid that each rank makes its own share of."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.tables import Fault
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.symmetry import COINCIDENT, Symmetry
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.geometry.grid import Grid, graded_lines, grid_lines, halves_evenly
from mechanobio.models.expansion.layout import Layout

_CELLS_OVER_EXPANDER = 6  # along each axis; a balloon pokes through between much fewer


class FlatLayout(Layout):
    @property
    def frame(self) -> CoordinateFrame:
        return CoordinateFrame(np.zeros(3), np.eye(3))

    @cached_property
    def symmetry(self) -> Symmetry:
        """The skin's middle planes that a single expander, the grid and the material all share."""
        (expander, *others), middles = self.expanders, self._size / 2
        shared = [
            axis
            for axis in sorted(expander.footprint.mirror_axes & self.skin.material.mirror_axes)
            if abs(self.centre(expander)[axis] - middles[axis]) < COINCIDENT
            and halves_evenly(self.grid.lines[axis])
        ]
        used = self.use_symmetry and not others
        return Symmetry({axis: float(middles[axis]) for axis in shared if used})

    @property
    def description(self) -> str:
        return "{:g} \N{MULTIPLICATION SIGN} {:g} mm of skin".format(*self._size)

    @cached_property
    def grid(self) -> Grid:
        """The whole skin. Lines follow the free underside's edges, and favour a small expander."""
        assert self.level.cells
        *plan, layers = self.level.cells
        edges, around = (
            np.hstack(self._free_undersides),
            np.hstack(list(map(self._around, self.expanders))),
        )
        lines = [
            graded_lines(
                length,
                cells,
                through,
                np.sort(ends)[[0, -1]],
                min(_CELLS_OVER_EXPANDER, cells // 3),
            )
            for length, cells, through, ends in zip(self._size, plan, edges, around, strict=True)
        ]
        return Grid((*lines, grid_lines(self.thickness, layers)))

    def centre(self, expander: Expander) -> Array:
        return np.array(expander.centre or self._size / 2)

    def in_plan(self, expander: Expander, offsets: Array) -> Array:
        return self.centre(expander) + offsets

    def cell_width(self, expander: Expander) -> float:
        return (np.diff(self._around(expander))[:, 0] / self._cells_over(expander)).max()

    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        grid = self.grid.part(self.symmetry)
        return grid.points(share(grid.node_count)), grid.cells(share(grid.cell_count))

    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        below = points[:, 2] < COINCIDENT
        on_sides = ~_within(points, np.outer(self._size, [0, 1]), -COINCIDENT)
        inside, on_or_inside = (
            np.any([_within(points, box, slack) for box in self._free_undersides], axis=0)
            for slack in (-COINCIDENT, COINCIDENT)
        )
        return on_sides | (below & ~inside), below & on_or_inside

    def lattice(self, points: Array, numbers: Indices) -> tuple[Array, Array]:
        grid = self.grid.part(self.symmetry)
        return grid.indices(numbers), np.array([np.median(np.diff(each)) for each in grid.lines])

    def under_skin(self, plan: Array, depths: Array | float) -> Array:
        return np.column_stack([plan, np.broadcast_to(-depths, len(plan))])

    def in_skin(self, plan: Array, depth: float) -> Array:
        return self.under_skin(plan, depth - self.thickness)

    def facts(self) -> dict[str, str]:
        solved = self.grid.part(self.symmetry)
        return {
            "cells": f"{self.grid.cell_count:,} hexahedra, {solved.cell_count:,} of them solved",
            "unknowns": f"about {3 * solved.node_count:,}",
            "expander": " and ".join(
                "{:.0f} x {:.0f}".format(*self._cells_over(each)) for each in self.expanders
            )
            + " cells lie over it",
            "symmetry": str(self.symmetry),
            "quality": f"right angles, aspect ratio up to {self.grid.worst_aspect_ratio:.1f}",
        }

    def solved_nodes(self) -> tuple[float, int]:
        solved = self.grid.part(self.symmetry)
        return solved.node_count / solved.lines[2].size, solved.lines[2].size

    def faults(self) -> Iterator[Fault]:
        misplaced = [
            ((*key, place), cause)
            for key, expander in self.by_key.items()
            for place, cause in self._faults_of(expander)
        ]
        yield from misplaced or super().faults()
        if (plan := self.probes.in_plan()) is not None:
            outside = (plan < -COINCIDENT) | (plan > self._size + COINCIDENT)
            for index in np.flatnonzero(outside.any(axis=1))[:1]:
                place = "({:g}, {:g}) mm".format(*plan[index])
                size = "{:g} x {:g} mm".format(*self._size)
                yield ("output", "probes"), f"probe {index}, at {place}, is outside the {size} skin"

    def _faults_of(self, expander: Expander) -> Iterator[tuple[str, str]]:
        if len(self.centre(expander)) != 2:
            yield "centre", "should be an x and a y, on a flat sheet"
            return
        if expander.kind == "pocket" and (expander.shape != "rectangular" or expander.angle):
            yield "kind", "on a flat sheet, a pocket is a rectangle along the axes"
        room = (
            "the skin inside its fixed margin" if self.skin.fixed_underside_margin else "the skin"
        )
        for axis, (low, high), (start, end) in zip(
            "xy", self._within_margin, self._around(expander), strict=True
        ):
            if end - start > high - low + COINCIDENT:
                yield (
                    "size" if expander.size else "diameter",
                    f"is {end - start:g} mm along {axis}, wider than {room} ({high - low:g} mm)",
                )
            elif start < low - COINCIDENT or end > high + COINCIDENT:
                yield (
                    "centre",
                    f"puts the expander from {axis} = {start:g} to {end:g} mm, "
                    f"beyond {room} ({low:g} to {high:g} mm)",
                )

    @property
    def _size(self) -> Array:
        return np.array(self.skin.size)

    def _around(self, expander: Expander) -> Array:
        """Its least and greatest coordinate, for x and then y."""
        outline = self.outline(expander)
        return np.column_stack([outline.min(axis=0), outline.max(axis=0)])

    @property
    def _within_margin(self) -> Array:
        """Likewise for the part of the underside that is not fixed by the margin."""
        margin = self.skin.fixed_underside_margin
        return np.array([[margin, length - margin] for length in self._size])

    @property
    def _free_undersides(self) -> list[Array]:
        """Likewise for each part of the underside that can lift."""
        return (
            list(map(self._around, self.expanders)) if self.has_pockets else [self._within_margin]
        )

    def _cells_over(self, expander: Expander) -> Array:
        """Along x and y, counting parts of cells."""
        edges = [
            np.interp(ends, lines, np.arange(lines.size))
            for ends, lines in zip(self._around(expander), self.grid.lines, strict=False)
        ]
        return np.diff(edges)[:, 0]


def _within(points: Array, box: Array, slack: float) -> Mask:
    """Whether each point is, in plan, inside a rectangle that is widened by `slack`."""
    plan = points[:, :2]
    return ((plan > box[:, 0] - slack) & (plan < box[:, 1] + slack)).all(axis=1)
