"""Bodies whose impedance has a closed form, meshed by gmsh. Lengths are in mm.

./run python meshes/conductors.py    writes meshes/bar.msh
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import hypot, pi
from pathlib import Path

import gmsh

from mechanobio.geometry.meshing import gmsh_model

type Choice = Callable[[float, float, float], bool]
occ = gmsh.model.occ


@contextmanager
def _meshed(path: Path, size: float, order: int) -> Iterator[None]:
    with gmsh_model({"Mesh.MeshSizeMax": size, "Mesh.ElementOrder": order}):
        yield
        gmsh.model.mesh.generate(3)
        gmsh.write(str(path))


def _name(dimension: int, **choices: Choice) -> None:
    """Each choice is told the centre of mass of a surface or a volume."""
    for name, chosen in choices.items():
        entities = [tag for _, tag in occ.getEntities(dimension)]
        tags = [tag for tag in entities if chosen(*occ.getCenterOfMass(dimension, tag))]
        gmsh.model.addPhysicalGroup(dimension, tags, name=name)


def _join() -> None:
    occ.removeAllDuplicates()
    occ.synchronize()


def bar(path: Path, blood: tuple[float, float, float], size: float = 50, order: int = 1) -> Path:
    """100 x 100 x 300 mm of heart between plates, with a box of blood in its lowest corner."""
    with _meshed(path, size, order):
        occ.addBox(0, 0, 0, 100, 100, 300)
        occ.addBox(0, 0, 0, *blood)
        _join()

        def in_blood(*centre: float) -> bool:
            return all(abs(at - side / 2) < 1e-6 for at, side in zip(centre, blood, strict=True))

        _name(3, blood=in_blood, heart=lambda *centre: not in_blood(*centre))
        _name(2, bottom=lambda x, y, z: z < 1e-6, top=lambda x, y, z: z > 300 - 1e-6)
    return path


def coaxial(path: Path, cells: int, order: int, hexahedra: bool = False) -> Path:
    """A quarter of a tube 10 mm long: blood from a radius of 10 to 20 mm, then heart to 40 mm."""
    with _meshed(path, 100, order):
        for inner, outer in ((10, 20), (20, 40)):
            line = occ.addLine(occ.addPoint(inner, 0, 0), occ.addPoint(outer, 0, 0))
            sector = occ.revolve([(1, line)], 0, 0, 0, 0, 0, 1, pi / 2)[1]
            occ.extrude([sector], 0, 0, 10)
        _join()
        for _, curve in occ.getEntities(1):
            gmsh.model.mesh.setTransfiniteCurve(curve, cells + 1)
        for _, surface in occ.getEntities(2):
            gmsh.model.mesh.setTransfiniteSurface(surface)
            if hexahedra:
                gmsh.model.mesh.setRecombine(2, surface)
        for _, volume in occ.getEntities(3):
            gmsh.model.mesh.setTransfiniteVolume(volume)

        def wall(radius: float) -> Choice:
            return lambda x, y, z: abs(x - 2 * radius / pi) + abs(y - x) < 1e-3

        _name(3, blood=lambda x, y, z: hypot(x, y) < 20, heart=lambda x, y, z: hypot(x, y) > 20)
        _name(2, top=wall(10), bottom=wall(40))
    return path


def disc_on_half_space(path: Path, at_rim: float) -> Path:
    """A quarter of a disc of radius 1 mm on blood, with the other electrode 30 mm away."""
    with _meshed(path, 10, 2):
        ball = occ.addSphere(0, 0, 0, 30, angle1=0, angle3=pi / 2)
        quadrant = occ.intersect([(2, occ.addDisk(0, 0, 0, 1, 1))], [(3, ball)], removeTool=False)
        occ.fragment([(3, ball)], quadrant[0])
        occ.synchronize()
        gmsh.model.mesh.setSizeCallback(
            lambda _dimension, _tag, x, y, z, _size: at_rim + 0.4 * hypot(hypot(x, y) - 1, z)
        )
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        _name(3, blood=lambda x, y, z: True)
        _name(2, top=lambda x, y, z: hypot(x, y, z) < 1, bottom=lambda x, y, z: min(x, y, z) > 1)
    return path


if __name__ == "__main__":
    bar(Path(__file__).with_name("bar.msh"), blood=(100, 100, 100))
