"""Runs a subject over a plan, keeping each result as soon as it is known."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from time import perf_counter

import numpy as np
import xarray as xr
from mpi4py import MPI
from pydantic import ValidationError

from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import MechanobioError
from mechanobio.core.parallel import on_each, on_root
from mechanobio.core.plugins import describe_failure
from mechanobio.core.progress import progress_bar
from mechanobio.core.results import read_stored, stored_attributes, write_stored
from mechanobio.core.tables import faults_in
from mechanobio.core.uncertain import Study
from mechanobio.studies.runs import Batch, Failure, Runs
from mechanobio.studies.scheduler import share_out
from mechanobio.studies.store import RunName, Store
from mechanobio.studies.subjects import Function, Subject, subject_of
from mechanobio.surrogates.arrays import Array


class FailedRunsWarning(UserWarning):
    """Some runs of a campaign failed. They are listed in `Runs.failures`."""


class Campaign:
    """Every rank of `comm` calls every method, and gets the same answer."""

    def __init__(
        self, subject: Subject, study: Study, folder: Path, comm: MPI.Intracomm, progress: bool
    ) -> None:
        self.subject = subject
        self.study = study
        self.comm = comm
        self.levels = [level for level in subject.levels if level in study.runs]
        self._store = Store(folder, subject, study.seed)
        self._progress = progress
        self._results: dict[RunName, xr.Dataset] = {}
        self.plan = on_root(comm, self._store.open)
        counts = {level: study.runs[level] for level in self.levels}
        self.plan.extend(counts, study.validation_runs, len(subject.space), study.seed)

    def complete(self, retry_failed: bool = False) -> Runs:
        """Run whatever the plan has and the store has not."""
        self.plan = self.comm.bcast(self.plan)
        batches = {level: self._points(level) for level in self.levels}
        held_out = self.plan.validation[: self.study.validation_runs]
        # The largest first, so that no rank is left with one when the others have finished.
        names = [RunName(self.levels[-1], point) for point in held_out]
        names += [
            RunName(level, point) for level in reversed(self.levels) for point in batches[level]
        ]
        names.sort(key=lambda name: -self.study.ranks.get(name.level, 1))

        self._obtain(names, retry_failed)
        failures = [
            Failure(
                name.level,
                dict(
                    zip(
                        self.subject.space.names,
                        self._values([name.point])[0].tolist(),
                        strict=True,
                    )
                ),
                message,
            )
            for name in names
            if (message := self._results[name].attrs.get("failure"))
        ]
        levels = {level: self._batch(level, points) for level, points in batches.items()}
        return Runs(
            self.subject.space,
            levels,
            self._batch(self.levels[-1], held_out),
            failures,
            self.subject.description,
        )

    def results(self, level: str, points: list[int]) -> dict[int, xr.Dataset]:
        """At these points of the plan, running what the store has not. Failures are left out."""
        names = [RunName(level, point) for point in dict.fromkeys(points)]
        self._obtain(names, retry_failed=False)
        found = {name.point: self._results[name] for name in names}
        return {point: result for point, result in found.items() if "failure" not in result.attrs}

    def _obtain(self, names: list[RunName], retry_failed: bool) -> None:
        on_root(self.comm, partial(self._store.save, self.plan))
        self._run(on_root(self.comm, partial(self._still_to_run, names, retry_failed)))
        unread = [name for name in names if name not in self._results]
        mine = unread[self.comm.rank :: self.comm.size]
        for read in on_each(self.comm, lambda: {name: self._read(name) for name in mine}):
            self._results |= read

    def _read(self, name: RunName) -> xr.Dataset:
        return self.subject.worth_keeping(read_stored(self._store.file(name)))

    def _points(self, level: str) -> list[int]:
        planned = self.plan.planned[level][: self.study.runs[level]]
        return list(dict.fromkeys([*planned, *self.plan.chosen.get(level, [])]))

    def _values(self, points: list[int]) -> Array:
        return self.subject.space.at_scores(self.plan.scores(points))

    def _batch(self, level: str, points: list[int]) -> Batch:
        finished = [
            point for point in points if "failure" not in self._results[RunName(level, point)].attrs
        ]
        return Batch(
            self._values(finished), [self._results[RunName(level, point)] for point in finished]
        )

    def _still_to_run(self, names: list[RunName], retry_failed: bool) -> list[RunName]:
        def is_done(file: Path) -> bool:
            return file.exists() and not (retry_failed and "failure" in read_stored(file).attrs)

        return [name for name in names if not is_done(self._store.file(name))]

    def _run(self, names: list[RunName]) -> None:
        values = self._values([name.point for name in names])
        with progress_bar(self._progress and bool(names) and self.comm.rank == 0) as report:

            def work(task: int, group: MPI.Intracomm) -> None:
                report(task / len(names), f"run {task + 1} of {len(names)}, {names[task].level}")
                result = self._attempt(values[task], names[task].level, group)
                on_root(group, partial(write_stored, result, self._store.file(names[task])))

            sizes = [self.study.ranks.get(name.level, 1) for name in names]
            share_out(sizes, work, self._store.folder, self.comm)
            report(1.0, f"{len(names)} runs")

    def _attempt(self, point: Array, level: str, group: MPI.Intracomm) -> xr.Dataset:
        """A result, or the record of a failure."""
        start = perf_counter()
        try:
            result = self.subject.run(point, level, group)
            for name, variable in result.data_vars.items():
                if variable.dtype.kind == "f" and not np.isfinite(variable.values).all():
                    raise ArithmeticError(f"{name} is not finite")
        except Exception as error:
            known = isinstance(error, MechanobioError)
            if group.size > 1 and not known:  # the other ranks of the group may not have it
                raise
            result = xr.Dataset(
                attrs={
                    "status": "failed",
                    "failure": str(error) if known else describe_failure(error),
                }
            )
        seconds = (perf_counter() - start) * group.size
        return result.assign_attrs(stored_attributes(), level=level, inputs=point, seconds=seconds)


@contextmanager
def campaign_of(
    model: Case | Function,
    changes: Mapping[str, object],
    store: str | PathLike[str] | None,
    comm: MPI.Intracomm,
    progress: bool,
) -> Iterator[Campaign]:
    """`changes` are to the case's `[study]`, and None leaves a key as it is."""
    subject = subject_of(model)
    given = {key: value for key, value in changes.items() if value is not None}
    # With other runs than the case's, its validation runs would be an expensive surprise.
    defaults = subject.study.model_dump(
        exclude={"budget", *(["validation_runs"] if "runs" in given else [])}
    )
    try:
        study = Study.model_validate(defaults | given)
    except ValidationError as error:
        raise refusal(
            Path(subject.name), [(("study", *key), cause) for key, cause in faults_in(error)]
        ) from None
    faults = list(study.unknown_levels(subject.levels))
    if faults or not study.runs:
        raise refusal(
            Path(subject.name),
            faults or [(("study", "runs"), "missing; give a number of runs for each level")],
        )

    with store_folder(store, comm) as folder:
        yield Campaign(subject, study, folder, comm, progress)


@contextmanager
def store_folder(store: str | PathLike[str] | None, comm: MPI.Comm) -> Iterator[Path]:
    """`store`, or else a temporary one."""
    with ExitStack() as stack:
        # Ranks on other machines have to see it too, so under MPI it is in the working folder.
        place = Path.cwd() if comm.size > 1 else None
        folder = store or on_root(
            comm,
            lambda: stack.enter_context(tempfile.TemporaryDirectory(prefix=".study-", dir=place)),
        )
        yield Path(folder).expanduser()


def warn_of_failures(runs: Runs, comm: MPI.Comm) -> Runs:
    if runs.failures and comm.rank == 0:
        message = f"{len(runs.failures)} runs failed, first the {runs.failures[0]}"
        warnings.warn(message, FailedRunsWarning, stacklevel=3)
    return runs


def sample(
    model: Case | Function,
    runs: Mapping[str, int] | None = None,
    store: str | PathLike[str] | None = None,
    seed: int | None = None,
    *,
    validation_runs: int | None = None,
    ranks: Mapping[str, int] | None = None,
    retry_failed: bool = False,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Runs:
    """Run a model over a nested Latin hypercube of its uncertain inputs.

    `runs` and `ranks` are by level; what is left out comes from the case's `[study]`. With a
    `store`, runs that are already there are not repeated, and asking for more extends it.
    """
    changes = {"runs": runs, "seed": seed, "validation_runs": validation_runs, "ranks": ranks}
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(campaign.complete(retry_failed), comm)
