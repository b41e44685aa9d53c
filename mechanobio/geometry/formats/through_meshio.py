"""Meshes from meshio, in the formats that neither Gmsh nor VTK is given."""

from pathlib import Path

import meshio
import numpy as np

from mechanobio.core.reading import decoding
from mechanobio.core.text import listing
from mechanobio.geometry.formats.contents import Block, Contents, Kind, Tags, joined
from mechanobio.geometry.formats.tags import with_groups


def read_with_meshio(path: Path) -> Contents:
    formats = meshio.extension_to_filetypes.get(path.suffix.lower())
    if not formats:
        raise ValueError(
            f"{path.suffix!r} is no known format of mesh; the usual ones are .msh, .inp, .xdmf, "
            ".vtu, .vtk, .exo, .mesh, .med, .unv and .bdf"
        )
    with decoding("the mesh"):
        try:
            mesh = meshio.read(path, formats[0])
        except SystemExit:
            raise ValueError(
                f"it is cut short, or is not {formats[0]} as meshio knows it"
            ) from None
    if not mesh.cells:
        raise ValueError("it is cut short, or has no cells")
    starts = np.cumsum([0, *map(len, mesh.cells)])
    blocks = [
        Block(Kind.named(b.type, b.data.shape[1]), b.data.astype(np.int64), at + np.arange(len(b)))
        for b, at in zip(mesh.cells, starts, strict=False)
    ]
    groups = {
        name: joined([at + np.asarray(each, int) for each, at in zip(rows, starts, strict=False)])
        for name, rows in mesh.cell_sets.items()
    }
    tags = [Tags(k, np.arange(starts[-1]), np.concatenate(v)) for k, v in mesh.cell_data.items()]
    left = [listing(mesh.point_data, "arrays on points")]
    contents = Contents(mesh.points.astype(float), blocks, groups, mesh.point_sets, tags, left)
    return with_groups(contents, mesh.field_data)
