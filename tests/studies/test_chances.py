"""Optima under uncertainty, against closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import mechanobio as mb
from benchmarks.fuzzy import BONE
from mechanobio.core.results import read_stored
from tests.studies.goals import optimise, uncertain_bone
from tests.support import saved

SPREAD = 0.2
FACTOR, SIZE = {"lognormal": [1, SPREAD]}, {"uniform": [0.1, 2]}
DOSE = {"dose": SIZE, "uptake": FACTOR}
LEAST_DOSE = {
    "vary": ["dose"],
    "probability": 0.95,
    "minimise": "dose",
    "constraints": [{"of": "output", "at_least": 1}],
}


def test_constraints_hold_jointly_and_the_objective_is_its_bad_quantile():
    def loads(a, x, b, y, c):
        return {"gain": x * y * c, "first": x * a, "second": y * b}

    model = mb.Function(loads, {"a": FACTOR, "x": SIZE, "b": FACTOR, "y": SIZE, "c": FACTOR})
    limits = [{"of": "first", "at_most": 1}, {"of": "second", "at_most": 1}]
    best = mb.optimise(
        model,
        vary=["x", "y"],
        probability=0.9,
        maximise="gain",
        constraints=limits,
        confirmations=40,
    )
    x, y = best.inputs.values()
    assert ndtr(-np.log([x, y]) / SPREAD).prod() == pytest.approx(0.9, abs=0.01)  # singly, 0.81
    optimum = np.exp(-SPREAD * (2 * ndtri(np.sqrt(0.9)) + ndtri(0.9)))
    assert x * y * np.exp(-SPREAD * ndtri(0.9)) == pytest.approx(optimum, rel=0.015)
    assert best.result["gain"] == pytest.approx(x * y)

    found = best.confirmation
    a, b, c = found["inputs"].sel(input=["a", "b", "c"]).values.T
    met = (x * a <= 1) & (y * b <= 1)
    assert (found["met"] == met).all()
    low, high = found["share_interval"].values
    assert stats.binom.sf(met.sum() - 1, 40, low) == pytest.approx(0.025)
    assert stats.binom.cdf(met.sum(), 40, high) == pytest.approx(0.025)
    assert np.mean(x * y * c >= found["quantile"].item() - 1e-12) == 0.9
    assert found["forecast"] == pytest.approx(optimum, rel=0.015)
    assert found["quantile_interval"][0] < optimum < found["quantile_interval"][1]
    assert not found["contradicted"]


def test_the_finest_level_decides_and_more_confirmations_extend_a_store(tmp_path):
    calls = []

    def effect(dose, uptake, level):
        calls.append(level)
        return dose * uptake * (1.2 if level == "coarse" else 1)

    model = mb.Function(effect, DOSE, ["coarse", "fine"])
    first = mb.optimise(model, store=tmp_path, confirmations=5, **LEAST_DOSE)
    assert first.inputs["dose"] == pytest.approx(np.exp(SPREAD * ndtri(0.95)), rel=0.01)
    calls.clear()
    second = mb.optimise(model, store=tmp_path, confirmations=8, **LEAST_DOSE)
    assert calls == ["coarse", "fine"] + 3 * ["fine"]  # the first two check the store
    assert (second.confirmation["inputs"][:5] == first.confirmation["inputs"]).all()


@pytest.mark.filterwarnings("ignore::mechanobio.FailedRunsWarning")
def test_failed_runs_count_against_the_plan():
    def fragile(dose, uptake):
        return dose * uptake if uptake < 1.08 else np.nan

    found = mb.optimise(mb.Function(fragile, DOSE), confirmations=20, **LEAST_DOSE).confirmation
    assert (found["failed"] == (found["inputs"].sel(input="uptake") >= 1.08)).all()
    assert not found["met"][found["failed"]].any()
    assert found["contradicted"]


def test_the_command_confirms_its_plan(tmp_path):
    case = uncertain_bone()
    finished = optimise(saved(case, tmp_path), tmp_path / "out")
    assert finished.exit_code == 0, finished.exception
    density = mb.load(tmp_path / "out" / "optimum.toml").settings.point["density"]
    period = np.linspace(15, 21, 601)
    mineral = case.settings.evaluate({"period": period, "density": np.full(601, density)})
    assert np.mean(mineral["mineral"].values >= 8) == pytest.approx(0.9, abs=0.03)
    met = read_stored(tmp_path / "out" / "confirmation.nc")["met"].sum().item()
    assert f"{met} met every constraint" in finished.stdout
    assert "agrees with the 90% asked for" in finished.stdout


def test_the_command_says_when_the_runs_contradict_the_surrogate(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "mechanobio.studies.optimisation.score_surrogate.MARGIN", -0.5
    )  # a flattering one
    case = uncertain_bone().with_values({"optimise.constraints[0].at_least": 12})
    finished = optimise(saved(case, tmp_path), tmp_path / "out")
    assert "That contradicts the 90% asked for" in finished.stdout
    assert finished.exception.exit_status == 1


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"probability": 95}, mb.InputError, "probability: should be less"),
        ({"probability": None}, mb.InputError, "probability: missing"),
        ({"vary": ["doze"]}, mb.InputError, "did you mean 'dose'"),
        ({"vary": ["dose", "uptake"]}, mb.InputError, "the others are uncertain"),
        ({"method": "direct"}, mb.InputError, "goes through a surrogate"),
        (
            {"constraints": [{"of": "output", "at_least": 1.8}]},
            mb.ComputationError,
            "with probability 0.95; the nearest was at dose = 2",
        ),
    ],
)
def test_a_bad_goal_is_refused_with_the_cause(keys, error, message):
    with pytest.raises(error, match=message):
        mb.optimise(mb.Function(lambda dose, uptake: dose * uptake, DOSE), **LEAST_DOSE | keys)


@pytest.mark.parametrize(
    ("uncertain", "message"),
    [
        (None, r"probability: needs an \[uncertain\]"),
        ({"lag": {"uniform": [0.1, 0.3]}}, r'vary."lag": is in \[uncertain\] too'),
    ],
)
def test_a_case_has_to_say_what_is_random(uncertain, message):
    case = mb.load(BONE, {"uncertain": uncertain})
    with pytest.raises(mb.InputError, match=message):
        mb.optimise(case, maximise="mineral", vary={"lag": [0.1, 0.3]}, probability=0.9)
