"""Volume meshes with their names, from a file of any format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mechanobio.core.reading import errors_named_after, report_reading
from mechanobio.core.text import extents, listing
from mechanobio.geometry.formats.abaqus import read_inp
from mechanobio.geometry.formats.assemble import assemble
from mechanobio.geometry.formats.contents import Contents, check_file
from mechanobio.geometry.formats.libraries import read_with_library
from mechanobio.geometry.named_mesh import NamedMesh, shown


def read_mesh(
    path: Path,
    millimetres_per_unit: float,
    part: str | None = None,
    boundaries: Sequence[Path] = (),
) -> NamedMesh:
    """In mm. `part` is a part or an instance of an Abaqus deck, or a grid of an XDMF file.

    `boundaries` are further files with its faces, in the same unit.
    """
    contents = read_contents(path, part)
    for file in boundaries:
        _add_boundary(contents, file)
    with errors_named_after(path), np.errstate(all="ignore"):  # NaN gets its own message
        mesh = assemble(contents)
    mesh = replace(mesh, points=mesh.points * millimetres_per_unit)
    source = listing(map(str, [path, *boundaries]), longest=None)
    report_reading(source, _taken(contents, mesh), dict.fromkeys(contents.left))
    return mesh


def read_contents(path: Path, part: str | None = None) -> Contents:
    with errors_named_after(path), np.errstate(all="ignore"):
        check_file(path)
        if path.stat().st_size == 0:
            raise ValueError("the file is empty")
        if path.suffix.lower() != ".inp":
            return read_with_library(path, part)
        try:
            return read_inp(path, part)
        except (LookupError, TypeError, OverflowError) as error:  # a data line of another form
            raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from error


def _add_boundary(contents: Contents, file: Path) -> None:
    """All of its faces are a surface too, which has the file's name."""
    boundary, count = read_contents(file), len(contents.points)
    boundary.groups.setdefault(file.stem, np.flatnonzero(boundary.dimensions == 2))
    with errors_named_after(file):
        contents.add(boundary)
        if any((block.nodes >= count).any() for block in contents.blocks[-len(boundary.blocks) :]):
            raise ValueError("it has points that are not the mesh's; is it in the same unit?")


def _taken(contents: Contents, mesh: NamedMesh) -> list[str]:
    given = dict.fromkeys(str(block.kind) for block in contents.blocks if block.kind.dimension == 3)
    cells = f"{len(mesh.cells):,} cells ({mesh.cell_type}) across {extents(mesh.points)}"
    if len(given) > 1 or mesh.shape not in next(iter(given)):
        cells += f", by splitting each {' and '.join(given)}"
    named = {"regions": mesh.regions, "surfaces": mesh.surfaces, "node sets": mesh.node_sets}
    return [cells, *(listing(shown(names), kind) for kind, names in named.items())]
