import numpy as np
import psutil
import pytest
from mpi4py import MPI
from petsc4py import PETSc
from scipy import sparse

from mechanobio.fem.factorisation import Factorisation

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


def test_refusals_leak_no_memory():
    matrix, factors = negative(), Factorisation(MPI.COMM_SELF, "auto", symmetric=True)
    resident = [psutil.Process().memory_info().rss for _ in range(25) if not factors.update(matrix)]
    assert resident[24] - resident[4] < 30e6  # a leaked triangle is 5 MB
