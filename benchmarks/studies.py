"""Campaigns on one rank against two, sequential design against a fixed one, and calibration."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI

import mechanobio as mb
from benchmarks.expansion import CASES
from benchmarks.table import Row, timed

ROOT = Path(__file__).parents[1]
DAYS = np.arange(1.0, 13.0) / 2


def rows(quick: bool) -> Iterator[Row]:
    yield campaign_on_two_ranks(30 if quick else 100)
    yield calibration(20 if quick else 100)
    if not quick:
        yield sequential_design(ROOT / "out" / "benchmark-study")


def campaign_on_two_ranks(count: int) -> Row:
    def measure(ranks: int) -> dict[str, list[float]]:
        command = ["mpirun", "-n", str(ranks), sys.executable, "-m", __name__, str(count)]
        return json.loads(subprocess.check_output(command, cwd=ROOT))

    one, two = measure(1), measure(2)
    difference = np.abs(np.subtract(one["gains"], two["gains"])).max()
    return Row(
        f"campaign of {count} coarse runs, two ranks; one rank",
        two["seconds"][0],
        one["seconds"][0],
        at_least=1.8,
        accuracy=f"results differ by {difference:.0e}",
        accurate=bool(difference < 1e-8),
    )


def sequential_design(store: Path) -> Row:
    """The fixed design is kept in `store`, because it takes minutes."""
    case = mb.load(CASES / "paper.toml")
    fixed = mb.sample(case, store=store)
    start = {"coarse": 20, "medium": 8, "fine": 4}
    # It may overshoot a budget by the error in its estimate of a run's cost.
    chosen = mb.sample_sequentially(case, "growth", start, budget=0.48 * fixed.seconds)
    ours, theirs = (
        mb.fit(replace(runs, validation=fixed.validation), "growth")
        .validate()["mean_relative_error"][0]
        .item()
        for runs in (chosen, fixed)
    )
    counts = "/".join(str(len(batch)) for batch in chosen.levels.values())
    return Row(
        f"sequential design, {counts} runs; the paper's 160/60/10",
        chosen.seconds,
        fixed.seconds,
        at_least=2,
        accuracy=f"mean relative error {ours:.2e} against {theirs:.2e}",
        accurate=ours <= theirs,
    )


def calibration(problems: int) -> Row:
    """Synthetic data from truths that are drawn from the prior, through a surrogate of few runs."""

    def saturation(height: float, rate: float, level: str) -> xr.DataArray:
        left = np.exp(-rate * DAYS) if level == "fine" else (1 + rate * DAYS / 3) ** -3
        return xr.DataArray(height * (1 - left), {"time": DAYS}, name="y")

    uncertain = {"height": {"uniform": [1, 2]}, "rate": {"lognormal": [0.4, 0.4]}}
    runs = mb.sample(
        mb.Function(saturation, uncertain, ["coarse", "fine"]), {"coarse": 14, "fine": 6}
    )
    emulator, random, missed = mb.fit(runs, "y"), np.random.default_rng(100), []
    for seed, truth in enumerate(runs.space.at_scores(random.normal(size=(problems, 2)))):
        noise = np.exp(random.uniform(np.log(0.005), np.log(0.1))) * random.normal(size=DAYS.size)
        measured = saturation(truth[0], truth[1], "fine").values + noise
        posterior = emulator.calibrate({"time": DAYS, "y": measured}, seed=seed)
        low, _, high = posterior["quantiles"].values
        missed += list((truth < low) | (truth > high))
    held = 1 - np.mean(missed)
    return Row(
        f"calibration, truths outside 90% intervals in {problems} problems; the ideal",
        max(np.mean(missed), 1e-3),
        0.1,
        "",
        accuracy=f"coverage {held:.2f}",
        accurate=bool(abs(held - 0.9) < 3 * np.sqrt(0.09 / problems)),
    )


if __name__ == "__main__":
    paper = mb.load(CASES / "paper.toml")
    paper.run("coarse", comm=MPI.COMM_SELF)
    seconds, finished = timed(partial(mb.sample, paper, {"coarse": int(sys.argv[1])}))
    if MPI.COMM_WORLD.rank == 0:
        gains = finished.levels["coarse"]["area_gain"].values.ravel().tolist()
        print(json.dumps({"seconds": [seconds], "gains": gains}))
