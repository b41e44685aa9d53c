import numpy as np
import pytest
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

from mechanobio.fem.equilibrium import Convergence, Equilibrium
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.jit import compile_form
from mechanobio.fem.system import System
from mechanobio.mechanics.materials.energies import NeoHookean
from mechanobio.mechanics.solid import GrowingSolid
from tests.mechanics import exact
from tests.mechanics.test_growth import HILL

MU, LAMBDA = 0.5, 2.0
MATERIAL = NeoHookean(shear_modulus=f"{MU} MPa", lame_lambda=f"{LAMBDA} MPa")
UP = ufl.as_vector([0, 0, 1])


class BodyForce:
    def __init__(self, field, force):
        self.field = field
        self.load = fem.assemble_vector(compile_form(ufl.dot(force, field.test) * ufl.dx(degree=4)))

    def add_forces(self, forces):
        forces[self.field] -= self.load.array

    def add_stiffness(self, stiffness, tangent):
        """A dead load has none."""


def cube(cells):
    return DisplacementField(
        mesh.create_unit_cube(MPI.COMM_SELF, cells, cells, cells, mesh.CellType.hexahedron)
    )


def solve(system, guess):
    return Equilibrium(system, "auto").solve(guess, Convergence(np.zeros(0), tolerance=1e-10)).x


def manufactured_errors(cells):
    """The load is the divergence of the paper's equation 8. Normal and growth both vary."""
    field = cube(cells)
    x, y, z = ufl.SpatialCoordinate(field.mesh)
    bubble = ufl.sin(np.pi * x) * ufl.sin(np.pi * y) * ufl.sin(np.pi * z)
    u = 0.04 * bubble * ufl.as_vector([1, -1, 2])
    growth = 1.05 + 0.1 * x * y
    N = ufl.as_vector([ufl.sin(x / 2), 0, ufl.cos(x / 2)])

    identity = ufl.Identity(3)
    F = identity + ufl.grad(u)
    Fe = F * ufl.inv(ufl.sqrt(growth) * (identity - ufl.outer(N, N)) + ufl.outer(N, N))
    Je = ufl.det(F) / growth
    cauchy = (LAMBDA * ufl.ln(Je) - MU) / Je * identity + MU / Je * Fe * Fe.T

    field.fixed[((field.reference < 1e-9) | (field.reference > 1 - 1e-9)).any(axis=1)] = True
    solid = GrowingSolid(field, MATERIAL, HILL, N)
    solid.history.growth[:] = solid.gauss.compile(growth)()
    solid.history.commit()
    system = System(
        MPI.COMM_SELF, [field], [solid, BodyForce(field, -ufl.div(cauchy * ufl.cofac(F)))]
    )
    solve(system, system.at_rest())

    error = field.function - u
    norms = [ufl.inner(e, e) * ufl.dx(degree=4) for e in (error, ufl.grad(error))]
    return np.sqrt([fem.assemble_scalar(compile_form(norm)) for norm in norms])


def test_a_manufactured_solution_converges_at_the_theoretical_rates():
    rates = np.log2(manufactured_errors(6) / manufactured_errors(12))
    assert rates == pytest.approx([2, 1], abs=0.06)


def test_a_held_sheet_follows_the_exact_growth_curve_and_the_papers_stress():
    field, stretch = cube(2), 1.5
    field.fixed[:, :2] = True
    field.fixed[field.reference[:, 2] < 1e-9] = True
    field.displacement[:, :2] = (np.sqrt(stretch) - 1) * field.reference[:, :2]
    solid = GrowingSolid(field, MATERIAL, HILL, UP)
    system = System(MPI.COMM_SELF, [field], [solid])

    x = solve(system, system.at_rest())
    for _ in range(30):
        solid.history.commit()
        solid.history.begin_step(0.01, 0.01)
        x = solve(system, x)
    assert solid.history.growth == pytest.approx(exact.hill(HILL, stretch, 0.6), abs=2e-5)

    elastic = stretch / solid.history.growth.mean()
    thickness = field.positions[:, 2].max()
    Je = elastic * thickness
    expected = (LAMBDA * np.log(Je) - MU + MU * np.array([elastic, elastic, thickness**2])) / Je
    assert expected[2] == pytest.approx(0, abs=1e-8)
    assert solid.cauchy_stress() == pytest.approx(np.tile(np.diag(expected), (8, 1, 1)), abs=1e-8)
