"""The choice of linear solver. It loads no PETSc, so that a case can be checked without it."""

from math import sqrt
from typing import Literal

LinearSolver = Literal["auto", "multigrid", "mumps"]

_BREAK_EVEN = 50_000  # unknowns, at which one cycle costs as much as a factorisation's share


def affordable_cycles(unknowns: float) -> float:
    """How many multigrid cycles for each solve cost no more than factorising a sheet would.

    For each unknown a cycle's cost is constant, and a factorisation's grows as the square root.
    """
    return sqrt(unknowns / _BREAK_EVEN)
