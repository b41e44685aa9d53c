"""Runs are matched by their labels, whatever those are."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mpi4py import MPI

import mechanobio as mb
from mechanobio.cli.workflows import prediction
from mechanobio.cli.workflows.study import study as run_study
from mechanobio.models import template
from tests.support import ROOT, command

X = {"x": {"uniform": [1, 2]}}
DAYS, SITES = np.array([1.0, 2.0, 4.0]), {"apex": 1, "rim": 10, "edge": 100}


def plain(x):
    coordinates = {"time": ("time", DAYS, {"units": "day"}), "site": list(SITES)}
    values = x * np.outer(DAYS, list(SITES.values()))
    return xr.DataArray(values, coordinates, ("time", "site"), "size", {"units": "mm"})


def fitted(function, output="size", **options):
    model = mb.Function(function, X, ["coarse", "fine"], **options)
    runs = mb.sample(model, {"coarse": 8, "fine": 5}, validation_runs=2)
    return mb.fit(runs, output, method="linear")


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_unit_gives_the_same_surrogate(seed):
    random = np.random.default_rng(seed)

    def shuffled(x, level):
        size = plain(x).isel(time=random.permutation(3), site=random.permutation(3))
        if random.random() < 0.5:
            size = size.T.copy(data=size.T.values / 10).assign_attrs(units="cm")
        if random.random() < 0.5:
            size = size.assign_coords(time=("time", 24 * size["time"].values, {"units": "h"}))
        return size

    surrogate = fitted(shuffled)
    mean = surrogate.predict({"x": [1.5]})["mean"][0].sortby("time").sel(site=list(SITES))
    in_mm = mean.transpose("time", "site").values * {"mm": 1, "cm": 10}[mean.attrs["units"]]
    assert in_mm == pytest.approx(plain(1.5).values, rel=1e-4)
    assert surrogate.validate()["mean_relative_error"][0] < 1e-4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda size, x, _: size.assign_coords(time=x * DAYS), r"time is \[.*\] in one run and"),
        (lambda size, _, fine: size.assign_coords(time=DAYS + fine), "time is"),
        (lambda size, _, fine: size[: 2 + fine], "time is"),
        (lambda size, _, fine: size.rename(site="place" if fine else "site"), "dimensions are"),
        (lambda size, _, fine: size.assign_attrs(units="s" if fine else "mm"), "unit is 'mm' in"),
        (
            lambda size, x, _: size.drop_vars("time").assign_coords(day=("time", x * DAYS)),
            "time has another length or other coordinates",
        ),
    ],
)
def test_runs_that_cannot_be_matched_are_refused_with_the_cause(change, cause):
    with pytest.raises(mb.InputError, match=f"size cannot be studied: its {cause}"):
        fitted(lambda x, level: change(plain(x), x, level == "fine"))


def test_heartbeats_of_other_periods_are_refused_after_two_runs(tmp_path):
    (tmp_path / "case.toml").write_text(template("impedance"))
    changes = {
        "uncertain": {"heartbeat.period": {"uniform": ["0.6 s", "1.2 s"]}},
        "levels": {"coarse": {"size": "60 mm"}},
        "study.runs": {"coarse": 24},
    }
    case = mb.load(tmp_path / "case.toml", changes)
    with pytest.raises(
        mb.InputError, match=r"case\.toml: study\.outputs: .*time is.*output\.times"
    ):
        run_study(case, tmp_path / "study", False, False, MPI.COMM_SELF)
    assert len(list(tmp_path.glob("study/runs/*.nc"))) == 2


def test_any_name_and_attribute_can_be_stored(tmp_path):
    attributes = {"solver": {"order": 2}, "converged": True, "note": None, "failure": "none"}

    def odd(x, level):
        rate = xr.DataArray([x, 2 * x], {"depth/width": [1, 2]}, attrs=attributes)
        return xr.Dataset({"mm/day": rate}, attrs=attributes)

    fitted(odd, "mm/day").save(tmp_path / "surrogate.nc")
    (tmp_path / "x.csv").write_text("x\n1.5\n")
    for name in ("rates.csv", "rates.nc"):
        prediction.predict(tmp_path, tmp_path / "x.csv", tmp_path / name, "mm/day", False)
    assert pd.read_csv(tmp_path / "rates.csv")["mm/day"].values == pytest.approx([1.5, 3], 1e-4)
    stored = mb.open_result(tmp_path / "rates.nc")["mean"]
    assert stored.sel({"depth/width": 2}).item() == pytest.approx(3, 1e-4)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_values_whose_variance_cannot_be_held_are_refused(scale):
    with pytest.raises(mb.InputError, match=r"output: level 0: .*another unit"):
        fitted(lambda x, level: scale * x, "output")


@pytest.mark.parametrize(
    "key", ['uncertain."expander.fills[0].to"', "uncertain.expander.fills[0].to"]
)
def test_one_entry_of_uncertain_can_be_set(key):
    fill, rate = ({"uniform": [f"1 {unit}", f"20 {unit}"]} for unit in ("dL", "/ week"))
    uncertain = {"expander.fills[0].to": fill, "skin.growth.rate": rate}
    case = mb.load(ROOT / "solvers" / "tissue_expansion" / "pocket.toml", {"uncertain": uncertain})
    for values in [{key: {"uniform": ["1 dL", "2 dL"]}}, {f"{key}.uniform[1]": "2 dL"}]:
        changed = case.with_values(values).settings.uncertain
        assert [each.in_numbers().second for each in changed.values()] == [2, 20]
    assert list(case.with_values({key: None}).settings.uncertain) == ["skin.growth.rate"]


def test_a_fuzzy_study_takes_its_inputs_by_their_own_names_and_units(tmp_path):
    (tmp_path / "case.toml").write_text(template("fuzzy"))
    narrower = 'uncertain."inputs.period.value"={ uniform = [13, 15] }'
    options = ["--set", narrower, "--set", "study.runs.coarse=25", "--out", tmp_path]
    finished = command("study", tmp_path / "case.toml", *options)
    assert finished.returncode == 0, finished.stderr
    direct = mb.load(tmp_path / "case.toml").settings.evaluate({"period": 14, "density": 8})
    table = {"Period (weeks)": [2], "density (million cells / mL)": [8]}
    predicted = mb.open_surrogate(tmp_path).predict(table)
    assert predicted["inputs.period.value"].item() == 14
    assert predicted["mean"].item() == pytest.approx(direct["mineral"].item(), rel=0.03)
