"""Multigrid on a Laplacian's three components, against its factorisation."""

import numpy as np
import pytest
from mpi4py import MPI
from scipy import sparse
from scipy.sparse.linalg import spsolve

from mechanobio.fem.grid_coordinates import GridCoordinates
from mechanobio.fem.multigrid import Multigrid
from mechanobio.models.degradation.stiffness.voxels import to_petsc


def grounded_sheet(side, layers=3):
    def second_difference(count):
        return sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(count, count))

    in_plan = sparse.kronsum(second_difference(side), second_difference(side))
    scalar = sparse.kronsum(0.01 * second_difference(layers), in_plan)
    *places, components = np.indices((side, side, layers, 3)).reshape(4, -1)
    lattice = GridCoordinates(
        np.column_stack(places).astype(float), components, np.array([1, 1, 10.0])
    )
    return sparse.kron(scalar, sparse.eye_array(3), format="csr"), lattice


@pytest.mark.parametrize("seed", range(5))
def test_interpolation_is_exact_for_linear_fields_and_passes_on_what_has_no_place(seed):
    random = np.random.default_rng(seed)
    places = random.uniform(0, random.uniform(0.5, 9, 3), (200, 3))
    places[:7] = np.nan
    fine = GridCoordinates(places, random.integers(3, size=200), random.uniform(1, 3, 3))
    coarse, interpolation = fine.coarser(MPI.COMM_SELF)
    gradient, offset = random.normal(size=(3, 3)), random.normal(size=3)

    def field(lattice):
        linear = (lattice.places * lattice.spacing * gradient[lattice.components]).sum(axis=1)
        return np.append(np.arange(7), (linear + offset[lattice.components])[7:])

    weights = sparse.csr_array(interpolation.getValuesCSR()[::-1], interpolation.size)
    np.testing.assert_allclose(weights @ field(coarse), field(fine), atol=1e-4)


@pytest.mark.parametrize("side", [20, 150])
def test_one_rough_solve_leaves_a_third_of_the_error_on_any_number_of_levels(side):
    matrix, lattice = grounded_sheet(side)
    solver = Multigrid(MPI.COMM_SELF, lattice, symmetric=True)
    assert solver.update(to_petsc(matrix))
    assert solver.cycles == 1
    x, y, _ = lattice.places.T
    smooth = np.sin(np.pi * (x + 1) / (side + 1)) * np.sin(np.pi * (y + 1) / (side + 1))
    for exact in (smooth, np.random.default_rng(1).normal(size=smooth.size)):
        error = solver.solve(matrix @ exact) - exact
        assert error @ matrix @ error < 0.35**2 * exact @ matrix @ exact


@pytest.mark.parametrize("fault", ["smooth", "at one node"])
def test_an_indefinite_matrix_is_refused_and_the_next_one_solved(fault):
    matrix, lattice = grounded_sheet(20)
    softening = np.full(matrix.shape[0], 0.1) if fault == "smooth" else np.zeros(matrix.shape[0])
    softening[1900] += 3 * (fault != "smooth")
    solver = Multigrid(MPI.COMM_SELF, lattice, symmetric=True)
    assert not solver.update(to_petsc((matrix - sparse.diags_array(softening)).tocsr()))
    assert solver.update(to_petsc(matrix))


def test_an_unsymmetric_system_is_solved_closely():
    matrix, lattice = grounded_sheet(20)
    matrix = (matrix + 0.2 * sparse.triu(matrix, 1) - 0.2 * sparse.tril(matrix, -1)).tocsr()
    solver, load = Multigrid(MPI.COMM_SELF, lattice, symmetric=False), np.ones(matrix.shape[0])
    assert solver.update(to_petsc(matrix))
    np.testing.assert_allclose(solver.solve(load), spsolve(matrix, load), rtol=1e-6)
