"""A callback sees the live DOLFINx functions, and what it returns joins the result."""

import numpy as np
import pytest
import ufl
import xarray as xr
from dolfinx import fem

import mechanobio as mb
from tests.framework.support import case_of
from tests.growth.support import case as growth_case
from tests.support import ROOT, python, small_case


def integral(step, expression):
    return step.comm.allreduce(fem.assemble_scalar(fem.form(expression * ufl.dx(degree=3))))


def new_skin(step):
    return {"new_skin": integral(step, step.functions["growth"] - 1)}


def test_an_integral_over_the_skin_is_of_the_whole_body_and_not_its_symmetric_part():
    case = small_case("pocket")
    result = case.with_callback(new_skin).run()
    thickness = case.settings.skin.thickness
    assert result["new_skin"].values / thickness == pytest.approx(result["area_gain"].values)
    assert result["area_gain"].values == pytest.approx(case.run()["area_gain"].values, rel=1e-4)


def test_the_displacement_gives_a_growing_bodys_volume():
    def volume(step):
        J = ufl.det(ufl.Identity(3) + ufl.grad(step.functions["displacement"]))
        stress = step.functions["stress"]
        means = [integral(step, stress[axis, axis]) for axis in range(3)]
        return {"mL": integral(step, J) / 1000, "sums": xr.DataArray(means, {"axis": list("xyz")})}

    result = growth_case(body__shell__cells=[2, 1]).with_callback(volume).run("coarse")
    assert result["mL"].values == pytest.approx(result["volume"].values)
    assert result["sums"].sel(axis="x").values == pytest.approx(result["sums"].sel(axis="z").values)


def test_the_potential_of_a_bar_spans_its_voltage():
    def span(step):
        real, imaginary = (step.functions[f"potential{end}"].x.array for end in ("", "_imaginary"))
        return {"span": np.hypot(real, imaginary).max()}

    result = mb.load(ROOT / "solvers" / "impedance" / "bar.toml").with_callback(span).run("coarse")
    assert result["span"].item() == pytest.approx(result["voltage"].item(), rel=1e-6)


def test_a_study_uses_what_it_returns_and_a_store_knows_its_callback(tmp_path):
    uncertain = {"skin.growth.rate": {"uniform": ["0.2 / day", "1 / day"]}}
    case = small_case("pocket", uncertain=uncertain, levels__coarse__cells=[6, 6, 1])
    runs = mb.sample(case.with_callback(new_skin), {"coarse": 5}, tmp_path)
    ours, theirs = (mb.fit(runs, name).propagate(100)["mean"] for name in ("new_skin", "area_gain"))
    assert (ours / theirs).values == pytest.approx(case.settings.skin.thickness, rel=1e-3)
    with pytest.raises(mb.InputError, match="another callback"):
        mb.sample(case.with_callback(lambda step: {"new_skin": 0}), {"coarse": 6}, tmp_path)
    with pytest.raises(mb.InputError, match="no longer there"):
        mb.sample(case.with_values({"solver.symmetry": False}), {"coarse": 6}, tmp_path)


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda step: 1.5, "should return None, or values by name"),
        (lambda step: {"growth": 1}, "'growth', which the model's result has"),
        (lambda step: {"peak_pressure": 1}, "'peak_pressure', which the model's result has"),
        (lambda step: {"a": np.ones(int(step.time) + 1)}, "a has to be given at every output time"),
    ],
)
def test_what_cannot_join_the_result_is_refused(callback, message):
    with pytest.raises(mb.InputError, match=message):
        small_case("pocket", levels__coarse__cells=[4, 4, 1]).with_callback(callback).run()


def test_a_model_with_no_mesh_refuses_a_callback():
    tumour = mb.load(ROOT / "solvers" / "tumour" / "chip.toml", {"output.times": ["0.1 day"]})
    for case in (tumour, case_of(lambda job: xr.Dataset({"u": 1}))):
        with pytest.raises(mb.InputError, match="needs a finite-element model"):
            case.with_callback(print).run()


def test_one_ranks_part_of_an_integral_is_refused():
    script = """
from tests.framework.test_callbacks import *
case = small_case("pocket", levels__coarse__cells=[7, 5, 1], expander__centre=["40 mm", "45 mm"])
print(case.with_callback(new_skin).run()["new_skin"][-1].item() > 0)
case.with_callback(lambda step: {"part": step.functions["growth"].x.array.sum()}).run()
"""
    finished = python("-c", script, ranks=2, cwd=ROOT)
    assert finished.stdout.count("True") == 2
    assert finished.stderr.count("the callback gives another part on each rank") == 1
