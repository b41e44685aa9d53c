"""Expanders' shapes and numbers, prestretch, deflation, what a plan asks for, and resuming."""

import numpy as np
import pytest
import pyvista
import xarray as xr
from PIL import Image

import mechanobio as mb
from mechanobio.models.expansion.geometry.footprint import Footprint
from tests.support import assert_same_result, command, fills, interrupt_after, saved, small_case

WALL = {"thickness": "1 mm", "shear_modulus": "0.87262 MPa"}


@pytest.mark.parametrize("bend_radius", [None, 45])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_footprints_outline_encloses_its_area(rounded, bend_radius):
    footprint = Footprint((70, 25), rounded, bend_radius, 0.4)
    x, y = footprint.outline().T
    assert (x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2 == pytest.approx(
        footprint.area, rel=1e-3
    )


@pytest.mark.parametrize(
    "shape",
    [
        {"shape": "round", "size": None, "diameter": "50 mm"},
        {"shape": "crescent", "size": ["70 mm", "35 mm"], "bend_radius": "60 mm"},
    ],
    ids=lambda shape: shape["shape"],
)
def test_a_shaped_balloon_holds_its_volume_with_or_without_symmetry(shape, tmp_path):
    values = {f"expander__{key}": value for key, value in shape.items()}
    case = small_case(expander__fills=fills((0, 28)), output__times=["0.3 day"], **values)
    result = case.run(out=tmp_path)
    assert result.attrs["symmetry"] != "none"
    assert_same_result(result, case.with_values({"solver.symmetry": False}).run())
    wall = pyvista.read(tmp_path / "fields" / "balloon-0000.vtu").warp_by_vector("displacement")
    a, b, c, d = np.moveaxis((wall.points - [50, 50, -2.5])[wall.cells_dict[9]], 1, 0)
    assert np.sum((a + b + c + d) * np.cross(c - a, d - b)) / 24 == pytest.approx(28_000, rel=0.01)


def two(kind, centres, volumes, **values):
    def one(centre, volume):
        table = {"kind": kind, "size": ["40 mm", "60 mm"], "height": "2.5 mm", "wall": WALL}
        return table | {"centre": [f"{centre} mm", "50 mm"], "fills": fills((0, volume))}

    expanders = dict(zip(["left", "right"], map(one, centres, volumes), strict=True))
    skin = {"skin__size": ["200 mm", "100 mm"], "levels": {"only": {"cells": [20, 10, 1]}}}
    outputs = {"output__probes": None, "output__times": ["0.3 day"]}
    return small_case(expander=None, expanders=expanders, **skin | outputs | values)


def test_two_pockets_far_apart_are_each_as_one_alone():
    both = two("pocket", [50, 150], [25, 15]).run()
    for index, (name, volume) in enumerate({"left": 25, "right": 15}.items()):
        alone = small_case(
            "pocket",
            expander__fills=fills((0, volume)),
            output__times=["0.3 day"],
            output__probes=None,
        ).run()
        assert both["pressure"].sel(expander=name) == pytest.approx(
            alone["pressure"].item(), rel=1e-3
        )
        assert both["growth"][0, index] == pytest.approx(alone["growth"].item(), rel=1e-3)


def test_two_balloons_mirror_each_other_and_may_not_meet(tmp_path):
    result = two("balloon", [60, 140], [40, 40]).run(out=tmp_path)
    assert result["pressure"][0, 0] == pytest.approx(result["pressure"][0, 1].item(), rel=1e-4)
    assert (
        pyvista.read(tmp_path / "fields" / "balloon-0000.vtu").connectivity()["RegionId"].max() == 1
    )
    with pytest.raises(mb.ComputationError, match="two balloons met"):
        two("balloon", [79.5, 120.5], [60, 60]).run()
    with pytest.raises(mb.InputError, match=r"expanders.left: overlaps the expander 'right'"):
        two("balloon", [90, 120], [40, 40])


def test_prestretched_skin_pushes_back_harder_and_grows_more():
    slack, taut = (small_case(skin__prestretch=stretch).run() for stretch in (1, 1.08))
    assert (taut["area_gain"] > 1.2 * slack["area_gain"]).all()
    assert taut["peak_pressure"] > slack["peak_pressure"]


def test_deflation_leaves_what_grew(tmp_path):
    grown = small_case(output__deflate=True, levels__coarse__cells=[20, 20, 2]).run(out=tmp_path)
    assert grown["area_increase"][-1] > 2 * grown["area_gain"][-1]
    assert grown["retained_increase"] == pytest.approx(grown["area_gain"][-1].item(), rel=0.05)
    assert (tmp_path / "fields" / "skin-deflated.vtu").exists()
    elastic = small_case(output__deflate=True, skin__growth__rate="0 / day").run()
    assert abs(elastic["retained_increase"]) < 1e-3 * elastic["area_increase"][-1]


def test_relative_fills_peaks_and_the_time_to_a_gain():
    relative = [{"after": "0 day", "add": "34 mL"}, {"after": "0.7 day", "add": "10 mL"}]
    times = ["0.7 day", "0.700001 day", "1 day", "2 day"]
    absolute = small_case(expander__fills=fills((0, 40), (0.7, 50)), output__times=times).run()
    wanted = f"{absolute['area_gain'].sel(time=1).item()} mm^2"
    result = small_case(
        expander__fills=relative, output__times=times, output__wanted_gain=wanted
    ).run()
    xr.testing.assert_allclose(result.drop_vars("time_to_gain"), absolute)
    assert result["time_to_gain"] == pytest.approx(1)
    assert result["peak_pressure"] == pytest.approx(result["pressure"][1].item(), rel=1e-4)
    assert small_case(output__wanted_gain="1 m^2").run()["time_to_gain"] > 2


def test_an_interrupted_run_resumes_on_other_ranks(tmp_path):
    values = {
        "output__times": ["0.2 day", "1 day"],
        "solver__checkpoint_interval": "0 s",
        "output__animation": True,
    }
    case = small_case(expander__fills=fills((0, 40), (0.5, 50)), **values)
    expected, path = case.run(), saved(case, tmp_path)
    interrupt_after(0.6, mb.load(path), tmp_path / "out")
    finished = command("run", path, "--out", tmp_path / "out", ranks=2)
    assert finished.returncode == 0, finished.stderr
    resumed = mb.open_result(tmp_path / "out")
    assert_same_result(resumed, expected)
    assert resumed.attrs["iterations"] < expected.attrs["iterations"] / 2
    assert pyvista.get_reader(tmp_path / "out" / "fields.pvd").time_values == [0.2, 1]
    assert Image.open(tmp_path / "out" / "animation.gif").n_frames > 3
    assert not list((tmp_path / "out").glob(".*"))
