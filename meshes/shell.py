"""An eighth of a hollow sphere in layers, in curved tetrahedra from gmsh. Lengths are in mm.

./run python meshes/shell.py    writes meshes/shell.msh

Its names are those of the tissue-growth model's built-in shell.
"""

from itertools import pairwise
from math import pi
from pathlib import Path

import gmsh

from mechanobio.geometry.meshing import gmsh_model

occ = gmsh.model.occ


def shell(path: Path, radii: tuple[float, ...] = (10, 13, 15), size: float = 5) -> Path:
    with gmsh_model({"Mesh.MeshSizeMin": size, "Mesh.MeshSizeMax": size, "Mesh.ElementOrder": 2}):
        for pair in pairwise(radii):
            inner, outer = (occ.addSphere(0, 0, 0, r, angle1=0, angle3=pi / 2) for r in pair)
            occ.cut([(3, outer)], [(3, inner)])
        occ.removeAllDuplicates()
        occ.synchronize()

        def outward(dimension: int, tags: list[int]) -> list[int]:
            return sorted(tags, key=lambda tag: sum(occ.getCenterOfMass(dimension, tag)))

        volumes, faces = ([tag for _, tag in occ.getEntities(dimension)] for dimension in (3, 2))
        for number, tag in enumerate(outward(3, volumes), start=1):
            gmsh.model.addPhysicalGroup(3, [tag], name=f"layer-{number}")
        spheres = outward(2, [tag for tag in faces if gmsh.model.getType(2, tag) == "Sphere"])
        surfaces = {"inner": spheres[:1], "outer": spheres[-1:]}
        for index, axis in enumerate("xyz"):
            surfaces[f"{axis}0"] = [t for t in faces if occ.getCenterOfMass(2, t)[index] < 1e-6]
        for name, tags in surfaces.items():
            gmsh.model.addPhysicalGroup(2, tags, name=name)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(path))
    return path


if __name__ == "__main__":
    shell(Path(__file__).with_suffix(".msh"))
