"""Volume meshes with their names, from Gmsh, Abaqus, XDMF and VTU files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mechanobio.geometry.files import errors_named_after
from mechanobio.geometry.formats.abaqus import read_inp
from mechanobio.geometry.formats.assemble import assemble
from mechanobio.geometry.formats.contents import Contents, check_file
from mechanobio.geometry.formats.msh import read_msh
from mechanobio.geometry.formats.xdmf import read_xdmf
from mechanobio.geometry.named_mesh import NamedMesh


def read_mesh(path: Path, millimetres_per_unit: float, part: str | None = None) -> NamedMesh:
    """In mm. `part` is a part or an instance of an Abaqus deck, or a grid of an XDMF file."""
    with (
        errors_named_after(path),
        np.errstate(all="ignore"),
    ):  # what is not finite gets its own message
        check_file(path)
        if path.stat().st_size == 0:
            raise ValueError("the file is empty")
        try:
            mesh = assemble(_contents(path, part))
        except (ValueError, OSError):
            raise
        except Exception as error:  # damage that no check foresaw, often met inside a library
            raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from error
    return replace(mesh, points=mesh.points * millimetres_per_unit)


def _contents(path: Path, part: str | None) -> Contents:
    match path.suffix.lower():
        case ".inp":
            return read_inp(path, part)
        case ".xdmf" | ".xmf":
            return read_xdmf(path, part)
        case ".msh" | ".vtu" if part is not None:
            raise ValueError(f"it has no part {part!r}: only .inp and .xdmf files have parts")
        case ".msh":
            return read_msh(path)
        case ".vtu":
            from mechanobio.geometry.formats.vtu import read_vtu

            return read_vtu(path)
    raise ValueError("a volume mesh has to be a .msh, .inp, .xdmf or .vtu file")
