import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import mechanobio as mb
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.studies.calibration.measurements import Measurements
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


OUTPUT = xr.DataArray(
    np.zeros((2, 2)),
    {
        "time": ("time", [1.0, 7.0], {"units": "day"}),
        "probe": [0, 1],
        "x": ("probe", [14.01, 22.01], {"units": "mm"}),
    },
    ("time", "probe"),
    "area_gain",
    {"units": "mm^2"},
)


FRACTION = xr.DataArray(
    np.zeros(2),
    {"time": ("time", [7.0, 14.0], {"units": "day"})},
    "time",
    "volume_loss",
    {"units": "1"},
)


def read(content, folder, output=OUTPUT):
    (folder / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = Spreadsheet.read(folder / "data.csv", [output.name, *output.coords])
    return Measurements.read(sheet, output, (0.0, 0.8))


@pytest.mark.parametrize(
    "content",
    [
        "time,probe,area_gain\n1,1,10.5\n7,0,200.25\n",
        "time;probe;area_gain\r\n1;1;10,5\r\n7;0;200,25\r\n",
        "\ufefftime\tprobe\tarea_gain\n1\t1\t10.5\n7\t0\t200.25",
        "Time course\n\n TIME (DAY),Probe ,Area Gain,x2\n,,,\n1,1,10.5,é\n\n7,0,2.0025E+2,\n,,,\n",
        'sep=,\n"time (h)","x [cm]","area gain (cm^2)"\n24,2.201,"0,105"\n168,1.4,"2,0025"\n',
    ],
    ids=["clean", "semicolons", "tabs and a mark", "title and gaps", "units and quotes"],
)
def test_tables_as_spreadsheets_save_them_give_the_same_measurements(content, tmp_path):
    found = read(content, tmp_path)
    assert list(found.entries) == [1, 2]
    assert found.values == pytest.approx([10.5, 200.25])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,probe,area_gain\n1,1,10,5\n", "line 2 has more cells"),
        ('time,probe,area_gain\n1,1,"1,234"\n', "line 2, column area_gain: the comma in '1,234'"),
        ("time;probe;area_gain\n1;1;1,5\n7;1;1.234\n", "could mark decimals or thousands"),
        (
            "title\ntime,probe,area_gain\n1,1,n/a\n",
            "line 3, column area_gain: 'n/a' is not a number",
        ),
        ("time,probe,area_gain\n1,1,\n", "line 2, column area_gain: is empty"),
        (
            "time,probe,area_gain\n3,1,5\n",
            r"line 2, column time: .*not one that the model gives \(time: 1.0, 7.0",
        ),
        ("time,area_gain\n1,5\n", "needs a column 'probe' or 'x'"),
        ("time,probe,area_gain (kg)\n1,1,5\n", "column area_gain: 'kg' does not convert"),
        (
            "time,probe,area\n1,1,5\n",
            "has no column 'area_gain'; its columns are time, probe, area",
        ),
        ("time,probe,area_gain,Area gain\n1,1,5,6\n", "more than one column"),
        ("time,probe,area_gain,sd\n1,1,5,0\n", "line 2, column sd: should be positive"),
        ("time,probe,area_gain\n", "no rows"),
        ("", "no line near the top names a column"),
        ("time,probe,area_gain\n1,1,5".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unclear_table_names_the_line_and_the_cause(content, message, tmp_path):
    with pytest.raises(mb.InputError, match=rf"data\.csv: .*{message}"):
        read(content, tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "time,volume_loss,sd\n7,0.105,0.005\n14,0.14,0.01",
        "time (days),volume_loss (%),sd (%)\n7,10.5,0.5\n14,14,1",
        "Time [Weeks];Volume loss [%];SD\n1;10,5;0,5\n2;14;1",
        "time (d),Volume loss %,sd in %\n7,10.5,0.5\n14,14,1",
        "time (week),volume_loss,sd\n1,10.5%,0.5%\n2,14 %,1%",
        "time,volume_loss (%),sd (1)\n7,10.5%,0.005\n14,14,0.01",
    ],
)
def test_percentages_are_read_as_fractions(content, tmp_path):
    found = read(content, tmp_path, FRACTION)
    assert list(found.entries) == [0, 1]
    assert [*found.values, *found.sd] == pytest.approx([0.105, 0.14, 0.005, 0.01])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,volume_loss\n7,0.9\n14,10.5", "line 3, column volume_loss: 10.5 looks like a perc"),
        ("time,volume_loss\n7,10.5%\n14,0.14", "line 3, column volume_loss: has no %"),
        ("time,volume_loss (1)\n7,10.5%", "is in %, but its heading says 1"),
        ("time,volume_loss,sd\n7,10.5%,0.5", "column sd: has no unit, but volume_loss is in %"),
        ("time,volume_loss\n7%,0.1", "column time: '%' does not convert to day"),
    ],
)
def test_what_may_or_may_not_be_a_percentage_is_refused(content, message, tmp_path):
    with pytest.raises(mb.InputError, match=message):
        read(content, tmp_path, FRACTION)
