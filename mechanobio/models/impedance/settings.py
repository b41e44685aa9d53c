"""The tables of an impedance case. Lengths are in mm, times in s and conductivities in S/m."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from mechanobio.core.keys import Key
from mechanobio.core.schedule import MOST_TIMES, out_of_order
from mechanobio.core.tables import AnySpelling, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Extent, Number, Unit
from mechanobio.geometry.mesh_table import MeshFile, Name
from mechanobio.models.impedance.thorax import Thorax

MOST_MEASUREMENTS = 100_000

Seconds = Annotated[float, Unit("s")]
Waveform = Annotated[tuple[Number, ...], Field(min_length=3, max_length=MOST_TIMES)]
type Pair = tuple[Name, Name]


class Anatomy(Table):
    mesh: MeshFile | None = None
    thorax: Thorax | None = None

    def faults(self) -> Iterator[Fault]:
        if (self.mesh is None) == (self.thorax is None):
            yield (), "give exactly one of mesh and thorax"


class Tissue(Table):
    like: str | None = None
    conductivity: Annotated[float, Unit("S/m"), Field(ge=0, le=1e8)] | None = None
    relative_permittivity: Annotated[Number, Field(ge=0, le=1e12)] | None = None

    @staticmethod
    def from_name(value: object) -> object:
        return {"like": value} if isinstance(value, str) else value


class Measurement(Table):
    """What it leaves out is as in `[electrodes]`."""

    source: Name | None = None
    sink: Name | None = None
    sense: Pair | None = None


class Electrodes(Measurement):
    current: Annotated[float, Unit("mA"), Positive] = 4.0
    frequency: Annotated[float, Unit("Hz"), Field(ge=0, le=1e11)] = 100e3
    measurements: Annotated[dict[str, Measurement], Field(max_length=MOST_MEASUREMENTS)] = Field(
        default_factory=dict
    )
    idle: tuple[Name, ...] = ()

    def pairs(self) -> list[tuple[Pair, Pair]]:
        """The driving and the sensing pair of each measurement."""
        pairs = []
        for each in self.measurements.values() or [self]:
            drive = (each.source or self.source or "", each.sink or self.sink or "")
            pairs.append((drive, each.sense or self.sense or drive))
        return pairs

    def mentions(self) -> Iterator[tuple[Key, str]]:
        """Each key that names an electrode, with the name."""
        tables: dict[Key, Measurement] = {
            ("measurements", name): each for name, each in self.measurements.items()
        }
        for place, table in {(): self, **tables}.items():
            named = {("source",): table.source, ("sink",): table.sink}
            yield from (((*place, *key), name) for key, name in named.items() if name)
            yield from (((*place, "sense", at), name) for at, name in enumerate(table.sense or ()))
        yield from ((("idle", at), name) for at, name in enumerate(self.idle))

    def driving(self) -> frozenset[str]:
        return frozenset(name for drive, _ in self.pairs() for name in drive)

    def attached(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.mentions()))

    def faults(self) -> Iterator[Fault]:
        places: list[Key] = [("measurements", name) for name in self.measurements] or [()]
        for place, (drive, sense) in zip(places, self.pairs(), strict=True):
            if not all(drive):
                yield (*place, "sink" if drive[0] else "source"), "missing"
            elif drive[0] == drive[1]:
                yield (*place, "sink"), f"{drive[1]!r} is the source too"
            elif sense[0] == sense[1]:
                yield (*place, "sense"), f"names {sense[0]!r} twice"


class Flow(Table):
    """Visser's fit: flow adds the share gain · H · (1 - exp(-rate · |v/R|^exponent)) along it."""

    haematocrit: Annotated[Number, Field(ge=0, le=1)] = 0.45
    gain: Annotated[Number, Field(ge=0, le=1)] = 0.58
    rate: Annotated[Number, NotNegative] = 0.20
    exponent: Annotated[Number, Field(gt=0, le=10)] = 0.41
    across: Annotated[Number, Field(gt=-1, le=1)] = -0.5


class Heartbeat(Table):
    lumen: Name = "aorta"
    stagnant: tuple[Name, ...] | None = None
    axis: Annotated[Literal["x", "y", "z"], AnySpelling] | None = None
    period: Annotated[Seconds, Positive] = 1.0
    systole: Annotated[Seconds, Positive] | None = None
    distension: Annotated[Number, Field(ge=0, le=0.3)] = 0.08
    peak_velocity: Annotated[float, Unit("mm/s"), NotNegative] = 800.0
    radius_waveform: Waveform | None = None
    velocity_waveform: Waveform | None = None
    flow: Flow = Flow()

    def faults(self) -> Iterator[Fault]:
        if self.systole and self.systole > self.period:
            yield ("systole",), "should be no longer than the period"
        for key in ("radius_waveform", "velocity_waveform"):
            if max(map(abs, getattr(self, key) or [0])) > 1:
                yield (key,), "should be shares of the peak, from -1 to 1"


class Level(Table):
    size: Extent | None = None
    degree: Annotated[int, Field(strict=True, ge=1, le=2)] = 2


class Output(Table):
    times: (
        Annotated[
            tuple[Annotated[Seconds, NotNegative], ...], Field(min_length=1, max_length=MOST_TIMES)
        ]
        | None
    ) = None

    def faults(self) -> Iterator[Fault]:
        return out_of_order(self.times or (), ("times",), unit="s")


class Solver(Table):
    tolerance: Annotated[Number, Field(ge=1e-11, le=1e-3)] = 1e-9
