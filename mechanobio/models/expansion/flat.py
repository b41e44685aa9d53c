"""A flat rectangle of skin, on a grid that each rank makes its own share of."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mechanobio.core.tables import Fault
from mechanobio.geometry.frame import Frame
from mechanobio.geometry.grid import Grid, graded_lines, grid_lines, halves_evenly
from mechanobio.geometry.symmetry import COINCIDENT, Symmetry
from mechanobio.models.expansion.layout import Array, Indices, Layout, Mask

_CELLS_OVER_EXPANDER = 6  # along each axis; a balloon pokes through between much fewer


class FlatLayout(Layout):
    @property
    def frame(self) -> Frame:
        return Frame(np.zeros(3), np.eye(3))

    @property
    def centre(self) -> Array:
        return np.array(self.expander.centre or self._size / 2)

    @cached_property
    def symmetry(self) -> Symmetry:
        """The skin's middle planes that the expander, the grid and the material all share."""
        middles = self._size / 2
        shared = [
            axis
            for axis in sorted(self.expander.footprint.mirror_axes)
            if abs(self.centre[axis] - middles[axis]) < COINCIDENT
            and halves_evenly(self.grid.lines[axis])
            and axis in self.skin.material.mirror_axes
        ]
        return Symmetry({axis: float(middles[axis]) for axis in shared if self.use_symmetry})

    @property
    def cell_width(self) -> float:
        return (np.diff(self._around_expander)[:, 0] / self._cells_over_expander).max()

    @property
    def description(self) -> str:
        return "{:g} \N{MULTIPLICATION SIGN} {:g} mm of skin".format(*self._size)

    @cached_property
    def grid(self) -> Grid:
        """The whole skin. Lines follow the free underside's edges, and favour a small expander."""
        assert self.level.cells
        *plan, layers = self.level.cells
        lines = [
            graded_lines(length, cells, edges, focus, least=min(_CELLS_OVER_EXPANDER, cells // 3))
            for length, cells, edges, focus in zip(
                self._size, plan, self._free_underside, self._around_expander, strict=True
            )
        ]
        return Grid((*lines, grid_lines(self.skin.thickness, layers)))

    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        grid = self.grid.part(self.symmetry)
        return grid.points(share(grid.node_count)), grid.cells(share(grid.cell_count))

    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        below = points[:, 2] < COINCIDENT
        on_sides = ~_within(points, np.outer(self._size, [0, 1]), -COINCIDENT)
        held_below = below & ~_within(points, self._free_underside, -COINCIDENT)
        return on_sides | held_below, below & _within(points, self._free_underside, COINCIDENT)

    def under_skin(self, offsets: Array, depths: Array) -> Array:
        return np.column_stack([self.centre + offsets, -depths])

    def in_skin(self, plan: Array, depth: float) -> Array:
        return np.column_stack([plan, np.full(len(plan), self.skin.thickness - depth)])

    def facts(self) -> dict[str, str]:
        solved = self.grid.part(self.symmetry)
        return {
            "cells": f"{self.grid.cell_count:,} hexahedra, {solved.cell_count:,} of them solved",
            "unknowns": f"about {3 * solved.node_count:,}",
            "expander": "{:.0f} x {:.0f} cells lie over it".format(*self._cells_over_expander),
            "symmetry": str(self.symmetry),
            "quality": f"right angles, aspect ratio up to {self.grid.worst_aspect_ratio:.1f}",
        }

    def solved_nodes(self) -> tuple[float, int]:
        solved = self.grid.part(self.symmetry)
        return solved.node_count / solved.lines[2].size, solved.lines[2].size

    def faults(self) -> Iterator[Fault]:
        expander = self.expander
        if len(self.centre) != 2:
            yield ("expander", "centre"), "should be an x and a y, on a flat sheet"
            return
        if expander.kind == "pocket" and (expander.shape != "rectangular" or expander.angle):
            yield ("expander", "kind"), "on a flat sheet, a pocket is a rectangle along the axes"
        room = (
            "the skin inside its fixed margin" if self.skin.fixed_underside_margin else "the skin"
        )
        for axis, (low, high), (start, end) in zip(
            "xy", self._within_margin, self._around_expander, strict=True
        ):
            if end - start > high - low + COINCIDENT:
                yield (
                    ("expander", "size" if expander.size else "diameter"),
                    f"is {end - start:g} mm along {axis}, wider than {room} ({high - low:g} mm)",
                )
            elif start < low - COINCIDENT or end > high + COINCIDENT:
                yield (
                    ("expander", "centre"),
                    f"puts the expander from {axis} = {start:g} to {end:g} mm, "
                    f"beyond {room} ({low:g} to {high:g} mm)",
                )

        yield from super().faults()
        if (plan := self.probes.in_plan()) is not None:
            outside = (plan < -COINCIDENT) | (plan > self._size + COINCIDENT)
            for index in np.flatnonzero(outside.any(axis=1))[:1]:
                place = "({:g}, {:g}) mm".format(*plan[index])
                size = "{:g} x {:g} mm".format(*self._size)
                yield ("output", "probes"), f"probe {index}, at {place}, is outside the {size} skin"

    @property
    def _size(self) -> Array:
        return np.array(self.skin.size)

    @cached_property
    def _around_expander(self) -> Array:
        """Its least and greatest coordinate, for x and then y."""
        outline = self.centre + self.expander.footprint.outline()
        return np.column_stack([outline.min(axis=0), outline.max(axis=0)])

    @property
    def _within_margin(self) -> Array:
        """Likewise for the part of the underside that is not fixed by the margin."""
        margin = self.skin.fixed_underside_margin
        return np.array([[margin, length - margin] for length in self._size])

    @property
    def _free_underside(self) -> Array:
        """Likewise for the part of the underside that can lift."""
        return self._around_expander if self.expander.kind == "pocket" else self._within_margin

    @property
    def _cells_over_expander(self) -> Array:
        """Along x and y, counting parts of cells."""
        edges = [
            np.interp(ends, lines, np.arange(lines.size))
            for ends, lines in zip(self._around_expander, self.grid.lines, strict=False)
        ]
        return np.diff(edges)[:, 0]


def _within(points: Array, box: Array, slack: float) -> Mask:
    """Whether each point is, in plan, inside a rectangle that is widened by `slack`."""
    plan = points[:, :2]
    return ((plan > box[:, 0] - slack) & (plan < box[:, 1] + slack)).all(axis=1)
