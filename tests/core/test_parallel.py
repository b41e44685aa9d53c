import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from mechanobio.core.threads import one_thread
from tests.support import ROOT, python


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
import sys, mechanobio as mb
from mpi4py import MPI
case = mb.load(sys.argv[1])
assert sys.excepthook is sys.__excepthook__
case.run()
if MPI.COMM_WORLD.rank == 1:
    raise KeyError("only here")
MPI.COMM_WORLD.barrier()
"""
    finished = python("-c", script, ROOT / "solvers" / "fuzzy" / "bone.toml", ranks=2)
    assert finished.returncode == 1
    assert finished.stderr.count("KeyError: 'only here'") == 1


def test_a_rank_need_not_read_the_mesh_or_solve_when_another_does():
    """Importing PETSc would wait for every rank, and a study can leave one with no run."""
    script = """
import sys, mechanobio as mb
from mpi4py import MPI
from mechanobio.geometry import mesh_files
world = MPI.COMM_WORLD
if world.rank == 0:
    mb.load(sys.argv[1]).run(comm=MPI.COMM_SELF)
else:
    del mesh_files.read_mesh
world.barrier()
print(mb.load(sys.argv[1], comm=world).run()["resistance"].item())
"""
    finished = python("-c", script, ROOT / "solvers" / "impedance" / "bar.toml", ranks=2)
    assert finished.returncode == 0, finished.stderr
    assert len(set(finished.stdout.split())) == 1
