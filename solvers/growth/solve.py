"""Tissue growth from Python: the same body under a low pressure and a high one.

./run mpirun -n 2 python solvers/growth/solve.py [CASE]
"""

import sys
from pathlib import Path

from mpi4py import MPI

import mechanobio as mb

case = mb.load(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("shell.toml"))

for pressure in ("5 kPa", "10 kPa"):
    last = case.with_values({"pressures[0].value": pressure}).run().isel(time=-1)
    if MPI.COMM_WORLD.rank == 0:
        gain = float(last["mean_growth"]) - 1
        print(f"under {pressure} the tissue gains {gain:.1%} by day {float(last['time']):g}")
