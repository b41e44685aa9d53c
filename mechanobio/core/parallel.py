"""MPI without hangs: a failure on one rank ends the job on all of them, with one message."""

import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any, cast

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike, NDArray

from mechanobio.core.errors import MechanobioError


def on_each[T](comm: MPI.Comm, action: Callable[[], T]) -> list[T]:
    """Run `action` on every rank. Each gets all the results, or raises the first error."""
    if comm.size == 1:
        return [action()]
    outcome: tuple[Any, Exception | None]
    try:
        outcome = (action(), None)
    except (MechanobioError, OSError, ImportError) as error:
        outcome = (None, error)
    results, failures = zip(*comm.allgather(outcome), strict=True)
    for failure in filter(None, failures):
        raise failure
    return list(results)


def on_root[T](comm: MPI.Comm, action: Callable[[], T]) -> T:
    """Run `action` on rank 0 alone. Every rank gets its result, or raises its error."""
    return cast(T, on_each(comm, lambda: None if comm.rank else action())[0])


def total(comm: MPI.Comm, values: ArrayLike, op: MPI.Op = MPI.SUM) -> NDArray[np.float64]:
    """`values` reduced over the ranks, entry by entry."""
    result = np.array(values, dtype=np.float64)
    if comm.size > 1:
        comm.Allreduce(MPI.IN_PLACE, result, op)
    return result


def abandon(status: int) -> None:
    """End the other ranks, if there are any: they may be waiting for this one."""
    if MPI.COMM_WORLD.size > 1:
        sys.stderr.flush()
        MPI.COMM_WORLD.Abort(status)


def _end_every_rank(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    if isinstance(error, MechanobioError):  # raised on all ranks, so all of them exit
        if MPI.COMM_WORLD.rank == 0:
            _report_uncaught(kind, error, trace)
        return
    _report_uncaught(kind, error, trace)
    abandon(1)


_report_uncaught = sys.excepthook
if MPI.COMM_WORLD.size > 1:
    sys.excepthook = _end_every_rank
