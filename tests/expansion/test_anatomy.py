"""Skin from scans and meshes, against the built-in square and the geometry of a sphere."""

import meshio
import numpy as np
import pytest
import pyvista
import trimesh
from scipy.spatial.transform import Rotation

import mechanobio as mb
from mechanobio.models.expansion.geometry.footprint import Footprint
from mechanobio.models.expansion.geometry.grid import Grid
from mechanobio.models.expansion.geometry.quadrangulation import quadrangulate
from tests.support import assert_same_result, fills, small_case

TURN = Rotation.from_rotvec([0.4, -1.9, 0.7])
ROUND = {"expander__shape": "round", "expander__size": None, "expander__diameter": "40 mm"}
VTK_ORDER = [0, 1, 3, 2, 4, 5, 7, 6]


def scanned(surface, folder, kind="balloon", spacing="10 mm", unit="mm", layers=1, **values):
    surface.export(folder / "scan.stl")
    skin = {"skin__size": None, "skin__surface": {"file": folder / "scan.stl", "unit": unit}}
    defaults = {"levels": {"only": {"spacing": spacing, "layers": layers}}, "output__probes": None}
    return small_case(kind, **skin | defaults | values)


def square():
    points = [[0, 0, 0], [100, 0, 0], [100, 100, 0], [0, 100, 0]]
    return trimesh.Trimesh(TURN.apply(points) + 37, [[0, 1, 2], [0, 2, 3]]).subdivide().subdivide()


def on_a_sphere(folder, surface=None, **values):
    cap = {"skin__patch": {"centre": ["0 mm", "48 mm", "64 mm"], "radius": "45 mm"}}
    cap |= {"expander__fills": fills((0, 16)), "output__times": ["1 day"], "spacing": "8 mm"}
    return scanned(surface or trimesh.creation.icosphere(4, 80), folder, **ROUND | cap | values)


@pytest.mark.parametrize("seed", range(12))
def test_any_oval_is_filled_with_quadrilaterals_near_the_spacing(seed):
    rng = np.random.default_rng(seed)
    rim = Footprint(tuple(rng.uniform(90, 130, 2)), True, None, rng.uniform(0, 3))
    pockets = [Footprint((40, 30), seed % 4 == 1, None, 0)] * (seed % 2)
    spacing = rng.uniform(4, 8)
    points, quads, inner = quadrangulate(rim.outline(), [p.outline() for p in pockets], spacing)
    a, b, c, d = (points @ [1, 1j])[quads.T]
    areas = ((c - a).conj() * (d - b)).imag / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(rim.area, rel=0.01)
    assert areas[inner].sum() == pytest.approx(sum(p.area for p in pockets), rel=0.04)
    assert np.sqrt(areas.mean()) == pytest.approx(spacing, rel=0.3)


def test_a_rotated_flat_scan_is_the_built_in_square(tmp_path):
    expected = small_case(output__probes=None).run()
    found = scanned(square(), tmp_path).run()
    for name in ("area_gain", "pressure", "growth"):
        np.testing.assert_allclose(found[name], expected[name], rtol=0.02)


def test_skin_on_a_sphere_has_its_shape_and_slides_on_the_bone(tmp_path):
    wide = {"skin__patch__radius": "65 mm", "expander__fills": fills((0, 14))}
    result = on_a_sphere(tmp_path, **wide).run(out=tmp_path / "out")
    (skin,) = pyvista.read(tmp_path / "out" / "fields.pvd")
    radii = np.linalg.norm(skin.points, axis=1)
    np.testing.assert_allclose(np.where(radii < 78.5, radii + 3, radii), 80, atol=0.1)
    assert skin.volume == pytest.approx(np.pi * 65**2 * 3 * (78.5 / 80) ** 2, rel=0.02)

    moved = np.linalg.norm(skin.points + skin["displacement"], axis=1)[radii < 78.5]
    assert 76.85 < moved.min() < 77  # it presses on the bone, and hardly sinks
    resting = np.linalg.norm(skin["displacement"], axis=1)[radii < 78.5][moved < 76.96]
    assert resting.max() > 0.3
    assert result["area_gain"] > 10


def test_holes_flipped_triangles_and_the_unit_do_not_matter(tmp_path):
    expected = on_a_sphere(tmp_path, kind="pocket").run()["area_gain"]
    sphere, random = trimesh.creation.icosphere(4, 0.08), np.random.default_rng(0)
    faces = sphere.faces[
        np.linalg.norm(sphere.triangles_center - [0.01, 0.048, 0.063], axis=1) > 0.006
    ]
    faces = np.where(random.random((len(faces), 1)) < 0.7, faces[:, ::-1], faces)
    damaged = trimesh.Trimesh(sphere.vertices, faces, process=False)
    found = on_a_sphere(tmp_path, damaged, kind="pocket", unit="m").run()["area_gain"]
    np.testing.assert_allclose(found, expected, rtol=0.02)


def dented(depth, width):
    sphere = trimesh.creation.icosphere(5, 80)
    gaps = np.linalg.norm(sphere.vertices - [0, 48, 64], axis=1)
    sphere.vertices *= 1 + depth / 80 * np.exp(-((gaps / width) ** 2))[:, None]
    return sphere


def holed():
    sphere = trimesh.creation.icosphere(4, 80)
    sphere.update_faces(np.linalg.norm(sphere.triangles_center - [25, 45, 61], axis=1) > 16)
    return sphere


@pytest.mark.parametrize(
    ("surface", "values", "message"),
    [
        (None, {"unit": "m"}, r"skin.surface.unit: makes it 1.6e\+05 mm across"),
        (None, {"unit": "cm"}, r"skin.patch: its centre is 7\d\d mm from the surface.*unit"),
        (None, {"skin__patch": None}, r"skin.patch: missing; the surface is closed"),
        (
            None,
            {"skin__patch__radius": "120 mm"},
            r"skin.patch: the scan (folds|ends).* at \(.*\) mm",
        ),
        (holed, {}, r"skin.patch: .*hole that is too large to bridge, at \(2\d.*\) mm"),
        (
            lambda: dented(9, 12),
            {"skin__thickness": "12 mm"},
            r"skin.thickness: folds the skin .* at \(",
        ),
        (
            None,
            {"expander__centre": ["30 mm", "0 mm"]},
            r"expander: reaches beyond the scanned patch",
        ),
        (None, {"spacing": "15 mm"}, r"levels.only.spacing: should give at least 4 cells"),
    ],
)
def test_a_bad_scan_is_refused_with_the_place_and_the_cause(surface, values, message, tmp_path):
    with pytest.raises(mb.InputError, match=message):
        on_a_sphere(tmp_path, surface and surface(), **values)


def meshed(folder, kind="balloon", cells=10, tetrahedra=False, wedges=False, **values):
    grid = Grid(
        (np.linspace(0, 100, cells + 1), np.linspace(0, 100, cells + 1), np.array([0.0, 3]))
    )
    points, hexahedra = (
        grid.points(np.arange(grid.node_count)),
        grid.cells(np.arange(grid.cell_count)),
    )
    left = (points[hexahedra].mean(axis=1)[:, 0] < 50).astype(int)
    block = ("hexahedron", hexahedra[:, VTK_ORDER])
    if tetrahedra:
        paths = [[0, a, a + b, 7] for a in (1, 2, 4) for b in (1, 2, 4) if a != b]
        block, left = ("tetra", hexahedra[:, paths].reshape(-1, 4)), left.repeat(6)
    if wedges:
        halves = [[0, 1, 3, 4, 5, 7], [0, 3, 2, 4, 7, 6]]
        block, left = ("wedge", hexahedra[:, halves].reshape(-1, 6)), left.repeat(2)
    meshio.write(folder / "skin.vtu", meshio.Mesh(points, [block], cell_data={"half": [1 + left]}))
    skin = {
        "skin__size": None,
        "skin__thickness": None,
        "skin__mesh": {"file": folder / "skin.vtu", "unit": "mm"},
    }
    return small_case(kind, **skin | {"levels": {"only": {"refinements": 0}}} | values)


@pytest.mark.parametrize("kind", ["balloon", "pocket"])
def test_a_mesh_of_the_square_is_the_built_in_square(kind, tmp_path):
    names = ["growth", "area_stretch", "area_gain", "pressure"]
    assert_same_result(meshed(tmp_path, kind).run()[names], small_case(kind).run()[names])


def test_refinement_and_tetrahedra(tmp_path):
    once = {"output__times": ["1 day"], "levels": {"only": {"refinements": 1}}}
    refined = meshed(tmp_path, cells=6, **once).run()["area_gain"]
    expected = small_case(output__times=["1 day"], levels={"only": {"cells": [12, 12, 2]}}).run()[
        "area_gain"
    ]
    np.testing.assert_allclose(refined, expected, rtol=0.03)
    split = meshed(tmp_path, cells=6, tetrahedra=True, output__times=["1 day"]).run()["area_gain"]
    np.testing.assert_allclose(split, expected, rtol=0.1)
    wedged = meshed(tmp_path, cells=6, wedges=True, output__times=["1 day"]).run(
        out=tmp_path / "out"
    )
    np.testing.assert_allclose(wedged["area_gain"], expected, rtol=0.1)
    frame = meshio.read(tmp_path / "out" / "fields" / "skin-0000.vtu")
    on_the_left = frame.points[frame.cells[0].data, 0].mean(axis=1) < 50
    assert np.array_equal(frame.cell_data["region: 2"][0], on_the_left)


def test_a_scar_does_not_grow(tmp_path):
    scar = {"2": {"stiffness_factor": 2, "rate_factor": 0}}
    result = meshed(tmp_path, skin__regions=scar, output__times=["1 day"]).run()
    np.testing.assert_allclose(result["growth"].where(result["x"] < 50, 1), 1, atol=1e-12)
    assert result["growth"].max() > 1.1
    with pytest.raises(mb.InputError, match=r"skin.fixed\[0\]: the mesh has no .* set 'rim'"):
        meshed(tmp_path, skin__fixed=["rim"])


@pytest.mark.shared
def test_the_abaqus_decks_skin_is_the_built_in_square(shared):
    case = mb.load(shared / "cases" / "expansion-abaqus.toml", {"output.times": ["0.2 day"]})
    deck = {
        "file": shared / "data" / "skin-growth" / "abaqus_deck.inp",
        "unit": "mm",
        "part": "skin",
    }
    flat = dict.fromkeys(["skin.size", "skin.thickness", "skin.fixed_underside_margin"])
    held = ["nskin_fixed_broad", "nskin_fixed_outer"]
    read = {"skin.mesh": deck, "skin.underside": "surf_skin", "skin.fixed": held}
    meshed = case.with_values(flat | read | {"levels.coarse": {"refinements": 0}})
    names = ["growth", "area_stretch", "area_gain", "pressure"]
    assert_same_result(meshed.run()[names], case.run()[names])


@pytest.mark.shared
def test_the_scalp_gains_area_from_its_first_fill(shared):
    result = mb.load(shared / "cases" / "expansion-scalp.toml", {"output.times": ["1 day"]}).run(
        "coarse"
    )
    assert result["volume"] == pytest.approx(25)
    assert 0 < result["area_gain"] < result["area_increase"]
