"""Cases and commands that many tests use."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import xarray as xr

import mechanobio as mb

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "solvers" / "tissue_expansion"
PAPER = EXAMPLES / "paper.toml"
KINDS = ["balloon", "pocket"]


def fills(*days_and_millilitres):
    return [{"at": f"{day} day", "to": f"{volume} mL"} for day, volume in days_and_millilitres]


def small_case(kind="balloon", **values):
    """The paper's case on a mesh that solves at once. In a key, __ stands for a dot."""
    defaults = {
        "uncertain": None,
        "study": None,
        "expander.kind": kind,
        "expander.size": ["40 mm", "60 mm"],
        "expander.fills": fills((0, 45 if kind == "balloon" else 25)),
        "levels": {"coarse": {"cells": [10, 10, 1]}},
        "output.times": ["0.5 day", "2 day"],
    }
    changes = {key.replace("__", "."): value for key, value in values.items()}
    return mb.load(PAPER, defaults).with_values(changes)


def assert_same_result(one, other):
    """To 1e-4: absolute in growth and stretch, and relative in the totals."""
    at_probes = ["growth", "area_stretch"]
    xr.testing.assert_allclose(one[at_probes], other[at_probes], rtol=0, atol=1e-4)
    xr.testing.assert_allclose(one, other, rtol=1e-4)


def saved(case, folder):
    path = folder / "case.toml"
    path.write_text(case.to_toml(), encoding="utf-8")
    return path


def interrupt_after(time, case, out):
    """Run it into `out`, with Ctrl-C at its first step beyond that time."""

    def until_interrupted(job, simulation, times=None):
        def report(fraction, text):
            if simulation.time > time:
                raise KeyboardInterrupt

        return run(replace(job, report=report), simulation, times)

    run = mb.Job.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mb.Job, "run", until_interrupted)
        with pytest.raises(KeyboardInterrupt):
            case.run(out=out)


def python_command(*arguments, ranks=1):
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, sys.executable, *map(str, arguments)]


def python(*arguments, ranks=1, cwd=None, **environment):
    """The time limit turns a hang into a failure."""
    return subprocess.run(
        python_command(*arguments, ranks=ranks),
        capture_output=True,
        text=True,
        timeout=240,
        cwd=cwd,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
    )


def command(*arguments, **options):
    return python("-m", "mechanobio", *arguments, **options)


_ON_RANKS = """
import sys, xarray as xr, mechanobio as mb
from mpi4py import MPI
for name in sys.argv[1:]:
    case = mb.load(name)
    together, alone = case.run(out=name + ".out"), case.run(comm=MPI.COMM_SELF)
    for name in set(together) - {"impedance_change"}:  # which is a difference, and passes 0
        xr.testing.assert_allclose(together[name], alone[name], rtol=1e-8, atol=1e-12)
    assert together.attrs.get("method") == alone.attrs.get("method")
"""


def assert_same_on_ranks(cases, ranks, folder):
    """To 1e-8, with their files written too."""
    paths = [folder / f"{index}.toml" for index in range(len(cases))]
    for path, case in zip(paths, cases, strict=True):
        path.write_text(case.to_toml())
    finished = python("-c", _ON_RANKS, *paths, ranks=ranks)
    assert finished.returncode == 0, finished.stderr
