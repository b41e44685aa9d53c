"""Seeded random meshes of a sheared bar, in each format that a library writes."""

import re
import shutil
from pathlib import Path

import gmsh
import meshio
import numpy as np
import pytest
import pyvista as pv
from scipy.io import netcdf_file

import mechanobio as mb
from mechanobio.core.fingerprints import digests_behind
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.mesh_files import read_mesh
from mechanobio.geometry.meshing import gmsh_model
from mechanobio.geometry.named_mesh import FACES
from tests.geometry.test_mesh_files import area, refusal, vector_areas, volume
from tests.impedance.support import bar_case

CELLS = ("tetrahedra", "hexahedra", "wedges", "wedges and hexahedra", "wedges and tetrahedra")
PYRAMIDS = "pyramids"


class Bar:
    """Two layers on a random convex quadrilateral, whose volumes follow from its area."""

    def __init__(self, seed, cells, order=1, incomplete=False):
        random = np.random.default_rng(seed)
        self.plan = np.array([[0, 0], [2, 0], [2, 2], [0, 2]]) + random.uniform(-0.4, 0.4, (4, 2))
        x, y = self.plan.T
        self.area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
        self.heights = random.uniform(0.8, 2, 2)
        self._cells, self._order, self._incomplete = cells, order, incomplete

    def write(self, path, **options):
        cells, geo, model = self._cells, gmsh.model.geo, gmsh.model
        with gmsh_model({"Mesh.SecondOrderIncomplete": self._incomplete, **options}):
            corners = [geo.addPoint(x, y, 0, 1.0) for x, y in self.plan]
            sides = [geo.addLine(a, b) for a, b in zip(corners, np.roll(corners, -1), strict=True)]
            base = top = geo.addPlaneSurface([geo.addCurveLoop(sides)])
            if cells in ("hexahedra", PYRAMIDS):
                geo.mesh.setTransfiniteSurface(base)
                for side in sides:
                    geo.mesh.setTransfiniteCurve(side, 3)
            if "hexahedra" in cells or cells == PYRAMIDS:
                geo.mesh.setRecombine(2, base)
                gmsh.option.setNumber("Mesh.RecombinationAlgorithm", 0)
            layers = []
            for height in self.heights:
                free = cells == "tetrahedra" or (layers and ("tetra" in cells or cells == PYRAMIDS))
                made = geo.extrude([(2, top)], 0, 0, height, [] if free else [2], recombine=True)
                top, layers = made[0][1], [*layers, made[1][1]]
            geo.synchronize()
            groups = {
                "fat": (3, layers[0]),
                "skin": (3, layers[1]),
                "base": (2, base),
                "lid": (2, top),
            }
            for number, (name, (dimension, entity)) in enumerate(groups.items(), 1):
                model.addPhysicalGroup(dimension, [entity], number, name)
            model.mesh.generate(3)
            model.mesh.setOrder(self._order)
            gmsh.write(str(path))
        return path

    def check(self, mesh, names=("fat", "skin", "base", "lid"), digits=1e-9):
        fat, skin, *ends = names
        assert volume(mesh) == pytest.approx(self.area * self.heights.sum(), rel=digits)
        for name, height in zip((fat, skin), self.heights, strict=True):
            assert not name or volume(mesh, name) == pytest.approx(self.area * height, rel=digits)
        for name, sign in zip(ends, (-1, 1), strict=False):
            assert vector_areas(mesh, name).sum(axis=0)[2] == pytest.approx(
                sign * self.area, digits
            )
        # A crack, or a node that neighbours do not share, would add to the outside.
        faces = FaceTable(mesh.cells, FACES[mesh.shape])
        mesh.surfaces["outside"] = faces.as_surface(faces.outer_sides())
        girth = np.linalg.norm(self.plan - np.roll(self.plan, 1, axis=0), axis=1).sum()
        expected = 2 * self.area + girth * self.heights.sum()
        assert area(mesh, "outside") == pytest.approx(expected, rel=digits)
        assert len(np.unique(mesh.points.round(5), axis=0)) == len(mesh.points)


NUMBERS, NONE = ("1", "2", "3", "4"), ("", "")
BY_GMSH = {
    "41.msh": {},
    "41b.msh": {"Mesh.Binary": 1},
    "40.msh": {"Mesh.MshFileVersion": 4.0},
    "22b.msh": {"Mesh.MshFileVersion": 2.2, "Mesh.Binary": 1},
    "bar.inp": {},
    "bar.unv": {},
    "bar.med": {},
    "bar.vtk": {},
    "bar.mesh": {"Mesh.SaveElementTagType": 2},
    "bar.bdf": {"Mesh.SaveElementTagType": 2, "Mesh.BdfFieldFormat": 2},
}


@pytest.mark.parametrize("name", BY_GMSH)
@pytest.mark.parametrize(("seed", "cells"), list(enumerate([*CELLS, PYRAMIDS])))
def test_what_gmsh_writes(tmp_path, seed, cells, name):
    if (cells == PYRAMIDS and name.endswith((".unv", ".mesh"))) or (
        "wedges" in cells and name.endswith(".mesh")
    ):
        cells = "hexahedra"  # Gmsh leaves the others out of these formats
    bar = Bar(seed, cells)
    mesh = read_mesh(bar.write(tmp_path / name, **BY_GMSH[name]), 1.0)
    by_number = name.endswith(("vtk", "mesh", "bdf"))
    bar.check(mesh, *[NUMBERS] * by_number, digits=1e-6)


@pytest.mark.parametrize("name", ["bar.msh", "bar.inp", "bar.vtk", "bar.med", "bar.unv"])
@pytest.mark.parametrize(("seed", "cells"), list(enumerate(CELLS, 10)))
def test_quadratic_cells_that_gmsh_writes(tmp_path, seed, cells, name):
    bar = Bar(seed, cells, order=2, incomplete=name != "bar.msh")
    mesh = read_mesh(bar.write(tmp_path / name), 1.0)
    assert mesh.degree == 2
    bar.check(mesh, *[NUMBERS] * name.endswith("vtk"))


def test_split_cells_follow_a_curved_wall(tmp_path):
    """Straight cells on a dozen sides would miss a cylinder's volume by 4.5%."""
    with gmsh_model({"Mesh.MeshSizeMax": 0.55, "Mesh.ElementOrder": 2}):
        disc = gmsh.model.occ.addDisk(0, 0, 0, 1, 1)
        gmsh.model.occ.extrude([(2, disc)], 0, 0, 1, [1], recombine=True)
        gmsh.model.occ.synchronize()
        gmsh.model.mesh.generate(3)
        gmsh.write(str(tmp_path / "pin.msh"))
    body = mb.Body.model_validate(
        {"mesh": {"file": "pin.msh", "unit": "mm"}}, context={"folder": tmp_path}
    )
    assert volume(body.meshed(3)) == pytest.approx(np.pi, rel=1e-3)


def as_meshio(bar, folder, tag, faces=True):
    source = meshio.read(bar.write(folder / "source.msh"), "gmsh")
    kinds = [kind for kind in source.cells_dict if faces or kind not in ("triangle", "quad")]
    tags = [source.cell_data_dict["gmsh:physical"][kind].astype(np.int32) for kind in kinds]
    cells = [(kind, source.cells_dict[kind]) for kind in kinds]
    return meshio.Mesh(source.points, cells, cell_data={tag: tags})


BY_MESHIO = {  # the array that each stores, and what it keeps
    "bar.vtu": ("tag", NUMBERS),
    "bar.vtk": ("tag", NUMBERS),
    "bar.xdmf": ("tag", NUMBERS),
    "bar.mesh": ("medit:ref", NUMBERS),
    "bar.meshb": ("medit:ref", NUMBERS),
    "bar.vol": ("netgen:index", ("cd0_1", "cd0_2", "cd1_3", "cd1_4")),
    "bar.avs": ("avsucd:material", NUMBERS),
    "bar.inp": ("tag", NONE),
    "bar.med": ("tag", NONE),
    "ansys.msh": ("tag", NONE),
    "bar.f3grid": ("tag", NONE),
    "bar.mdpa": ("tag", NONE),
    "bar.post": ("tag", NONE),
}


@pytest.mark.parametrize("name", BY_MESHIO)
@pytest.mark.parametrize(("seed", "cells"), list(enumerate(CELLS[:2] + CELLS[4:], 20)))
def test_what_meshio_writes(tmp_path, seed, cells, name):
    bar, (tag, names) = Bar(seed, cells), BY_MESHIO[name]
    source = as_meshio(bar, tmp_path, tag, faces=names is not NONE)
    source.cell_data = {} if names is NONE else source.cell_data
    meshio.write(tmp_path / name, source)
    bar.check(read_mesh(tmp_path / name, 1.0), names, digits=1e-6)


@pytest.mark.parametrize("name", ["bar.vtu", "bar.vtk", "bar.vtkhdf", "bar.vtm"])
@pytest.mark.parametrize(("seed", "cells"), list(enumerate(CELLS[:3], 30)))
def test_what_pyvista_writes(tmp_path, seed, cells, name):
    bar, path = Bar(seed, cells), tmp_path / name
    grid = pv.from_meshio(as_meshio(bar, tmp_path, "tag"))
    named = dict(zip(("fat", "skin", "base", "lid"), range(1, 5), strict=True))
    blocks = pv.MultiBlock({k: grid.extract_cells(grid["tag"] == v) for k, v in named.items()})
    blocks.clear_all_data()
    (blocks if name.endswith("vtm") else grid).save(path)
    bar.check(read_mesh(path, 1.0), tuple(named) if name.endswith("vtm") else NUMBERS)


def test_exodus_keeps_its_blocks_and_sets(tmp_path):
    """Two cubes, laid out as the Exodus II manual says."""
    ring = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    points = np.array([[*corner, z] for z in (0, 1, 3) for corner in ring], float)
    sizes = {"time_step": None, "len_string": 33, "len_name": 33, "num_dim": 3, "num_nodes": 12}
    sizes |= {"num_elem": 2, "num_el_blk": 2, "num_side_sets": 1, "num_node_sets": 1}
    sizes |= {"num_side_ss1": 1, "num_nod_ns1": 2}
    with netcdf_file(tmp_path / "bar.exo", "w") as file:

        def put(name, values, *axes):
            values = np.asarray(values)
            kind = {"f": "d", "i": "i", "S": "c"}[values.dtype.kind]
            (variable := file.createVariable(name, kind, axes))[:] = values
            return variable

        def put_names(kind, axis, *names):
            put(f"{kind}_names", np.array(names, "S33")[:, None].view("S1"), axis, "len_name")
            put(f"{kind}_prop1", np.arange(len(names)) + 11, axis).name = "ID"
            put(f"{kind}_status", [1] * len(names), axis)

        file.version = file.api_version = np.float32(5.1)
        file.floating_point_word_size, file.file_size, file.title = 8, 1, "bar"
        for name, size in sizes.items():
            file.createDimension(name, size)
        file.createVariable("time_whole", "d", ("time_step",))
        for axis, values in zip("xyz", points.T, strict=True):
            put(f"coord{axis}", values, "num_nodes")
        for block in (1, 2):
            axes = f"num_el_in_blk{block}", f"num_nod_per_el{block}"
            file.createDimension(axes[0], 1)
            file.createDimension(axes[1], 8)
            put(f"connect{block}", [np.arange(8) + 4 * block - 3], *axes).elem_type = "HEX8"
        put_names("eb", "num_el_blk", "fat", "")
        put_names("ss", "num_side_sets", "lid")
        put_names("ns", "num_node_sets", "edge")
        put("elem_ss1", [2], "num_side_ss1")
        put("side_ss1", [6], "num_side_ss1")
        put("node_ns1", [1, 2], "num_nod_ns1")
    mesh = read_mesh(tmp_path / "bar.exo", 1.0)
    assert {name: volume(mesh, name) for name in mesh.regions} == pytest.approx({"fat": 1, "12": 2})
    assert vector_areas(mesh, "lid").tolist() == [[0, 0, 1]]
    assert mesh.points[mesh.nodes_of("edge")].tolist() == [[0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("name", ["bar.xdmf", "ascii.xdmf", "bar.pvd", "bar.vtkhdf"])
@pytest.mark.parametrize(("cells", "order"), [(c, order) for c in CELLS[:2] for order in (1, 2)])
def test_what_dolfinx_writes(tmp_path, cells, order, name):
    from dolfinx import io
    from mpi4py import MPI

    bar, path = Bar(40 + order, cells, order), tmp_path / name
    source = bar.write(tmp_path / "source.msh")
    with gmsh_model({}):  # `read_from_msh` would leave this process without its handler of Ctrl-C
        gmsh.merge(str(source))
        read = io.gmsh.model_to_mesh(gmsh.model, MPI.COMM_SELF, 0)
    mesh = read.mesh
    if name.endswith("xdmf"):
        encoding = io.XDMFFile.Encoding.ASCII if "ascii" in name else io.XDMFFile.Encoding.HDF5
        with io.XDMFFile(mesh.comm, path, "w", encoding) as file:
            file.write_mesh(mesh)
            mesh.topology.create_connectivity(2, 3)
            file.write_meshtags(read.cell_tags, mesh.geometry)
            file.write_meshtags(read.facet_tags, mesh.geometry)
    elif name.endswith("pvd"):
        with io.VTKFile(mesh.comm, path, "w") as file:
            file.write_mesh(mesh)
    else:
        io.vtkhdf.write_mesh(path, mesh)
    bar.check(read_mesh(path, 1.0), NUMBERS if name.endswith("xdmf") else NONE)


def test_surfaces_from_further_files(tmp_path):
    """As SimVascular saves them: in single precision, with their own points and ids."""
    bar = Bar(50, "tetrahedra")
    grid = pv.from_meshio(as_meshio(bar, tmp_path, "tag"))
    grid.extract_cells(grid["tag"] < 3).save(tmp_path / "body.vtu")
    files = {3: tmp_path / "base.vtp", 4: tmp_path / "lid.stl"}
    for tag, file in files.items():
        face = grid.extract_cells(grid["tag"] == tag).extract_surface(algorithm=None)
        face.clear_data()
        face.points = face.points.astype(np.float32)
        face.cell_data["GlobalElementID"] = np.arange(face.n_cells) // 2
        face.point_data["GlobalNodeID"] = np.arange(face.n_points)
        face.save(file)
    mesh = read_mesh(tmp_path / "body.vtu", 1.0, boundaries=list(files.values()))
    assert set(mesh.surfaces) == {"base", "lid"}
    bar.check(mesh, ("1", "2", "base", "lid"))

    face.scale(1000).save(files[4])
    with pytest.raises(ValueError, match=r"lid\.stl: it has points that are not the mesh's"):
        read_mesh(tmp_path / "body.vtu", 1.0, boundaries=[files[4]])


@pytest.mark.parametrize("name", ["bar.vtk", "bar.mesh", "bar.meshb", "bar.xdmf", "bar.med"])
def test_a_damaged_file_never_ends_the_process(tmp_path, name, capfd):
    meshio.write(whole := tmp_path / name, as_meshio(Bar(60, "tetrahedra"), tmp_path, "medit:ref"))
    data = whole.read_bytes()
    capfd.readouterr()
    for share in (0.1, 0.4, 0.7):
        whole.write_bytes(data[: int(share * len(data))])
        assert re.search("cut short|cannot be read", refusal(whole))
    assert capfd.readouterr() == ("", "")


def test_reading_leaves_the_users_own_gmsh_model_alone(tmp_path):
    path = Bar(70, "tetrahedra").write(tmp_path / "bar.msh")
    with gmsh_model({}):
        gmsh.model.occ.addSphere(0, 0, 0, 1)
        gmsh.model.occ.synchronize()
        assert set(read_mesh(path, 1.0).regions) == {"fat", "skin"}
        assert gmsh.model.getEntities(3) == [(3, 1)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ENDDATA", "CORD2C,1,0,0.,0.,0.,0.,0.,1.\nENDDATA", "CORD2C is not supported"),
        ("ENDDATA", "INCLUDE 'more.bdf'\nENDDATA", "INCLUDE is not supported"),
        ("CTETRA", "ctetra", "Gmsh reads"),
    ],
)
def test_nastran_cards_that_gmsh_would_pass_over(tmp_path, old, new, cause):
    path = Bar(80, "tetrahedra").write(tmp_path / "bar.bdf")
    path.write_text(path.read_text().replace(old, new, 1))
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        ("wedges and hexahedra", "bar.inp"),
        ("wedges and tetrahedra", "bar.med"),
        (PYRAMIDS, "bar.msh"),
    ],
)
def test_a_mixed_mesh_conducts_as_its_closed_form(tmp_path, cells, name):
    bar = Bar(90, cells)
    tissues = {"fat": {"conductivity": "0.5 S/m"}, "skin": {"conductivity": "0.1 S/m"}}
    tissues = {name: each | {"relative_permittivity": 1} for name, each in tissues.items()}
    ends = {"electrodes__source": "lid", "electrodes__sink": "base"}
    result = bar_case(bar.write(tmp_path / name), tissues=tissues, **ends).run(out=tmp_path / "out")
    assert result["resistance"].item() == pytest.approx(bar.heights @ [2e3, 1e4] / bar.area, 1e-6)
    (frame,) = pv.read(tmp_path / "out" / "fields.pvd")
    assert np.array_equal(frame["surface: base"], np.abs(frame.points[:, 2]) < 1e-9)


@pytest.mark.shared
def test_a_case_takes_its_boundaries_along_to_another_folder(shared, tmp_path):
    body = '[body]\nmesh = { file = "domain.xdmf", unit = "mm", boundaries = ["boundary.xdmf"] }'
    for name in ("domain.xdmf", "boundary.xdmf"):
        shutil.copy(shared / "faults" / "meshes" / name, tmp_path)
    (tmp_path / "model.py").write_text(NAMES_MODEL)
    (tmp_path / "case.toml").write_text(f'model = "model.py:Names"\n{body}')
    (moved := tmp_path / "elsewhere").mkdir()
    (moved / "case.toml").write_text(mb.load(tmp_path / "case.toml").to_toml(moved))
    mb.load(moved / "case.toml").run(out=moved / "out")
    (frame,) = pv.read(moved / "out" / "fields.pvd")
    assert np.array_equal(frame["surface: 7"], frame.points[:, 2] == 0)

    def digests():
        case = mb.load(tmp_path / "case.toml")
        return digests_behind(case.settings, case.to_toml(Path.cwd()))

    before, file = digests(), tmp_path / "boundary.xdmf"
    file.write_text(file.read_text().replace(">0 1 2<", "> 0 1 3<"))
    assert digests() != before


NAMES_MODEL = """
import ufl, mechanobio as mb
from dolfinx import fem

class Names(mb.Model):
    outputs = ("area",)
    body: mb.Body

    def level_names(self):
        return ["only"]

    def solve(self, level, job):
        domain = mb.fem.Domain(self.body.meshed, job.comm)
        u = fem.Function(fem.functionspace(domain.mesh, ("Lagrange", 1)))
        problem = mb.fem.Problem(u)
        problem.residual = (u - 1) * ufl.TestFunction(u.function_space) * domain.dx()
        problem.integrate("area", u * domain.ds("7"))
        return job.run(problem)
"""
