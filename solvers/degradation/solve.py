"""Implant degradation from Python: one screw in two alloys.

./run mpirun -n 2 python solvers/degradation/solve.py [CASE]
"""

import sys
from pathlib import Path

from mpi4py import MPI

import mechanobio as mb

case = mb.load(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("screw.toml"))

for alloy, (diffusivity, layer_depth) in {
    "Mg-5Gd": ("2.9e-15 m^2/s", 1 / 4.25),
    "Mg-10Gd": ("1.78e-15 m^2/s", 1 / 15.53),
}.items():
    kinetics = {"kinetics.solid_diffusivity": diffusivity, "kinetics.layer_depth": layer_depth}
    last = case.with_values(kinetics).run().isel(time=-1)
    if MPI.COMM_WORLD.rank == 0:
        print(f"{alloy} loses {float(last['volume_loss']):.1%} by day {float(last['time']):g}")
