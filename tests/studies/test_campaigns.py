import errno
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import mechanobio as mb
from mechanobio.studies.campaign.plan import Plan
from tests.studies.support import DECAY, UNCERTAIN, decay
from tests.support import python, python_command, saved, small_case

RATE = {"skin.growth.rate": {"loguniform": ["0.1 / day", "1 / hour"]}}


def modified(store):
    return {path.name: path.stat().st_mtime_ns for path in (store / "runs").glob("*.nc")}


def test_a_full_disk_is_named_and_spares_the_runs(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    mb.sample(DECAY, {"coarse": 4}, tmp_path)
    before = modified(tmp_path)
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", fail)
        with pytest.raises(mb.ComputationError, match="cannot be written: No space left"):
            mb.sample(DECAY, {"coarse": 6}, tmp_path)
    assert len(mb.sample(DECAY, {"coarse": 6}, tmp_path).levels["coarse"]) == 6
    assert before.items() <= modified(tmp_path).items()


@pytest.mark.parametrize("seed", range(5))
def test_plans_are_nested_and_only_grow(seed):
    random, plan = np.random.default_rng(seed), Plan()
    counts = np.zeros(3, dtype=int)
    for _ in range(3):
        before = plan.model_copy(deep=True)
        counts += np.sort(random.integers(1, 12, 3))[::-1]
        plan.extend(dict(zip("abc", counts.tolist(), strict=True)), 2, inputs=2, seed=seed)
        assert [len(set(plan.planned[level])) for level in "abc"] == list(counts)
        assert set(plan.planned["c"]) <= set(plan.planned["b"]) <= set(plan.planned["a"])
        assert not set(plan.validation) & set(plan.planned["a"])
        assert all(plan.planned[level][: len(old)] == old for level, old in before.planned.items())


def test_each_family_is_stratified_in_its_own_distribution():
    laws = {
        "a": ({"uniform": [2, 5]}, stats.uniform(2, 3)),
        "b": ({"loguniform": ["1e-17 m", "1e-12 m"]}, stats.loguniform(1e-17, 1e-12)),
        "c": ({"normal": ["1 MPa", "100 kPa"]}, stats.norm(1, 0.1)),
        "d": ({"lognormal": ["2 / day", 0.5]}, stats.lognorm(0.5, scale=2)),
    }
    function = mb.Function(lambda a, b, c, d: a, {name: table for name, (table, _) in laws.items()})
    points = mb.sample(function, {"only": 10}).levels["only"].points
    for column, (_, law) in zip(points.T, laws.values(), strict=True):
        assert sorted((10 * law.cdf(column)).astype(int)) == list(range(10))


def test_a_store_resumes_and_extends_without_repeating_a_run(tmp_path):
    first = mb.sample(DECAY, {"coarse": 8, "fine": 3}, tmp_path)
    earlier = modified(tmp_path)
    (tmp_path / "runs" / min(earlier)).unlink()
    del earlier[min(earlier)]
    more = mb.sample(DECAY, {"coarse": 10, "fine": 5}, tmp_path, validation_runs=2)
    assert len(modified(tmp_path)) == 17
    assert earlier.items() <= modified(tmp_path).items()
    assert more.levels["coarse"]["size"][:8].equals(first.levels["coarse"]["size"])
    for point, result in zip(more.validation.points, more.validation["size"], strict=True):
        assert result.equals(decay(*point, "fine"))


def test_a_store_refuses_another_case_but_not_another_spelling(tmp_path):
    case = small_case(uncertain=RATE, output__times=["0.01 day"])
    mb.sample(case, {"coarse": 1}, tmp_path)
    earlier = modified(tmp_path)
    mb.sample(
        case.with_values({"skin.thickness": "0.3 cm", "study.outputs": ["pressure"]}),
        {"coarse": 1},
        tmp_path,
    )
    for other, seed in [(case.with_values({"skin.thickness": "2 mm"}), 0), (DECAY, 0), (case, 1)]:
        with pytest.raises(mb.InputError, match="holds a study made with"):
            mb.sample(other, {"coarse": 2}, tmp_path, seed)
    assert modified(tmp_path) == earlier


def test_failed_runs_are_recorded_reported_and_can_be_retried(tmp_path):
    broken = [True]

    def fragile(x):
        if broken[0] and x > 0.8:
            raise RuntimeError("too large")
        return np.nan if broken[0] and x < 0.1 else x

    function = mb.Function(fragile, {"x": {"uniform": [0, 1]}})
    for _ in range(2):
        with pytest.warns(mb.FailedRunsWarning, match="3 runs failed"):
            runs = mb.sample(function, {"only": 10}, tmp_path)
        broken[0] = False
    assert len(runs.levels["only"]) == 7
    assert sum("RuntimeError: too large" in failure.message for failure in runs.failures) == 2
    assert not mb.sample(function, {"only": 10}, tmp_path, retry_failed=True).failures


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: mb.sample(small_case(), {"coarse": 3}), "uncertain: missing"),
        (lambda: mb.sample(DECAY), r"study\.runs: missing"),
        (lambda: mb.sample(DECAY, {"fin": 3}), "did you mean 'fine'"),
        (lambda: mb.sample(DECAY, {"fine": 10**7}), r"study\.runs\.fine: should be less"),
        (lambda: mb.fit(mb.sample(DECAY, {"fine": 2}), "size"), r"runs\.fine: a surrogate needs"),
        (lambda: mb.fit(mb.sample(DECAY, {"fine": 3}), "sise"), "did you mean 'size'"),
        (lambda: mb.Function(decay, UNCERTAIN), "cannot be called.*level"),
        (lambda: mb.Function(abs, {"x": {"uniform": [2, 1]}}), r"x\.uniform: the second bound"),
        (lambda: mb.Function(abs, {"x": {"loguniform": [0, 1]}}), "should be positive"),
        (lambda: mb.Function(abs, {"x": {"normal": ["1 mm", "1 s"]}}), "does not convert to mm"),
    ],
)
def test_a_bad_study_says_why(action, message):
    with pytest.raises(mb.InputError, match=message):
        action()


SLOW = """
import sys, time
import mechanobio as mb
from mpi4py import MPI

def slow(x):
    print("RUN", repr(x), MPI.COMM_WORLD.rank, flush=True)
    time.sleep(0.1)
    return x**2

runs = mb.sample(mb.Function(slow, {"x": {"uniform": [0, 1]}}), {"only": 20}, sys.argv[1])
assert (runs.levels["only"]["output"].values == runs.levels["only"].points[:, 0] ** 2).all()
assert len(runs.levels["only"]) == 20
"""


def test_a_kill_loses_only_the_run_in_flight_and_two_ranks_share_the_rest(tmp_path):
    (script := tmp_path / "slow.py").write_text(SLOW)
    store = tmp_path / "store"
    with subprocess.Popen(
        python_command(script, store), stdout=subprocess.PIPE, text=True
    ) as victim:
        while victim.poll() is None and len(list(store.glob("runs/*.nc"))) < 4:
            time.sleep(0.013)
        victim.kill()
        started = victim.stdout.read().count("RUN")
    kept = modified(store)
    assert len(kept) >= started - 1

    resumed = python(script, store, ranks=2)
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.count("RUN") == 20 - len(kept) + 1  # one shows that it is the same
    assert {" 0\n", " 1\n"} <= {line[-3:] for line in resumed.stdout.splitlines(keepends=True)}
    assert kept.items() <= modified(store).items()


def test_a_group_of_ranks_takes_a_large_run_and_gives_the_same_results(tmp_path):
    levels = {"coarse": {"cells": [4, 4, 1]}, "fine": {"cells": [8, 8, 1]}}
    study = {"runs": {"coarse": 3, "fine": 1}, "ranks": {"fine": 2}}
    case = small_case(uncertain=RATE, study=study, levels=levels, output__times=["0.05 day"])
    script = "import sys, mechanobio as mb; mb.sample(mb.load(sys.argv[1]), store=sys.argv[2])"
    assert python("-c", script, saved(case, tmp_path), tmp_path / "two", ranks=2).returncode == 0
    one, two = mb.sample(case), mb.sample(case, store=tmp_path / "two")
    for level in levels:
        assert two.levels[level]["growth"].values == pytest.approx(
            one.levels[level]["growth"].values, abs=1e-4
        )
