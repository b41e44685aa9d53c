import numpy as np
import psutil
import pytest
from mpi4py import MPI
from petsc4py import PETSc
from scipy import sparse

from mechanobio.fem.factorisation import Factorisation
from tests.support import python

SIZE, BANDS = 20_000, range(-20, 21)
POSITIVE = sparse.diags_array(
    [0.01 + (k == 0) for k in BANDS], offsets=BANDS, shape=(SIZE, SIZE)
).tocsr()


def negative():
    return PETSc.Mat().createAIJ(
        POSITIVE.shape, csr=(POSITIVE.indptr, POSITIVE.indices, -POSITIVE.data)
    )


@pytest.mark.parametrize("library", ["auto", "mumps"])
def test_an_indefinite_matrix_is_refused_and_the_next_one_solved(library):
    matrix, factors = negative(), Factorisation(MPI.COMM_SELF, library, symmetric=True)
    assert not factors.update(matrix)
    for scale, total in ((-1, 1), (2, 2)):
        matrix.scale(scale)
        assert factors.update(matrix)
        assert total * POSITIVE @ factors.solve(np.ones(SIZE)) == pytest.approx(1)


SHARED = """
import numpy as np
from mpi4py import MPI
from petsc4py import PETSc
from mechanobio.fem.factorisation import Factorisation

for library, symmetric in [("auto", True), ("mumps", True), ("mumps", False)]:
    matrix = PETSc.Mat().createAIJ(6, nnz=1)
    matrix.setUp(), matrix.assemble(), matrix.shift(1)
    factors = Factorisation(MPI.COMM_WORLD, library, symmetric)
    for diagonal in (2, 4):
        matrix.scale(2)
        assert factors.update(matrix)
        assert np.allclose(factors.solve(np.ones(3)), 1 / diagonal)
"""


def test_the_factors_of_a_shared_matrix_follow_its_values():
    finished = python("-c", SHARED, ranks=2)
    assert finished.returncode == 0, finished.stderr


def test_refusals_leak_no_memory():
    matrix, factors = negative(), Factorisation(MPI.COMM_SELF, "auto", symmetric=True)
    resident = [psutil.Process().memory_info().rss for _ in range(25) if not factors.update(matrix)]
    assert resident[24] - resident[4] < 30e6  # a leaked triangle is 5 MB
