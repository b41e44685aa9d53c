import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from mechanobio.core.threads import one_thread
from tests.support import python


def blas_threads():
    np.ones((2, 2)) @ np.ones((2, 2))
    return {pool["num_threads"] for pool in threadpool_info()}


def test_one_thread_a_rank_unless_the_user_says_otherwise(monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(2):
        with one_thread():
            assert blas_threads() == {1}
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        with one_thread():
            assert 2 in blas_threads()


def test_an_exception_on_one_rank_ends_them_all():
    script = """
import mechanobio as mb
from mpi4py import MPI
mb.load
if MPI.COMM_WORLD.rank == 1:
    raise KeyError("only here")
MPI.COMM_WORLD.barrier()
"""
    finished = python("-c", script, ranks=2)
    assert finished.returncode == 1
    assert finished.stderr.count("KeyError: 'only here'") == 1
