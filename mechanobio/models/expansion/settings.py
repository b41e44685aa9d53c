"""The tables of a tissue-expansion case. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from math import prod, radians
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, StrictBool

from mechanobio.core.input_files import File, LengthUnit
from mechanobio.core.schedule import MOST_TIMES, Moment, Schedule, out_of_order
from mechanobio.core.tables import AnySpelling, Count, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Extent, Length, Number, Stress, Time, Unit, Volume
from mechanobio.geometry.footprint import Footprint
from mechanobio.mechanics.energies import StrainEnergy
from mechanobio.mechanics.growth_laws import GrowthLaw

MOST_CELLS = 20_000_000
MOST_CELLS_ALONG = 100_000
MOST_PROBES = 100_000

type Point = tuple[Length, Length]


class SurfaceFile(Table):
    file: File
    unit: LengthUnit
    smoothing: Extent = 8.0


class RoundPatch(Table):
    centre: tuple[Length, Length, Length]
    radius: Extent


class Skin(Table):
    """A flat sheet from the origin with its underside at z = 0, or a layer under a scan.

    Its side faces are fixed.
    """

    size: tuple[Extent, Extent] | None = None
    surface: SurfaceFile | None = None
    patch: RoundPatch | None = None
    thickness: Extent
    fixed_underside_margin: Annotated[Length, NotNegative] = 0.0
    material: Annotated[StrainEnergy, BeforeValidator(StrainEnergy.from_table)]
    growth: Annotated[GrowthLaw, BeforeValidator(GrowthLaw.from_table)]

    def faults(self) -> Iterator[Fault]:
        if not (self.size or self.surface):
            yield ("size",), "missing; give it, or a scanned surface"
        elif self.size and self.surface:
            yield ("surface",), "give it or size, not both"
        elif self.size and self.patch:
            yield ("patch",), "is for a scanned surface"
        elif self.surface and self.fixed_underside_margin:
            yield ("fixed_underside_margin",), "is for a flat sheet"
        elif self.size and 2 * self.fixed_underside_margin >= min(self.size):
            yield ("fixed_underside_margin",), "leaves none of the underside free"


class Wall(Table):
    thickness: Extent
    shear_modulus: Annotated[Stress, Positive]


class Fill(Table):
    at: Moment
    to: Annotated[Volume, Positive]


class Expander(Table):
    kind: Annotated[Literal["balloon", "pocket"], AnySpelling]
    shape: Annotated[Literal["rectangular", "round", "crescent"], AnySpelling] = "rectangular"
    size: tuple[Extent, Extent] | None = None
    diameter: Extent | None = None
    bend_radius: Extent | None = None
    centre: Annotated[tuple[Length, ...], Field(min_length=2, max_length=3)] | None = None
    angle: Annotated[float, Unit("degree")] = 0.0
    height: Extent | None = None
    wall: Wall | None = None
    fills: Annotated[tuple[Fill, ...], Field(min_length=1, max_length=MOST_TIMES)]

    @property
    def footprint(self) -> Footprint:
        size = self.size or (self.diameter or 0, self.diameter or 0)
        return Footprint(size, self.shape != "rectangular", self.bend_radius, radians(self.angle))

    @property
    def volume_at_rest(self) -> float:
        return self.footprint.area * self.height if self.kind == "balloon" and self.height else 0.0

    def faults(self) -> Iterator[Fault]:
        needed = {
            "rectangular": {"size"},
            "round": {"diameter"},
            "crescent": {"size", "bend_radius"},
        }
        for key in ("size", "diameter", "bend_radius"):
            if key in needed[self.shape] and not getattr(self, key):
                yield (key,), f"missing; a {self.shape} expander needs it"
            elif key not in needed[self.shape] and getattr(self, key):
                yield (key,), f"is not for a {self.shape} expander"
        if (
            self.size
            and self.bend_radius
            and self.bend_radius < (least := max(self.size[0] / 3.5, self.size[1]))
        ):
            yield (
                ("bend_radius",),
                f"should be at least {least:.3g} mm, for a crescent of this size",
            )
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
    """A flat sheet has `cells`. A scan has a `spacing` and `layers`."""

    cells: tuple[Count, Count, Count] | None = None
    spacing: Extent | None = None
    layers: Annotated[Count, Field(le=100)] = 2

    @property
    def cell_count(self) -> float:
        """On a scan, in a square millimetre."""
        return prod(self.cells) if self.cells else self.layers / (self.spacing or 1) ** 2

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
