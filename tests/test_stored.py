"""What a release stored still opens. A numbered folder of stored/ is that release's."""

import json
import shutil

import numpy as np
import pytest

import mechanobio as mb
from benchmarks import examples
from mechanobio import surrogates
from tests.studies.support import DECAY
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"
RELEASES = sorted(STORED.glob("[0-9]*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_its_study_predicts_and_extends_with_no_run_repeated(release, tmp_path):
    case, store = mb.load(release / "case.toml"), shutil.copytree(release / "study", tmp_path / "s")
    solved = case.with_values({"skin.growth.rate": "0.6 / day"}).run()["area_gain"].values
    predicted = mb.open_surrogate(store).predict({"rate": [0.6]})["mean"].values[0]
    assert predicted == pytest.approx(solved, rel=2e-3)

    before = {file: file.read_bytes() for file in store.glob("runs/*.nc")}
    count = case.settings.study.runs["coarse"] + 1
    runs = mb.sample(case.with_values({"study.runs.coarse": count}), store=store)
    assert len(runs.levels["coarse"]) == count
    assert len(list(store.glob("runs/*.nc"))) == len(before) + 1
    assert before == {file: file.read_bytes() for file in before}


def test_surrogates_predict_what_they_did_when_they_were_stored():
    release = STORED / "0.3.0"
    arrays, study = json.loads((release / "predictions.json").read_text()).values()
    mean, variance = surrogates.load(release / "arrays.nc").predict(arrays["x"])
    assert mean == pytest.approx(arrays["mean"], abs=1e-6)
    assert variance == pytest.approx(arrays["variance"], rel=1e-2)
    predicted = mb.open_surrogate(release / "study").predict({"rate": study["rate"]})
    assert predicted["mean"].values == pytest.approx(np.array(study["mean"]), rel=1e-6)
    assert predicted["sd"].values == pytest.approx(np.array(study["sd"]), rel=1e-2)


def test_a_stored_result_opens_whole_and_its_case_gives_it_again(tmp_path):
    stored = mb.open_result(STORED / "0.3.0")
    (tmp_path / "case.toml").write_text(stored.attrs["case"])
    again = mb.load(tmp_path / "case.toml").run(stored.attrs["level"])
    assert set(stored.variables) <= set(again.variables)
    for name, values in stored.variables.items():
        assert values.values == pytest.approx(again[name].values, rel=examples.TOLERANCE)


def test_the_stored_study_of_a_function_extends(tmp_path):
    store = shutil.copytree(STORED / "0.3.0" / "function", tmp_path / "s")
    before = {file: file.read_bytes() for file in store.glob("runs/*.nc")}
    assert len(mb.sample(DECAY, {"coarse": 4}, store).levels["coarse"]) == 4
    assert before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize(
    "case",
    [each for each in examples.CASES if each.parent.name != "tumour"],  # rounding moves its cells
    ids=lambda file: f"{file.parent.name}-{file.stem}",
)
def test_each_example_gives_its_recorded_result(case):
    assert examples.difference(case) < examples.TOLERANCE
