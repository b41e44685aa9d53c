import numpy as np
import pytest
import torch
import xarray as xr
from mpi4py import MPI
from scipy import stats

import mechanobio as mb
from mechanobio.applications.images import encoder, summaries
from mechanobio.applications.images.calibrator import Calibrator
from mechanobio.applications.images.library import Library
from mechanobio.applications.images.networks import seeded
from mechanobio.cli.workflows.study import study as run_study
from mechanobio.studies.campaign.subjects import CaseSubject
from tests.studies.spots import CASE, SIDE, Spots
from tests.support import ROOT, command, python

QUICK = mb.Training(networks=1, epochs=3, estimators=1)
IMMUNE = ROOT / "solvers" / "tumour" / "immune.toml"


def image(**values):
    return Spots(model="spots", **values).draw()


@pytest.fixture(scope="module")
def calibrator(tmp_path_factory):
    """Its runs are made in memory, since their files would take most of the time."""
    subject, count = CaseSubject(CASE), 2500
    scores = np.random.default_rng(0).normal(size=(count, 3))
    images = [
        image(density=density, fate=fate, seed=seed)
        for seed, (density, fate, _) in enumerate(subject.space.at_scores(scores).tolist())
    ]
    runs = xr.Dataset(
        {
            "image": (("run", *images[0].dims), np.stack(images)),
            "score": (("run", "input"), scores),
            "validation": ("run", np.arange(count) >= 2000),
        },
        {"run": np.arange(count), "channel": images[0]["channel"]},
        {"subject": subject.description, "space": subject.space.to_json()},
    )
    library = Library(tmp_path_factory.mktemp("spots"), runs.assign_attrs(level="coarse", seed=0))
    return Calibrator(CASE, library, QUICK, MPI.COMM_WORLD, progress=False)


def test_the_encoder_has_the_papers_size():
    network = encoder.build((4, 50, 50), mb.Training.paper().dimensions)
    assert sum(weights.numel() for weights in network.parameters()) == 535_026


def test_the_loss_is_equation_1_of_simclr():
    views = np.random.default_rng(0).normal(size=(10, 3))
    unit = views / np.linalg.norm(views, axis=1, keepdims=True)
    likeness = np.exp(unit @ unit.T / 0.3)
    terms = [likeness[i, (i + 5) % 10] / np.delete(likeness[i], i).sum() for i in range(10)]
    loss = encoder.nt_xent(*torch.tensor(views).chunk(2), temperature=0.3)
    assert loss.item() == pytest.approx(-np.log(terms).mean())


def test_views_are_the_eight_symmetries_and_no_feature_tells_them_apart():
    original = torch.tensor(np.random.default_rng(0).random((1, 2, SIDE, SIDE), np.float32))
    with seeded(0):
        views = torch.cat([encoder.view(original) for _ in range(100)]).unique(dim=0).numpy()
        network = encoder.build(views.shape[1:], 4).eval()
    assert len(views) == 8
    for features in (*summaries.summarise(views).values(), encoder.embed([network], views)):
        assert np.ptp(np.asarray(features), axis=0).max() < 1e-5


@pytest.mark.parametrize("density", [0.2, 0.5, 0.8])
def test_the_posterior_is_the_beta_distribution(calibrator, density):
    target = image(density=density, seed=10_000)
    lit, posterior = target.sum().item(), calibrator.calibrate(target)
    exact = stats.beta(lit + 1, SIDE**2 - lit + 1)
    draws = posterior["draws"].sel(input="density")
    assert draws.median() == pytest.approx(exact.median(), abs=exact.std())
    assert draws.std() == pytest.approx(exact.std(), rel=0.35)
    assert posterior["identified"].sel(input=["density", "idle"]).values.tolist() == [True, False]
    assert "cannot identify idle" in posterior.attrs["findings"]
    assert "has no never" not in posterior.attrs["findings"]
    assert abs(posterior["nearest_inputs"].sel(input="density").mean() - density) < 0.1


def test_intervals_cover_and_false_alarms_are_rare(calibrator):
    judged = calibrator.validate()
    assert judged["coverage"].values == pytest.approx(0.9, abs=0.05)
    assert judged["error"].sel(input="idle") == pytest.approx(0.25, abs=0.025)
    assert (judged["novelty"] > 1).mean() < 0.03


def test_an_empty_target_is_told_from_the_extinct_runs(calibrator):
    posterior = calibrator.calibrate(image(fate=0))
    assert posterior.attrs["familiar"]
    assert "The target is empty" in posterior.attrs["findings"]
    assert posterior["quantiles"].sel(input="fate", probability=0.5) < 0.1


def test_a_target_like_no_run_is_not_trusted(calibrator):
    half = image(density=1).where(lambda each: each["row"] < SIDE / 2, 0)
    swapped = image().copy(data=image().values[::-1])
    for target in (half, swapped):
        posterior = calibrator.calibrate(target)
        assert "not to be trusted" in posterior.attrs["findings"]
        assert not posterior["identified"].any()
        assert np.isfinite(posterior["draws"]).all()
    assert "has no lit" in posterior.attrs["findings"]
    with pytest.raises(mb.InputError, match="should be an image"):
        calibrator.calibrate(image()[:1])


def test_weights_are_reused_until_the_runs_change(calibrator, monkeypatch):
    first = calibrator.calibrate(image())
    monkeypatch.setattr("mechanobio.applications.images.estimator.NPE", None)
    xr.testing.assert_identical(calibrator.with_training().calibrate(image()), first)
    fewer = Library(calibrator.library.folder, calibrator.library.runs.isel(run=slice(100)))
    with pytest.raises(TypeError, match="not callable"):
        Calibrator(CASE, fewer, QUICK, MPI.COMM_WORLD, progress=False).calibrate(image())


def test_the_search_finds_the_density_and_resumes(calibrator, tmp_path):
    target = image(density=0.7, seed=10_000)
    found = calibrator.search(target, 8, 3, tmp_path)
    assert found["fittest"].sel(input="density").mean() == pytest.approx(0.7, abs=0.1)
    low, high = found["search_bounds"]
    assert ((low <= found["searched"]) & (found["searched"] <= high)).all()
    stored = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*.nc")}
    xr.testing.assert_identical(
        calibrator.search(target, 8, 2, tmp_path)["searched"], found["searched"][:2]
    )
    assert stored == {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*.nc")}


def test_each_run_has_its_own_seed_and_the_target_is_no_part_of_a_store(tmp_path):
    case = CASE.with_values({"uncertain": {"idle": {"uniform": [0, 1]}}})
    first = mb.sample(case, {"coarse": 4}, tmp_path).levels["coarse"]
    assert len(np.unique(first["image"], axis=0)) == 4
    assert "cells" not in first.results[0]
    (tmp_path / "runs" / "coarse-00002.nc").unlink()
    again = mb.sample(case.with_values({"target.note": "new"}), {"coarse": 5}, tmp_path)
    xr.testing.assert_equal(again.levels["coarse"]["image"][:4], first["image"])
    other = mb.sample(case.with_values({"seed": 1}), {"coarse": 4}).levels["coarse"]
    assert not other["image"].equals(first["image"])
    with pytest.raises(mb.InputError, match="another case"):
        mb.sample(case.with_values({"seed": 1}), {"coarse": 4}, tmp_path)


def test_the_commands_on_a_tumour_give_the_same_on_two_ranks(tmp_path):
    changes = {"output.times": ["1 day"], "study.runs.coarse": 50, "study.outputs": ["radius"]}
    case, study = mb.load(IMMUNE, changes), tmp_path / "study"
    run_study(case, study, retry_failed=False, progress=False, comm=MPI.COMM_WORLD)
    cells = case.run()
    types = cells["cell_type"].values[cells["type"]]
    table = tmp_path / "<b>cells.csv"
    cells[["x", "y"]].to_dataframe().assign(kind=types).to_csv(table, index=False)
    reading = {"target.phenotype_column": "kind", "target.length_unit": "um"}
    arguments = ["calibrate", study, table, "--out", tmp_path]
    arguments += [f"--set={key}={value}" for key, value in reading.items()]

    finished = command(*arguments, "--search", "--population=4", "--generations=2", ranks=2)
    assert "report " in finished.stdout, finished.stderr
    page = (tmp_path / "calibration.html").read_text()
    assert page.count("data:image/png") == 3
    assert "<b>" not in page
    stored = xr.load_dataset(tmp_path / "posterior.nc")
    assert finished.returncode == 1 - stored.attrs["familiar"]  # 8 checking runs judge it roughly
    for weights in study.glob("learned/*.nc"):
        weights.unlink()
    alone = mb.image_calibrator(case.with_values(reading), study)
    xr.testing.assert_equal(alone.calibrate(table)["draws"], stored["draws"])
    xr.testing.assert_equal(
        alone.search(table, 4, 2)["searched_distance"], stored["searched_distance"]
    )

    strange = np.random.default_rng(0).uniform(0, 3000, (40, 2))
    table.write_text("x,y,kind\n" + "".join(f"{x},{y},tumour\n" for x, y in strange))
    doubted = command(*arguments, "--overwrite")
    assert (doubted.returncode, "not to be trusted" in doubted.stdout) == (1, True)
    assert doubted.stderr.count(f"read {table}: as tumour") == 1

    with pytest.raises(mb.InputError, match=r"only \[target\] can be changed"):
        Calibrator(case.with_values({"seed": 5}), alone.library, QUICK, MPI.COMM_WORLD, False)
    hidden = "import sys; sys.modules['sbi'] = None; from mechanobio.cli import main; main()"
    refused = python("-c", hidden, *arguments, "--overwrite")
    assert refused.returncode == 2
    assert ".[encoder]" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_too_few_runs_are_refused_before_any_is_made(tmp_path):
    with pytest.raises(mb.InputError, match="at least 50"):
        mb.image_calibrator(CASE, tmp_path, {"coarse": 49})
    assert not list(tmp_path.glob("runs/*"))
