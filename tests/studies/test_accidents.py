"""Interrupts are no failures, and a run that crashes or hangs is one."""

import os
import signal
import sys
import time
from contextlib import suppress

import numba
import numpy as np
import pytest

import mechanobio as mb
from benchmarks.fuzzy import BONE
from tests.support import python, saved, small_case

X = {"x": {"uniform": [0, 1]}}


@numba.njit
def interrupted_in_compiled_code():
    with numba.objmode():
        signal.raise_signal(signal.SIGINT)
    return np.zeros(3)


def turned_into_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise SystemError("returned a result with an exception set") from None


def swallowed():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "accident", [interrupted_in_compiled_code, turned_into_another_error, swallowed]
)
def test_an_interrupt_stops_the_study_and_its_run_is_made_later(accident, tmp_path):
    accidents = [None, None, accident]

    def function(x):
        if accidents and (happens := accidents.pop(0)):
            happens()
            return -1
        return x

    with pytest.raises(KeyboardInterrupt):
        mb.sample(mb.Function(function, X), {"only": 5}, tmp_path)
    assert len(list(tmp_path.glob("runs/*"))) == 2
    runs = mb.sample(mb.Function(function, X), {"only": 5}, tmp_path)
    assert (runs.levels["only"]["output"] == runs.levels["only"].points[:, 0]).all()
    assert len(runs.levels["only"]) == 5


def exits(x):
    return sys.exit(3) if x > 0.6 else x


def hangs(x):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])  # as deaf as compiled code
    return time.sleep(1000) if x > 0.6 else x


def ends_its_process(x):
    return os._exit(4) if x > 0.6 else x


@pytest.mark.parametrize(
    ("function", "limit", "cause"),
    [
        (exits, None, "SystemExit: 3"),
        (hangs, 0.7, "within the time limit of 0.7 s"),
        (ends_its_process, 60, "ended its process, with status 4"),
    ],
)
def test_a_run_that_exits_or_hangs_fails_with_its_inputs_named(function, limit, cause):
    with pytest.warns(mb.FailedRunsWarning, match=rf"2 runs failed.* at x = 0\.[6-9].*{cause}"):
        runs = mb.sample(mb.Function(function, X), {"only": 5}, time_limit=limit)
    assert (runs.levels["only"]["output"] == runs.levels["only"].points[:, 0]).all()


SEGFAULT = """
import ctypes, mechanobio as mb

def fragile(x):
    return ctypes.string_at(0) if x > 0.7 else x

runs = mb.sample(mb.Function(fragile, {"x": {"uniform": [0, 1]}}), {"only": 10}, "store")
print(len(runs.levels["only"]), *runs.failures, sep="\\n")
"""


def test_after_one_segfault_a_study_outlives_them_all(tmp_path):
    (tmp_path / "study.py").write_text(SEGFAULT)
    assert python("study.py", cwd=tmp_path).returncode == -signal.SIGSEGV
    count, *failures = python("study.py", cwd=tmp_path).stdout.splitlines()
    assert (count, len(failures)) == ("7", 3)
    assert all("only run at x = 0." in each and "Segmentation fault" in each for each in failures)


CRASHING_CASE = """
import ctypes, sys, mechanobio as mb
from mechanobio.models.fuzzy import Fuzzy

solve = Fuzzy.solve
def fragile(model, *job):
    return ctypes.string_at(0) if model.point["period"] > 19 else solve(model, *job)

Fuzzy.solve = fragile
case = mb.load(sys.argv[1], {"uncertain": {"inputs.period.value": {"uniform": [11, 21]}}})
print(*mb.sample(case, {"coarse": 5}, "store").failures)
"""


def test_a_case_that_crashed_is_a_failure_when_the_study_resumes(tmp_path):
    assert python("-c", CRASHING_CASE, BONE, cwd=tmp_path).returncode == -signal.SIGSEGV
    resumed = python("-c", CRASHING_CASE, BONE, cwd=tmp_path)
    assert resumed.stdout.count("it crashed: Segmentation fault") == 1, resumed.stderr


def test_a_case_has_a_time_limit_too(tmp_path):
    uncertain = {"skin.growth.rate": {"uniform": ["0.1 / day", "1 / day"]}}
    case = small_case(uncertain=uncertain, study={"runs": {"coarse": 2}, "time_limit": "0.5 s"})
    case.run()  # so that it is compiled
    slow = mb.load(saved(case, tmp_path), {"solver.time_step": "1e-5 day"})
    with pytest.warns(mb.FailedRunsWarning, match=r"2 runs failed.*time limit of 0\.5 s"):
        mb.sample(slow)
