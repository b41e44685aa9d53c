"""Shapes, surfaces and scans, and what is measured of their remains."""

import numpy as np
import pytest
import tifffile
import trimesh
import xarray as xr
from scipy.ndimage import gaussian_filter
from skimage import measure

import mechanobio as mb
from mechanobio.models.degradation.geometry import shapes
from tests.degradation.support import ACTIVATION, case_of, days
from tests.geometry.test_mesh_formats import Bar

BOX = {"shape": "box", "size": ["0.3 mm", "0.45 mm", "0.9 mm"]}
MAGNESIUM = {"youngs_modulus": "45 GPa", "poisson_ratio": 0.35, "cells": 10_000}


def scanned(solid, folder, voxel="30 um"):
    tifffile.imwrite(folder / "scan.tif", np.pad(solid, 3).T.astype(np.uint8) * 255)
    return {"image": {"file": folder / "scan.tif", "voxel": voxel}}


@pytest.mark.parametrize("turns", range(3))
def test_a_box_is_the_same_as_a_shape_a_surface_and_a_scan_along_any_axis(turns, tmp_path):
    size = np.roll([0.3, 0.45, 0.9], turns)
    trimesh.creation.box(size / 1000).apply_translation([0.01, 0, -0.002]).export(
        tmp_path / "m.stl"
    )
    expected = case_of(BOX).run()
    surface = case_of({"surface": {"file": tmp_path / "m.stl", "unit": "m"}}).run()
    xr.testing.assert_allclose(surface, expected, rtol=1e-4)
    scan = case_of(scanned(np.ones(np.rint(size / 0.03).astype(int), bool), tmp_path)).run()
    for name in ("volume_loss", "smallest_cross_section", "deepest_attack"):
        xr.testing.assert_allclose(scan[name], expected[name], rtol=1e-4)


def test_a_changed_file_is_read_again(tmp_path):
    volumes = [
        case_of(scanned(np.ones((9, 9, length), bool), tmp_path)).run().attrs["initial_volume"]
        for length in (10, 20)
    ]
    assert volumes[1] == pytest.approx(2 * volumes[0])


def test_a_study_does_not_resume_with_another_scan(tmp_path):
    def sample(length):
        case = case_of(
            scanned(np.ones((9, 9, length), bool), tmp_path),
            uncertain={"kinetics.layer_depth": {"uniform": [0.1, 0.3]}},
        )
        return mb.sample(case, {"only": 3}, tmp_path / "study")

    assert sample(10).seconds == sample(10).seconds
    with pytest.raises(mb.InputError, match="another"):
        sample(11)


@pytest.mark.parametrize(
    "body", [shapes.Screw(2, 4, 0.4, 0.5, 0.5), shapes.Screw(3, 2, 0.5, 0, 0), shapes.Tube(2, 3, 1)]
)
def test_areas_agree_with_a_mesh_of_the_shape(body):
    spacing = 0.016
    lines = [np.arange(low - 0.1, high + 0.1, spacing) for low, high in body.bounds.T]
    smooth = gaussian_filter(body.contains(lines).astype(np.float32), 0.8)
    points, faces, *_ = measure.marching_cubes(smooth, 0.5, spacing=[spacing] * 3)
    assert body.area == pytest.approx(measure.mesh_surface_area(points, faces), rel=0.03)


def test_a_rod_that_corrodes_evenly_is_measured_as_a_thinner_rod():
    rod = {"shape": "cylinder", "diameter": "1 mm", "length": "3 mm"}
    case = case_of(
        rod, "20 um", kinetics=ACTIVATION, stiffness=MAGNESIUM, output__times=days(0, 40)
    )
    intact, later = (each for _, each in case.run().groupby("time"))
    radius = np.sqrt(later["smallest_cross_section"].item() / np.pi)
    depth = 0.5 - radius
    assert depth == pytest.approx(40 * 3.51e-3, rel=0.05)  # by Faraday's law
    assert 1 - later["volume_loss"] == pytest.approx(4 * radius**2 * (1 - depth / 1.5), rel=0.02)
    assert later["degradation_rate"] == pytest.approx(
        later["volume_loss"].item() * 0.75 / 3.5 * 365.25 / 40, rel=0.01
    )
    assert intact["tension_stiffness"] == pytest.approx(45000 * np.pi / 4, rel=0.01)
    assert intact["bending_stiffness"] == pytest.approx(45000 * np.pi / 64, rel=0.03)
    assert intact["torsion_stiffness"] == pytest.approx(45000 / 2.7 * np.pi / 32, rel=0.03)
    expected = (2 * radius) ** np.array([2, 4, 4])
    np.testing.assert_allclose(later["residual_stiffness"].squeeze(), expected, rtol=0.04)


def test_the_fast_paths_interpolated_stiffness_is_the_two_phase_solvers():
    rod = {"shape": "cylinder", "diameter": "0.6 mm", "length": "0.9 mm"}
    fast, full = (
        case_of(rod, stiffness=MAGNESIUM | {"cells": 500}, solver__fast_path=chosen).run()
        for chosen in (True, False)
    )
    np.testing.assert_allclose(fast["residual_stiffness"], full["residual_stiffness"], rtol=0.015)
    assert fast["residual_stiffness"].min() < 0.7


def test_a_disc_has_no_pits_and_a_corner_is_one():
    def pitting(implant):
        result = case_of(implant, "10 um", kinetics=ACTIVATION, output__times=days(40)).run()
        return result["pitting_factor"].item()

    assert pitting({"shape": "disc", "diameter": "6 mm"}) == pytest.approx(1, abs=0.08)
    assert pitting({"shape": "rectangle", "size": ["6 mm", "6 mm"]}) > 1.1


def test_the_smallest_section_is_at_a_neck_and_a_severed_bar_holds_nothing(tmp_path):
    bar = np.ones((12, 12, 40), bool)
    bar[4:, :, 18:22] = False
    result = case_of(
        scanned(bar, tmp_path), kinetics=ACTIVATION, stiffness=MAGNESIUM, output__times=days(0, 30)
    ).run()
    np.testing.assert_allclose(result["smallest_cross_section"], [4 * 12 * 0.03**2, 0], atol=1e-12)
    np.testing.assert_allclose(result["residual_stiffness"], [[1, 1, 1], [0, 0, 0]])
    assert result["volume_loss"][-1] < 0.95


def test_a_gap_that_is_narrower_than_a_cell_of_the_stiffness_grid_severs(tmp_path):
    bar = np.ones((20, 20, 40), bool)
    bar[:10, :, 18] = bar[10:, :, 20] = bar[10, :, 18:20] = False  # stepped, so no section is empty
    case = case_of(
        scanned(bar, tmp_path), stiffness=MAGNESIUM | {"cells": 200}, output__times=days(0)
    )
    result = case.run(out=tmp_path / "out")
    assert result["smallest_cross_section"] > 0
    assert result["tension_stiffness"] == 0


def test_a_sealed_pore_corrodes_only_once_it_is_opened(tmp_path):
    block = np.ones((40, 40), bool)
    options = {"kinetics": ACTIVATION, "output__times": days(10, 90)}

    def lost(solid):
        result = case_of(scanned(solid, tmp_path), **options).run()
        return result["volume_loss"].values * result.attrs["initial_volume"]

    whole = lost(block)
    block[6:10, 8:32] = False
    porous = lost(block)
    assert porous[0] == pytest.approx(whole[0], rel=1e-9)
    assert porous[1] + 4 * 24 * 0.03**2 > 1.03 * whole[1]


def test_a_sealed_pore_is_no_sink_for_diffusion(tmp_path):
    ring = np.ones((30, 30), bool)
    ring[5:25, 5:25] = False
    fast, full = (
        case_of(scanned(ring, tmp_path), solver__fast_path=chosen).run() for chosen in (True, False)
    )
    np.testing.assert_allclose(fast["volume_loss"], full["volume_loss"], rtol=0.005)
    assert abs(full.attrs["mass_balance"]) < 1e-9
    ring[14:16] = False
    cut_open = case_of(scanned(ring, tmp_path)).run()
    assert cut_open["volume_loss"][0] > 1.3 * fast["volume_loss"][0]


@pytest.mark.parametrize("cells", ["tetrahedra", "wedges and hexahedra"])
def test_a_volume_mesh_or_one_region_of_it_is_an_implant(cells, tmp_path):
    bar = Bar(1, cells, order=2)
    mesh = {"file": bar.write(tmp_path / "bar.msh"), "unit": "mm"}
    girth = np.linalg.norm(bar.plan - np.roll(bar.plan, 1, axis=0), axis=1).sum()
    for region, height in (({}, bar.heights.sum()), ({"region": "skin"}, bar.heights[1])):
        body = case_of({"mesh": mesh | region}).settings.implant.body
        assert body.area == pytest.approx(2 * bar.area + girth * height)
        lines = [np.arange(low + 0.01, high, 0.02) for low, high in body.bounds.T]
        assert body.contains(lines).sum() * 0.02**3 == pytest.approx(bar.area * height, rel=0.015)
    with pytest.raises(mb.InputError, match=r"implant\.mesh.*no region 'skinn'; did you mean"):
        case_of({"mesh": mesh | {"region": "skinn"}})
