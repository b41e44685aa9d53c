"""Impedance cardiography from Python: a healthy aorta and a dissected one.

./run mpirun -n 2 python solvers/impedance/solve.py [LEVEL]
"""

import sys
from pathlib import Path

from mpi4py import MPI

import mechanobio as mb

case = mb.load(Path(__file__).with_name("thorax.toml"))

for aorta, radius in {"healthy": "0 mm", "dissected": "15 mm"}.items():
    result = case.with_values({"body.thorax.false_lumen_radius": radius}).run(*sys.argv[1:2])
    change = result["impedance_change"]
    if MPI.COMM_WORLD.rank == 0:
        print(f"the {aorta} aorta's pulse is {1000 * float(change.max() - change.min()):.1f} mΩ")
