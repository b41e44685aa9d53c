import numpy as np
import pytest
import xarray as xr
from scipy import stats

import mechanobio as mb
from tests.studies.support import DECAY, TIMES, decay_emulator, decay_runs


def test_validation_sets_the_surrogate_beside_those_of_one_level():
    validation = mb.fit(decay_runs(), "size").validate()
    both, fine, coarse = validation["rms_error"].values
    assert both < min(fine, coarse) / 2
    assert validation["coverage"].sel(model="multi-fidelity") >= 0.85
    assert validation["coverage"].sel(model="coarse only") < 0.2
    assert validation["error"].dims == ("model", "run", "time")


def test_without_held_out_runs_each_is_left_out_in_turn():
    validation = mb.fit(
        mb.sample(DECAY, {"coarse": 20, "fine": 8}), "size", method="linear"
    ).validate()
    assert (validation.sizes["run"], "left out" in validation.attrs["against"]) == (8, True)
    assert 0 < validation["mean_relative_error"][0] < 0.02


def test_sobol_indices_match_ishigamis():
    def ishigami(x1, x2, x3):
        return 1000 + np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)

    function = mb.Function(ishigami, {f"x{i}": {"uniform": [-np.pi, np.pi]} for i in (1, 2, 3)})
    indices = mb.fit(mb.sample(function, {"only": 250}), "output").sobol()
    v1, v2, v13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    for name, exact in {"first_order": [v1, v2, 0], "total": [v1 + v13, v2, v13]}.items():
        errors = np.abs(indices[name] - np.array(exact) / (v1 + v2 + v13))
        assert (errors < np.minimum(0.015, indices[f"{name}_interval"])).all()


def test_sobol_can_select_and_can_take_a_dimension_as_an_input():
    emulator = decay_emulator()
    assert emulator.sobol(256, at={"time": 4})["total"].sel(input="idle") < 1e-3
    over_time = emulator.sobol(256, over="time")["total"]
    assert list(over_time["input"]) == ["height", "rate", "idle", "time"]
    assert over_time.argmax("input") == 3


def test_propagation_matches_closed_forms_for_any_distribution():
    emulator, fraction = decay_emulator(), np.exp(-0.3 * TIMES.values)
    for height, sd in [
        ({"normal": ["0.15 cm", "0.1 mm"]}, 0.1),
        (stats.triang(0.5, 1, 1), np.sqrt(1 / 24)),
        ([1.2, 1.8], 0.3),
    ]:
        spread = emulator.propagate(20_000, {"height": height, "rate": 0.3})
        assert spread["mean"].values == pytest.approx(1.5 * fraction, rel=0.005)
        assert spread["sd"].values == pytest.approx(sd * fraction, rel=0.02)
        assert (spread["surrogate_sd"] < spread["sd"] / 20).all()
    assert emulator.propagate(100, {"height": "5 mm"}).attrs["extrapolated"] == 1


def test_a_saved_surrogate_answers_as_before(tmp_path):
    emulator, inputs = decay_emulator(), {"height": [1.5, 9], "rate": [0.3, 0.3], "idle": [0, 0]}
    emulator.save(tmp_path / "surrogate.nc")
    again = mb.open_surrogate(tmp_path)
    xr.testing.assert_identical(again.predict(inputs), emulator.predict(inputs))
    assert list(again.predict(inputs)["extrapolated"]) == [False, True]
    assert np.array_equal(again.held_out, emulator.held_out)


def test_sequential_design_meets_a_target_error_and_resumes(tmp_path):
    def wavy(x):
        return 2 + np.sin(9 * x)

    function = mb.Function(wavy, {"x": {"uniform": [0, 1]}})
    options = {"runs": {"only": 4}, "store": tmp_path, "target_error": 1e-3, "validation_runs": 20}
    runs = mb.sample_sequentially(function, "output", **options)
    assert 4 < len(runs.levels["only"]) < 16
    assert mb.fit(runs, "output").validate()["mean_relative_error"] < 2e-3
    assert len(mb.sample_sequentially(function, "output", **options).levels["only"]) == len(
        runs.levels["only"]
    )


def test_sequential_design_spends_a_budget_on_the_cheap_level_where_that_suffices(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("mechanobio.studies.campaign.attempts.perf_counter", lambda: clock[0])

    def priced(x, level):
        clock[0] += {"coarse": 1, "fine": 20}[level]
        return np.sin(14 * x) + (level == "fine") * 0.5

    function = mb.Function(priced, {"x": {"uniform": [0, 1]}}, ["coarse", "fine"])
    runs = mb.sample_sequentially(function, "output", {"coarse": 6, "fine": 4}, budget=110)
    assert len(runs.levels["fine"]) == 4
    assert 105 <= runs.seconds <= 110
