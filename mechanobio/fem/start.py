"""Starts PETSc without waiting for other ranks. Call it before importing PETSc or DOLFINx."""

import sys

from mpi4py import MPI


def start_petsc() -> None:
    """A plain import waits for all ranks, even one that a study has given no run.

    Every object of ours names its communicator, so none needs PETSc's own to be the world.
    """
    if MPI.COMM_WORLD.size > 1 and "petsc4py.PETSc" not in sys.modules:
        import petsc4py

        petsc4py.init(comm=MPI.COMM_SELF)
