"""The table by which a case gives a solid body: a mesh file, or a shape."""

from collections.abc import Iterator
from functools import lru_cache

from pydantic import Field

from mechanobio.core.errors import InputError
from mechanobio.core.tables import Fault, Table
from mechanobio.geometry.mesh_table import MeshFile, mesh_in
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.geometry.primitives import Box, Shell
from mechanobio.geometry.refinement import as_hexahedra, refined, splits

_MOST_CELLS = 80_000_000


class Body(Table):
    """A table with one of `mesh = { file, unit }`, `box` and `shell`, as in tissue growth.

    A box and a shell are made of hexahedra.
    """

    mesh: MeshFile | None = None
    shell: Shell | None = None
    box: Box | None = Field(None, examples=[{"size": ["1 mm"] * 3}])

    def meshed(self, refinements: int | None = None) -> NamedMesh:
        """With its names, for a `Domain`: as it is given, or with each cell split in 8 so often.

        A refined mesh has straight edges, and its new nodes follow any curved cells.
        """
        if refinements and not (
            0 < refinements < 9 and self.hexahedra_count(refinements) < _MOST_CELLS
        ):
            raise InputError(f"body: {refinements} refinements give no mesh, or one far too large")
        return _meshed(self._source, refinements, all_hexahedra=False)

    def hexahedra(self, refinements: int) -> NamedMesh:
        return _meshed(self._source, refinements, all_hexahedra=True)

    def hexahedra_count(self, refinements: int) -> int:
        source = self._source
        if isinstance(source, MeshFile):
            return len(mesh_in(source).cells) * splits(mesh_in(source), refinements)
        return source.cell_count * 8**refinements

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
def _meshed(
    source: MeshFile | Shell | Box, refinements: int | None, all_hexahedra: bool
) -> NamedMesh:
    """Cached, because a study validates its case for every run."""
    if not isinstance(source, MeshFile):
        return source.meshed(refinements or 0)
    if refinements is None:
        return mesh_in(source)
    return (as_hexahedra if all_hexahedra else refined)(mesh_in(source), refinements)
