"""Tissue expansion on ten times the elements, on two ranks, and with each linear solver."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
from mpi4py import MPI

import mechanobio as mb
from benchmarks.table import ROOT, Row, on_ranks, peak_gigabytes, timed

POCKET = ROOT / "solvers" / "tissue_expansion" / "pocket.toml"
FINE = 100  # cells along a side, in two layers


@dataclass(frozen=True)
class Run:
    elements: int
    seconds: float
    gigabytes: float
    growth: list[float]

    @classmethod
    def of(cls, side: int, ranks: int = 1, solver: str = "auto") -> "Run":
        return cls(**on_ranks(ranks, __name__, side, solver))

    def beside(self, other: "Run", feature: str, at_least: float) -> Row:
        apart = np.abs(np.subtract(self.growth, other.growth)).max()
        return Row(
            f"pocket, fine, {feature}",
            self.seconds,
            other.seconds,
            at_least=at_least,
            accuracy=f"growth differs by {apart:.0e}",
            accurate=bool(apart < 1e-4),
        )


def rows(quick: bool) -> Iterator[Row]:
    one, two = Run.of(FINE), Run.of(FINE, ranks=2)
    yield two.beside(one, "two ranks; one rank", at_least=1.3)
    if not quick:
        yield one.beside(Run.of(FINE, 1, "mumps"), "one rank; the same with MUMPS", at_least=1)
        yield two.beside(Run.of(FINE, 2, "mumps"), "two ranks; the same with MUMPS", at_least=1)
    for ranks, run in (("one rank", one), ("two ranks together", two)):
        yield Row(f"memory, fine, {ranks}; the limit", run.gigabytes, 2, "GB", at_least=1)

    small, large = (Run.of(32), one) if quick else (one, Run.of(317))
    for cost, unit, most in (("seconds", "s", 20), ("gigabytes", "GB", 12)):
        little, much = getattr(small, cost), getattr(large, cost)
        feature = f"{large.elements:,} elements; {most} times the cost of {small.elements:,}"
        yield Row(feature, much, most * little, unit, 1, accuracy=f"{much / little:.1f} times")


def _measure(side: int, solver: str) -> Run:
    values = {"solver.linear_solver": solver, "levels.fine.cells": [side, side, 2]}
    case = mb.load(POCKET, values)
    case.with_values({"output.times": ["0.01 day"]}).run("coarse")  # imports and compiles
    seconds, result = timed(partial(case.run, "fine"))
    gigabytes = MPI.COMM_WORLD.allreduce(peak_gigabytes())
    return Run(2 * side**2, seconds, gigabytes, result["growth"].values.ravel().tolist())


if __name__ == "__main__":
    measured = _measure(int(sys.argv[1]), sys.argv[2])
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(asdict(measured)))
