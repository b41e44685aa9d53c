"""XDMF files as VTK's data. pyvista's reader needs a series in time, and meshio's one grid."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import pyvista as pv
from vtkmodules.vtkIOLegacy import vtkGenericDataObjectReader

from mechanobio.core.errors import suggest
from mechanobio.core.text import listing
from mechanobio.geometry.formats.contents import Contents

# In a new interpreter: VTK's copy of libxml2 would call into the one that PETSc loads, and crash.
_CONVERT_XDMF = """
import sys
from vtkmodules import vtkIOLegacy, vtkIOXdmf2
reader = vtkIOXdmf2.vtkXdmfReader(read_from_input_string=True)
reader.SetInputString(sys.stdin.read())
writer = vtkIOLegacy.vtkGenericDataObjectWriter(file_name=sys.argv[1], file_type=2)  # binary
(reader >> writer).update()
"""


def read_xdmf(path: Path) -> Any:
    root = ElementTree.parse(path).getroot()
    for grid in root.iter("Grid"):  # VTK cannot follow DOLFINx's pointers
        for include in grid.findall("{*}include"):
            grid.remove(include)
            pointer = re.sub(r"^xpointer\((?:/Xdmf)?(.*)\)$", r".\1", include.get("xpointer", "."))
            if include.get("href"):
                raise ValueError(f"it includes {include.get('href')!r}, which is not followed")
            tags = re.findall(r"self::(\w+)", pointer)  # as in /*[self::Topology or self::Geometry]
            targets = root.findall(re.sub(r"\[self::.*", "", pointer))
            grid.extend(each for each in targets if not tags or each.tag in tags)
    for item in root.iter("DataItem"):
        if item.get("Format") != "Binary":
            item.set("Precision", "8")  # DOLFINx states none, and VTK would round to 4 bytes
        name = (item.text or "").strip().rpartition(":")[0]
        if item.get("Format") == "HDF" and not (path.parent / name).is_file():
            raise ValueError(f"its arrays are in {name!r}, which is not a file beside it")
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", _CONVERT_XDMF, converted := f"{folder}/mesh.vtk"]
        done = subprocess.run(
            command, input=ElementTree.tostring(root), cwd=path.parent, capture_output=True
        )
        if done.returncode or re.search(rb"ERR\||XDMF Error", done.stdout + done.stderr):
            raise ValueError("it is damaged or cut short, or its arrays are not as it states")
        data = pv.wrap(vtkGenericDataObjectReader(file_name=converted).update().output)
    for information in root.iter("Information"):  # meshio's names of physical groups
        if "<map " in (text := information.text or ""):
            for entry in ElementTree.fromstring(text).iter("map"):
                data.field_data[entry.attrib["key"]] = [
                    int(entry.text or 0),
                    int(entry.attrib["dim"]),
                ]
    return data


def one_mesh(grids: list[tuple[str, Contents]], part: str | None) -> list[tuple[str, Contents]]:
    """Grids with the same points are one mesh, which has the name of the first."""
    meshes: dict[bytes, list[tuple[str, Contents]]] = {}
    for name, grid in grids:
        meshes.setdefault(grid.points.tobytes(), []).append((name, grid))
    names = [mesh[0][0] for mesh in meshes.values()]
    chosen = [mesh for mesh in meshes.values() if part in (None, mesh[0][0])]
    if part is not None and not chosen:
        raise ValueError(f"it has no grid {part!r}; {suggest(part, names)}")
    if len(chosen) > 1:
        raise ValueError(f"it has several meshes; choose a part from {listing(names)}")
    return chosen[0]
