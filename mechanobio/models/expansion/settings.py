"""The tables of a tissue-expansion case. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, StrictBool

from mechanobio.core.schedule import MOST_TIMES, Moment, Schedule, out_of_order
from mechanobio.core.tables import AnySpelling, Count, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Extent, Length, Number, Stress, Time, Volume
from mechanobio.mechanics.energies import StrainEnergy
from mechanobio.mechanics.growth_laws import GrowthLaw

MOST_CELLS = 20_000_000
MOST_CELLS_ALONG = 100_000
MOST_PROBES = 100_000

type Point = tuple[Length, Length]


class Skin(Table):
    """A flat sheet from the origin, with its underside at z = 0. Its side faces are fixed."""

    size: tuple[Extent, Extent]
    thickness: Extent
    fixed_underside_margin: Annotated[Length, NotNegative] = 0.0
    material: Annotated[StrainEnergy, BeforeValidator(StrainEnergy.from_table)]
    growth: Annotated[GrowthLaw, BeforeValidator(GrowthLaw.from_table)]

    def faults(self) -> Iterator[Fault]:
        if 2 * self.fixed_underside_margin >= min(self.size):
            yield ("fixed_underside_margin",), "leaves none of the underside free"


class Wall(Table):
    thickness: Extent
    shear_modulus: Annotated[Stress, Positive]


class Fill(Table):
    at: Moment
    to: Annotated[Volume, Positive]


class Expander(Table):
    kind: Annotated[Literal["balloon", "pocket"], AnySpelling]
    shape: Annotated[Literal["rectangular"], AnySpelling] = "rectangular"
    size: tuple[Extent, Extent]
    centre: Point | None = None
    height: Extent | None = None
    wall: Wall | None = None
    fills: Annotated[tuple[Fill, ...], Field(min_length=1, max_length=MOST_TIMES)]

    @property
    def volume_at_rest(self) -> float:
        return (
            self.size[0] * self.size[1] * self.height
            if self.kind == "balloon" and self.height
            else 0.0
        )

    def faults(self) -> Iterator[Fault]:
        for key in ("height", "wall"):
            if self.kind == "balloon" and getattr(self, key) is None:
                yield (key,), "missing; a balloon needs it"
        yield from out_of_order([fill.at for fill in self.fills], ("fills",), ("at",))
        for index, fill in enumerate(self.fills):
            if fill.to <= self.volume_at_rest:
                held = f"{self.volume_at_rest / 1000:g} mL"
                yield (
                    ("fills", index, "to"),
                    f"should be more than the {held} that the balloon holds at rest",
                )


class Level(Table):
    cells: tuple[Count, Count, Count]

    @property
    def cell_count(self) -> int:
        return self.cells[0] * self.cells[1] * self.cells[2]

    def faults(self) -> Iterator[Fault]:
        if self.cell_count > MOST_CELLS or max(self.cells) > MOST_CELLS_ALONG:
            yield (
                ("cells",),
                f"the limit is {MOST_CELLS:,} cells, and {MOST_CELLS_ALONG:,} along one axis",
            )
        if min(self.cells[:2]) < 4:
            yield ("cells",), "needs at least 4 cells along x and y"


class Probes(Table):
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
    probes: Probes = Probes()


class Solver(Table):
    symmetry: StrictBool = True
    scheme: Annotated[Literal["trapezoidal", "backward-euler"], AnySpelling] = "trapezoidal"
    time_step: Annotated[Time, Positive] | None = None
    step_tolerance: Annotated[Number, Field(ge=1e-8, le=1)] = 5e-3
    tolerance: Annotated[Number, Field(ge=1e-12, le=1e-2)] = 2e-5
    linear_solver: Annotated[Literal["auto", "mumps"], AnySpelling] = "auto"
