"""Signals at random moments, over every command that writes and every model.

Each trial stops a command, looks at what is left, gives the command again, and compares its
answer with that of one that was never stopped.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import xarray as xr

import mechanobio as mb
from benchmarks.table import ROOT, Row, timed
from mechanobio.core.results import committed, read_stored
from mechanobio.models import template
from mechanobio.models.registry import BUILT_IN

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
_SMALLER: dict[str, dict[str, object]] = {
    "tissue-expansion": {"levels": {"coarse": {"cells": [12, 12, 1]}}},
    "tissue-growth": {"levels.fine": None},
    "degradation": {"levels": {"coarse": {"spacing": "50 um"}}},
    "impedance": {"levels": {"coarse": {"size": "70 mm"}}, "output.times": ["0 s", "0.2 s"]},
    "tumour": {"output.times": ["1 day", "2 day"]},
    "fuzzy": {},
}
_RUNS = {"tumour": 60, "fuzzy": 40}


@dataclass(frozen=True)
class Command:
    words: str
    answers: tuple[str, ...]
    """Stored files of its folder. It replaces them, unless it is a study."""
    ranks: int = 1

    def line(self, out: str) -> list[str]:
        launcher = ["mpirun", "-n", str(self.ranks)] if self.ranks > 1 else []
        words = self.words.replace("OUT", out).split()
        return [*launcher, sys.executable, "-m", "mechanobio", *words]


def _commands() -> Iterator[Command]:
    """A command may use the folder of one before it, which is named by its place here."""
    for model in BUILT_IN:
        yield Command(f"study {model}.toml --out OUT --quiet", ("surrogate.nc",))
    for model in BUILT_IN:
        yield Command(f"run {model}.toml --out OUT --quiet --overwrite", ("result.nc",))
    yield Command("study degradation.toml --out OUT --quiet", ("surrogate.nc",), ranks=2)
    yield Command("run tissue-expansion.toml --out OUT --quiet --overwrite", ("result.nc",), 2)
    for method in ("direct", "surrogate"):
        options = f"--set optimise.method={method} --set optimise.rounds=3 --quiet --overwrite"
        yield Command(f"optimise fuzzy.toml --out OUT {options}", ("best/result.nc",))
    yield Command("calibrate 5 mineral.csv --out OUT --overwrite", ("posterior.nc",))
    yield Command("predict 5 inputs.csv --out OUT/predicted.nc --overwrite", ("predicted.nc",))
    yield Command("learn fuzzy.toml experiments.csv --out OUT --overwrite", ("comparison.nc",))
    if find_spec("torch"):
        yield Command("calibrate 4 10/result.nc --out OUT --quiet --overwrite", ("posterior.nc",))


def rows(quick: bool) -> Iterator[Row]:
    commands, random = list(_commands()), np.random.default_rng()
    commands = commands[5:6] if quick else commands
    faults = []
    with tempfile.TemporaryDirectory() as name:
        _write_inputs(folder := Path(name))
        for index, command in enumerate(commands):
            seconds = _reference(command, folder, str(index))
            for sent in SIGNALS:
                moment = random.uniform(0.1, 1) * seconds
                for fault in _trial(command, folder, str(index), sent, moment):
                    faults.append(f"{command.words}, {sent.name} at {moment:.2f} s: {fault}")
                    print(faults[-1], file=sys.stderr)
    trials = len(SIGNALS) * len(commands)
    yield Row(
        f"{trials} signals over {len(commands)} commands, trials; those that were sound",
        trials,
        max(trials - len(faults), 0),
        "",
        at_least=1,
        accuracy=f"{len(faults)} faults",
    )


def _write_inputs(folder: Path) -> None:
    for model, changes in _SMALLER.items():
        (file := folder / f"{model}.toml").write_text(template(model))
        study = {"study.runs": {"coarse": _RUNS.get(model, 6)}, "study.validation_runs": 0}
        file.write_text(mb.load(file, changes | study).to_toml())
    shutil.copy(ROOT / "solvers" / "fuzzy" / "experiments.csv", folder)
    (folder / "mineral.csv").write_text("mineral,sd\n12,0.5\n")
    inputs = np.random.default_rng(0).uniform([12, 1], [21, 15], (20_000, 2))
    np.savetxt(folder / "inputs.csv", inputs, delimiter=",", header="period,density", comments="")


def _reference(command: Command, folder: Path, out: str) -> float:
    """Its time, once all is compiled."""

    def run() -> None:
        shutil.rmtree(folder / out, ignore_errors=True)
        subprocess.run(command.line(out), cwd=folder, check=True, capture_output=True)

    return timed(run, repeats=2)[0]


def _trial(
    command: Command, folder: Path, reference: str, sent: signal.Signals, moment: float
) -> Iterator[str]:
    out, replaces = folder / "trial", "--overwrite" in command.words
    shutil.rmtree(out, ignore_errors=True)
    if replaces:
        shutil.copytree(folder / reference, out, ignore=shutil.ignore_patterns("search"))
    earlier = _visible(out)

    status, messages = _stopped(command.line(out.name), folder, sent, moment)
    if command.ranks == 1 and status not in (0, 130, -sent):
        yield f"it exited with {status}: {messages[-300:]}"
    if not any(
        committed(out / name).parent.exists() for name in (*command.answers, "optimum.toml")
    ):
        yield from (f"{name} was lost" for name in earlier - _visible(out))
    finished = {file: file.read_bytes() for file in out.glob("**/runs/*.nc")}

    again = subprocess.run(command.line(out.name), cwd=folder, capture_output=True, text=True)
    if again.returncode:
        yield f"it did not resume: {again.stderr[-300:]}"
        return
    for file in {*finished, *out.glob("**/runs/*.nc")}:
        if file in finished and (not file.exists() or file.read_bytes() != finished[file]):
            yield f"{file.name} was lost or made again"
        elif failure := read_stored(file).attrs.get("failure"):
            yield f"{file.name} is a false failure: {failure}"
    for name in command.answers:
        try:
            ours, theirs = (xr.load_datatree(each / name) for each in (out, folder / reference))
            for group in theirs.groups:
                pair = (each[group].to_dataset() for each in (ours, theirs))
                xr.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-9)
        except AssertionError as error:
            yield f"{name} differs: {error}"


def _stopped(line: list[str], folder: Path, sent: signal.Signals, moment: float) -> tuple[int, str]:
    """Its exit status and messages. A terminal or a scheduler signals every process of a job."""
    with subprocess.Popen(
        line,
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        time.sleep(moment)
        job = [root := psutil.Process(process.pid), *root.children(recursive=True)]
        for each in job:
            with suppress(ProcessLookupError):
                os.kill(each.pid, sent)
        messages = process.communicate(timeout=120)[1]
    psutil.wait_procs(job[1:], timeout=5)
    return process.returncode, messages


def _visible(out: Path) -> set[Path]:
    files = (file.relative_to(out) for file in out.rglob("*") if file.is_file())
    return {file for file in files if not any(part.startswith(".") for part in file.parts)}
