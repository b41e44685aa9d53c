"""The baseline: the pocket as a plain DOLFINx script. It computes nothing with the package.

Trilinear hexahedra with 2 x 2 x 2 points, `ufl.derivative`, full Newton to 1e-8 with MUMPS LU,
10 fill steps, and then backward Euler in fixed steps.
"""

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem import petsc
from mpi4py import MPI
from petsc4py import PETSc
from ufl.algorithms import expand_derivatives

from benchmarks.pocket import Pocket
from mechanobio.core.arrays import Array
from mechanobio.mechanics.growth.laws import HillGrowth

FILL_STEPS = 10


def backward_euler(law: HillGrowth, stretch: Array, old: Array, dt: float) -> tuple[Array, Array]:
    """The Hill law's new growth and its derivative by the stretch, by bracketed Newton."""
    growth, slope = old.copy(), np.zeros_like(old)
    active = stretch / old > law.threshold * (1 + 1e-12)
    if dt == 0 or not active.any():
        return growth, slope
    theta, start, n = stretch[active], old[active], law.exponent
    low, high, guess = start.copy(), theta / law.threshold, start.copy()
    saturation = law.half_saturation**n
    for _ in range(100):
        excess = np.maximum(theta / guess - law.threshold, 1e-16)
        power = excess**n
        residual = guess - start - dt * law.rate * power / (saturation + power)
        by_excess = dt * law.rate * n * saturation * power / (excess * (saturation + power) ** 2)
        derivative = 1 + by_excess * theta / guess**2
        if np.abs(residual).max() < 1e-11:
            break
        low, high = np.where(residual < 0, guess, low), np.where(residual > 0, guess, high)
        newton = guess - residual / derivative
        guess = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
    growth[active], slope[active] = guess, by_excess / (guess * derivative)
    return growth, slope


def solve(pocket: Pocket, times: list[float], dt: float) -> Array:
    """The growth at every Gauss point, for each of `times`."""
    domain = mesh.create_box(
        MPI.COMM_SELF, [(0, 0, 0), pocket.size], pocket.cells, mesh.CellType.hexahedron
    )
    space = fem.functionspace(domain, ("Lagrange", 1, (3,)))
    at_points = fem.functionspace(domain, basix.ufl.quadrature_element("hexahedron", degree=3))
    u, v, du = fem.Function(space), ufl.TestFunction(space), ufl.TrialFunction(space)
    growth, slope, stretch = (fem.Function(at_points) for _ in range(3))
    growth.x.array[:] = 1
    pressure, mu, lam = (fem.Constant(domain, value) for value in (0.0, pocket.mu, pocket.lam))

    bcs = [fem.dirichletbc(np.zeros(3), fem.locate_dofs_geometrical(space, pocket.is_fixed), space)]
    roof = mesh.locate_entities_boundary(domain, 2, pocket.is_roof)
    ds = ufl.ds(
        1, domain=domain, subdomain_data=mesh.meshtags(domain, 2, np.sort(roof), 1), degree=3
    )

    normal = ufl.as_vector([0, 0, 1])
    F = ufl.variable(ufl.Identity(3) + ufl.grad(u))
    area = ufl.cofac(F) * normal
    theta = ufl.sqrt(ufl.inner(area, area))
    Fe = F * ufl.diag(ufl.as_vector([1 / ufl.sqrt(growth), 1 / ufl.sqrt(growth), 1]))
    ln_Je = ufl.ln(ufl.det(Fe))
    energy = growth * (mu / 2 * (ufl.inner(Fe, Fe) - 3 - 2 * ln_Je) + lam / 2 * ln_Je**2)
    volume = ufl.dot(ufl.SpatialCoordinate(domain) + u, area) / 3 * ds
    gradient = ufl.derivative(volume, u, v)
    internal = ufl.inner(ufl.diff(energy, F), ufl.grad(v)) * ufl.dx(degree=3)
    residual = internal - pressure * gradient
    growth_change = expand_derivatives(slope * ufl.derivative(theta, u, du))
    tangent = ufl.derivative(residual, u, du) + ufl.derivative(internal, growth, growth_change)
    volume, gradient, residual, tangent = fem.form([volume, gradient, residual, tangent])
    theta = fem.Expression(theta, at_points.element.interpolation_points)

    matrix = petsc.create_matrix(tangent)
    step, response = matrix.createVecs()
    solver = PETSc.KSP().create(domain.comm)
    solver.setOperators(matrix)
    solver.setType("preonly")
    solver.getPC().setType("lu")
    solver.getPC().setFactorSolverType("mumps")

    def assembled(form: fem.Form) -> PETSc.Vec:
        vector = petsc.assemble_vector(form)
        petsc.set_bc(vector, bcs)
        return vector

    def newton(target: float, duration: float) -> None:
        old = growth.x.array.copy()
        for _ in range(50):
            stretch.interpolate(theta)
            growth.x.array[:], slope.x.array[:] = backward_euler(
                pocket.growth, stretch.x.array, old, duration
            )
            forces, per_pressure = assembled(residual), assembled(gradient)
            gap = target - fem.assemble_scalar(volume)
            load = abs(float(pressure.value)) * per_pressure.norm()
            if forces.norm() < 1e-8 * load and abs(gap) < 1e-8 * target:
                return
            matrix.zeroEntries()
            petsc.assemble_matrix(matrix, tangent, bcs)
            matrix.assemble()
            solver.solve(-forces, step)
            solver.solve(per_pressure, response)
            change = (gap - per_pressure.dot(step)) / per_pressure.dot(response)
            u.x.array[:] += step.array + change * response.array
            pressure.value += change
        raise RuntimeError("the baseline did not converge")

    for count in range(1, FILL_STEPS + 1):
        newton(pocket.volume * count / FILL_STEPS, 0.0)
    history = []
    for steps in np.diff(np.round(np.divide([0, *times], dt)).astype(int)):
        for _ in range(steps):
            newton(pocket.volume, dt)
        history.append(growth.x.array.copy())
    solver.destroy()
    return np.array(history)
