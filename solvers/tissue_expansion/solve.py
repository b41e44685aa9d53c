"""Tissue expansion from Python: the same fills under a young skin and an old one.

./run mpirun -n 2 python solvers/tissue_expansion/solve.py [CASE]
"""

import sys
from pathlib import Path

from mpi4py import MPI

import mechanobio as mb

case = mb.load(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("balloon.toml"))

for age, modulus in {"young": "0.3 MPa", "old": "0.75 MPa"}.items():
    result = case.with_values({"skin.material.shear_modulus": modulus}).run()
    last = result.isel(time=-1)
    if MPI.COMM_WORLD.rank == 0:
        print(f"{age} skin gains {float(last['area_gain']):.0f} mm² by day {float(last['time']):g}")
