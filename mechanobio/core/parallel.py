"""MPI without hangs: a failure on one rank ends the job on all of them, with one message."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike, NDArray

from mechanobio.core.errors import InputError, MechanobioError

type Arrays = Sequence[NDArray[Any]]

_SECONDS_TO_RELAY = 0.5  # on an abort, mpirun drops what it has not yet printed
_SECONDS_FOR_OTHERS = 3.0  # to fail in the same way
_TASK_COUNTS = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def join_ranks(comm: MPI.Comm) -> None:
    """Begin work that the ranks share. From here on, an uncaught exception on one ends them all."""
    if comm.size > 1 and not isinstance(sys.excepthook, _EndEveryRank):
        sys.excepthook = _EndEveryRank(sys.excepthook)
    if comm is MPI.COMM_WORLD and comm.size == 1:
        _refuse_unjoined_copies()


def _refuse_unjoined_copies() -> None:
    # An mpirun within a batch job says how many ranks there are, and so overrules the scheduler.
    variable = next(filter(os.environ.__contains__, _TASK_COUNTS), None)
    if variable and int(count := os.environ[variable]) > 1 and "SLURM_PTY_PORT" not in os.environ:
        vendor = MPI.get_vendor()[0]
        raise InputError(
            f"{count} processes were started ({variable}), but MPI has not joined them, so each "
            "would do the whole job.\n"
            f"Under Slurm, use `srun --mpi=pmi2`. Otherwise use the mpirun of this {vendor}, as "
            "`./run mpirun` does.\n"
            "For separate jobs, start each by itself, or give comm=MPI.COMM_SELF in Python."
        )


def on_each[T](comm: MPI.Comm, action: Callable[[], T]) -> list[T]:
    """Run `action` on every rank. Each gets all the results, or raises the first error."""
    if comm.size == 1:
        return [action()]
    return list(map(_result_of, comm.allgather(_outcome_of(action))))


def on_root[T](comm: MPI.Comm, action: Callable[[], T]) -> T:
    """Run `action` on rank 0 alone. Every rank gets its result, or raises its error."""
    if comm.size == 1:
        return action()
    outcome = None if comm.rank else _outcome_of(action)
    comm.barrier()  # or rank 0 could go on to change a file that another has yet to look at
    return _result_of(comm.bcast(outcome))


def root_only[T](comm: MPI.Comm, action: Callable[[], T]) -> T | None:
    """As `on_root`, but the result stays on rank 0, and the others get None."""
    kept: list[T] = []
    on_root(comm, lambda: kept.append(action()))
    return kept[0] if kept else None


def shares_from_root(comm: MPI.Comm, make: Callable[[], Arrays]) -> Arrays:
    """Rank 0 makes some arrays, and each rank gets its consecutive part of the rows of each."""
    return _scatter(comm, root_only(comm, make), comm.size)


def through_root(
    comm: MPI.Comm, function: Callable[..., Arrays], *arguments: NDArray[Any]
) -> Arrays:
    """`function` of this rank's rows, worked out on rank 0, which alone has what it needs.

    Its arguments and its results all have a row for each item.
    """
    if comm.size == 1:
        return function(*arguments)
    pieces = comm.gather(arguments) or []
    whole = root_only(comm, lambda: function(*map(np.concatenate, zip(*pieces, strict=True))))
    return _scatter(comm, whole, np.cumsum([len(each[0]) for each in pieces[:-1]], dtype=int))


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
        time.sleep(_SECONDS_TO_RELAY)
        MPI.COMM_WORLD.Abort(status)


def report_failure(report: Callable[[], object], status: int) -> None:
    """Once if all ranks have failed. A rank that fails alone reports, and ends the others."""
    everyone, deadline = MPI.COMM_WORLD.Ibarrier(), time.monotonic() + _SECONDS_FOR_OTHERS
    while not (together := everyone.Test()) and time.monotonic() < deadline:
        time.sleep(0.001)
    if not together or MPI.COMM_WORLD.rank == 0:
        report()
    if not together:
        abandon(status)


def _outcome_of[T](action: Callable[[], T]) -> tuple[T | None, Exception | None]:
    try:
        return action(), None
    except (MechanobioError, OSError, ImportError) as error:
        return None, error


def _result_of(outcome: tuple[Any, Exception | None]) -> Any:
    result, failure = outcome
    if failure:
        raise failure
    return result


def _scatter(comm: MPI.Comm, arrays: Arrays | None, cuts: Any) -> Arrays:
    split = [np.array_split(each, cuts) for each in arrays or ()]
    return comm.scatter(list(zip(*split, strict=True)))


@dataclass(frozen=True)
class _EndEveryRank:
    earlier_hook: Callable[..., object]

    def __call__(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        report_failure(lambda: self.earlier_hook(kind, error, trace), status=1)
