"""The other tables of a tissue-expansion case. Lengths are in mm, and times in days."""

from collections.abc import Iterator
from math import prod
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt

from mechanobio.core.schedule import Schedule
from mechanobio.core.tables import Count, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Extent, Length, Unit
from mechanobio.mechanics.settings import MOST_CELLS, MOST_PROBES, Solver, Tolerance

ANIMATION, DEFLATED = "animation.gif", "deflated"
MOST_CELLS_ALONG = 100_000

type Point = tuple[Length, Length]


class Level(Table):
    """A flat sheet has `cells`, a scan a `spacing` and `layers`, and a mesh `refinements`."""

    cells: tuple[Count, Count, Count] | None = None
    spacing: Extent | None = None
    layers: Annotated[Count, Field(le=100)] = 2
    refinements: Annotated[StrictInt, Field(ge=0, le=8)] | None = None

    @property
    def cell_count(self) -> float:
        """On a scan or a mesh, in proportion only."""
        if self.cells:
            return prod(self.cells)
        return self.layers / self.spacing**2 if self.spacing else 8.0 ** (self.refinements or 0)

    def faults(self) -> Iterator[Fault]:
        if not self.cells:
            return
        if self.cell_count > MOST_CELLS or max(self.cells) > MOST_CELLS_ALONG:
            yield (
                ("cells",),
                f"the limit is {MOST_CELLS:,} cells, and {MOST_CELLS_ALONG:,} along one axis",
            )
        if min(self.cells[:2]) < 4:
            yield ("cells",), "needs at least 4 cells along x and y"


class ProbeLayout(Table):
    """A grid, numbered with x fastest, or a list of `points`. Depth is from the top surface."""

    first: Point | None = None
    spacing: Extent | None = None
    count: tuple[Count, Count] | None = None
    points: Annotated[tuple[Point, ...], Field(min_length=1, max_length=MOST_PROBES)] | None = None
    depth: Annotated[Length, NotNegative] | None = None

    def in_plan(self) -> NDArray[np.float64] | None:
        """The x and y of each probe, or None if the case places none."""
        if self.first and self.spacing and self.count:
            rows, columns = np.indices(self.count[::-1]).reshape(2, -1)
            return self.first + self.spacing * np.column_stack([columns, rows])
        return np.array(self.points) if self.points else None

    def faults(self) -> Iterator[Fault]:
        grid = {"first": self.first, "spacing": self.spacing, "count": self.count}
        if any(grid.values()) and self.points:
            yield ("points",), "give them or a grid (first, spacing, count), not both"
        elif any(grid.values()):
            yield from (
                ((key,), "missing; a grid of probes needs it") for key in grid if not grid[key]
            )
        if self.count and self.count[0] * self.count[1] > MOST_PROBES:
            yield ("count",), f"the limit is {MOST_PROBES:,} probes"


class Output(Schedule):
    probes: ProbeLayout = ProbeLayout()
    wanted_gain: Annotated[float, Unit("mm^2"), Positive] | None = None
    deflate: StrictBool = False
    animation: StrictBool = False


class ExpansionSolver(Solver):
    symmetry: StrictBool = True
    tolerance: Tolerance = 2e-5
