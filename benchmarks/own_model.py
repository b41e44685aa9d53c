"""A user's transient, nonlinear model through `mb.fem.Problem`, beside a plain DOLFINx script."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import ufl
import xarray as xr
from dolfinx import fem, mesh
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI

import mechanobio as mb
from benchmarks.table import Row, timed
from mechanobio.core.arrays import Array

DAYS = [1.0, 2.0, 4.0]
_MUMPS = {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def _tumour(cells: int) -> fem.Function:
    cube = mesh.create_unit_cube(MPI.COMM_SELF, cells, cells, cells)
    density = fem.Function(fem.functionspace(cube, ("Lagrange", 1)))
    density.interpolate(lambda x: 0.3 * np.exp(-20 * (x**2).sum(axis=0)))
    return density


def _fisher(density: fem.Function, rate: Any) -> ufl.Form:
    """Cells spread and multiply."""
    test = ufl.TestFunction(density.function_space)
    spread = 0.01 * ufl.dot(ufl.grad(density), ufl.grad(test))
    births = 2 * ufl.max_value(density, 0) * (1 - density)
    return ((rate - births) * test + spread) * ufl.dx


class Invasion(mb.Model):
    outputs = ("mass",)
    cells: int
    tolerance: float = 1e-3

    def level_names(self) -> list[str]:
        return ["only"]

    def solve(self, level: str, job: mb.Job) -> xr.Dataset:
        density = _tumour(self.cells)
        problem = mb.fem.Problem(density, step_tolerance=self.tolerance)
        problem.residual = _fisher(density, problem.rate)
        problem.integrate("mass", density * ufl.dx)
        return job.run(problem, DAYS)


def plain(cells: int, steps_a_day: int) -> Array:
    """Backward Euler with fixed steps, and full Newton."""
    density = _tumour(cells)
    previous, per_day = density.copy(), fem.Constant(density.function_space.mesh, 1.0 * steps_a_day)
    residual = _fisher(density, (density - previous) * per_day)
    solver = NonlinearProblem(residual, density, petsc_options_prefix="p_", petsc_options=_MUMPS)
    mass, masses = fem.form(density * ufl.dx), []
    for steps in np.diff(DAYS, prepend=0) * steps_a_day:
        for _ in range(round(steps)):
            solver.solve()
            previous.x.array[:] = density.x.array
        masses.append(fem.assemble_scalar(mass))
    return np.array(masses)


def ours(cells: int, tolerance: float = 1e-3) -> Array:
    return mb.Case(Invasion, {"cells": cells, "tolerance": tolerance}).run()["mass"].values


def rows(quick: bool) -> Iterator[Row]:
    ours(2), plain(2, 1)  # compiles
    for cells in (6,) if quick else (6, 14):
        converged = ours(cells, 1e-5)
        seconds, masses = timed(partial(ours, cells))
        their_seconds, their_masses = timed(partial(plain, cells, 200))
        our_error, their_error = (
            np.abs(each / converged - 1).max() for each in (masses, their_masses)
        )
        yield Row(
            f"tumour invasion, {(cells + 1) ** 3:,} unknowns; plain DOLFINx in 800 steps",
            seconds,
            their_seconds,
            at_least=2,
            accuracy=f"step error {our_error:.4f} against {their_error:.4f}",
            accurate=bool(our_error <= their_error),
        )
