"""Each example case on its cheapest level, against the results that are recorded for it.

After a change of method, record them again: mpirun -n RANKS python -m benchmarks.examples record
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI

import mechanobio as mb
from benchmarks.table import ROOT, Row, on_ranks
from mechanobio.core.results import write_stored

CASES = sorted(ROOT.glob("solvers/*/*.toml"))
TOLERANCE = 1e-4  # that of the solvers, and so of results on other numbers of ranks


def solved(file: Path) -> xr.Dataset:
    case = mb.load(file)
    result = case.run(case.levels[0])
    return result[[name for name in case.settings.outputs if name in result]]


def record_of(file: Path, ranks: int) -> Path:
    return ROOT / "tests" / "stored" / "examples" / f"{file.parent.name}-{file.stem}-{ranks}.nc"


def difference(file: Path) -> float:
    """The largest in any output, as a share of that output's largest value."""
    result, recorded = solved(file), mb.open_result(record_of(file, MPI.COMM_WORLD.size))
    result, recorded = xr.align(result, recorded, join="exact")
    shares = [
        np.abs((result[name] - values).values).max(initial=0)
        / (np.abs(values.values).max(initial=0) or 1)
        for name, values in recorded.items()
    ]
    return float(np.max(shares))


def rows(_quick: bool) -> Iterator[Row]:
    for ranks in (1, 2):
        found = on_ranks(ranks, __name__, "compare")
        worst = max(found, key=found.get)
        yield Row(
            f"{len(found)} cases on {ranks} of 2 ranks, change from their records; the limit",
            max(found[worst], np.finfo(float).eps),
            TOLERANCE,
            "",
            at_least=1,
            accuracy=f"the largest is in {worst}" if found[worst] else "no change",
            accurate=bool(np.isfinite(list(found.values())).all()),
        )


if __name__ == "__main__":
    world = MPI.COMM_WORLD
    if sys.argv[1] == "record":
        for file in CASES:
            result = solved(file)
            if world.rank == 0:
                write_stored(result, record_of(file, world.size))
    else:
        differences = {file.name: difference(file) for file in CASES}
        if world.rank == 0:
            print(json.dumps(differences))
