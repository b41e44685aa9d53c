"""Prints one table. Exits with 1 if an "at least" or an accuracy is missed, but not for an aim."""

import argparse
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module

from benchmarks.table import HEADER, Row

SUITES = [
    "expansion",
    "degradation",
    "impedance",
    "tumour",
    "fuzzy",
    "own_model",
    "files",
    "surrogates",
    "awkward",
    "studies",
    "command_line",
    "examples",
    "interruptions",
]


def measured(suites: Iterable[str], quick: bool) -> Iterator[Row]:
    for suite in suites:
        for row in import_module(f"benchmarks.{suite}").rows(quick):
            yield replace(row, feature=f"{suite.replace('_', ' ')}: {row.feature}")


def report(rows: Iterable[Row]) -> None:
    print(HEADER)
    missed = []
    for row in rows:
        print(row, flush=True)
        missed += [] if row.met else [row.feature]
    if missed:
        raise SystemExit("\n".join(["\nMissed:", *missed]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="by default, all")
    parser.add_argument("--quick", action="store_true", help="reduced sizes")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for us and the peers alike, before numpy is imported
    warnings.filterwarnings("ignore", category=SyntaxWarning)  # in Emukit's docstrings
    report(measured(arguments.suites or SUITES, arguments.quick))
