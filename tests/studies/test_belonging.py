"""A study never answers with runs that are not its own, and never loses one that is."""

import errno
import fcntl
import os
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mechanobio as mb
from benchmarks.fuzzy import BONE
from tests.support import ROOT, python, small_case

X = {"x": {"uniform": [0, 1]}}
RATE = {"skin.growth.rate": {"uniform": ["0.1 / day", "1 / day"]}}
SETTINGS, GAIN = {"gain": 1.0}, 1.0


def values(function, store, count=5, **options):
    runs = mb.sample(mb.Function(function, X), {"only": count}, store, **options).levels["only"]
    return runs["output"].values / runs.points[:, 0]


def contents(store):
    return {path: path.read_bytes() for path in store.rglob("*.nc")}


def scaled(x, gain):
    return gain * x


class Scaled:
    def __init__(self, gain):
        self.gain, self.calls = gain, 0

    def __call__(self, x):
        self.calls += 1
        return self.gain * x


def by_partial(gain, _folder, _patch):
    return partial(scaled, gain=gain)


def by_closure(gain, _folder, _patch):
    return lambda x: gain * x


def by_object(gain, _folder, _patch):
    return Scaled(gain)


def by_global(gain, _folder, patch):
    patch.setitem(globals(), "GAIN", gain)
    return lambda x: GAIN * x


def by_table(gain, _folder, patch):
    patch.setitem(SETTINGS, "gain", gain)
    return lambda x: SETTINGS["gain"] * x


def by_callee(gain, _folder, patch):
    patch.setitem(globals(), "scaled", (lambda x: x) if gain == 1 else (lambda x: 1.0001 * x))
    return lambda x: scaled(x)


def by_data_file(gain, folder, _patch):
    (folder / "gain.txt").write_text(str(gain))
    return lambda x: float((folder / "gain.txt").read_text()) * x


@pytest.mark.parametrize(
    "make", [by_partial, by_closure, by_object, by_global, by_table, by_callee, by_data_file]
)
def test_a_function_that_changed_behind_the_same_source_is_refused(make, tmp_path, monkeypatch):
    assert values(make(1.0, tmp_path, monkeypatch), tmp_path) == pytest.approx(1)
    assert values(make(1.0, tmp_path, monkeypatch), tmp_path, 6) == pytest.approx(1)
    before = contents(tmp_path)
    for count in (6, 7):
        with pytest.raises(mb.InputError, match=r"its run at x = .* and now gives"):
            values(make(1.0001, tmp_path, monkeypatch), tmp_path, count)
    assert contents(tmp_path) == before


@dataclass
class Settings:
    cap: float


def in_a_closure(cap):
    return lambda x, level: max(x, cap) if level == "fine" else x


def in_an_object(cap):
    settings = Settings(cap)
    return lambda x, level: max(x, settings.cap) if level == "fine" else x


def in_a_dict(cap):
    settings = {"cap": [cap]}
    return lambda x, level: max(x, *settings["cap"]) if level == "fine" else x


def in_a_module(cap):
    module = sys.modules[__name__]
    module.CAP = cap
    return lambda x, level: max(x, module.CAP) if level == "fine" else x


@pytest.mark.parametrize(
    ("capped", "name"),
    [
        (in_a_closure, "cap"),
        (in_an_object, "settings"),
        (in_a_dict, "settings"),
        (in_a_module, "CAP"),
    ],
)
def test_a_value_that_matters_in_one_corner_of_one_level_is_named(capped, name, tmp_path):
    levels, counts = ["coarse", "fine"], {"coarse": 12, "fine": 10}
    mb.sample(mb.Function(capped(0.0), X, levels), counts, tmp_path)
    with pytest.raises(mb.InputError, match=f"another .*{name}.*: on level 'fine'"):
        mb.sample(mb.Function(capped(0.15), X, levels), counts, tmp_path)


def test_a_noisy_function_resumes_unless_it_has_changed(tmp_path):
    random, calls = np.random.default_rng(0), []

    def noisy(gain):
        return lambda x: calls.append(x) or gain * x + 0.01 * random.normal()

    first = values(noisy(1.0), tmp_path)
    assert np.array_equal(values(noisy(1.0), tmp_path, 7)[:5], first)
    with pytest.raises(mb.InputError, match="another gain"):
        values(noisy(1.01), tmp_path)


def test_a_scan_that_an_earlier_release_meshed_otherwise_opens_but_is_not_extended(tmp_path):
    release = ROOT / "tests" / "stored" / "0.2.0" / "scan"
    case, store = mb.load(release / "case.toml"), shutil.copytree(release / "study", tmp_path / "s")
    runs = mb.sample(case, store=store).levels["coarse"]
    predicted = mb.open_surrogate(store).predict({"rate": runs.points[:, 0]})["mean"]
    assert predicted.values == pytest.approx(runs["area_gain"].values, rel=1e-3)
    before = contents(store)
    with pytest.raises(mb.InputError, match="another release's numerics"):
        mb.sample(case, {"coarse": 4}, store)
    assert contents(store) == before


def test_a_finer_level_joins_a_study_and_any_other_change_is_named(tmp_path):
    coarse, fine = {"cells": [4, 4, 1]}, {"cells": [6, 6, 1]}
    case = small_case("pocket", uncertain=RATE, levels={"coarse": coarse}, output__times=["1 h"])
    mb.sample(case, {"coarse": 2}, tmp_path)
    before = contents(tmp_path / "runs")
    both = case.with_values({"levels.fine": fine})
    runs = mb.sample(both, {"coarse": 2, "fine": 1}, tmp_path)
    assert runs.levels["fine"].points[0] in runs.levels["coarse"].points
    assert len(contents(tmp_path / "runs").items() - before.items()) == 1

    mb.sample(case, {"coarse": 2}, tmp_path)  # the store still knows what its fine level was
    changes = {"output.times": ["1 h", "2 h"], "levels.fine.cells": [8, 8, 1]}
    for key, value in changes.items():
        with pytest.raises(mb.InputError, match=f"differs in {key};"):
            mb.sample(both.with_values({key: value}), {"coarse": 2}, tmp_path)


@pytest.mark.parametrize("damage", ["empty", "truncated", "another run", "another study's"])
def test_a_file_that_is_not_the_run_is_set_aside_and_made_again(damage, tmp_path):
    values(store=tmp_path / "theirs", function=lambda x: 3 * x)
    values(ours := lambda x: 2 * x, tmp_path / "ours")
    file = tmp_path / "ours" / "runs" / "only-00002.nc"
    wrong = {
        "empty": b"",
        "truncated": file.read_bytes()[:3000],
        "another run": file.with_name("only-00001.nc").read_bytes(),
        "another study's": (tmp_path / "theirs" / "runs" / file.name).read_bytes(),
    }[damage]
    file.write_bytes(wrong)
    assert values(ours, tmp_path / "ours") == pytest.approx(2)
    assert list(contents(file.parent / "set-aside").values()) == [wrong]


def test_a_file_is_synced_before_it_gets_its_name(tmp_path, monkeypatch):
    synced, sync = set(), os.fsync

    def record(descriptor):
        synced.add(Path(f"/proc/self/fd/{descriptor}").resolve())
        inodes.add(os.fstat(descriptor).st_ino)
        sync(descriptor)

    inodes = set()
    monkeypatch.setattr(os, "fsync", record)
    values(lambda x: x, tmp_path / "study")
    mb.load(BONE).run(out=tmp_path / "run")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.stat().st_ino for path in files} <= inodes
    assert not synced & set(files)


@pytest.fixture(params=["locks", "no locks"])
def file_system(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if request.param == "no locks":
        monkeypatch.setattr(fcntl, "flock", refuse)


@pytest.mark.usefixtures("file_system")
def test_a_store_has_one_writer_at_a_time(tmp_path):
    refusals = []

    def first(x):
        with pytest.raises(mb.InputError, match="another command is writing there") as refusal:
            values(lambda x: 3 * x, tmp_path)
        refusals.append(refusal)
        return 2 * x

    assert values(first, tmp_path) == pytest.approx(2)
    assert len(refusals) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["design.nc", "runs"]


def test_a_writer_that_another_machine_has_displaced_stops(tmp_path):
    def displaced(x):
        (tmp_path / ".design.nc.lock").write_text("another machine's")
        return np.sin(9 * x)

    with pytest.raises(mb.ComputationError, match="another command has taken it over"):
        mb.sample_sequentially(mb.Function(displaced, X), "output", {"only": 4}, tmp_path, budget=9)


ON_A_CLUSTER = """
import sys, time
from pathlib import Path
import mechanobio as mb
from mpi4py import MPI

# As NFS may: what this rank has once found absent stays so.
absent = set()
def cached(look):
    def looked(path):
        if path.suffix == ".nc" and path.parent.name == "runs" and not look(path):
            absent.add(path)
        return path not in absent and look(path)
    return looked
Path.exists, Path.is_file = cached(Path.exists), cached(Path.is_file)

def square(x):
    time.sleep(0.02)
    return x**2

model, store = mb.Function(square, {"x": {"uniform": [0, 1]}}), Path(sys.argv[1])
runs = mb.sample(model, {"only": 8}, store)
assert (runs.levels["only"]["output"].values == runs.levels["only"].points[:, 0] ** 2).all()
if MPI.COMM_WORLD.rank == 0:
    from mechanobio.cli.workflows.study import study as run_study
    from mechanobio.cli.workflows import calibration, prediction
    mb.fit(runs, "output", method="kriging").save(store / "surrogate.nc")
    (store / "x.csv").write_text("x\\n0.5\\n")
    prediction.predict(store, store / "x.csv", store / "y.nc", None, False)
    print(mb.open_result(store / "y.nc")["mean"].item())
"""
NO_FLOCK = "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }\n"


def test_a_study_needs_no_locks_and_no_fresh_view_of_other_ranks_files(tmp_path):
    (tmp_path / "flock.c").write_text(NO_FLOCK)
    (tmp_path / "study.py").write_text(ON_A_CLUSTER)
    assert not os.system(f"gcc -shared -fPIC -o {tmp_path}/flock.so {tmp_path}/flock.c")
    finished = python("study.py", "s", ranks=2, cwd=tmp_path, LD_PRELOAD=f"{tmp_path}/flock.so")
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout) == pytest.approx(0.25, abs=1e-3)
