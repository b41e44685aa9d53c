"""From a few synthetic measurements of a corroding implant to a forecast."""

import numpy as np
import pytest
import xarray as xr

import mechanobio as mb
from mechanobio.cli.workflows import calibration
from mechanobio.studies.emulator import save_emulators

DAYS = xr.DataArray([7.0, 28, 100], dims="time", attrs={"units": "day"})
SD, TRUTH = 0.002, 3e-15


def loss(solid):
    return np.tanh(0.1 * np.log1p(np.sqrt(np.multiply.outer(solid, DAYS.values) / 4e-15)))


def implant(solid, liquid):
    section = 2 * np.outer([1, 0.5], 1 - loss(solid))
    return {
        "volume_loss": xr.DataArray(loss(solid), {"time": DAYS}, attrs={"units": "1"}),
        "section": xr.DataArray(
            section, {"end": ["head", "tip"], "time": DAYS}, attrs={"units": "mm^2"}
        ),
        "left": 1 - loss(solid)[-1],
    }


UNCERTAIN = {
    "solid": {"loguniform": ["1e-17 m^2/s", "1e-12 m^2/s"]},
    "liquid": {"loguniform": ["1e-12 m^2/s", "1e-7 m^2/s"]},
}
IMPLANT = mb.Function(implant, UNCERTAIN)
MEASURED = {"time": DAYS[:2], "volume_loss": loss(TRUTH)[:2], "sd": [SD] * 2}


def exact_quantiles():
    grid = np.geomspace(1e-17, 1e-12, 20_000)
    weights = np.exp(-(((loss(grid) - loss(TRUTH))[:, :2] / SD) ** 2).sum(axis=1) / 2)
    return np.interp([0.05, 0.5, 0.95], np.cumsum(weights) / weights.sum(), grid)


def test_runs_that_follow_the_measurements_give_the_posterior_of_the_model_itself(tmp_path):
    start = {"runs": {"only": 4}, "store": tmp_path}
    before = mb.fit(mb.sample(IMPLANT, **start), "volume_loss").calibrate(MEASURED)
    assert "The surrogate's own error" in before.attrs["findings"]
    assert not before["identified"].sel(input="liquid")

    runs = mb.sample_sequentially(IMPLANT, "volume_loss", measurements=MEASURED, **start)
    after = mb.fit(runs, "volume_loss").calibrate(MEASURED)
    assert len(runs.levels["only"]) < 16
    assert after["quantiles"].sel(input="solid").values / exact_quantiles() == pytest.approx(
        1, abs=0.02
    )
    assert list(after["identified"]) == [True, False]


def test_a_missing_table_is_refused_before_any_run(tmp_path):
    with pytest.raises(mb.InputError, match=r"absent\.csv"):
        mb.sample_sequentially(
            IMPLANT, "volume_loss", {"only": 4}, tmp_path, measurements=tmp_path / "absent.csv"
        )
    assert not list(tmp_path.iterdir())


def test_every_output_of_a_study_is_forecast(tmp_path):
    runs = mb.sample(IMPLANT, {"only": 25})
    names = ["section", "volume_loss", "left"]
    save_emulators([mb.fit(runs, name, method="linear") for name in names], tmp_path / "s.nc")
    first, second, _ = 100 * loss(TRUTH)
    (tmp_path / "data.csv").write_text(
        f"Time (weeks),Volume loss [%],sd\n1,{first},{100 * SD}\n4,{second},{100 * SD}"
    )
    calibration.calibrate(tmp_path / "s.nc", tmp_path / "data.csv", tmp_path, None, 0, False)

    posterior = xr.load_dataset(tmp_path / "posterior.nc")
    exact = loss(exact_quantiles())
    assert posterior["forecast"].values == pytest.approx(exact, abs=5e-4)
    assert posterior["forecast_left"].values == pytest.approx(1 - exact[::-1, -1], abs=5e-4)
    assert posterior["forecast_section"].sel(end="tip").values == pytest.approx(
        1 - exact[::-1], abs=5e-4
    )
    page = (tmp_path / "calibration.html").read_text()
    assert page.count("<img") == 4
    assert "m²/s" in page
