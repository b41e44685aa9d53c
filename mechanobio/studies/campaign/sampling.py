"""Runs a subject over a plan, keeping each result as soon as it is known."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI
from pydantic import ValidationError

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.case import Case, refusal
from mechanobio.core.files import write_whole
from mechanobio.core.parallel import join_ranks, on_each, on_root
from mechanobio.core.progress import progress_bar
from mechanobio.core.results import from_netcdf
from mechanobio.core.tables import faults_in
from mechanobio.core.uncertain import Study
from mechanobio.studies.campaign import reproducibility
from mechanobio.studies.campaign.attempts import CRASHED, Attempt
from mechanobio.studies.campaign.functions import Function
from mechanobio.studies.campaign.runs import Batch, Failure, Runs
from mechanobio.studies.campaign.scheduler import share_out
from mechanobio.studies.campaign.store import RunName, Store
from mechanobio.studies.campaign.subjects import Subject, subject_of
from mechanobio.surrogates.arrays import Array

_LEAST_READ = 12  # of a level's stored runs, to choose one to repeat from
_LEAST_PATIENCE, _PATIENCE = 60.0, 20.0  # seconds, and times the longest run


class FailedRunsWarning(UserWarning):
    """Some runs of a campaign failed. They are listed in `Runs.failures`."""


class Campaign:
    """Every rank of `comm` calls every method, and gets the same answer.

    Ranks send each other their results. A network file system can go on saying that a file is
    absent after another machine has written it.
    """

    def __init__(
        self, subject: Subject, study: Study, store: Store, comm: MPI.Intracomm, progress: bool
    ) -> None:
        self.subject = subject
        self.study = study
        self.comm = comm
        self.levels = [level for level in subject.levels if level in study.runs]
        self._store = store
        self._progress = progress
        self._results: dict[RunName, xr.Dataset] = {}
        self._design = on_root(comm, store.open)
        self.plan = self._design.plan
        self._unchecked = on_root(comm, lambda: store.stored_runs(self.plan))
        """Runs from before, on levels that have not been shown to give them still."""
        self._is_checked = self._has_crashed = False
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
        failed = [name for name in names if "failure" in self._results[name].attrs]
        failures = [
            Failure(
                name.level,
                dict(zip(self.subject.space.names, values, strict=True)),
                self._results[name].attrs["failure"],
            )
            for name, values in zip(failed, self._values(failed).tolist(), strict=True)
        ]
        return Runs(
            self.subject.space,
            {level: self._batch(level, points) for level, points in batches.items()},
            self._batch(self.levels[-1], held_out),
            failures,
            self.subject.description,
            self._bounds(),
            self.subject.is_stochastic or self.study.noise,
            self.study.method,
        )

    def quantiles(self, level: str) -> Array:
        """Of the runs in that level's batch, in its order."""
        finished = self._finished([RunName(level, point) for point in self._points(level)])
        return np.array([self.plan.quantiles[name.point] for name in finished])

    def results(self, level: str, points: list[int]) -> dict[int, xr.Dataset]:
        """At these points of the plan, running what the store has not. Failures are left out."""
        names = [RunName(level, point) for point in dict.fromkeys(points)]
        self._obtain(names, retry_failed=False)
        return {name.point: result for name, result in self._finished(names).items()}

    def pilot(self) -> Batch:
        """The first few of the cheapest runs, to check the outputs or the goal before the rest."""
        level = self.levels[0]
        self.plan = self.comm.bcast(self.plan)
        points = self._points(level)[: max(self.comm.size // self.study.ranks.get(level, 1), 2)]
        self._obtain([RunName(level, point) for point in points], retry_failed=False, shown=False)
        return self._batch(level, points)

    def _points(self, level: str) -> list[int]:
        planned = self.plan.planned[level][: self.study.runs[level]]
        return list(dict.fromkeys([*planned, *self.plan.chosen.get(level, [])]))

    def _obtain(self, names: list[RunName], retry_failed: bool, shown: bool = True) -> None:
        self._read(names)
        done = self._finished(names) if retry_failed else self._results
        missing = [name for name in names if name not in done]
        self._check_stored_runs({name.level for name in missing})
        save = partial(self._store.save, self._design._replace(plan=self.plan))
        on_root(self.comm, save)
        self._run(missing, shown and self._progress)
        if missing and self.subject.has_users_code:  # its runs may have changed its state
            on_root(self.comm, save)

    def _read(self, names: Sequence[RunName]) -> None:
        mine = [name for name in names if name not in self._results][
            self.comm.rank :: self.comm.size
        ]

        def read() -> dict[RunName, xr.Dataset]:
            return {
                name: self.subject.for_study(result)
                for name, values in zip(mine, self._values(mine), strict=True)
                if (result := self._store.read(name, values, self._design.token)) is not None
            }

        for found in on_each(self.comm, read):
            self._results |= found
            self._has_crashed |= any(map(_crashed, found.values()))

    def _check_stored_runs(self, extended: set[str]) -> None:
        """Repeat some stored runs: before use for a user's code, and otherwise before extending."""
        unproven = self.subject.has_users_code and not self._is_checked
        changed = self._design.changed
        levels = self.subject.levels if unproven else extended
        by_level = [[name for name in self._unchecked if name.level == each] for each in levels]
        self._read([name for names in by_level for name in names[-_LEAST_READ:]])
        stored = self._finished([name for names in by_level for name in names])
        names = reproducibility.runs_to_repeat(self.subject, stored, extended, unproven, changed)

        def compare(task: int, group: MPI.Intracomm) -> str | None:
            name = names[task]
            repeat = partial(self._attempt, name, group, keep=False)
            return reproducibility.difference(self.subject, stored[name], repeat, changed)

        if found := next(filter(None, self._share_out(names, compare)), None):
            raise self._store.refusal(found)
        settled = extended | {name.level for name in names}
        self._unchecked = [name for name in self._unchecked if name.level not in settled]
        self._is_checked = True

    def _run(self, names: list[RunName], shown: bool) -> None:
        with progress_bar(shown and bool(names) and self.comm.rank == 0) as report:

            def work(task: int, group: MPI.Intracomm) -> xr.Dataset:
                report(task / len(names), f"run {task + 1} of {len(names)}, {names[task].level}")
                return self._attempt(names[task], group, keep=True)

            self._results.update(zip(names, self._share_out(names, work), strict=True))
            report(1.0, f"{len(names)} runs")

    def _attempt(self, name: RunName, group: MPI.Intracomm, keep: bool) -> xr.Dataset:
        """A result, or the record of a failure."""
        (values,), file = self._values([name]), self._store.file(name)
        attempt = Attempt(
            self.subject, values, name.level, group, self._design.token, self.study.time_limit
        )
        content = attempt.made(
            file.with_name(f".{file.stem}.running"), self._has_crashed, self._patience
        )
        if keep:
            on_root(group, partial(write_whole, content, file))
        result = self.subject.for_study(from_netcdf(content, file))
        self._has_crashed |= _crashed(result)
        return result

    def _bounds(self) -> Mapping[str, OutputBounds]:
        """A model declares them for all that it can give, and a function only for what it does."""
        given = {name for result in self._results.values() for name in result.data_vars}
        is_own = isinstance(self.subject, Function)
        return {name: pair for name, pair in self.subject.bounds.items() if is_own or name in given}

    def _patience(self) -> float:
        longest = max((each.attrs["seconds"] for each in self._results.values()), default=0)
        return max(_PATIENCE * longest, _LEAST_PATIENCE)

    def _share_out[T](
        self, names: list[RunName], work: Callable[[int, MPI.Intracomm], T]
    ) -> list[T]:
        sizes = [self.study.ranks.get(name.level, 1) for name in names]
        return share_out(sizes, work, self._store.folder, self.comm) if names else []

    def _finished(self, names: Sequence[RunName]) -> dict[RunName, xr.Dataset]:
        found = {name: self._results[name] for name in names if name in self._results}
        return {name: result for name, result in found.items() if "failure" not in result.attrs}

    def _values(self, names: Sequence[RunName]) -> Array:
        space, scores = self.subject.space, self.plan.scores([name.point for name in names])
        return space.at_scores(scores.reshape(len(names), len(space)))

    def _batch(self, level: str, points: list[int]) -> Batch:
        finished = self._finished([RunName(level, point) for point in points])
        return Batch(self._values(list(finished)), list(finished.values()))


def _crashed(result: xr.Dataset) -> bool:
    return result.attrs.get("status") == CRASHED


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
        exclude={"budget", "time_limit", *(["validation_runs"] if "runs" in given else [])}
    )
    limit = given.get("time_limit", subject.study.time_limit)
    given["time_limit"] = f"{limit} s" if isinstance(limit, Real) else limit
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

    if isinstance(model, Case):
        for level, count in study.runs.items():
            ranks = study.ranks.get(level, 1)
            if ranks == 1:  # a limit on each process is not shared
                on_root(comm, partial(model.affordable_level, level, MPI.COMM_SELF))
            model.affordable_level(level, comm, at_once=min(max(comm.size // ranks, 1), count))
    with opened(subject, study, store, comm, progress) as campaign:
        yield campaign


@contextmanager
def opened(
    subject: Subject,
    study: Study,
    folder: str | PathLike[str] | None,
    comm: MPI.Intracomm,
    progress: bool,
) -> Iterator[Campaign]:
    """With its store in `folder`, or else in a temporary one."""
    join_ranks(comm)
    with ExitStack() as stack:
        # Ranks on other machines have to see it too, so under MPI it is in the working folder.
        place = Path.cwd() if comm.size > 1 else None
        folder = folder or on_root(
            comm,
            lambda: stack.enter_context(tempfile.TemporaryDirectory(prefix=".study-", dir=place)),
        )
        store = stack.enter_context(closing(Store(Path(folder).expanduser(), subject, study.seed)))
        yield Campaign(subject, study, store, comm, progress)


def warn_of_failures(runs: Runs, comm: MPI.Comm) -> Runs:
    if runs.failures and comm.rank == 0:
        warnings.warn(runs.summary_of_failures(), FailedRunsWarning, stacklevel=3)
    return runs


def sample(
    model: Case | Function,
    runs: Mapping[str, int] | None = None,
    store: str | PathLike[str] | None = None,
    seed: int | None = None,
    *,
    validation_runs: int | None = None,
    ranks: Mapping[str, int] | None = None,
    noise: bool | Mapping[str, bool] | None = None,
    time_limit: float | None = None,
    retry_failed: bool = False,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Runs:
    """Run a model over a nested Latin hypercube of its uncertain inputs.

    `runs` and `ranks` are by level; what is left out comes from the case's `[study]`. With a
    `store`, runs that are already there are not repeated, and asking for more extends it.
    A run that takes more than `time_limit` seconds fails.
    """
    changes = {
        "runs": runs,
        "seed": seed,
        "validation_runs": validation_runs,
        "ranks": ranks,
        "noise": noise,
        "time_limit": time_limit,
    }
    with campaign_of(model, changes, store, comm, progress) as campaign:
        return warn_of_failures(campaign.complete(retry_failed), comm)
