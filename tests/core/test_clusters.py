"""What a scheduler, a launcher or a container does to a job."""

import resource
import tomllib
from contextlib import contextmanager
from functools import partial

import pytest
from mpi4py import MPI
from packaging.requirements import Requirement

import mechanobio as mb
from benchmarks.fuzzy import BONE
from mechanobio.core import memory
from tests.support import ROOT, small_case

LARGE = {"levels__coarse__cells": [500, 500, 2]}  # about 18 GB


@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"])
def test_copies_that_mpi_has_not_joined_are_refused_with_the_cure(variable, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, "2")
    case, function = mb.load(BONE), mb.Function(lambda x: x, {"x": {"uniform": [0, 1]}})
    for action in (
        lambda: case.run(out=tmp_path),
        lambda: mb.sample(function, {"only": 3}, tmp_path),
    ):
        with pytest.raises(
            mb.InputError, match=r"(?s)2 processes were started.*--mpi=pmi2.*mpirun"
        ):
            action()
    assert not list(tmp_path.iterdir())
    assert case.run(comm=MPI.COMM_SELF).attrs["status"] == "complete"


def test_one_process_in_a_larger_allocation_runs(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "32")
    assert mb.load(BONE).run().attrs["status"] == "complete"


@contextmanager
def address_space(size):
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_level_beyond_ulimit_is_refused_at_once():
    case = small_case(**LARGE, solver__symmetry=False)
    with address_space(12 * 10**9), pytest.raises(mb.InputError, match="may use 12 GB"):
        case.run()


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("7:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_level_beyond_a_cgroup_is_refused_at_once(membership, file, tmp_path, monkeypatch):
    files = {
        "sys/fs/cgroup/job/step/memory.max": "max",
        f"sys/fs/cgroup/{file}": "6000000000",
        "proc/self/cgroup": f"3:cpu,cpuacct:/other\n{membership}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "cgroup_limits", partial(memory.cgroup_limits, root=tmp_path))
    uncertain = {"skin.growth.threshold": {"uniform": [1.05, 1.1]}}
    case = small_case(**LARGE, solver__symmetry=False, uncertain=uncertain)
    for action in (case.run, lambda: mb.sample(case, {"coarse": 3})):
        with pytest.raises(mb.InputError, match=r"needs about 1\d GB .* may use 6\.0 GB"):
            action()


def test_the_estimate_of_memory_counts_the_result():
    probes = {"first": ["10 mm", "10 mm"], "spacing": "0.2 mm", "count": [400, 250]}
    case = small_case(output={"times": [f"{day + 1} h" for day in range(400)], "probes": probes})
    assert case.summarise("coarse").memory == pytest.approx(2.2e9, rel=0.15)  # as measured


@pytest.mark.parametrize(
    ("name", "fails", "works"),
    [
        ("vtk", "9.5.2", "9.6"),
        ("pint", "0.24.3", "0.24.4"),
        ("salib", "1.5.2", "1.6.0"),
        ("emcee", "3.1.4", "3.1.5"),
    ],
)
def test_the_lower_bounds_are_versions_that_work(name, fails, works):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (allowed,) = (
        each.specifier for each in map(Requirement, project["dependencies"]) if each.name == name
    )
    assert (fails in allowed, works in allowed) == (False, True)
