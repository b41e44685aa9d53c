"""Thresholds, bounds, noise, failures and events: a study is right, or says that it is not."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mechanobio as mb
from benchmarks.awkward_functions import ramp
from mechanobio.cli.workflows import prediction
from mechanobio.studies.report import write_study_report
from tests.support import ROOT, saved, small_case

CUBE = {name: {"uniform": [0, 1]} for name in "abc"}
POINTS = np.random.default_rng(0).random((2000, 3))
TABLE = dict(zip("abc", POINTS.T, strict=True))


def head_of_report(runs, emulator, folder):
    """All that comes before its first table."""
    write_study_report(folder / "report.html", "", runs, [emulator])
    return (folder / "report.html").read_text().partition("<body>")[2].partition("<table>")[0]


def threshold(a, b, c, level):
    return ramp(np.array([[a, b, c]]), level == "coarse").item()


@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_that_the_coarse_level_reaches_later(seed, tmp_path):
    model = mb.Function(threshold, CUBE, ["coarse", "fine"], bounds={"output": (0, None)})
    runs = mb.sample(model, {"coarse": 60, "fine": 12}, seed=seed)
    mb.fit(runs, "output").save(tmp_path / "surrogate.nc")
    emulator = mb.open_surrogate(tmp_path)
    spread, mean = emulator.propagate(), emulator.predict(TABLE)["mean"].values
    assert [spread["mean"], spread["sd"]] == pytest.approx([0.149, 0.207], abs=0.01)
    assert np.sqrt(((mean - ramp(POINTS, 0)) ** 2).mean()) < 0.3 * 0.207
    draws = emulator.surrogate.sample(POINTS[:40], 20)
    assert min(mean.min(), draws.min(), spread["quantiles_with_surrogate"].min()) >= 0
    assert not emulator.validate().attrs["findings"]


@pytest.mark.shared
def test_a_wire_that_most_inputs_sever(shared):
    emulator = mb.fit(
        mb.sample(mb.load(shared / "faults" / "studies" / "wire.toml")), "smallest_cross_section"
    )
    last = emulator.propagate().sel(time=84)
    # The reference is of 128 direct runs, so these are two of its standard errors.
    assert last["mean"] == pytest.approx(0.019, abs=0.008)
    assert last["quantiles"].sel(probability=0.975) == pytest.approx(0.169, abs=0.04)
    assert last["quantiles_with_surrogate"].min() >= 0


def noisy_runs(seed, **options):
    random = np.random.default_rng(seed)
    model = mb.Function(lambda a, b, c: smooth(a, b, c) + 0.15 * random.normal(), CUBE)
    return mb.sample(model, {"only": 30}, seed=seed, **options)


def smooth(a, b, c):
    return np.sin(4 * a) * np.exp(b) + 2 * (c - 0.4) ** 2 + a * c


def test_intervals_hold_under_noise_that_is_not_declared():
    held = []
    for seed in range(6):
        predicted = mb.fit(noisy_runs(seed), "output").predict(TABLE)
        held.append((abs(predicted["mean"] - smooth(*POINTS.T)) <= 1.96 * predicted["sd"]).mean())
    assert np.mean(held) >= 0.88
    assert min(held) >= 0.8


@pytest.mark.parametrize("noise", [True, {"only": True}])
def test_a_study_can_declare_noise(noise):
    emulator = mb.fit(noisy_runs(0, noise=noise, validation_runs=40), "output")
    assert np.sqrt(emulator.surrogate.noise_variance()) == pytest.approx(0.15, rel=0.5)
    assert emulator.validate()["coverage"].item() >= 0.85


def test_one_poor_time_heads_the_report_though_the_pool_is_good(tmp_path):
    def function(a, b, c, level):
        late = 0.01 * np.sin(40 * a * b + 30 * c) * (level == "fine")
        return xr.DataArray([1 + a, 2 + b, 3 + late], {"time": [1, 2, 84]}, name="size")

    runs = mb.sample(mb.Function(function, CUBE, ["coarse", "fine"]), {"coarse": 12, "fine": 8})
    validation = (emulator := mb.fit(runs, "size")).validate()
    assert validation["mean_relative_error"][0] < 0.002
    assert validation["swamped"].values.tolist() == [False, False, True]
    head = head_of_report(runs, emulator, tmp_path)
    assert "own error swamps size at time 84" in head
    assert re.search(r"study\.runs = \{ coarse = \d+, fine = 16 \}.*near a = 0\.\d+", head)


def test_the_region_where_runs_failed_is_flagged_with_its_share(tmp_path):
    model = mb.Function(lambda a, b, c: a + b * c if a < 0.7 else np.nan, CUBE)
    with pytest.warns(mb.FailedRunsWarning):
        runs = mb.sample(model, {"only": 40})
    mb.fit(runs, "output", method="kriging").save(tmp_path / "surrogate.nc")
    emulator = mb.open_surrogate(tmp_path)
    flagged = emulator.predict(TABLE)["extrapolated"].values
    assert flagged[TABLE["a"] > 0.85].all()
    assert not flagged[TABLE["a"] < 0.55].any()
    assert emulator.propagate().attrs["extrapolated"] == pytest.approx(0.3, abs=0.05)
    share = re.search(r"12 runs failed.* about (\d+)%", head_of_report(runs, emulator, tmp_path))
    assert int(share[1]) == pytest.approx(30, abs=5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.shared
def test_a_posterior_far_narrower_than_its_prior(shared, seed):
    """The reference is by importance sampling of the same likelihood."""
    emulator = mb.open_surrogate(ROOT / "tests" / "stored" / "0.3.0" / "lattice.nc")
    posterior = emulator.calibrate(shared / "faults" / "studies" / "lattice_losses.csv", seed=seed)
    reference = [[6.25e-16, 0.342], [7.72e-16, 0.442], [9.33e-16, 0.615]]
    assert posterior["quantiles"].values / reference == pytest.approx(1, abs=0.1)
    assert posterior.attrs["converged"]


def wanting(gain, **values):
    levels = {"coarse": {"cells": [4, 4, 1]}}
    return small_case("pocket", levels=levels, output={"times": ["0.2 day"]}, **values).with_values(
        {"output.wanted_gain": f"{gain} mm^2"}
    )


RATES = ["0.1 / day", "1 / day"]


def test_a_gain_that_is_not_reached_has_no_time(tmp_path):
    gain = wanting(1, skin__growth__rate="0.55 / day").run()["area_gain"].item()
    case = wanting(gain, uncertain={"skin.growth.rate": {"uniform": RATES}})
    assert case.with_values({"skin.growth.rate": "0.5 / day"}).run()["time_to_gain"] == np.inf

    runs = mb.sample(case, {"coarse": 12})
    assert not runs.failures
    emulator = mb.fit(runs, "time_to_gain")
    slow, fast = emulator.predict({"rate": [0.3, 0.8]})["mean"].values
    assert (slow, fast) == (np.inf, pytest.approx(0.2 * 0.55 / 0.8, rel=0.03))
    spread = emulator.propagate()
    assert spread.attrs["not_reached"] == pytest.approx(0.5, abs=0.05)
    assert np.isfinite(spread["quantiles"].sel(probability=[0.05, 0.95])).values.tolist() == [1, 0]
    assert "time_to_gain is not reached by the end" in head_of_report(runs, emulator, tmp_path)


@pytest.mark.parametrize("probability", [None, 0.9])
def test_a_goal_whose_event_is_never_reached_is_infeasible(probability):
    case = wanting(1e4, uncertain={"skin.growth.threshold": {"uniform": [1.08, 1.1]}})
    goal = {"vary": {"skin.growth.rate": RATES}, "rounds": 1, "probability": probability}
    with pytest.raises(mb.ComputationError, match=r"time_to_gain (is|was) not reached"):
        mb.optimise(case.with_values({"study.runs.coarse": 5}), minimise="time_to_gain", **goal)


def test_an_invented_time_in_an_earlier_releases_run_is_marked(tmp_path):
    case = wanting(1e4, uncertain={"skin.growth.rate": {"uniform": RATES}})
    mb.sample(case, {"coarse": 1}, tmp_path)
    (file,) = tmp_path.glob("runs/*.nc")
    mb.open_result(file).assign(time_to_gain=2.0).to_netcdf(file, engine="h5netcdf")
    assert mb.sample(case, {"coarse": 1}, tmp_path).levels["coarse"]["time_to_gain"] == np.inf


def test_more_runs_than_a_surrogate_takes_are_refused_by_check(tmp_path):
    path = saved(wanting(1, uncertain={"skin.growth.rate": {"uniform": RATES}}), tmp_path)
    mb.load(path, {"study.runs.coarse": 5000})
    with pytest.raises(
        mb.InputError, match=r"study\.runs\.coarse: a surrogate takes at most 5,000"
    ):
        mb.load(path, {"study.runs.coarse": 5001})


def test_predictions_are_the_same_when_written_in_pieces(tmp_path):
    model = mb.Function(lambda a, b, c: np.outer([a, b * c], np.arange(5000)), CUBE)
    emulator = mb.fit(mb.sample(model, {"only": 12}), "output", method="kriging")
    emulator.save(tmp_path / "surrogate.nc")
    pd.DataFrame(TABLE)[:25].to_csv(table := tmp_path / "inputs.csv")
    for name in ("all.csv", "all.nc"):
        prediction.predict(tmp_path, table, tmp_path / name, None, False)
    whole, lines = emulator.predict(table), pd.read_csv(tmp_path / "all.csv")
    xr.testing.assert_allclose(mb.open_result(tmp_path / "all.nc"), whole, atol=1e-7)
    assert lines["output"].values[::7] == pytest.approx(
        whole["mean"].values.ravel()[::7], rel=1e-6, abs=1e-7
    )
    assert lines["row"].tolist() == np.arange(25).repeat(10_000).tolist()


def test_an_entry_that_is_always_on_its_bound_depends_on_no_input():
    model = mb.Function(lambda a, b, c: a * np.arange(2), CUBE, bounds={"output": (0, 1)})
    emulator = mb.fit(mb.sample(model, {"only": 10}), "output", method="kriging")
    assert not emulator.sobol(64)["total"][:, 0].any()


def test_slips_are_named_and_destroy_nothing(tmp_path):
    def function(a, b, c):
        return xr.DataArray([a, b], {"time": [1, 2]}, name="size")

    runs = mb.sample(mb.Function(function, CUBE, bounds={"Size": (0, 1)}), {"only": 8})
    with pytest.raises(mb.InputError, match="bounds: 'Size' is not an output; did you mean 'size'"):
        mb.fit(runs, "size")
    emulator = mb.fit(mb.sample(mb.Function(function, CUBE), {"only": 8}), "size", method="linear")
    with pytest.raises(mb.InputError, match=r"no entry at \{'time': 1.5\}"):
        emulator.sobol(at={"time": 1.5})
    emulator.save(stored := tmp_path / "surrogate.nc")
    (table := tmp_path / "inputs.csv").write_text("a,b,c\n0,0,0\n")
    for out in (stored, table):
        with pytest.raises(mb.InputError, match="is made from it"):
            prediction.predict(tmp_path, table, out, None, overwrite=True)
