"""The table of one expander. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from math import radians
from typing import Annotated, Literal

from pydantic import Field

from mechanobio.core.schedule import MOST_TIMES, Moment, out_of_order
from mechanobio.core.tables import AnySpelling, Fault, Positive, Table
from mechanobio.core.units import Extent, Length, Stress, Unit, Volume
from mechanobio.models.expansion.geometry.footprint import Footprint

_KEYS_OF_SHAPE = {
    "rectangular": {"size"},
    "round": {"diameter"},
    "crescent": {"size", "bend_radius"},
}
_LONGEST_BEND = 3.5  # radians


class Wall(Table):
    thickness: Extent
    shear_modulus: Annotated[Stress, Positive]


class Fill(Table):
    """`after` and `add` count from the fill before, or from day 0 and the empty expander."""

    at: Moment | None = None
    after: Moment | None = None
    to: Annotated[Volume, Positive] | None = None
    add: Volume | None = None

    def faults(self) -> Iterator[Fault]:
        for one, other in (("at", "after"), ("to", "add")):
            if getattr(self, one) is None and getattr(self, other) is None:
                yield (one,), f"missing; give it or {other}"
            elif getattr(self, one) is not None and getattr(self, other) is not None:
                yield (other,), f"give it or {one}, not both"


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

    def schedule(self) -> list[tuple[float, float]]:
        """The time of each fill, and the volume after it."""
        time, volume, fills = 0.0, self.volume_at_rest, []
        for fill in self.fills:
            # Rounded as a case's own times are, so that an output can fall exactly on a fill.
            time = float(f"{time + (fill.after or 0):.14g}") if fill.at is None else fill.at
            volume = fill.to or volume + (fill.add or 0)
            fills.append((time, volume))
        return fills

    def faults(self) -> Iterator[Fault]:
        for key in ("size", "diameter", "bend_radius"):
            if key in _KEYS_OF_SHAPE[self.shape] and not getattr(self, key):
                yield (key,), f"missing; a {self.shape} expander needs it"
            elif key not in _KEYS_OF_SHAPE[self.shape] and getattr(self, key):
                yield (key,), f"is not for a {self.shape} expander"
        least = max(self.size[0] / _LONGEST_BEND, self.size[1]) if self.size else 0
        if self.bend_radius and self.bend_radius < least:
            yield (
                ("bend_radius",),
                f"should be at least {least:.3g} mm, for a crescent of this size",
            )
        for key in ("height", "wall"):
            if self.kind == "balloon" and getattr(self, key) is None:
                yield (key,), "missing; a balloon needs it"
        times, volumes = zip(*self.schedule(), strict=True)
        for (_, index), cause in out_of_order(times, ("fills",)):
            yield ("fills", index, "after" if self.fills[int(index)].at is None else "at"), cause
        for index, (fill, volume) in enumerate(zip(self.fills, volumes, strict=True)):
            if volume <= self.volume_at_rest:
                held = f"the {self.volume_at_rest / 1000:g} mL that the {self.kind} holds at rest"
                if fill.to:
                    yield ("fills", index, "to"), f"should be more than {held}"
                else:
                    yield ("fills", index, "add"), f"should leave more than {held}"
