"""A model of one's own gets every command and study."""

import re
import subprocess
import tomllib
from typing import Annotated, Literal

import numpy as np
import pytest
import xarray as xr

import mechanobio as mb
from mechanobio.models import template
from tests.framework.support import DECAY, case_of, decay_case
from tests.support import ROOT, command, python_command

DAYS = np.array([1.0, 2.0, 4.0])


def test_a_model_in_a_file_gets_new_check_run_and_study(tmp_path):
    decay_case(tmp_path)
    (tmp_path / "new.toml").write_text(command("new", "Decay_Model.py:Decay", cwd=tmp_path).stdout)
    assert mb.load(tmp_path / "new.toml").run()["amount"].values == pytest.approx(np.exp(-DAYS))
    checked = command("check", "case.toml", cwd=tmp_path)
    assert checked.stdout.split()[-4:] == ["level", "coarse", "level", "fine"]
    for action in ("run", "study"):
        finished = command(action, "case.toml", "--out", action, ranks=2, cwd=tmp_path)
        assert finished.returncode == 0, finished.stderr
    assert mb.open_result(tmp_path / "run")["amount"].values == pytest.approx(np.exp(-DAYS / 2))
    predicted = mb.open_surrogate(tmp_path / "study").predict({"rate": [0.3]})["mean"][0]
    assert predicted.values == pytest.approx(np.exp(-0.3 * DAYS), abs=2e-3)


def test_its_optimum_is_a_case_that_runs_from_another_folder(tmp_path):
    case = mb.load(decay_case(tmp_path), {"uncertain": None, "study": None})
    limit = {"of": "amount", "at": {"time": 4}, "at_least": 0.2}
    best = mb.optimise(
        case, maximise="rate", vary={"rate": ["0.1 / day", "1 / day"]}, constraints=[limit]
    )
    assert best.inputs["rate"] == pytest.approx(np.log(5) / 4, rel=5e-3)
    (elsewhere := tmp_path / "deep" / "down").mkdir(parents=True)
    (elsewhere / "best.toml").write_text(best.case.to_toml(elsewhere))
    assert mb.load(elsewhere / "best.toml").run()["amount"][-1] == pytest.approx(0.2, rel=0.01)


def test_a_store_is_refused_once_the_models_code_has_changed(tmp_path):
    mb.sample(mb.load(decay_case(tmp_path)), store=tmp_path / "store")
    assert not mb.sample(
        mb.load(decay_case(tmp_path, "# a remark")), store=tmp_path / "store"
    ).failures
    with pytest.raises(mb.InputError, match="other code in a law or a model"):
        mb.sample(mb.load(decay_case(tmp_path, "amount *= 2")), store=tmp_path / "store")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Decay(mb.Model)", "class Other(mb.Model)", "defines no subclass of Model called"),
        ("import xarray", "import xarrayy", r"failed to load: ModuleNotFoundError.*line 3"),
        ("def solve", "def solved", "Decay does not define solve"),
        ('("amount",)', '("amount")', r"model: Decay\.outputs should name its results"),
        ('["coarse", "fine"]', '"fine"', r"Decay\.level_names should list distinct names"),
        ("    rate: mb", '    bounds = {"mass": (0, 1)}\n    rate: mb', "bounds has 'mass'"),
        ("rate: mb.Rate", "rate: mb.Length", "rate: '/ week' does not convert to mm"),
        ('{"amount": (', '{"mass": (', "has none of the model's outputs, amount"),
        ("return xr.Dataset(", "return (", "solve should return an xarray.Dataset"),
    ],
)
def test_a_mistake_in_a_model_is_named(old, new, message, tmp_path):
    with pytest.raises(mb.InputError, match=rf"case\.toml: .*{message}"):
        mb.load(decay_case(tmp_path, source=DECAY.replace(old, new))).run()


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [
        ("1 / (job.comm.rank - 1)", 1, r"ZeroDivisionError: .* \(Decay_Model\.py, line 21\)"),
        ("if job.comm.rank: raise mb.ComputationError('only here')", 1, "only here"),
        ("amount += job.comm.rank", 2, "solve gives another amount on each rank"),
    ],
)
def test_a_fault_on_one_rank_ends_the_job_with_one_message(more, status, message, tmp_path):
    case = decay_case(tmp_path, more)
    finished = command("run", case, "--out", tmp_path / "out", "--quiet", ranks=2)
    assert finished.returncode == status
    assert len(re.findall(message, finished.stderr)) == 1
    assert "Traceback" not in finished.stderr


def test_any_file_that_it_writes_is_kept_and_replaces_nothing_unasked(tmp_path):
    def solve(job):
        (job.folder / "tables").mkdir()
        (job.folder / "tables" / "curve[1].csv").write_text("new")
        return xr.Dataset({"u": 1.0}, attrs={"settings": {"a": 1}})

    case_of(solve).run(out=tmp_path / "first")
    assert (tmp_path / "first" / "tables" / "curve[1].csv").read_text() == "new"
    (mine := tmp_path / "second" / "tables" / "curve[1].csv").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(mb.ComputationError, match=r"curve\[1\]\.csv would be replaced"):
        case_of(solve).run(out=tmp_path / "second")
    assert mine.read_text() == "mine"
    case_of(solve).run(out=tmp_path / "second", overwrite=True)
    assert mine.read_text() == "new"


class Wall(mb.Table):
    thickness: mb.Length
    kind: Literal["thin", "thick"]


class Vessel(mb.Model):
    outputs = ("u",)
    wall: Wall
    times: tuple[mb.Time, ...]
    radius: mb.Length = "2 cm"
    flow: Annotated[float, mb.Unit("mm^3/s")] = 3.0

    def level_names(self):
        return ["only"]

    def solve(self, level, job):
        return xr.Dataset({"u": self.radius})

    def faults(self):
        if self.wall.thickness > self.radius:
            yield "wall", "is thicker than the vessel is wide"


def test_defaults_may_have_units_and_a_template_is_made_from_the_fields():
    keys = tomllib.loads(template(f"{__file__}:Vessel"))
    assert (keys["radius"], keys["flow"], keys["times"]) == ("2 cm", "3.0 mm^3/s", ["1.0 day"])
    case = mb.Case(Vessel, {"wall": keys["wall"], "times": keys["times"]})
    assert case.run()["u"] == 20
    with pytest.raises(mb.InputError, match="Vessel: wall: is thicker"):
        case.with_values({"wall.thickness": "1 m"})


def test_a_stochastic_model_gets_a_seed_for_each_run():
    class Dice(mb.Model):
        outputs, is_stochastic = ("u",), True
        seed: int = 0
        bias: float = 0.0

        def level_names(self):
            return ["only"]

        def solve(self, level, job):
            return xr.Dataset({"u": np.random.default_rng(self.seed).random()})

    case = mb.Case(Dice, {"uncertain": {"bias": {"uniform": [0, 1]}}})
    first, again = (mb.sample(case, {"only": 6}).levels["only"]["u"].values for _ in range(2))
    assert len(set(first)) == 6
    assert (first == again).all()


class Cooling(mb.Simulation):
    """It fails once it is cold."""

    time_unit, checkpoint_interval = "s", 60.0

    def __init__(self):
        self.heat, self.steps = np.array([8.0, 4.0]), 0

    def advance(self, until, on_step):
        while self.time < until:
            if self.heat[0] <= 1:
                raise mb.ComputationError("it froze")
            self.heat /= 2
            self.time, self.steps = self.time + 1, self.steps + 1
            on_step()

    def measure(self):
        return {"u": self.heat, "steps": self.steps}

    def checkpoint(self):
        return {"heat": self.heat}

    def restore(self, checkpoint):
        self.heat = checkpoint["heat"]


def test_the_run_loop_keeps_what_a_failed_simulation_had_reached():
    with pytest.raises(mb.ComputationError, match="stopped at 3 s: it froze") as failure:
        case_of(lambda job: job.run(Cooling(), [0, 2, 5])).run()
    partial = failure.value.partial
    assert partial["u"].values.tolist() == [[8, 4], [2, 1]]
    assert (partial["time"].attrs["units"], partial.attrs["status"]) == ("s", "failed")
    with pytest.raises(mb.InputError, match="rising"):
        case_of(lambda job: job.run(Cooling(), [2, 1])).run()


def test_a_package_that_pip_installs_is_the_tutorials_model(tmp_path):
    page = (ROOT / "docs" / "tutorials" / "your-own-model.md").read_text()
    files = dict(re.findall(r"`(spheroid/[\w/]+\.\w+)`[^\n]*\n\n```\w+\n(.*?)```", page, re.DOTALL))
    assert sum(text.count("\n") for text in files.values()) < 120
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (commands,) = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    # Into a folder of its own, with the build tools that are already here.
    setting = "export PIP_TARGET=$PWD/site PYTHONPATH=$PWD/site PIP_NO_BUILD_ISOLATION=0\n"
    finished = subprocess.run(
        ["bash", "-ec", setting + commands],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert finished.returncode == 0, finished.stderr
    assert "warning:" not in finished.stderr
    assert (tmp_path / "out" / "run" / "fields.pvd").exists()
    fine = mb.open_result(tmp_path / "out" / "run")
    inputs = {"radius": [250], "most_uptake": [0.02]}
    predicted = mb.open_surrogate(tmp_path / "out" / "study", "uptake").predict(inputs)
    assert predicted["mean"].item() == pytest.approx(fine["uptake"].item(), rel=0.01)

    script = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    (tmp_path / "page.py").write_text(script + "print(f'errors {errors}')")
    outputs = [
        subprocess.check_output(python_command("page.py", ranks=ranks), cwd=tmp_path, text=True)
        for ranks in (1, 2)
    ]
    alone, shared = (
        np.array(re.findall(r"errors \[(.*?)\]", each)[0].split(","), float) for each in outputs
    )
    assert np.log2(alone[-2] / alone[-1]) == pytest.approx(2, abs=0.15)
    assert shared == pytest.approx(alone, rel=1e-6)


def test_an_installed_name_that_is_taken_twice_or_broken_is_refused(tmp_path, monkeypatch):
    for package, target in {"one": "absent:Model", "two": "math:pi"}.items():
        (folder := tmp_path / f"{package}-1.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        entries = f"[mechanobio.models]\nTwice_Taken = {target}\n{package} = {target}\n"
        (folder / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)
    for name, message in {
        "twice-taken": "is both .* uninstall one",
        "one": "absent:Model failed to load",
        "two": "math:pi is not a subclass of Model",
        "twoo": "did you mean 'two'",
    }.items():
        (tmp_path / "case.toml").write_text(f"model = {name!r}")
        with pytest.raises(mb.InputError, match=rf"case\.toml: model: .*{message}"):
            mb.load(tmp_path / "case.toml")
