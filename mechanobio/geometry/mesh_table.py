"""The table by which any model's case names a volume mesh."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator

from mechanobio.core.input_files import File, LengthUnit
from mechanobio.core.tables import Fault, Table, fault_if_raised
from mechanobio.geometry.named_mesh import NamedMesh

Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""A group that a mesh file leaves unnamed goes by its number."""


class MeshFile(Table):
    file: File
    unit: LengthUnit
    part: str | None = None
    boundaries: tuple[File, ...] = ()

    def faults(self) -> Iterator[Fault]:
        return fault_if_raised(("file",), lambda: mesh_in(self))

    def data_behind(self) -> dict[str, object]:
        return vars(mesh_in(self))


@lru_cache(maxsize=2)
def mesh_in(source: MeshFile) -> NamedMesh:
    """Cached, because a study validates its case for every run."""
    from mechanobio.geometry.mesh_files import read_mesh

    boundaries = [file.path for file in source.boundaries]
    return read_mesh(source.file.path, source.unit, source.part, boundaries)
