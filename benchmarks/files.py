"""Reading large files with all of our checks, against the library that parses them alone."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gmsh
import meshio
import numpy as np
import pyvista as pv
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

from benchmarks.table import Row, timed
from mechanobio.geometry.mesh_files import read_mesh
from mechanobio.geometry.meshing import gmsh_model

_TWICE = 0.5


def rows(quick: bool) -> Iterator[Row]:
    logging.getLogger("mechanobio").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        yield from _meshes(Path(folder), 25 if quick else 59)


def _meshes(folder: Path, side: int) -> Iterator[Row]:
    """A jittered cube in two regions, numbered at random."""
    random = np.random.default_rng(0)
    grid = pv.RectilinearGrid(*[np.arange(side + 1.0)] * 3).to_tetrahedra()
    order = random.permutation(grid.n_points)
    points = (grid.points + random.uniform(-0.1, 0.1, grid.points.shape))[order]
    cells = random.permutation(np.argsort(order)[grid.cells_dict[pv.CellType.TETRA]])
    tags = [1 + (points[cells[:, 0], 2] > side / 2)]
    source = meshio.Mesh(points, [("tetra", cells)], cell_data={"tag": tags})

    def by_gmsh(path: Path) -> None:
        with gmsh_model({}):
            gmsh.merge(str(path))
            gmsh.model.mesh.getNodes(returnParametricCoord=False)
            gmsh.model.mesh.getElements(3)

    def by_vtk(path: Path) -> None:
        vtkXdmfReader(file_name=str(path)).Update()

    for name, binary in (("text.msh", 0), ("binary.msh", 1)):
        with gmsh_model({"Mesh.Binary": binary}):
            for region in (1, 2):
                gmsh.model.addDiscreteEntity(3, region)
                gmsh.model.addPhysicalGroup(3, [region])
            gmsh.model.mesh.addNodes(3, 1, np.arange(len(points)) + 1, points.ravel())
            for region in (1, 2):
                gmsh.model.mesh.addElementsByType(
                    region, 4, [], cells[tags[0] == region].ravel() + 1
                )
            gmsh.write(str(folder / name))
    readers: dict[str, tuple[str, Callable[[Path], object]]] = {
        "text.msh": ("Gmsh", by_gmsh),
        "binary.msh": ("Gmsh", by_gmsh),
        "cube.vtu": ("pyvista", pv.read),
        "cube.xdmf": ("VTK", by_vtk),
        "cube.mesh": ("meshio", meshio.read),
        "cube.inp": ("meshio", meshio.read),
    }
    for name, (library, read) in readers.items():
        if not (path := folder / name).exists():
            meshio.write(path, source)
        ours, mesh = timed(partial(read_mesh, path, 1.0), 3)
        theirs, _ = timed(partial(read, path), 3)
        feature = f"{len(cells):,} tetrahedra from {name}, against {library}"
        whole = len(mesh.cells) == len(cells)
        yield Row(feature, ours, theirs, at_least=_TWICE, accuracy="every cell", accurate=whole)
