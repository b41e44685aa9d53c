"""Optima against closed forms and dense grids."""

import re
import runpy

import numpy as np
import pytest
import xarray as xr

import mechanobio as mb
from benchmarks.fuzzy import BONE
from mechanobio.models import template
from tests.degradation.support import case_of
from tests.studies.goals import optimise, uncertain_bone
from tests.support import python, saved

BOUNDS = {"x": {"uniform": [0.1, 3]}, "y": {"loguniform": [0.1, 3]}}
VARY = {"inputs.period.value": [7, 21], "inputs.density.value": [0, 15]}
ONE_AFTER_ANOTHER = """
import sys
from mechanobio.cli import app
for case in sys.argv[1:]:
    app(["optimise", case, "--out", case + ".out", "--quiet"], standalone_mode=False)
"""


def rectangle(x, y, level):
    bias = 1 + 0.1 * np.sin(x) * (level == "coarse")
    sides = xr.DataArray([x, 2 * y], {"side": ["long", "short"]}, attrs={"units": "m"})
    return xr.Dataset({"area": bias * x * y, "fence": (x + 2 * y) / bias, "sides": sides})


@pytest.mark.parametrize("method", ["direct", "surrogate"])
def test_the_largest_field_within_a_fence(method):
    model = mb.Function(rectangle, BOUNDS, ["coarse", "fine"])
    best = mb.optimise(
        model, maximise="area", constraints=[{"of": "fence", "at_most": 4}], method=method
    )
    assert best.result["fence"] <= 4
    assert best.result["area"] == pytest.approx(2, rel=1e-6 if method == "direct" else 0.01)
    assert best.result["area"] == best.inputs["x"] * best.inputs["y"]  # a real fine run
    assert method == "direct" or best.runs < 50


def test_entries_are_picked_and_bounds_converted():
    model = mb.Function(rectangle, BOUNDS, ["coarse", "fine"])
    limits = [
        {"of": "sides", "at_most": "250 cm"},
        {"of": "sides", "at": {"side": "short"}, "at_most": 1},
    ]
    best = mb.optimise(
        model, maximise={"of": "sides", "over": "mean"}, constraints=limits, method="direct"
    )
    assert best.inputs == pytest.approx({"x": 2.5, "y": 0.5}, rel=1e-5)


@pytest.mark.parametrize("method", ["direct", "surrogate"])
def test_a_bare_percentage_is_refused_as_a_bound_on_a_fraction(method):
    def loss(x):
        return xr.DataArray(x, name="loss", attrs={"units": "1"})

    model = mb.Function(loss, {"x": {"uniform": [0, 0.6]}})
    with pytest.raises(mb.InputError, match=r"constraints\[0\].at_most: 25 looks like a percent"):
        mb.optimise(model, maximise="x", constraints=[{"of": "loss", "at_most": 25}], method=method)


def test_overwrite_replaces_the_search_of_another_case(tmp_path):
    goal = {"maximise": "mineral", "method": "surrogate", "rounds": 1}
    file, out = tmp_path / "case.toml", tmp_path / "out"
    case = mb.load(BONE, {"optimise": goal | {"vary": {"inputs.period.value": [7, 21]}}})
    mb.sample(mb.Function(rectangle, BOUNDS, ["coarse", "fine"]), {"fine": 1}, out / "search")
    file.write_text(case.to_toml(tmp_path))
    assert "holds a study made with" in str(optimise(file, out).exception)
    assert optimise(file, out, "--overwrite").exit_code == 0
    assert not (out / "search" / "runs" / "fine-00000.nc").exists()


def test_the_fuzzy_optima_are_those_of_a_dense_grid(tmp_path, capsys):
    period, density = np.meshgrid(np.linspace(7, 21, 141), np.linspace(0, 15, 601))
    mineral = (
        mb.load(BONE).settings.evaluate({"period": period, "density": density})["mineral"].values
    )
    (tmp_path / "new.toml").write_text(template("fuzzy"))
    finished = optimise(tmp_path / "new.toml", tmp_path / "out")
    assert finished.exit_code == 0, finished.exception
    best = mb.load(tmp_path / "out" / "optimum.toml")
    assert best.settings.point["density"] <= 5
    assert best.run()["mineral"] == mb.open_result(tmp_path / "out" / "best")["mineral"]
    assert best.run()["mineral"] > mineral[density <= 5].max() - 0.005
    assert optimise(tmp_path / "new.toml", tmp_path / "out").exception.exit_status == 2

    runpy.run_path(BONE.with_name("solve.py"))
    fewest = float(re.match(r"[\d.]+", capsys.readouterr().out)[0])
    assert fewest == pytest.approx(density[mineral >= 15].min(), abs=0.03)


def test_expensive_and_uncertain_goals_go_through_surrogates_on_two_ranks(tmp_path):
    goal = {
        "minimise": "implant.diameter",
        "vary": {"implant.diameter": ["0.8 mm", "3 mm"]},
        "constraints": [{"of": "volume_loss", "at": {"time": "8 weeks"}, "at_most": "15 %"}],
    }
    case = case_of({"shape": "disc", "diameter": "1 mm"}, "10 um", optimise=goal)
    files = [saved(case, tmp_path), tmp_path / "uncertain.toml"]
    files[1].write_text(uncertain_bone().to_toml())
    finished = python("-c", ONE_AFTER_ANOTHER, *files, ranks=2)
    assert finished.returncode == 0, finished.stderr
    assert 0.147 < mb.open_result(f"{files[0]}.out/best")["volume_loss"][-1] <= 0.15

    runs = sorted(tmp_path.glob("*/search/runs/*"))
    again = [optimise(file, f"{file}.out", "--overwrite").stdout for file in files]
    assert "".join(again) == finished.stdout
    assert sorted(tmp_path.glob("*/search/runs/*")) == runs


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"maximise": "minerals"}, mb.InputError, r"optimise.maximise: .*did you mean 'mineral'"),
        ({"maximise": "mineral", "minimise": "mineral"}, mb.InputError, "exactly one"),
        ({"maximise": {"of": "mineral", "at": {"time": 1}}}, mb.InputError, "no dimension 'time'"),
        (
            {"maximise": "mineral", "vary": {"lag": [0.1, 2]}},
            mb.InputError,
            r'vary."lag": should be less',
        ),
        (
            {
                "maximise": "mineral",
                "vary": {"lag": [0.1, 0.3]},
                "constraints": [{"of": "mineral", "at_least": 30}],
            },
            mb.ComputationError,
            "met the constraints; the nearest was at lag = 0.3",
        ),
    ],
)
def test_a_bad_goal_is_refused_with_the_cause(keys, error, message):
    with pytest.raises(error, match=message):
        mb.optimise(mb.load(BONE), **{"vary": VARY} | keys)


@pytest.mark.parametrize("accident", ["infeasible", "interrupted"])
def test_an_optimum_stays_whole_until_the_next_is(accident, tmp_path, monkeypatch):
    def files():
        found = (path for path in out.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in found if "next-search" not in path.parts}

    def interrupt(*_):
        raise KeyboardInterrupt

    (case := tmp_path / "case.toml").write_text(template("fuzzy"))
    goal = {"optimise.method": "surrogate", "optimise.rounds": 1, "study.runs.coarse": 6}
    case, out = saved(mb.load(case, goal), tmp_path), tmp_path / "out"
    assert optimise(case, out).exit_code == 0
    before, other = files(), ["--overwrite", "--set", "lag=0.2"]
    if accident == "infeasible":
        other += ["--set", 'optimise.constraints=[{ of = "mineral", at_least = 100 }]']
    else:
        monkeypatch.setattr("mechanobio.models.fuzzy.picture.draw", interrupt)  # of the best run
    assert optimise(case, out, *other).exit_code in (1, 130)
    assert files() == before


def test_the_best_of_noisy_runs_is_not_the_luckiest():
    random, seen = np.random.default_rng(0), {}

    def hill(x):
        seen[x] = 1 - 4 * (x - 0.7) ** 2 + 0.3 * random.normal()
        return seen[x]

    model, gaps = mb.Function(hill, {"x": {"uniform": [0, 1]}}), []
    for _ in range(6):
        seen.clear()
        best = mb.optimise(model, maximise="output", noise=True, rounds=1).inputs["x"]
        gaps.append([best - 0.7, max(seen, key=seen.get) - 0.7])
    ours, luckiest = np.square(gaps).mean(axis=0)
    assert ours < luckiest
