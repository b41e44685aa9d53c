import gc
from itertools import product

import numpy as np
import pytest
from dolfinx.mesh import Mesh

import mechanobio as mb
from tests.support import EXAMPLES, KINDS, PAPER, assert_same_result, fills, small_case

APEX = {"points": [["50 mm", "50 mm"]], "depth": "1.4 mm"}


@pytest.mark.parametrize("millilitres", [30, 60])
def test_the_papers_corners_converge_and_softer_skin_grows_more(millilitres):
    case = mb.load(PAPER, {"expander.fills": fills((0, millilitres)), "output.probes": APEX})
    for k, K, n in product([0.1, 1], [0.02, 0.06], [0.8, 1.2]):
        law = {
            "law": "hill",
            "rate": f"{k} / day",
            "half_saturation": K,
            "exponent": n,
            "threshold": 1.1,
        }
        soft, stiff = (
            case.with_values({"skin.growth": law, "skin.material.shear_modulus": modulus})
            .run("coarse")["growth"]
            .sel(time=7)
            .item()
            for modulus in ("0.1 MPa", "1 MPa")
        )
        assert soft > stiff + 0.01 if millilitres == 60 else soft >= stiff


def test_skin_does_not_lock_as_it_nears_incompressibility():
    """Locking would make the answer drift with lambda/mu, and the mesh's error grow with it."""
    values = {"expander.centre": None, "output.probes": APEX, "output.times": ["1 day"]}
    case = mb.load(EXAMPLES / "pocket.toml", values)

    def run(ratio, level):
        result = case.with_values({"skin.material.poisson_ratio": ratio / (2 * ratio + 2)}).run(
            level
        )
        return np.array([result["growth"].item(), result["pressure"].item()])

    assert run(500, "coarse") == pytest.approx(run(49, "coarse"), rel=0.01)
    usual, extreme = (abs(run(ratio, "coarse") / run(ratio, "medium") - 1) for ratio in (4, 500))
    assert (extreme < 1.5 * usual + 0.001).all()


def test_in_a_pocket_the_modulus_cancels():
    soft, stiff = (
        small_case("pocket", skin__material__shear_modulus=f"{mu} MPa").run() for mu in (0.1, 0.5)
    )
    assert soft["growth"].values == pytest.approx(stiff["growth"].values, abs=1e-7)
    assert 5 * soft["pressure"].values == pytest.approx(stiff["pressure"].values, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("centre", "planes"), [(None, "x = 50 mm and y = 50 mm"), (["43 mm", "50 mm"], "y = 50 mm")]
)
def test_symmetry_is_found_and_changes_nothing(kind, centre, planes):
    on_faces_and_planes = {"first": ["0 mm", "0 mm"], "spacing": "12.5 mm", "count": [9, 9]}
    case = small_case(kind, expander__centre=centre, output__probes=on_faces_and_planes)
    part, whole = case.run(), case.with_values({"solver.symmetry": False}).run()
    assert (part.attrs["symmetry"], whole.attrs["symmetry"]) == (planes, "none")
    assert_same_result(part, whole)


@pytest.mark.parametrize("kind", KINDS)
def test_default_steps_are_more_accurate_than_the_papers(kind):
    case = small_case(kind, output__times=["1 day", "2 day", "7 day"])
    reference, papers = (
        case.with_values({"solver": {"scheme": "backward-euler", "time_step": step}}).run()
        for step in ("0.005 day", "0.1 day")
    )
    ours = case.run()
    assert papers.attrs["steps"] > 70 > ours.attrs["steps"]
    assert abs(ours - reference)["growth"].max() < abs(papers - reference)["growth"].max() / 2


@pytest.mark.parametrize(("kind", "at_rest"), [("balloon", 6), ("pocket", 0)])
def test_an_output_at_a_fills_time_comes_before_that_fill(kind, at_rest):
    times = [0, 1, 1.5, 3, 3.000001, 4, 5]
    result = small_case(
        kind,
        expander__fills=fills((1, 35), (3, 45), (4.5, 50), (5, 60)),
        output__times=[f"{time} day" for time in times],
    ).run()
    assert list(result["time"]) == times
    assert list(result["volume"]) == [at_rest, at_rest, 35, 35, 45, 45, 50]
    assert list(result["pressure"][:2]) == list(result["area_gain"][:2]) == [0, 0]
    assert (result["area_gain"].diff("time")[1:] > 0).all()
    before, after = result.isel(time=3), result.isel(time=4)
    assert after["area_gain"].item() == pytest.approx(before["area_gain"].item(), abs=0.01)
    assert after["area_stretch"].max() > before["area_stretch"].max() + 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_growth_ends_with_the_stretched_skin_at_its_threshold(kind):
    result = small_case(kind, output__times=["60 day"], output__probes=APEX).run()
    assert (result["area_stretch"] / result["growth"]).item() == pytest.approx(1.1, abs=0.01)


def test_a_small_balloon_under_a_large_skin_draws_the_mesh_to_itself():
    case = small_case(
        skin__size=["300 mm", "300 mm"],
        expander__size=["20 mm", "20 mm"],
        expander__fills=fills((0, 10)),
        levels={"coarse": {"cells": [20, 20, 2]}, "fine": {"cells": [120, 120, 2]}},
        output={"times": ["0.001 day"]},
    )
    coarse, fine = (case.run(level)["area_stretch"].item() for level in case.levels)
    assert coarse - 1 == pytest.approx(fine - 1, rel=0.15)


def test_a_balloon_can_be_let_down_and_the_growth_stays():
    result = small_case(
        expander__fills=fills((0, 55), (2, 35)), output__times=["2 day", "3 day"]
    ).run()
    assert result["pressure"][1] < result["pressure"][0]
    assert result["area_gain"][1] >= result["area_gain"][0] > 0


def test_a_pocket_that_goes_slack_stops_the_run():
    case = small_case(
        "pocket", expander__fills=fills((0, 30), (2, 5)), output__times=["2 day", "3 day"]
    )
    with pytest.raises(
        mb.ComputationError, match=r"day 2, .* fill to 5 mL: the skin went slack"
    ) as caught:
        case.run()
    assert list(caught.value.partial["time"]) == [2]


@pytest.mark.parametrize("seed", range(8))
def test_random_clinical_cases_converge(seed):
    random = np.random.default_rng(seed)
    mu, thickness, rate, exponent, fullness = np.exp(
        random.uniform(np.log([0.03, 1, 0.1, 0.5, 0.1]), np.log([3, 5, 3, 2, 0.4]))
    )
    size = random.uniform(30, 70, 2)
    result = small_case(
        KINDS[seed % 2],
        skin__thickness=f"{thickness} mm",
        skin__material__shear_modulus=f"{mu} MPa",
        skin__material__poisson_ratio=random.choice([0.3, 0.45, 0.499]),
        skin__growth__rate=f"{rate} / day",
        skin__growth__exponent=exponent,
        expander__size=[f"{length} mm" for length in size],
        expander__centre=[f"{at} mm" for at in random.uniform(40, 60, 2)],
        expander__fills=fills((0, size.prod() * (2.5 + fullness * size.min()) / 1000)),
        output__probes__depth="0.5 mm",
    ).run()
    assert result["area_gain"][1] >= result["area_gain"][0] >= 0
    assert 0 < result["pressure"][1] <= result["pressure"][0] * (1 + 1e-4)


def test_a_result_keeps_no_mesh_alive():
    """MPICH aborts at 511 live meshes."""

    def live_meshes():
        return sum(type(thing) is Mesh for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = live_meshes()
        results = [small_case(kind).run() for kind in KINDS]
        assert live_meshes() == before, results
    finally:
        gc.enable()
