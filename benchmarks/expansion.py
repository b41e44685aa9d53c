"""Tissue expansion beside a plain DOLFINx script and FElupe, and on one rank against two."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from mpi4py import MPI

import mechanobio as mb
from benchmarks import felupe_fill, plain_dolfinx
from benchmarks.pocket import Pocket
from benchmarks.table import Row, peak_gigabytes, timed

CASES = Path(__file__).parents[1] / "solvers" / "tissue_expansion"
BASELINE_STEP = 0.1  # day


def rows(quick: bool) -> Iterator[Row]:
    case = mb.load(CASES / "pocket.toml")
    case.run("coarse")
    plain_dolfinx.solve(Pocket.of(case, "coarse"), [BASELINE_STEP], BASELINE_STEP)
    for level in ["coarse"] if quick else ["coarse", "medium"]:
        yield from _beside_the_baseline(case, level, "off centre", at_least=6, aim=10)
        centred = case.with_values({"expander.centre": None})
        yield from _beside_the_baseline(centred, level, "centred", at_least=20, aim=40)
        yield _beside_felupe(case, level)
    yield from _on_two_ranks("medium" if quick else "fine")


def _beside_the_baseline(
    case: mb.Case, level: str, place: str, at_least: float, aim: float
) -> Iterator[Row]:
    pocket = Pocket.of(case, level)
    ours, result = timed(partial(case.run, level), repeats=3)
    peer, _ = timed(
        partial(plain_dolfinx.solve, pocket, list(result["time"].values), BASELINE_STEP)
    )

    # The baseline's steps are taken on our elements, so that both errors have one reference.
    reference, baseline = (
        case.with_values({"solver": {"scheme": "backward-euler", "time_step": f"{step} day"}}).run(
            level
        )
        for step in (0.005, BASELINE_STEP)
    )
    our_error, their_error = (
        float(np.abs(run["growth"] - reference["growth"]).max()) for run in (result, baseline)
    )
    yield Row(
        f"pocket {place}, {level}; plain DOLFINx",
        ours,
        peer,
        at_least=at_least,
        aim=aim,
        accuracy=f"step error {our_error:.4f} against {their_error:.4f}",
        accurate=our_error <= their_error,
    )

    balloon = case.with_values(
        {
            "expander.kind": "balloon",
            "expander.height": "2.5 mm",
            "expander.wall": {"thickness": "1 mm", "shear_modulus": "0.87262 MPa"},
        }
    )
    with_balloon, _ = timed(partial(balloon.run, level), repeats=3)
    yield Row(f"balloon {place}, {level}; our pocket", with_balloon, ours, at_least=1 / 3)


def _beside_felupe(case: mb.Case, level: str) -> Row:
    fill_only = case.with_values({"skin.growth.rate": "0 / day", "output.times": ["1 day"]})
    ours, result = timed(partial(fill_only.run, level), repeats=3)
    pocket, pressure = Pocket.of(case, level), float(result["pressure"][0]) / 1000
    for steps in range(1, 11):  # the fewest that converge
        with suppress(ValueError):
            peer, _ = timed(
                partial(felupe_fill.fill, pocket, pressure, steps, mean_dilatation=False)
            )
            return Row(f"fill alone, {level}; FElupe in {steps} steps", ours, peer, at_least=3)
    raise RuntimeError("FElupe did not converge")


def _on_two_ranks(level: str) -> Iterator[Row]:
    def measure(ranks: int, solver: str) -> dict[str, float]:
        command = ["mpirun", "-n", str(ranks), sys.executable, "-m", __name__, level, solver]
        return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))

    default, one, two = measure(1, "auto"), measure(1, "mumps"), measure(2, "mumps")
    difference = abs(two["growth"] - one["growth"])
    yield Row(
        f"pocket, {level}, two ranks; one rank, both with MUMPS",
        two["seconds"],
        one["seconds"],
        at_least=1.3,
        accuracy=f"growth differs by {difference:.0e}",
        accurate=difference < 1e-4,
    )
    yield Row(
        f"pocket, {level}, one rank; the same with MUMPS",
        default["seconds"],
        one["seconds"],
        at_least=1,
    )
    for ranks, run in (("one rank", default), ("two ranks together", two)):
        yield Row(f"memory, {level}, {ranks}; the limit", run["gigabytes"], 2, "GB", at_least=1)


def _measure_one_run(level: str, solver: str) -> None:
    case = mb.load(CASES / "pocket.toml", {"solver.linear_solver": solver})
    case.run("coarse")
    seconds, result = timed(partial(case.run, level))
    gigabytes = MPI.COMM_WORLD.allreduce(peak_gigabytes())
    if MPI.COMM_WORLD.rank == 0:
        growth = float(result["growth"].max())
        print(json.dumps({"seconds": seconds, "gigabytes": gigabytes, "growth": growth}))


if __name__ == "__main__":
    _measure_one_run(*sys.argv[1:])
