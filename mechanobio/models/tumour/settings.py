"""The tables of a tumour case. Lengths are in µm, and probabilities for an hour."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from mechanobio.core.schedule import Schedule
from mechanobio.core.tables import AnySpelling, Count, Fault, NotNegative, Table
from mechanobio.core.units import Number, Unit
from mechanobio.models.tumour.cells import CellType

MOST_DAYS = 3650

Hourly = Annotated[float, Unit("/ hour"), Field(ge=0, le=1)]
Share = Annotated[Number, Field(ge=0, le=1)]
Ratio = Annotated[Number, Field(ge=0, le=10)]
Channel = Literal[CellType, "pdl1"]


class Tumour(Table):
    rings: Annotated[Count, Field(le=1000)]
    division_probability: Hourly = 1 / 35
    death_probability: Hourly = 1 / 240
    keep_dead: StrictBool | None = None


class Recruitment(Table):
    rate: Hourly
    ratio: Ratio


class TCells(Table):
    kill_probability: Hourly
    infiltration: Annotated[Number, Field(ge=0, le=3)]
    death_probability: Hourly = 1 / 72
    influence_radius: Annotated[float, Unit("um"), Field(ge=1, le=2000)] | None = None
    recruitment: Recruitment | None = None
    initial_ratio: Ratio = 0.0

    def faults(self) -> Iterator[Fault]:
        if not (self.recruitment or self.initial_ratio):
            yield (), "there would be none; give recruitment or initial_ratio"


class PdL1(Table):
    maximum: Share
    increment: Share


class Hypoxia(Table):
    radius: Annotated[float, Unit("um"), NotNegative]
    death_probability: Hourly


class Image(Table):
    channels: Annotated[tuple[Channel, ...], Field(min_length=1)] | None = None
    crop: Annotated[Literal["first", "all"], AnySpelling] = "first"

    def faults(self) -> Iterator[Fault]:
        if self.channels and len(set(self.channels)) < len(self.channels):
            yield ("channels",), "names one twice"


class Level(Table):
    substeps_a_force: Literal[1, 2, 5, 10] = 5


class Output(Schedule):
    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.times[-1] > MOST_DAYS:
            yield ("times",), f"the limit is {MOST_DAYS:,} days"
