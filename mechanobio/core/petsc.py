"""PETSc under MPI, for any model that uses it."""

import gc
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import count

from mpi4py import MPI

_PETSC = "petsc4py.PETSc"
_RUNS_BETWEEN_COLLECTIONS = 40
_runs = count(1)


def start_petsc() -> None:
    """On this rank alone. A plain import waits for all ranks, even one that has no run to make.

    So PETSc's own `COMM_WORLD` is one rank, and every object has to name its communicator.
    """
    if MPI.COMM_WORLD.size > 1 and _PETSC not in sys.modules and find_spec("petsc4py"):
        import_module("petsc4py").init(comm=MPI.COMM_SELF)


def free_after_run(comm: MPI.Comm) -> None:
    """DOLFINx leaves meshes in reference cycles, and MPICH has communicators for only 511.

    In parallel, petsc4py frees only what all ranks have dropped, and only when it is asked to.
    Any object that is left would make `MPI_Finalize` fail.
    """
    if _PETSC not in sys.modules:
        return
    if comm.size > 1 or not next(_runs) % _RUNS_BETWEEN_COLLECTIONS:
        gc.collect()
    if comm.size > 1:
        sys.modules[_PETSC].garbage_cleanup(comm)
