"""Meshing with Gmsh, which is kept quiet, and closed again whatever happens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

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
    from mechanobio.geometry.formats.assemble import assemble
    from mechanobio.geometry.formats.through_gmsh import current_model

    options = {"Mesh.MeshSizeMax": size, "Mesh.MeshSizeMin": size, "Mesh.ElementOrder": degree}
    with gmsh_model(options | {"Mesh.HighOrderOptimize": 1}):
        build()
        if not (gmsh.isInitialized() and gmsh.model.getPhysicalGroups(3)):
            raise InputError(
                "the geometry has no physical group of volumes: call synchronize and "
                "addPhysicalGroup(3, ...), and leave initialize and finalize to us"
            )
        gmsh.model.mesh.generate(3)
        for volume in gmsh.model.getEntities(3):  # as when Gmsh saves a mesh
            if not gmsh.model.getPhysicalGroupsForEntity(*volume).size:
                gmsh.model.mesh.clear([volume])
        gmsh.model.mesh.renumberNodes()
        try:
            return assemble(current_model())
        except ValueError as error:
            raise InputError(f"Gmsh's mesh: {error}") from None
