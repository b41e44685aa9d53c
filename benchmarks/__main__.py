"""Prints one table, and exits with 1 if a target is missed."""

import argparse
import os
import warnings
from importlib import import_module

from benchmarks.table import HEADER

SUITES = ["expansion", "degradation", "impedance", "tumour", "fuzzy", "surrogates", "studies"]

parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__)
parser.add_argument("suites", nargs="*", choices=SUITES, help="by default, all")
parser.add_argument("--quick", action="store_true", help="leave out the largest sizes")
arguments = parser.parse_args()

os.environ["OMP_NUM_THREADS"] = "1"  # for us and the peers alike, before numpy is imported
warnings.filterwarnings("ignore", category=SyntaxWarning)  # in Emukit's docstrings
print(HEADER)
missed = False
for suite in arguments.suites or SUITES:
    for row in import_module(f"benchmarks.{suite}").rows(arguments.quick):
        print(row, flush=True)
        missed |= not row.met
raise SystemExit(missed)
