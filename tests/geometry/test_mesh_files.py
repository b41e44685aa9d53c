"""Synthetic meshes, written by Gmsh, meshio, VTK and DOLFINx, and measured by VTK."""

import itertools
import re
from dataclasses import replace

import gmsh
import meshio
import numpy as np
import pytest
import pyvista as pv

from mechanobio.geometry.formats import contents
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.mesh_files import read_mesh
from mechanobio.geometry.named_mesh import NamedMesh
from tests.support import python

VTK_TYPES = {"tetra": 10, "tetra10": 24, "hexahedron": 12, "hexahedron27": 29}
MSH = {"22a.msh": (2.2, 0), "22b.msh": (2.2, 1), "41a.msh": (4.1, 0), "41b.MSH": (4.1, 1)}
KINDS = {"tetra": 4, "tetra10": 10, "hexahedron": 8, "hexahedron20": 27, "hexahedron27": 27}


def as_grid(mesh):
    return pv.UnstructuredGrid({VTK_TYPES[mesh.cell_type]: mesh.cells}, mesh.points)


def volume(mesh, region=None):
    sizes = as_grid(mesh).compute_cell_sizes()["Volume"]
    return sizes[mesh.regions[region]].sum() if region else sizes.sum()


def vector_areas(mesh, surface):
    ring = mesh.points[mesh.corners_of(mesh.surfaces[surface])]
    return np.cross(ring, np.roll(ring, -1, axis=1)).sum(axis=1) / 2


def area(mesh, surface):
    return np.linalg.norm(vector_areas(mesh, surface), axis=1).sum()


def assert_nodes_where_vtk_has_them(mesh):
    """In cells that are affine images of VTK's own."""
    cell = as_grid(mesh).GetCell(0)
    unit = np.reshape(cell.GetParametricCoords(), (-1, 3))
    nodes = mesh.points[mesh.cells]
    axes = nodes[:, [1, 2, 3] if mesh.shape == "tetrahedron" else [1, 3, 4]] - nodes[:, :1]
    assert nodes == pytest.approx(nodes[:, :1] + unit @ axes, abs=1e-9)
    assert (np.linalg.det(axes) > 0).all()
    assert len(np.unique(mesh.points.round(9), axis=0)) == len(mesh.points)


def refusal(path, part=None):
    with pytest.raises(ValueError, match=path.name) as caught:
        read_mesh(path, 1.0, part)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(f"{path}: ")


def write_bar(folder, kind, partitions=0):
    """Two boxes, 1 by 1 and 1 and 2 high, with groups that overlap or have no name."""
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        model = gmsh.model
        model.occ.addBox(0, 0, 0, 1, 1, 1)
        model.occ.addBox(0, 0, 1, 1, 1, 2)
        model.occ.removeAllDuplicates()
        model.occ.synchronize()

        def at(z, dimension=2):
            found = model.getEntitiesInBoundingBox(-1, -1, z - 0.1, 2, 2, z + 0.1, dimension)
            return [tag for _, tag in found]

        model.addPhysicalGroup(3, [1], 1, "blood")
        model.addPhysicalGroup(3, [2], 2, "cœur gauche")
        model.addPhysicalGroup(3, [1, 2], 3)
        model.addPhysicalGroup(2, at(0), 1, "bottom")
        model.addPhysicalGroup(2, at(1), 2, "between")
        model.addPhysicalGroup(2, at(0) + at(3), 3)
        model.addPhysicalGroup(1, at(3, 1), 9, "rim")
        if kind.startswith("hexahedron"):
            for _, curve in model.getEntities(1):
                model.mesh.setTransfiniteCurve(curve, 3)
            for _, surface in model.getEntities(2):
                model.mesh.setTransfiniteSurface(surface)
                model.mesh.setRecombine(2, surface)
            for box in (1, 2):
                model.mesh.setTransfiniteVolume(box)
        gmsh.option.setNumber("Mesh.MeshSizeMin", 1)
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", kind.endswith("20"))
        model.mesh.generate(3)
        model.mesh.setOrder(2 if kind[-1].isdigit() else 1)
        if partitions:
            model.mesh.partition(partitions)
        gmsh.write(str(folder / "bar.inp"))
        for name, (version, binary) in MSH.items():
            gmsh.option.setNumber("Mesh.MshFileVersion", version)
            gmsh.option.setNumber("Mesh.Binary", binary)
            gmsh.write(str(folder / "bar.msh"))
            (folder / "bar.msh").rename(folder / name)
    finally:
        gmsh.finalize()
    return folder


@pytest.fixture(scope="module")
def bars(tmp_path_factory):
    return {kind: write_bar(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


@pytest.fixture
def tets(bars):
    return read_mesh(bars["tetra"] / "41a.msh", 1.0)


def save(path, mesh, **options):
    meshio.write(path, meshio.Mesh(mesh.points, [(mesh.cell_type, mesh.cells)], **options))
    return path


def assert_is_bar(mesh, scale=1):
    volumes = {name: volume(mesh, name) / scale**3 for name in mesh.regions}
    assert volumes == pytest.approx({"blood": 1, "cœur gauche": 2, "3": 3})
    areas = {name: area(mesh, name) / scale**2 for name in mesh.surfaces}
    assert areas == pytest.approx({"bottom": 1, "between": 1, "3": 2})
    assert vector_areas(mesh, "bottom").sum(axis=0) == pytest.approx([0, 0, -(scale**2)])
    assert mesh.points[mesh.node_sets["rim"], 2] == pytest.approx(3 * scale)
    assert volume(mesh) == pytest.approx(3 * scale**3)


@pytest.mark.parametrize("name", MSH)
@pytest.mark.parametrize("kind", KINDS)
def test_gmsh_files_keep_their_overlapping_groups_and_node_order(bars, kind, name):
    mesh = read_mesh(bars[kind] / name, 10.0)
    assert mesh.cells.shape[1] == KINDS[kind]
    assert_is_bar(mesh, scale=10)
    assert_nodes_where_vtk_has_them(mesh)


def test_partitioned_gmsh_files(tmp_path):
    write_bar(tmp_path, "tetra", partitions=3)
    for name in ("41a.msh", "41b.MSH"):
        assert_is_bar(read_mesh(tmp_path / name, 1.0))


@pytest.mark.parametrize("kind", KINDS)
def test_abaqus_decks_from_gmsh(bars, kind):
    mesh = read_mesh(bars[kind] / "bar.inp", 1.0)
    assert_nodes_where_vtk_has_them(mesh)
    assert volume(mesh, "blood") == pytest.approx(1)
    assert area(mesh, "between") == pytest.approx(1)


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf"])
@pytest.mark.parametrize("kind", KINDS)
def test_conversions_by_meshio(bars, tmp_path, kind, suffix):
    source = meshio.read(bars[kind] / "22a.msh")
    meshio.write(path := tmp_path / f"bar{suffix}", source)
    mesh = read_mesh(path, 1.0)
    assert_nodes_where_vtk_has_them(mesh)
    assert {n: volume(mesh, n) for n in mesh.regions} == pytest.approx({"1": 1, "2": 2, "3": 3})
    assert {n: area(mesh, n) for n in mesh.surfaces} == pytest.approx({"1": 1, "2": 1, "3": 2})


@pytest.mark.parametrize("data_format", ["XML", "Binary", "HDF"])
def test_xdmf_in_each_storage(tets, tmp_path, data_format):
    path = tmp_path / "bar.xdmf"
    source = meshio.Mesh(tets.points, [("tetra", tets.cells)])
    meshio.write(path, source, data_format=data_format)
    mesh = read_mesh(path, 1.0)
    assert list(mesh.regions) == ["body"]
    assert volume(mesh, "body") == pytest.approx(3)


@pytest.mark.parametrize("kind", VTK_TYPES)
def test_files_from_dolfinx(bars, tmp_path, kind):
    import basix.ufl
    import dolfinx
    from mpi4py import MPI

    source = read_mesh(bars[kind] / "41a.msh", 1.0)
    order = dolfinx.cpp.io.perm_vtk(dolfinx.mesh.to_type(source.shape), source.cells.shape[1])
    element = basix.ufl.element("P", source.shape, source.degree, shape=(3,))
    domain = dolfinx.mesh.create_mesh(MPI.COMM_SELF, source.cells[:, order], element, source.points)
    with dolfinx.io.XDMFFile(domain.comm, tmp_path / "bar.xdmf", "w") as file:
        file.write_mesh(domain)
        for dimension, where in ((3, lambda x: x[2] < 1.01), (2, lambda x: x[2] > 2.99)):
            found = dolfinx.mesh.locate_entities(domain, dimension, where)
            domain.topology.create_connectivity(dimension, 3)
            tags = dolfinx.mesh.meshtags(domain, dimension, found, 7)
            tags.name = f"tags{dimension}"
            file.write_meshtags(tags, domain.geometry)
    mesh = read_mesh(tmp_path / "bar.xdmf", 1.0)
    assert_nodes_where_vtk_has_them(mesh)
    assert {n: volume(mesh, n) for n in mesh.regions} == pytest.approx({"7": 1, "ungrouped": 2})
    assert vector_areas(mesh, "7").sum(axis=0) == pytest.approx([0, 0, 1])

    with dolfinx.io.VTKFile(domain.comm, tmp_path / "bar.pvd", "w") as file:
        file.write_mesh(domain)
    assert_nodes_where_vtk_has_them(read_mesh(next(tmp_path.glob("*.vtu")), 1.0))


def test_xdmf_with_two_meshes_needs_a_part(tmp_path):
    grid = """<Grid Name="{}"><Topology TopologyType="Tetrahedron">
        <DataItem Dimensions="1 4" NumberType="Int">0 1 2 3</DataItem></Topology>
        <Geometry><DataItem Dimensions="4 3">0 0 0 1 0 0 0 1 0 0 0 {}</DataItem></Geometry>
        </Grid>"""
    path = tmp_path / "two.xdmf"
    path.write_text(
        f"<Xdmf><Domain>{grid.format('low', 6)}{grid.format('tall', 12)}</Domain></Xdmf>"
    )
    assert "low, tall" in refusal(path)
    assert volume(read_mesh(path, 1.0, "tall")) == pytest.approx(2)


def test_xdmf_needs_its_arrays_beside_it_and_includes_nothing(tets, tmp_path):
    path = save(tmp_path / "bar.xdmf", tets)
    path.with_suffix(".h5").unlink()
    assert "'bar.h5', which is not a file" in refusal(path)
    path.write_text(
        '<Xdmf xmlns:xi="xi"><Grid><Topology/><xi:include href="other.xdmf"/></Grid></Xdmf>'
    )
    assert "not followed" in refusal(path)


def test_names_in_vtu(tets, tmp_path):
    low = np.isin(np.arange(len(tets.cells)), tets.regions["blood"])

    def volumes(fields=(), **arrays):
        grid = as_grid(tets)
        grid.cell_data.update(arrays | {"vtkOriginalCellIds": np.arange(len(low)), "x": low / 2})
        grid.field_data.update(dict(fields))
        grid.save(tmp_path / "bar.vtu")
        mesh = read_mesh(tmp_path / "bar.vtu", 1.0)
        return pytest.approx({name: volume(mesh, name) for name in mesh.regions})

    assert volumes({"fat": np.array([5, 3])}, tag=5 * low) == {"fat": 1, "0": 2}
    assert volumes(tissue=np.where(low, "fat", "dermis")) == {"fat": 1, "dermis": 2}
    assert volumes(a=1 * low, b=0 * low) == {"a=0": 2, "a=1": 1, "b=0": 3}
    assert volumes(**{"fat-dermis": 1 - low}) == {"fat": 1, "0": 1, "dermis": 2, "1": 2}


def test_the_pieces_of_a_vtu_are_joined(tmp_path):
    piece = """<Piece NumberOfPoints="4" NumberOfCells="1"><Points><DataArray type="Float64"
        NumberOfComponents="3" format="ascii">0 0 0 1 0 0 0 1 0 0 0 {}</DataArray></Points><Cells>
        <DataArray type="Int64" Name="connectivity" format="ascii">0 1 2 3</DataArray>
        <DataArray type="Int64" Name="offsets" format="ascii">4</DataArray>
        <DataArray type="UInt8" Name="types" format="ascii">10</DataArray></Cells></Piece>"""
    (path := tmp_path / "two.vtu").write_text(
        '<VTKFile type="UnstructuredGrid" version="0.1"><UnstructuredGrid>'
        f"{piece.format(3)}{piece.format(-3)}</UnstructuredGrid></VTKFile>"
    )
    mesh = read_mesh(path, 1.0)
    assert (len(mesh.points), volume(mesh)) == (5, pytest.approx(1))


def test_voxels(tmp_path):
    pv.ImageData(dimensions=(3, 4, 2)).cast_to_unstructured_grid().save(tmp_path / "voxels.vtu")
    assert_nodes_where_vtk_has_them(read_mesh(tmp_path / "voxels.vtu", 1.0))


def test_completing_a_curved_hexahedron_keeps_its_shape(tmp_path):
    cell = pv.examples.cells.QuadraticHexahedron()
    cell.points = cell.points + np.random.default_rng(0).uniform(-0.05, 0.05, (20, 3))
    cell.save(tmp_path / "curved.vtu")
    mesh = read_mesh(tmp_path / "curved.vtu", 1.0)
    weights = np.empty(20)
    for node, unit in enumerate(
        np.reshape(as_grid(mesh).GetCell(0).GetParametricCoords(), (-1, 3))
    ):
        cell.GetCell(0).InterpolateFunctions(unit, weights)
        assert mesh.points[mesh.cells[0, node]] == pytest.approx(weights @ cell.points)


@pytest.mark.parametrize("kind", VTK_TYPES)
def test_a_mirrored_mesh_is_repaired(bars, tmp_path, kind):
    mesh = read_mesh(bars[kind] / "41a.msh", 1.0)
    mirrored = replace(mesh, points=mesh.points * [-1, 1, 1])
    assert (quality(mirrored) < 0).all()
    assert_nodes_where_vtk_has_them(read_mesh(save(tmp_path / "bar.vtu", mirrored), 1.0))


def test_shuffled_tetrahedra_are_repaired_and_unused_points_dropped(tets, tmp_path):
    cells = np.random.default_rng(0).permuted(tets.cells, axis=1) + 1
    shuffled = replace(tets, points=np.vstack([[np.nan] * 3, tets.points]), cells=cells)
    mesh = read_mesh(save(tmp_path / "bar.vtu", shuffled), 1.0)
    assert np.array_equal(mesh.points, tets.points)
    assert quality(mesh) == pytest.approx(quality(tets))


@pytest.mark.parametrize("kind", VTK_TYPES)
def test_a_stray_node_is_refused_with_its_place(bars, tmp_path, kind):
    mesh = read_mesh(bars[kind] / "41a.msh", 1.0)
    mesh.points[np.linalg.norm(mesh.points - [0.5, 0.5, 1], axis=1).argmin()] = [0.43, 0.47, 2.9]
    message = refusal(save(tmp_path / "bar.vtu", mesh))
    assert "tangled" in message
    assert "near (" in message


@pytest.mark.parametrize(
    ("z", "cause"),
    [(0, "near (0.25, 0.25, 0), is flat"), (np.nan, "(0, 0, nan), which is not finite")],
)
def test_flat_cells_and_broken_coordinates(tmp_path, z, cause):
    points = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, z]], float)
    mesh = NamedMesh(points, "tetra", np.array([[0, 1, 2, 3]]), {}, {})
    assert cause in refusal(save(tmp_path / "one.xdmf", mesh))


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf", ".msh"])
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"triangle": 3}, "no volume cells, only: 3-node triangle"),
        ({"tetra": 4, "hexahedron": 8}, "a triangle meets a quadrilateral near ("),
    ],
)
def test_cells_that_make_no_body_are_refused(tets, tmp_path, suffix, cells, cause):
    path = tmp_path / f"other{suffix}"
    mesh = meshio.Mesh(tets.points, [(kind, [range(size)]) for kind, size in cells.items()])
    meshio.write(path, mesh, "gmsh22" if suffix == ".msh" else None)
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("QuadraticPyramid", "13-node pyramid"), ("HexagonalPrism", "HEXAGONAL_PRISM")],
)
def test_other_cells_are_refused_by_name(tmp_path, name, cause):
    getattr(pv.examples.cells, name)().save(tmp_path / "other.vtu")
    assert cause in refusal(tmp_path / "other.vtu")


ONE_TETRAHEDRON = """$MeshFormat\n2.2 0 8\n$EndMeshFormat
$PhysicalNames\n1\n2 1 "électrode"\n$EndPhysicalNames
$Nodes\n5\n10 0 0 0\n20 1 0 0\n30 0 1 0\n40 0 0 1\n50 1 1 1\n$EndNodes
$Elements\n2\n1 2 2 1 1 10 20 30\n2 4 2 0 1 10 20 30 40\n$EndElements\n"""


def test_msh_as_windows_saves_it(tmp_path):
    (path := tmp_path / "one.msh").write_text(ONE_TETRAHEDRON, "utf-8-sig", newline="\r\n")
    assert area(read_mesh(path, 1.0), "électrode") == 0.5
    path.write_text(ONE_TETRAHEDRON, "cp1252")
    assert "not UTF-8" in refusal(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10 20 30\n", "10 20 50\n", "'électrode' has a triangle near (0.666667, 0.333333, 0.33"),
        ("30 40\n", "30 60\n", "Wrong node index 60"),
        ("20 1 0 0", "20 1,5 0 0", "cannot be read"),
        ("50 1 1 1", "40 1 1 1", "duplicate node 40"),
        ("2 4 2 0", "2 1400 2 0", "1400"),
        ("$Elements\n2", "$Elements\n3", "cannot be read"),
    ],
)
def test_faults_in_a_msh(tmp_path, old, new, cause):
    (path := tmp_path / "one.msh").write_text(ONE_TETRAHEDRON.replace(old, new), "utf-8")
    assert cause in refusal(path)


def test_gmsh_scripts_are_not_run(tmp_path):
    script = f'Printf("ran") > "{tmp_path / "ran"}";\n'
    (tmp_path / "script.msh").write_text(script)
    assert "cannot be read" in refusal(tmp_path / "script.msh")
    (tmp_path / "one.msh").write_text(ONE_TETRAHEDRON, "utf-8")
    (tmp_path / "one.msh.opt").write_text(script)
    read_mesh(tmp_path / "one.msh", 1.0)
    assert not (tmp_path / "ran").exists()


def test_files_that_are_cut_short_are_refused_in_silence(bars, tets, tmp_path, capfd):
    whole = [bars["tetra"] / name for name in MSH]
    whole += [save(tmp_path / "bar.vtu", tets), save(tmp_path / "bar.xdmf", tets)]
    capfd.readouterr()
    for source, share in itertools.product(whole, np.linspace(0, 0.99, 12)):
        data = source.read_bytes()
        (path := tmp_path / f"cut{source.suffix}").write_bytes(data[: int(share * len(data))])
        assert re.search("cut short|empty|cannot be read", refusal(path))
    assert capfd.readouterr() == ("", "")


def test_wrong_paths_parts_and_sizes(bars, tmp_path, monkeypatch):
    assert "No such file" in refusal(tmp_path / "absent.msh")
    (tmp_path / "skin.step").write_text("solid")
    assert "the usual ones are .msh, .inp" in refusal(tmp_path / "skin.step")
    assert "no part 'skin'" in refusal(bars["tetra"] / "41a.msh", "skin")
    with (tmp_path / "huge.inp").open("wb") as file:
        file.truncate(contents.MOST_BYTES + 1)
    assert "limit of 2 GB" in refusal(tmp_path / "huge.inp")
    monkeypatch.setattr(contents, "MOST_CELLS", 10)
    for name in MSH:
        assert "above the limit of 10" in refusal(bars["tetra"] / name)


def test_quality_is_verdicts_for_straight_cells(bars):
    shear = np.random.default_rng(0).normal(size=(3, 3)) / 4 + np.eye(3)
    for linear, quadratic in (("tetra", "tetra10"), ("hexahedron", "hexahedron27")):
        mesh = read_mesh(bars[quadratic] / "41a.msh", 1.0)
        mesh = replace(mesh, points=mesh.points @ shear)
        corners = replace(mesh, cell_type=linear, cells=mesh.cells[:, : KINDS[linear]])
        expected = as_grid(corners).cell_quality("scaled_jacobian")["scaled_jacobian"]
        assert quality(corners) == pytest.approx(expected)
        assert quality(mesh) == pytest.approx(expected)


@pytest.mark.parametrize(("place", "sign"), [(0.26, 1), (0.24, -1)])
def test_a_mid_edge_node_inverts_its_cell_at_the_quarter_point(place, sign):
    points = np.array(pv.examples.cells.QuadraticTetrahedron().points, float)
    points[4] = points[0] + place * (points[1] - points[0])
    assert np.sign(quality(NamedMesh(points, "tetra10", np.arange(10)[None], {}, {}))) == sign


@pytest.mark.shared
def test_the_impedance_bar(shared):
    mesh = read_mesh(shared / "cases/impedance-bar.msh", 1.0)
    volumes = {name: volume(mesh, name) for name in mesh.regions}
    assert volumes == pytest.approx({"blood": 1e6, "heart": 2e6})
    assert vector_areas(mesh, "top").sum(axis=0) == pytest.approx([0, 0, 1e4])


def test_xdmf_in_a_script_that_has_loaded_petsc_and_then_vtk(tets, tmp_path):
    script = """import sys, pathlib, petsc4py.PETSc, vtkmodules.vtkIOXdmf2, multiprocessing
from mechanobio.geometry.mesh_files import read_mesh
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(len(pool.apply(read_mesh, (pathlib.Path(sys.argv[1]), 1.0)).cells))"""
    assert python("-c", script, save(tmp_path / "bar.xdmf", tets)).stdout == f"{len(tets.cells)}\n"
