"""The tables of a tissue-growth case. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from mechanobio.core.schedule import Schedule
from mechanobio.core.tables import AnySpelling, Fault, Positive, Table
from mechanobio.core.units import Length, Number, Rate, Stress
from mechanobio.fem.settings import LinearSolver
from mechanobio.geometry.hexahedra import as_hexahedra, splits
from mechanobio.geometry.mesh_table import MeshFile, Name, mesh_in
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.models.growth.shapes import Box, Shell

MOST_CELLS = 20_000_000
MOST_PROBES = 100_000


class Body(Table):
    mesh: MeshFile | None = None
    shell: Shell | None = None
    box: Box | None = None

    def cell_count(self, refinements: int) -> int:
        source = self._source
        if isinstance(source, MeshFile):
            return len(mesh_in(source).cells) * splits(mesh_in(source), refinements)
        return source.cell_count * 8**refinements

    def meshed(self, refinements: int) -> NamedMesh:
        return _meshed(self._source, refinements)

    def faults(self) -> Iterator[Fault]:
        given = [key for key, value in self if value]
        if not given:
            yield ("mesh",), "missing; give it, a shell or a box"
        elif len(given) > 1:
            yield (given[1],), f"give it or {given[0]}, not both"

    @property
    def _source(self) -> MeshFile | Shell | Box:
        source = self.mesh or self.shell or self.box
        assert source
        return source


@lru_cache(maxsize=3)
def _meshed(source: MeshFile | Shell | Box, refinements: int) -> NamedMesh:
    """A study validates its case for every run."""
    if isinstance(source, MeshFile):
        return as_hexahedra(mesh_in(source), refinements)
    return source.meshed(refinements)


class Region(Table):
    prescribed_rate: Rate | None = None
    """In place of the growth law."""
    stiffness_factor: Annotated[Number, Positive] = 1.0


class Support(Table):
    on: Name
    fixed: tuple[Annotated[Literal["x", "y", "z"], AnySpelling], ...] = ()
    slides: StrictBool = False

    def faults(self) -> Iterator[Fault]:
        if not (self.fixed or self.slides):
            yield ("fixed",), 'missing; give it, such as ["x", "y", "z"], or slides = true'
        elif self.fixed and self.slides:
            yield ("slides",), "give it or fixed, not both"


class Pressure(Table):
    on: Name
    value: Stress


class Level(Table):
    refinements: Annotated[StrictInt, Field(ge=0, le=8)]


class Output(Schedule):
    probes: Annotated[tuple[tuple[Length, Length, Length], ...], Field(max_length=MOST_PROBES)] = ()


class Solver(Table):
    step_tolerance: Annotated[Number, Field(ge=1e-8, le=1)] = 5e-3
    tolerance: Annotated[Number, Field(ge=1e-12, le=1e-2)] = 1e-6
    linear_solver: Annotated[LinearSolver, AnySpelling] = "auto"
