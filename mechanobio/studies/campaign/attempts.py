"""One run of a campaign. Whatever the model does, short of an interrupt, it ends in a record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.crashes import (
    Crash,
    TimeLimitError,
    crash_in,
    in_a_child,
    recording_crashes,
    within,
)
from mechanobio.core.errors import MechanobioError
from mechanobio.core.horizons import HORIZON
from mechanobio.core.interrupts import interruptible
from mechanobio.core.parallel import on_root
from mechanobio.core.plugins import describe_failure
from mechanobio.core.results import as_netcdf, stored_attributes
from mechanobio.studies.campaign.subjects import Subject
from mechanobio.surrogates.arrays import Array

CRASHED = "crashed"


@dataclass(frozen=True)
class Attempt:
    subject: Subject
    point: Array
    level: str
    group: MPI.Intracomm
    token: str
    time_limit: float | None

    def made(self, trace: Path, isolated: bool, patience: Callable[[], float]) -> bytes:
        """The content of the run's file. `trace` outlives a process that dies in the run.

        A function is `isolated` in a child process if it has crashed before. If only its trace
        is there, it may have been killed from outside, and a child has the `patience` to find out.
        """
        if not self.subject.can_be_forked:
            return self._in_this_process(trace)
        if isolated or self.time_limit:
            return self._in_a_child(self.time_limit)[0]
        if trace.exists():
            content, settled = self._in_a_child(patience())
            if settled:
                trace.unlink()
                return content
        with _traced(trace):
            return self._outcome()[0]

    def _in_this_process(self, trace: Path) -> bytes:
        crash = on_root(self.group, lambda: crash_in(trace))
        with _traced(trace):
            if crash:
                return self._record(_failure(crash, CRASHED), 0.0)
            with recording_crashes(trace, self.time_limit):
                return self._outcome()[0]

    def _in_a_child(self, time_limit: float | None) -> tuple[bytes, bool]:
        """The record, and whether to trust it: a time-out may be a library hanging after fork."""
        start = perf_counter()
        try:
            return in_a_child(self._outcome, time_limit)
        except Crash as crash:
            record = self._record(_failure(str(crash), CRASHED), perf_counter() - start)
            return record, not isinstance(crash, TimeLimitError)

    def _outcome(self) -> tuple[bytes, bool]:
        """And whether it finished."""
        start, is_alone = perf_counter(), self.group.size == 1
        with interruptible():
            try:
                # A group's ranks would be stopped at different places, and wait for each other.
                with within(self.time_limit if is_alone else None):
                    result = self.subject.run(self.point, self.level, self.group)
                _require_finite(result)
                return self._record(result, perf_counter() - start), True
            except (Exception, SystemExit) as error:
                known = isinstance(error, MechanobioError | TimeLimitError)
                if not (is_alone or known):  # the other ranks of the group may not have it
                    raise
                failure = _failure(str(error) if known else describe_failure(error))
                return self._record(failure, perf_counter() - start), False

    def _record(self, result: xr.Dataset, seconds: float) -> bytes:
        attributes = {
            "study": self.token,
            "level": self.level,
            "inputs": self.point,
            "seconds": seconds * self.group.size,
        }
        return bytes(as_netcdf(result.assign_attrs(stored_attributes() | attributes)))


def _failure(message: str, status: str = "failed") -> xr.Dataset:
    return xr.Dataset(attrs={"status": status, "failure": message})


def _require_finite(result: xr.Dataset) -> None:
    for name, variable in result.data_vars.items():
        is_number = variable.dtype.kind == "f" and HORIZON not in variable.attrs
        if is_number and not np.isfinite(variable.values).all():
            raise ArithmeticError(f"{name} is not finite")


@contextmanager
def _traced(trace: Path) -> Iterator[None]:
    trace.touch()
    try:
        yield
    finally:
        trace.unlink(missing_ok=True)
