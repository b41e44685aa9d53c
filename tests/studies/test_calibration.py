import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import mechanobio as mb
from tests.studies.support import TIMES, decay, decay_emulator

X = np.array([-1.0, 0, 1, 2])


def line(a, b):
    return xr.DataArray(a + b * X, {"x": X}, name="y")


@pytest.fixture(scope="module")
def straight():
    function = mb.Function(line, {"a": {"normal": [0, 1]}, "b": {"normal": [0, 1]}})
    return mb.fit(mb.sample(function, {"only": 8}), "y", method="kriging")


def test_the_posterior_of_a_linear_model_is_the_exact_one(straight):
    y, basis = np.array([0.1, 0.9, 1.2, 2.3]), np.column_stack([np.ones(4), X])
    posterior = straight.calibrate({"x": X, "y": y, "sd": [0.3] * 4})
    covariance = np.linalg.inv(np.eye(2) + basis.T @ basis / 0.09)
    assert posterior.attrs["converged"]
    assert posterior["draws"].mean("draw").values == pytest.approx(
        covariance @ basis.T @ y / 0.09, abs=0.025
    )
    assert np.cov(posterior["draws"].values.T) == pytest.approx(covariance, abs=0.005)


def test_it_says_what_the_data_cannot_identify_and_estimates_the_noise():
    sizes = np.tile(decay(1.4, 0.25, 0, "fine"), 10) + 0.02 * np.random.default_rng(0).normal(
        size=40
    )
    posterior = decay_emulator().calibrate({"time": np.tile(TIMES, 10), "size": sizes})
    assert list(posterior["identified"]) == [True, True, False]
    assert (
        posterior.attrs["findings"]
        == "The data cannot identify idle: its posterior is nearly its prior."
    )
    assert posterior["quantiles"].sel(probability=0.5).values[:2] == pytest.approx(
        [1.4, 0.25], rel=0.05
    )
    assert posterior["noise"].median() == pytest.approx(0.02, rel=0.3)


def test_it_says_when_only_a_combination_is_known_or_the_model_misses(straight):
    assert (
        "a combination of a and b"
        in straight.calibrate({"x": [1], "y": [0.5], "sd": [0.05]}).attrs["findings"]
    )
    assert (
        "misses the measurements"
        in straight.calibrate({"x": X, "y": X**2, "sd": [0.05] * 4}).attrs["findings"]
    )


def test_it_says_when_measurements_with_no_sd_are_far_from_every_run(straight):
    assert "Check their unit" in straight.calibrate({"x": X, "y": 100 + X}).attrs["findings"]


def test_the_forecast_of_a_linear_model_is_the_exact_one(straight):
    posterior = straight.calibrate({"x": [0], "y": [1.0], "sd": [0.5]})
    # Then a is normal with mean 0.8 and variance 0.2, and b keeps its prior.
    scores = (posterior["forecast"] - 0.8) / xr.DataArray(np.sqrt(0.2 + X**2), {"x": X})
    assert scores.values == pytest.approx(np.outer([-1.645, 0, 1.645], np.ones(4)), abs=0.25)
    with pytest.raises(mb.InputError, match="the posterior has the inputs"):
        decay_emulator().forecast(posterior)


@pytest.mark.shared
def test_the_growth_rate_of_pig_skin_is_in_the_published_range(shared):
    rows = pd.read_csv(shared / "data" / "skin-growth" / "pig_filtered.csv").query(
        "measure == 'Iso'"
    )
    total, exposure = (
        rows["total"].to_numpy(),
        (rows["prestrain_mean"] * rows["time_h"] / 24).to_numpy(),
    )

    def growth(rate):
        """The solution of g' = rate * prestrain * (total / g - 1), from g = 1."""
        argument = (1 / total - 1) * np.exp((1 - rate * exposure) / total - 1)
        return xr.DataArray(
            total * (1 + special.lambertw(argument).real), dims="site", name="growth"
        )

    runs = mb.sample(mb.Function(growth, {"rate": {"lognormal": [1, 1]}}), {"only": 30})
    posterior = mb.fit(runs, "growth").calibrate(
        {"site": range(len(rows)), "growth": rows["growth"]}
    )
    median = posterior["quantiles"].sel(probability=0.5).item()
    assert 0.746 < median < 1.599
    assert median == pytest.approx(1.38, abs=0.05)  # by quadrature, with no surrogate
