"""Where things are: the skin's grid, the expander, the probes and the planes of symmetry."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.tables import Fault
from mechanobio.geometry.grid import Grid, graded_lines, grid_lines, halves_evenly
from mechanobio.geometry.symmetry import COINCIDENT, Symmetry
from mechanobio.models.expansion.settings import Expander, Level, Probes, Skin

_CELLS_OVER_EXPANDER = 6  # along each axis; a balloon pokes through between much fewer


@dataclass(frozen=True)
class Site:
    """The skin and the expander under it, before any mesh."""

    skin: Skin
    expander: Expander
    probes: Probes

    @property
    def centre(self) -> NDArray[np.float64]:
        """The middle of the expander, in plan."""
        return np.array(self.expander.centre or np.divide(self.skin.size, 2))

    @property
    def footprint(self) -> NDArray[np.float64]:
        """The expander's least and greatest coordinate, for x and then y."""
        return self.centre[:, None] + np.outer(self.expander.size, [-0.5, 0.5])

    @property
    def within_margin(self) -> NDArray[np.float64]:
        """Likewise for the part of the underside that is not fixed by the margin."""
        margin = self.skin.fixed_underside_margin
        return np.array([[margin, length - margin] for length in self.skin.size])

    @property
    def free_underside(self) -> NDArray[np.float64]:
        """Likewise for the part of the underside that can lift."""
        return self.footprint if self.expander.kind == "pocket" else self.within_margin

    @property
    def probe_points(self) -> NDArray[np.float64]:
        """By default there is one, over the expander's centre and half way through the skin."""
        plan = self.probes.in_plan()
        plan = self.centre[None] if plan is None else plan
        depth = self.skin.thickness / 2 if self.probes.depth is None else self.probes.depth
        return np.column_stack([plan, np.full(len(plan), self.skin.thickness - depth)])

    def faults(self) -> Iterator[Fault]:
        room = (
            "the skin inside its fixed margin" if self.skin.fixed_underside_margin else "the skin"
        )
        for axis, (low, high), (start, end) in zip(
            "xy", self.within_margin, self.footprint, strict=True
        ):
            if end - start > high - low + COINCIDENT:
                yield (
                    ("expander", "size"),
                    f"is {end - start:g} mm along {axis}, wider than {room} ({high - low:g} mm)",
                )
            elif start < low - COINCIDENT or end > high + COINCIDENT:
                yield (
                    ("expander", "centre"),
                    f"puts the expander from {axis} = {start:g} to {end:g} mm, "
                    f"beyond {room} ({low:g} to {high:g} mm)",
                )

        if (self.probes.depth or 0) > self.skin.thickness:
            yield (
                ("output", "probes", "depth"),
                f"is below the skin, which is {self.skin.thickness:g} mm thick",
            )
        if (plan := self.probes.in_plan()) is not None:
            outside = (plan < -COINCIDENT) | (plan > np.add(self.skin.size, COINCIDENT))
            for index in np.flatnonzero(outside.any(axis=1))[:1]:
                place = "({:g}, {:g}) mm".format(*plan[index])
                size = "{:g} x {:g} mm".format(*self.skin.size)
                yield ("output", "probes"), f"probe {index}, at {place}, is outside the {size} skin"


@dataclass(frozen=True)
class Layout:
    """A site meshed on one level."""

    site: Site
    level: Level
    use_symmetry: bool

    @cached_property
    def grid(self) -> Grid:
        """The whole skin. Lines follow the free underside's edges, and favour a small expander."""
        site, (*plan, layers) = self.site, self.level.cells
        lines = [
            graded_lines(length, cells, edges, focus, least=min(_CELLS_OVER_EXPANDER, cells // 3))
            for length, cells, edges, focus in zip(
                site.skin.size, plan, site.free_underside, site.footprint, strict=True
            )
        ]
        return Grid((*lines, grid_lines(site.skin.thickness, layers)))

    @property
    def cells_over_expander(self) -> NDArray[np.float64]:
        """Along x and y, counting parts of cells."""
        edges = [
            np.interp(ends, lines, np.arange(lines.size))
            for ends, lines in zip(self.site.footprint, self.grid.lines, strict=False)
        ]
        return np.diff(edges)[:, 0]

    @cached_property
    def symmetry(self) -> Symmetry:
        """The skin's middle planes that the expander, the grid and the material all share."""
        middles = np.divide(self.site.skin.size, 2)
        shared = [
            axis
            for axis in (0, 1)
            if abs(self.site.centre[axis] - middles[axis]) < COINCIDENT
            and halves_evenly(self.grid.lines[axis])
            and axis in self.site.skin.material.mirror_axes
        ]
        return Symmetry({axis: float(middles[axis]) for axis in shared if self.use_symmetry})

    @property
    def balloon_spacing(self) -> float:
        """The width of its cells. It is smooth, so they shrink more slowly than the skin's."""
        skin = (self.site.expander.size / self.cells_over_expander).max()
        return sqrt(skin * min(self.site.expander.size) / 9)

    @cached_property
    def balloon_box(self) -> Grid:
        assert self.site.expander.height is not None
        height, spacing = self.site.expander.height, self.balloon_spacing
        plan = [
            np.linspace(start, end, 2 * max(round((end - start) / spacing / 2), 2) + 1)
            for start, end in self.site.footprint
        ]
        return Grid((*plan, np.linspace(-height, 0, ceil(height / spacing) + 1)))
