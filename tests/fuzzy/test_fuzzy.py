"""Inference against a reference table, pyit2fls and closed forms; learning; and refusals."""

import numpy as np
import pytest
import xarray as xr

import mechanobio as mb
from benchmarks.fuzzy import BONE, pyit2fls_of
from mechanobio.models import template
from tests.support import command

EXPERIMENTS = BONE.with_name("experiments.csv")
REFERENCE = {  # from an independent prototype, by day and then by density
    None: [1.631, 1.617, 1.617, 1.771, 3.186, 5.640, 8.284, 15.355, 8.329, 9.407, 14.732, 21.207],
    0.2: [1.289, 1.262, 1.262, 1.359, 2.419, 3.947, 8.212, 15.643, 8.243, 8.880, 15.260, 21.809],
    0.3: [1.289, 1.252, 1.252, 1.362, 2.605, 4.013, 8.219, 15.629, 8.253, 8.905, 15.235, 21.896],
}
LINE = {
    "lag": None,
    "samples": 1001,
    "rules": [["low", "small"], ["high", "large"]],
    "inputs": {
        "x": {
            "range": [0, 3],
            "value": 0,
            "terms": {"low": {"triangle": [0, 0, 1]}, "high": {"trapezoid": [2, 2.5, 3, 3]}},
        }
    },
    "outputs": {
        "y": {
            "range": [0, 10],
            "terms": {"small": {"triangle": [0, 1, 5]}, "large": {"trapezoid": [6, 7, 9, 10]}},
        }
    },
}


@pytest.mark.parametrize("lag", REFERENCE)
def test_the_reference_table(lag):
    grid = {
        "period": xr.DataArray([7, 14, 21], dims="a"),
        "density": xr.DataArray([0, 1.67, 5, 15], dims="b"),
    }
    found = mb.load(BONE, {"lag": lag}).settings.evaluate(grid)["mineral"]
    np.testing.assert_allclose(found.values.ravel(), REFERENCE[lag], atol=1e-3)


@pytest.mark.shared
def test_the_reference_case_carries_its_interval(shared, tmp_path):
    result = mb.load(shared / "cases" / "fuzzy-bone.toml").run(out=tmp_path)
    found = [result[name].item() for name in ("mineral_lower", "mineral", "mineral_upper")]
    np.testing.assert_allclose(found, [21.086, 21.896, 22.706], atol=1e-3)
    assert result["mineral"].attrs["units"] == "mm^3"
    assert (tmp_path / "picture.png").stat().st_size > 10_000


@pytest.mark.parametrize("reduction", ["centroid", "centre-of-sets"])
@pytest.mark.parametrize("seed", range(4))
def test_random_systems_of_type_2_agree_with_pyit2fls(seed, reduction):
    random = np.random.default_rng(seed)

    def variable():
        def corners(count):
            return [
                random.uniform(-1, -0.6),
                *np.sort(random.random(count)),
                random.uniform(1.6, 2),
            ]

        gaussian = {"mean": random.random(), "sd": random.uniform(0.2, 0.5)}
        return {
            "range": [0, 1],
            "terms": {"a": gaussian, "b": {"triangle": corners(1)}, "c": {"trapezoid": corners(2)}},
        }

    rules = random.choice(["a", "b", "c"], (8, 5)).astype(object)
    rules[0, 1] = "any"
    values = {
        "lag": random.uniform(0.1, 0.35),
        "reduction": reduction,
        "rules": rules.tolist(),
        "inputs": {name: variable() for name in "uvw"},
        "outputs": {name: variable() for name in "yz"},
    }
    case, points = mb.load(BONE, values).settings, random.random((10, 3))
    found, peer = case.evaluate(dict(zip("uvw", points.T, strict=True))), pyit2fls_of(case, "KM")
    ours = [[found[f"{name}_{end}"] for end in ("lower", "upper")] for name in "yz"]
    np.testing.assert_allclose(
        np.moveaxis(ours, -1, 0), [peer(*point) for point in points], atol=1e-9
    )


@pytest.mark.parametrize("reduction", ["centroid", "centre-of-sets"])
def test_one_rule_at_full_strength_gives_its_terms_centroid(reduction):
    found = mb.load(BONE, LINE | {"reduction": reduction}).settings.evaluate({"x": [0, 3]})
    np.testing.assert_allclose(found["y"], [(0 + 1 + 5) / 3, 8], atol=1e-9)


@pytest.mark.parametrize("lag", [None, 0.2])
def test_an_input_at_which_no_rule_fires_is_never_a_number(lag, tmp_path):
    case = mb.load(BONE, LINE | {"lag": lag})
    assert list(np.isnan(case.settings.evaluate({"x": [0.99, 1, 1.5, 2.01]})["y"])) == [0, 1, 1, 0]
    case.run(out=tmp_path)
    with pytest.raises(mb.ComputationError, match=r"bone.toml: no rule for y fires at x = 1.5"):
        case.with_values({"inputs.x.value": 1.5}).run()
    with pytest.raises(mb.ComputationError, match=r"no rule for mineral fires at period = 60"):
        mb.load(BONE, {"lag": lag, "inputs.period.value": 60}).run()


def test_a_value_may_have_another_unit():
    assert mb.load(BONE, {"inputs.period.value": "3 weeks"}).settings == mb.load(BONE).settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"rules[3][1]": "very high"},
            r"rules\[3\]\[1\]: 'very high' is not a term of density; did you mean 'very_high'",
        ),
        (
            {"rules[0]": ["low", "low"]},
            r"rules\[0\]: should have a term for each of period, density, mineral",
        ),
        ({"inputs.period.terms.low.sd": None}, r"terms.low: give a mean and an sd"),
        (
            {"inputs.period.terms.low": {"triangle": [3, 2, 1]}},
            r"low.triangle: its corners should rise",
        ),
        (
            {"outputs.mineral.terms.low.mean": -90},
            r"outputs.mineral.terms.low: is 0 at every sample",
        ),
        ({"outputs.mineral.range": [3, 1]}, r"outputs.mineral.range: the second bound"),
        ({"lag": 1}, r"lag: should be less than 1"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(values, message):
    with pytest.raises(mb.InputError, match=message):
        mb.load(BONE, values)


def test_rules_and_terms_are_learned_from_nothing_but_ranges():
    def truth(a, b):
        return np.sin(2 * a) + b**2

    random = np.random.default_rng(0)
    (a, b), unseen = random.random((2, 70)), random.random((2, 300))
    bare = {"range": [0, 1], "terms": 3}
    values = {
        "lag": None,
        "rules": None,
        "inputs": {"a": bare, "b": bare},
        "outputs": {"y": {"range": [-0.3, 2.3], "terms": 5}},
    }
    learned = mb.learn(mb.load(BONE, values), {"a": a, "b": b, "y": truth(a, b)})
    found = learned.case.settings.evaluate(dict(zip("ab", unseen, strict=True)))["y"].values
    error = np.sqrt(np.mean((found - truth(*unseen)) ** 2))
    fuzzy, gaussian_process, mean = learned.comparison["rms_error"].values.ravel()
    assert error < 0.2 * mean
    assert error / 2 < fuzzy < 2 * error
    assert gaussian_process < fuzzy  # on a smooth function with no noise


def test_learn_writes_a_case_that_fits_better(tmp_path):
    finished = command("learn", BONE, EXPERIMENTS, "--out", tmp_path, "--set", "lag=0")
    assert finished.returncode == 0, finished.stderr
    assert "mean              9.22" in finished.stdout
    assert "flattered" in finished.stdout
    period, density, measured = np.loadtxt(EXPERIMENTS, delimiter=",", skiprows=2).T
    tuned = mb.load(tmp_path / "learned.toml").settings.evaluate(
        {"period": period, "density": density}
    )
    assert np.sqrt(np.mean((tuned["mineral"] - measured) ** 2)) < 1  # the paper's system has 3.7


def test_a_study_works_on_the_template(tmp_path):
    (tmp_path / "new.toml").write_text(template("fuzzy"))
    case = mb.load(tmp_path / "new.toml")
    prediction = mb.fit(mb.sample(case), "mineral").predict(
        {"inputs.period.value": [18], "inputs.density.value": [9]}
    )
    exact = case.settings.evaluate({"period": 18, "density": 9})["mineral"]
    assert prediction["mean"].item() == pytest.approx(exact.item(), abs=0.5)


def test_experiments_may_have_brackets_in_their_names_but_not_lie_far_out_of_range():
    bare = {"unit": "million cells / mL", "range": [0, 10], "terms": 2}
    variables = {"inputs": {"Mg(OH)2": bare}, "outputs": {"dose (oral)": bare}, "rules": None}
    case, x = mb.load(BONE, variables), np.arange(6.0)
    learned = mb.learn(case, {"Mg(OH)2 (million cells/mL)": x, "dose (oral)": x})
    np.testing.assert_array_equal(learned.comparison["measured"][:, 0], x)
    with pytest.raises(mb.InputError, match=r"line 6, column Mg\(OH\)2: 5000 is far outside"):
        mb.learn(case, {"Mg(OH)2": 1000 * x, "dose (oral)": x})
