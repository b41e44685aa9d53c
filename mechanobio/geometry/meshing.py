"""Meshing with Gmsh, which is kept quiet, and closed again whatever happens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gmsh

from mechanobio.core.errors import InputError
from mechanobio.geometry.named_mesh import NamedMesh


@contextmanager
def gmsh_model(options: Mapping[str, float]) -> Iterator[None]:
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        for name, value in {"General.Terminal": 0, **options}.items():
            gmsh.option.setNumber(name, value)
        yield
    finally:
        if gmsh.isInitialized():
            gmsh.finalize()


def mesh_with_gmsh(build: Callable[[], object], size: float, degree: int = 2) -> NamedMesh:
    """Tetrahedra of this size and degree, in the geometry that `build` makes with Gmsh's API.

    Lengths are in mm. The physical groups of volumes and surfaces give the names.
    """
    from mechanobio.geometry.mesh_files import read_mesh

    options = {"Mesh.MeshSizeMax": size, "Mesh.MeshSizeMin": size, "Mesh.ElementOrder": degree}
    with TemporaryDirectory() as folder:
        with gmsh_model(options | {"Mesh.Binary": 1, "Mesh.HighOrderOptimize": 1}):
            build()
            if not (gmsh.isInitialized() and gmsh.model.getPhysicalGroups(3)):
                raise InputError(
                    "the geometry has no physical group of volumes: call synchronize and "
                    "addPhysicalGroup(3, ...), and leave initialize and finalize to us"
                )
            gmsh.model.mesh.generate(3)
            gmsh.write(str(file := Path(folder) / "gmsh.msh"))
        try:
            return read_mesh(file, millimetres_per_unit=1.0)
        except ValueError as error:
            raise InputError(str(error).replace(str(file), "Gmsh's mesh")) from None
