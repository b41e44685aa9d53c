"""A case: a file that is validated whole, can be varied, and runs."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
import tomli_w
from mpi4py import MPI
from pydantic import ValidationError

from mechanobio import __version__
from mechanobio.core.callbacks import NO_MESH, Callback, CallbackFunction, require_agreement
from mechanobio.core.declarations import faults_of_declarations, faults_of_studies
from mechanobio.core.errors import ComputationError, InputError, suggest
from mechanobio.core.fingerprints import digests_behind, users_tables
from mechanobio.core.input_files import files_in
from mechanobio.core.interrupts import interruptible
from mechanobio.core.job import Job
from mechanobio.core.keys import format_key, parse_key, replaced
from mechanobio.core.memory import in_gigabytes, usable_memory
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.output import RunFolder
from mechanobio.core.parallel import join_ranks, on_root
from mechanobio.core.petsc import free_after_run, start_petsc
from mechanobio.core.plugins import REFERRING_KEYS, is_reference, plain_name
from mechanobio.core.progress import progress_bar
from mechanobio.core.requirements import naming_what_is_absent
from mechanobio.core.results import stamp
from mechanobio.core.tables import Fault, faults_in
from mechanobio.core.text import read_text
from mechanobio.core.threads import one_thread

if TYPE_CHECKING:
    import xarray as xr

LARGEST_CASE_FILE = 2**20  # bytes
_MOST_FAULTS_SHOWN = 20


def read_case_file(path: Path) -> dict[str, Any]:
    """The tables of a TOML file, not yet validated."""
    text = read_text(path, LARGEST_CASE_FILE)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None


def refusal(path: Path, faults: Iterable[Fault]) -> InputError:
    """One error for all that is wrong with a case, a line for each key."""
    lines = [f"{path}: {format_key(key)}: {cause}" for key, cause in faults]
    if len(lines) > _MOST_FAULTS_SHOWN:
        lines[_MOST_FAULTS_SHOWN:] = [f"{path}: and {len(lines) - _MOST_FAULTS_SHOWN} more"]
    return InputError("\n".join(lines))


def changed(data: dict[str, Any], values: Mapping[str, object], path: Path) -> dict[str, Any]:
    """A copy of a case's tables with some dotted keys set."""
    for name, value in values.items():
        try:
            data = replaced(data, parse_key(name), _as_written(value))
        except LookupError as error:
            raise refusal(path, [((name,), str(error))]) from None
    return data


class Case:
    """A valid case. It never changes: `with_values` returns another.

    `load` makes one from a file, and `Case(model, data)` from a class and the values of its keys.
    """

    def __init__(
        self,
        model: type[Model],
        data: Mapping[str, Any],
        path: Path | None = None,
        *,
        folder: Path | None = None,
        callback: CallbackFunction | None = None,
        checked: bool = False,
    ) -> None:
        """If another rank has `checked` it, this one need not read the meshes that it names."""
        start_petsc()
        self.path, self.callback = path or Path(model.__name__), callback
        self._data = {"model": model.__name__, **_as_written(data)}
        self._folder = folder or self.path.expanduser().parent.resolve()
        self._checked = checked
        try:
            self.settings = self._validate(model, self._data)
        except ValidationError as error:
            raise refusal(self.path, faults_in(error)) from None
        if not checked and (
            faults := list(faults_of_declarations(self.settings))
            or [*faults_of_studies(self.settings, bool(callback)), *self._faults_of_varied_keys()]
        ):
            raise refusal(self.path, faults)

    def __repr__(self) -> str:
        return f"<Case {self.path}: {self.settings.model}, levels {', '.join(self.levels)}>"

    @property
    def levels(self) -> list[str]:
        """The names of the fidelity levels, cheapest first."""
        return self.settings.level_names()

    def to_toml(self, folder: str | PathLike[str] | None = None) -> str:
        """The text of a case file that gives this case, if it is saved in `folder`.

        That is by default the folder of the file that was loaded.
        """
        return tomli_w.dumps(
            self._data if folder is None else self._rebased(self._data, Path(folder))
        )

    def with_values(self, values: Mapping[str, object]) -> "Case":
        """This case with some keys set as a file would write them, or removed by None."""
        data = changed(self._data, values, self.path)
        if plain_name(data.get("model")) != self.settings.model:
            raise refusal(self.path, [(("model",), "cannot be changed; load another case")])
        return self._like(data, self.callback)

    def with_callback(self, callback: CallbackFunction) -> "Case":
        """This case, calling `callback(step)` on every rank at each output time.

        `step` is an `OutputStep`. Any numbers or arrays that it returns, by name, join the result.
        """
        if self.callback:
            raise InputError(f"{self.path}: has a callback already; call both from one function")
        return self._like(changed(self._data, self.settings.for_callbacks, self.path), callback)

    def summarise(self, level: str) -> LevelSummary:
        with naming_what_is_absent(self.path):
            return self.settings.summarise(level)

    def run(
        self,
        level: str | None = None,
        *,
        out: str | PathLike[str] | None = None,
        overwrite: bool = False,
        progress: bool = False,
        comm: MPI.Intracomm = MPI.COMM_WORLD,
    ) -> "xr.Dataset":
        """Solve on `level`, by default the finest. Every rank of `comm` gets the whole result.

        No file is written unless `out` names a folder, and results that are already there
        are replaced only with `overwrite`.
        """
        join_ranks(comm)
        level = self.affordable_level(level, comm)
        with naming_what_is_absent(self.path), ExitStack() as stack:
            output = (
                None if out is None else RunFolder(Path(out), self.settings.files, overwrite, comm)
            )
            folder = stack.enter_context(output).draft if output else None
            report = stack.enter_context(progress_bar(progress and comm.rank == 0))
            checkpoints = output.checkpoints(lambda: self._identity(level)) if output else None
            job = Job(comm, folder, report, checkpoints, self.callback and Callback(self.callback))
            result, failure = self._solve(level, job)
            free_after_run(comm)
            stamp(result, self.settings.model, self.to_toml(), level, failure)
            place = output and output.publish_result(result)
        if failure:
            kept = f"\nWhat was solved is in {place}" if place else ""
            raise ComputationError(failure + kept, result)
        return result

    def affordable_level(self, level: str | None, comm: MPI.Comm, at_once: int = 1) -> str:
        """`level`, by default the finest. Refuses one that these ranks have no memory for."""
        level = self.levels[-1] if level is None else level
        if level not in self.levels:
            raise refusal(
                self.path, [(("levels", level), f"no such level; {suggest(level, self.levels)}")]
            )
        summary, usable = on_root(comm, lambda: self.summarise(level)), usable_memory(comm)
        if at_once * summary.memory > usable:
            each = f" for each of {at_once} runs at once" if at_once > 1 else ""
            cause = (
                f"needs about {in_gigabytes(summary.memory)} of memory{each}, "
                f"and this job may use {in_gigabytes(usable)}"
            )
            raise refusal(self.path, [(("levels", level), cause + summary.advice)])
        return level

    def _like(self, data: dict[str, Any], callback: CallbackFunction | None) -> "Case":
        return Case(type(self.settings), data, self.path, folder=self._folder, callback=callback)

    def _solve(self, level: str, job: Job) -> tuple["xr.Dataset", str | None]:
        """The result and any failure. It is not raised here, where it would keep a mesh alive."""
        job.report(0.0, "preparing (a first run compiles its kernels)")
        import xarray as xr

        try:
            with interruptible(), one_thread():
                result = self.settings.solve(level, job)
            if not isinstance(result, xr.Dataset):
                raise InputError(f"solve should return an xarray.Dataset, not {result!r:.60}")
            if job.callback and not job.callback.was_called:
                raise InputError(NO_MESH)
            if not result.data_vars.keys() & set(outputs := self.settings.outputs):
                raise InputError(
                    f"the result has none of the model's outputs, {', '.join(outputs)}"
                )
            require_agreement(result.data_vars, job.comm, "solve")
        except InputError as error:  # a fault that only the level's mesh or grid shows
            raise InputError(f"{self.path}: {error}") from None
        except ComputationError as error:
            if error.partial is None:
                raise ComputationError(f"{self.path}: {error}") from None
            return error.partial, f"{self.path}: {error}"
        return result.copy(), None

    def _identity(self, level: str) -> str:
        files = [file.versions for file in files_in(self.settings)]
        behind = digests_behind(self.settings, self.to_toml(Path.cwd()))
        laws = [each.sample_value() for each in users_tables(self.settings)]
        return repr((__version__, self.to_toml(), level, files, behind, laws))

    def _rebased(self, data: Any, folder: Path, key: str = "") -> Any:
        """With the files that it names as they are reached from another folder."""
        if isinstance(data, dict):
            return {name: self._rebased(entry, folder, name) for name, entry in data.items()}
        if isinstance(data, list) and key == "boundaries":
            return [self._rebased(entry, folder, "file") for entry in data]
        if isinstance(data, str) and (
            key == "file" or (key in REFERRING_KEYS and is_reference(data))
        ):
            return os.path.relpath(self._folder / Path(data).expanduser(), folder.resolve())
        return data

    def _validate(self, model: type[Model], data: dict[str, Any]) -> Model:
        context = {"folder": self._folder, "checked": self._checked}
        with naming_what_is_absent(self.path):
            return model.model_validate(data, context=context)

    def _faults_of_varied_keys(self) -> Iterator[Fault]:
        goal = self.settings.optimise
        tables = {("uncertain",): self.settings.uncertain, ("optimise", "vary"): goal and goal.vary}
        varied = [
            ((*place, f'"{name}"'), name, distribution)
            for place, table in tables.items()
            for name, distribution in (table or {}).items()
        ]
        for key, name, distribution in varied:
            try:
                for value in distribution.typical_values():
                    self._validate(
                        type(self.settings), replaced(self._data, parse_key(name), value)
                    )
            except LookupError as error:
                yield key, str(error)
            except ValidationError as error:
                place, cause = faults_in(error)[0]
                yield key, cause if format_key(place) == name else f"{format_key(place)}: {cause}"


def _as_written(value: Any) -> Any:
    """A Python value in the types that a case file has."""
    if type(value) in (str, int, float, bool, NoneType):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_written(entry) for key, entry in value.items() if entry is not None}
    if isinstance(value, list | tuple):
        return list(map(_as_written, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()

    import pint  # slow to import, and the values above have no need of it

    if isinstance(value, pint.Quantity) and np.ndim(value):
        return list(map(_as_written, value))
    return str(value) if isinstance(value, pint.Quantity | Path) else value
