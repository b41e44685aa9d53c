"""What a release stored still opens. Each folder of stored/ was written by that release."""

import shutil

import numpy as np
import pytest

import mechanobio as mb
from tests.support import ROOT

RELEASES = sorted((ROOT / "tests" / "stored").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_its_study_predicts_and_extends_with_no_run_repeated(release, tmp_path):
    case, store = mb.load(release / "case.toml"), shutil.copytree(release / "study", tmp_path / "s")
    solved = case.with_values({"skin.growth.rate": "0.6 / day"}).run()["area_gain"].item()
    predicted, _ = mb.open_surrogate(store).moments(np.array([[0.6]]))
    assert predicted.item() == pytest.approx(solved, rel=2e-3)

    before = {file: file.read_bytes() for file in store.glob("runs/*.nc")}
    runs = mb.sample(case, {"coarse": len(before) + 1}, store=store)
    assert len(runs.levels["coarse"]) == len(list(store.glob("runs/*.nc"))) == len(before) + 1
    assert before == {file: file.read_bytes() for file in before}
