"""The `[implant]` table: a shape, a surface, a volume mesh or a scan."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo

from mechanobio.core.input_files import File, LengthUnit
from mechanobio.core.tables import (
    AnySpelling,
    Count,
    Fault,
    NotNegative,
    OneOrMore,
    Table,
    choose,
    fault_if_raised,
    invalid,
)
from mechanobio.core.units import Extent, Length, Number
from mechanobio.geometry.mesh_table import MeshFile, Name, mesh_in
from mechanobio.models.degradation.geometry import shapes
from mechanobio.models.degradation.geometry.solid import Solid

Spacing = Annotated[tuple[Extent, ...], OneOrMore, Field(min_length=1, max_length=3)]
"""One length, or one for each axis."""


class Implant(Table):
    axis: Annotated[Literal["x", "y", "z"], AnySpelling] | None = None

    @property
    @abstractmethod
    def body(self) -> Solid: ...

    @staticmethod
    def from_table(table: object, info: ValidationInfo) -> "Implant":
        files: dict[str, type[Implant]] = {
            "surface": _FromSurface,
            "mesh": _FromMesh,
            "image": _FromImage,
        }
        given = [key for key in ("shape", *files) if isinstance(table, Mapping) and key in table]
        if len(given) > 1 or table == {}:
            raise invalid([((), "give exactly one of shape, surface, mesh and image")])
        kind = files[given[0]] if given and given[0] in files else choose(table, "shape", _SHAPES)
        return kind.model_validate(table, context=info.context)


class _Shape(Implant):
    shape: Annotated[str, AnySpelling]


class _Screw(_Shape):
    diameter: Extent
    length: Extent
    pitch: Extent
    slot: tuple[Annotated[Length, NotNegative], Annotated[Length, NotNegative]] = (0.0, 0.0)

    @property
    def body(self) -> Solid:
        return shapes.Screw(self.diameter, self.length, self.pitch, *self.slot)

    def faults(self) -> Iterator[Fault]:
        core = self.diameter - 2 * shapes.THREAD_DEPTH * self.pitch
        if core <= 0:
            yield ("pitch",), "gives a thread that is deeper than the screw's radius"
        elif self.slot[0] >= core:
            yield ("slot", 0), f"should be narrower than the screw's core, {core:.4g} mm"
        if self.slot[1] >= self.length:
            yield ("slot", 1), "should be shallower than the screw is long"


class _Cylinder(_Shape):
    diameter: Extent
    length: Extent
    bore: Annotated[Length, NotNegative] = 0.0

    @property
    def body(self) -> Solid:
        return shapes.Tube(self.diameter, self.length, self.bore)

    def faults(self) -> Iterator[Fault]:
        if self.bore >= self.diameter:
            yield ("bore",), "should be less than the diameter"


class _Sphere(_Shape):
    diameter: Extent

    @property
    def body(self) -> Solid:
        return shapes.Ball(self.diameter, 3)


class _Disc(_Shape):
    diameter: Extent

    @property
    def body(self) -> Solid:
        return shapes.Ball(self.diameter, 2)


class _Box(_Shape):
    size: Annotated[tuple[Extent, ...], Field(min_length=3, max_length=3)]

    @property
    def body(self) -> Solid:
        return shapes.Cuboid(self.size)


class _Rectangle(_Box):
    size: tuple[Extent, Extent]


_SHAPES: dict[str, type[Implant]] = {
    "screw": _Screw,
    "cylinder": _Cylinder,
    "sphere": _Sphere,
    "box": _Box,
    "disc": _Disc,
    "rectangle": _Rectangle,
}


class _Source(Table):
    file: File

    @abstractmethod
    def read(self) -> Solid: ...

    def faults(self) -> Iterator[Fault]:
        return fault_if_raised(("file",), lambda: _body_in(self))


@lru_cache(maxsize=2)
def _body_in(source: _Source) -> Solid:
    """Cached, because a study validates its case for every run."""
    return source.read()


class _Surface(_Source):
    unit: LengthUnit

    def read(self) -> Solid:
        from mechanobio.models.degradation.geometry.enclosed import read_solid

        return read_solid(self.file.path, self.unit)


class _Mesh(_Source, MeshFile):
    region: Name | None = None

    def read(self) -> Solid:
        from mechanobio.models.degradation.geometry.enclosed import solid_of_mesh

        return solid_of_mesh(mesh_in(self), self.region)


class _Image(_Source):
    voxel: Spacing | None = None
    override_voxel: bool = False
    series: Count | None = None
    threshold: Number | None = None
    label: Annotated[tuple[Annotated[int, Field(strict=True)], ...], OneOrMore] = ()

    def faults(self) -> Iterator[Fault]:
        if self.label and self.threshold is not None:
            yield ("label",), "give it or threshold, not both"
        else:
            yield from super().faults()

    def read(self) -> Solid:
        from mechanobio.models.degradation.geometry.scan import read_scan

        return read_scan(
            self.file.path,
            self.voxel,
            self.threshold,
            label=self.label,
            series=self.series,
            override_voxel=self.override_voxel,
        )


class _FromSurface(Implant):
    surface: _Surface

    @property
    def body(self) -> Solid:
        return _body_in(self.surface)


class _FromMesh(Implant):
    mesh: _Mesh

    @property
    def body(self) -> Solid:
        return _body_in(self.mesh)


class _FromImage(Implant):
    image: _Image

    @property
    def body(self) -> Solid:
        return _body_in(self.image)
