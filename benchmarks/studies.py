"""Campaigns on one rank against two, sequential design against a fixed one, and calibration."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI

import mechanobio as mb
from benchmarks.expansion import CASES
from benchmarks.table import Row, on_ranks, timed
from mechanobio.studies.campaign.runs import Runs

DAYS = np.arange(1.0, 13.0) / 2


# The same case for --quick, on coarser meshes and with fewer runs.
REDUCED = {
    "levels.coarse.cells": [10, 10, 2],
    "levels.medium.cells": [20, 20, 2],
    "levels.fine.cells": [40, 40, 2],
    "study.runs": {"coarse": 48, "medium": 18, "fine": 6},
    "study.validation_runs": 8,
}


def rows(quick: bool) -> Iterator[Row]:
    yield campaign_on_two_ranks(60 if quick else 100)
    yield calibration(20 if quick else 100)
    yield Row(**on_ranks(2, __name__, "sequential", int(quick)))


def campaign_on_two_ranks(count: int) -> Row:
    one, two = (on_ranks(ranks, __name__, "campaign", count) for ranks in (1, 2))
    difference = np.abs(np.subtract(one["gains"], two["gains"])).max()
    return Row(
        f"campaign of {count} coarse runs, two ranks; one rank",
        two["seconds"],
        one["seconds"],
        at_least=1.8,
        accuracy=f"results differ by {difference:.0e}",
        accurate=bool(difference < 1e-8),
    )


def _warmed_up(changes: dict[str, Any]) -> mb.Case:
    """So that no timed run waits for a compiler or an import."""
    case = mb.load(CASES / "paper.toml", changes)
    mb.sample(case, {"coarse": 1}, comm=MPI.COMM_SELF)
    return case


def _campaign(count: int) -> dict[str, Any]:
    case = _warmed_up({})
    MPI.COMM_WORLD.barrier()
    seconds, runs = timed(partial(mb.sample, case, {"coarse": count}))
    return {"seconds": seconds, "gains": runs.levels["coarse"]["area_gain"].values.tolist()}


def _sequential(quick: bool) -> dict[str, Any]:
    """The fields of its row. A cost is the computing time of a design's runs."""
    case = _warmed_up(REDUCED if quick else {})
    fixed = mb.sample(case)
    # Both designs pay the same for a run, so that a pause of the machine favours neither.
    prices = [
        np.median([result.attrs["seconds"] for result in batch.results])
        for batch in fixed.levels.values()
    ]

    def cost(runs: Runs) -> float:
        return float(np.dot(prices, [len(batch) for batch in runs.levels.values()]))

    start = dict(zip(case.levels, (10, 4, 3) if quick else (20, 8, 4), strict=True))
    # It may overshoot a budget by the error in its estimate of a run's cost.
    chosen = mb.sample_sequentially(case, "growth", start, budget=0.48 * cost(fixed))
    truth = fixed.validation["growth"].values
    ours, theirs = (
        np.abs(mb.fit(runs, "growth").moments(fixed.validation.points)[0] / truth - 1).mean()
        for runs in (chosen, fixed)
    )
    counts = ["/".join(str(len(each)) for each in runs.levels.values()) for runs in (chosen, fixed)]
    row = Row(
        "sequential design, {} runs; the fixed {}".format(*counts),
        cost(chosen),
        cost(fixed),
        at_least=2,
        accuracy=f"mean relative error {ours:.2e} against {theirs:.2e}",
        accurate=bool(ours <= theirs),
    )
    return asdict(row)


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
    job = {"campaign": _campaign, "sequential": _sequential}[sys.argv[1]]
    found = job(json.loads(sys.argv[2]))
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(found))
