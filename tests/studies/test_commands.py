import re

import pandas as pd
import pytest
import xarray as xr

import mechanobio as mb
from mechanobio.cli.workflows import prediction
from mechanobio.studies.report import write_study_report
from tests.support import command, saved, small_case


def test_study_then_predict_then_calibrate(tmp_path):
    case = small_case(
        "pocket",
        levels={"coarse": {"cells": [4, 4, 1]}, "fine": {"cells": [6, 6, 1]}},
        output={"times": ["0.1 day", "0.2 day"]},
        uncertain={"skin.growth.rate": {"uniform": ["0.1 / day", "1 / day"]}},
        study={"outputs": ["area_gain"], "runs": {"coarse": 7, "fine": 4}, "validation_runs": 2},
    )
    out = tmp_path / "étude 1"
    finished = command("study", saved(case, tmp_path), "--out", out, ranks=2)
    assert finished.stdout.splitlines()[-1].endswith(str(out / "report.html")), finished.stderr
    sources = re.findall(r'(?:src|href)="(.{5})', (out / "report.html").read_text())
    assert sources == ["data:"] * 3

    (tmp_path / "inputs.csv").write_text("Rate (1/week)\n4.2\n")
    arguments = ["predict", out, tmp_path / "inputs.csv", "--out", tmp_path / "gain.csv"]
    assert command(*arguments).returncode == 0
    predicted = pd.read_csv(tmp_path / "gain.csv")
    direct = case.with_values({"skin.growth.rate": "0.6 / day"}).run()["area_gain"]
    assert predicted["area_gain (mm^2)"].values == pytest.approx(direct.values, rel=0.005)
    assert command(*arguments).returncode == 2

    predicted.assign(**{"area_gain_sd (mm^2)": 1.0}).to_csv(tmp_path / "measured.csv")
    finished = command("calibrate", out, tmp_path / "measured.csv", "--out", out)
    assert float(re.match(r"skin.growth.rate = (\S+) / day", finished.stdout)[1]) == pytest.approx(
        0.6, abs=0.01
    )
    assert xr.load_dataset(out / "posterior.nc").attrs["converged"]
    assert "<img" in (out / "calibration.html").read_text()

    before = len(list(out.glob("runs/*.nc")))
    predicted.assign(**{"area_gain_sd (mm^2)": 0.02}).to_csv(tmp_path / "precise.csv")
    options = ["--measurements", tmp_path / "precise.csv"]
    finished = command("study", saved(case, tmp_path), "--out", out, *options, ranks=2)
    assert len(list(out.glob("runs/*.nc"))) > before, finished.stderr


def test_users_text_stays_text_in_reports_and_tables(tmp_path):
    name = "=$<script>$"

    def odd(**inputs):
        if inputs[name] > 0.9:
            raise ValueError("<b>bold</b>")
        return xr.DataArray([inputs[name], 2.0], {"kind": ["=1+1", "$a"]}, name="y")

    with pytest.warns(mb.FailedRunsWarning):
        runs = mb.sample(mb.Function(odd, {name: {"uniform": [0, 1]}}), {"only": 10})
    emulator = mb.fit(runs, "y", method="kriging")
    write_study_report(tmp_path / "report.html", "<i>", runs, [emulator])
    page = (tmp_path / "report.html").read_text()
    assert "1 runs failed" in page
    assert "multi-fidelity" not in page
    shares = re.findall(r"<td>([\d.]+) ± ", page)  # the one input has all the variance
    assert list(map(float, shares)) == pytest.approx([1, 1], abs=0.01)
    assert not re.search("<(script|b|i)>", page)

    emulator.save(tmp_path / "surrogate.nc")
    (tmp_path / "in.csv").write_text(f"{name}\n0.5\n")
    prediction.predict(tmp_path, tmp_path / "in.csv", tmp_path / "out.csv", None, overwrite=False)
    assert not re.search(r"(^|,)=", (tmp_path / "out.csv").read_text(), re.MULTILINE)
