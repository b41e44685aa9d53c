"""Impedance as a plain DOLFINx script finds it: the real block system, assembled and factorised.

It takes the mesh, its motion and the tissues from our model, and solves each instant afresh.
"""

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

from mechanobio.fem.domain import Domain
from mechanobio.models.impedance import Impedance
from mechanobio.models.impedance.solve import pulse_of


class PlainImpedance:
    """Of a two-electrode measurement."""

    def __init__(self, case: Impedance, level: str) -> None:
        self.body = body = Domain(lambda: case.mesh(level), MPI.COMM_SELF)
        self._tissue = case.materials.of_cells(body) / 1000
        self._pulse = pulse_of(case, body)
        scalar = body.space(case.named_levels[level].degree)
        space = fem.functionspace(body.mesh, basix.ufl.blocked_element(scalar.ufl_element(), (2,)))
        self._sigma = fem.Function(fem.functionspace(body.mesh, ("DG", 0, (3,))))
        self._b = fem.Function(fem.functionspace(body.mesh, ("DG", 0)))
        self._dx = ufl.dx(degree=4)

        conditions = [
            fem.dirichletbc(
                np.array([volts, 0.0]),
                np.flatnonzero(body.dofs_on(scalar, name)).astype(np.int32),
                space,
            )
            for name, volts in zip(case.electrodes.pairs()[0][0], (1, 0), strict=True)
        ]
        # The real part of a complex symmetric form is symmetric, which halves the factorisation.
        test = ufl.TestFunction(space)
        self._problem = LinearProblem(
            self._parts(ufl.TrialFunction(space), test, ufl.diag(self._sigma), self._b)[0],
            ufl.inner(fem.Constant(body.mesh, np.zeros(2)), test) * self._dx,
            bcs=conditions,
            petsc_options_prefix="plain_impedance_",
            petsc_options={
                "ksp_type": "preonly",
                "pc_type": "cholesky",
                "pc_factor_mat_solver_type": "mumps",
                "mat_mumps_icntl_7": 5,  # METIS
                "ksp_error_if_not_converged": True,
            },
        )

    def at(self, instant: int) -> complex:
        sigma = np.outer(self._tissue.real, np.ones(3))
        if pulse := self._pulse:
            pulse.motion.swell(pulse.strains[instant])
            sigma[pulse.flowing] *= 1 + pulse.gains[instant]
        self._sigma.x.array[:], self._b.x.array[:] = sigma.ravel(), self._tissue.imag
        self._problem.solve()
        return 1 / self._energy(ufl.diag(self._sigma), self._b)

    def sensitivity(self, region: str) -> complex:
        """Geselowitz's derivative of the impedance by a region's admittivity, in ohm for 1 S/m."""
        impedance = self.at(0)
        self._b.x.array[:] = self.body.cells_in([region]) / 1000
        return -(impedance**2) * self._energy(self._b, 0 * self._b)

    def _energy(self, sigma: ufl.core.expr.Expr, b: ufl.core.expr.Expr) -> complex:
        parts = self._parts(self._problem.u, self._problem.u, sigma, b)
        return complex(*(fem.assemble_scalar(fem.form(part)) for part in parts))

    def _parts(
        self,
        u: ufl.core.expr.Expr,
        v: ufl.core.expr.Expr,
        sigma: ufl.core.expr.Expr,
        b: ufl.core.expr.Expr,
    ) -> tuple[ufl.Form, ufl.Form]:
        """Of ∫ (σ + ib) ∇u · ∇v, with no conjugate."""
        (ur, ui), (vr, vi) = ([ufl.grad(part) for part in each] for each in (u, v))
        real, imaginary = sigma * ur - b * ui, sigma * ui + b * ur
        dot = ufl.dot
        return (dot(real, vr) - dot(imaginary, vi)) * self._dx, (
            dot(real, vi) + dot(imaginary, vr)
        ) * self._dx
