"""Newton's method on any UFL residual, by DOLFINx's `NonlinearProblem`."""

from collections.abc import Mapping, Sequence
from zlib import crc32

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import NonlinearProblem
from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.jit import compile_form
from mechanobio.fem.krylov import on_vectors, precondition

_TOLERANCE = 1e-7
_OPTIONS = {
    # The residual's size depends on the units, so only the size of the update decides.
    "snes_rtol": 0,
    "snes_stol": _TOLERANCE,
    "snes_max_it": 30,
}
_GMRES = {"ksp_type": "gmres", "ksp_rtol": 1e-9, "ksp_max_it": 200}
_MOST_ITERATIONS_ON_OLD_FACTORS = 14
_LEAST_REDUCTION = 1e-2  # of the residual, by a solve that moves the unknown


class Newton:
    def __init__(
        self,
        residual: ufl.Form,
        unknown: fem.Function,
        bcs: Sequence[fem.DirichletBC],
        petsc_options: Mapping[str, object],
    ) -> None:
        jacobian = ufl.algorithms.expand_derivatives(ufl.derivative(residual, unknown))
        options = _OPTIONS | ({} if "ksp_type" in petsc_options else _GMRES) | dict(petsc_options)
        self._unknown = unknown
        self._problem = NonlinearProblem(
            compile_form(residual),
            unknown,
            J=compile_form(jacobian),
            bcs=list(bcs),
            # DOLFINx leaves options in PETSc's database, where the next problem would find them.
            petsc_options_prefix=f"mechanobio_{crc32(repr(options).encode())}_",
            petsc_options=options,
        )
        residuals = self._residuals = list[float]()
        self._problem.solver.setMonitor(lambda _snes, _iteration, norm: residuals.append(norm))
        if "pc_type" not in petsc_options:
            factors, solver = _LaggedLU(unknown.function_space.mesh.comm), self._problem.solver.ksp
            precondition(solver, on_vectors(factors.solve))
            solver.setPreSolve(factors.renew_if_stale)

    def solve(self) -> None:
        """From the unknown as it stands, which is spoilt if this raises `StepFailed`."""
        snes, start = self._problem.solver, self._unknown.x.array.copy()
        self._residuals.clear()
        self._problem.solve()
        if (reason := snes.getConvergedReason()) <= 0:
            names = {number: name for name, number in vars(PETSc.SNES.ConvergedReason).items()}
            raise StepFailed(f"Newton's method did not converge ({names.get(reason, reason)})")
        residuals, end = self._residuals, self._unknown.x.array
        largest = [np.abs(each).max(initial=0) for each in (end - start, end)]
        change, size = total(self._unknown.function_space.mesh.comm, largest, MPI.MAX)
        # With a singular Jacobian the unknown grows so large that any update looks small.
        if change > 1e3 * _TOLERANCE * size and residuals[-1] > _LEAST_REDUCTION * residuals[0]:
            raise StepFailed("the Jacobian is singular, as when a boundary condition is missing")


class _LaggedLU:
    """Factors of an earlier Jacobian, which are kept while GMRES needs few iterations."""

    def __init__(self, comm: MPI.Comm) -> None:
        self._factors, self._is_regular = Factorisation(comm, "mumps", symmetric=False), False
        self._jacobian: PETSc.Mat = None

    def renew_if_stale(self, solver: PETSc.KSP, *_vectors: PETSc.Vec) -> None:
        if not (solver.is_converged and solver.its <= _MOST_ITERATIONS_ON_OLD_FACTORS):
            self._jacobian = self._jacobian or solver.getOperators()[0]
            self._is_regular = self._factors.update(self._jacobian)

    def solve(self, right_side: Vector) -> Vector:
        return self._factors.solve(right_side) if self._is_regular else right_side * np.nan
