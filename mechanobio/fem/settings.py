"""The choice of linear solver, and its costs. A case is checked with this, and without PETSc."""

from math import inf, sqrt
from typing import Literal

LinearSolver = Literal["auto", "multigrid", "mumps"]

_BREAK_EVEN = 50_000  # unknowns, at which one cycle costs as much as a factorisation's share
# Bytes, fitted to measured runs.
_LIBRARIES = 3e8
_CELL_UNDER_MULTIGRID = 20_000


def affordable_cycles(choice: LinearSolver, unknowns: float) -> float:
    """How many multigrid cycles each solve may take. Below 1, the matrix is factorised instead.

    For each unknown a cycle's cost is constant, and a sheet's factorisation's grows as the root.
    """
    return {"mumps": 0, "multigrid": inf, "auto": sqrt(unknowns / _BREAK_EVEN)}[choice]


def memory(choice: LinearSolver, unknowns: float, cells: float, if_factorised: float) -> float:
    """That of a run, in bytes."""
    by_multigrid = affordable_cycles(choice, unknowns) >= 1
    return _LIBRARIES + (_CELL_UNDER_MULTIGRID * cells if by_multigrid else if_factorised)
