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
from mechanobio.core.errors import ComputationError, InputError, suggest
from mechanobio.core.fingerprints import digests_behind, users_tables
from mechanobio.core.input_files import files_in
from mechanobio.core.interrupts import interruptible
from mechanobio.core.keys import format_key, parse_key, replaced
from mechanobio.core.memory import in_gigabytes, usable_memory
from mechanobio.core.model import Job, LevelSummary, Model
from mechanobio.core.output import RunFolder
from mechanobio.core.parallel import on_root, require_one_job
from mechanobio.core.plugins import is_reference
from mechanobio.core.progress import progress_bar
from mechanobio.core.requirements import naming_what_is_absent
from mechanobio.core.results import stamp
from mechanobio.core.tables import Fault, faults_in
from mechanobio.core.text import plain_word, read_text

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
    """A valid case. It never changes: `with_values` returns another."""

    def __init__(
        self,
        model: type[Model],
        data: dict[str, Any],
        path: Path,
        folder: Path,
        checked: bool = False,
    ) -> None:
        """If another rank has `checked` it, this one need not read the meshes that it names."""
        self.path = path
        self._data = data
        self._folder = folder
        self._checked = checked
        try:
            self.settings = self._validate(model, data)
        except ValidationError as error:
            raise refusal(path, faults_in(error)) from None
        if not checked and (faults := list(self._faults_of_varied_keys())):
            raise refusal(path, faults)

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
        if plain_word(data.get("model")) != self.settings.model:
            raise refusal(self.path, [(("model",), "cannot be changed; load another case")])
        return Case(type(self.settings), data, self.path, self._folder)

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
        require_one_job(comm)
        level = self.affordable_level(level, comm)
        with naming_what_is_absent(self.path), ExitStack() as stack:
            output = (
                None if out is None else RunFolder(Path(out), self.settings.files, overwrite, comm)
            )
            folder = stack.enter_context(output).draft if output else None
            report = stack.enter_context(progress_bar(progress and comm.rank == 0))
            checkpoints = output.checkpoints(lambda: self._identity(level)) if output else None
            failure = None
            try:
                with interruptible():
                    result = self.settings.solve(level, Job(comm, folder, report, checkpoints))
            except InputError as error:  # a fault that only the level's mesh or grid shows
                raise InputError(f"{self.path}: {error}") from None
            except ComputationError as error:
                if error.partial is None:
                    raise ComputationError(f"{self.path}: {error}") from None
                result, failure = error.partial, f"{self.path}: {error}"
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

    def _identity(self, level: str) -> str:
        files = [file.versions for file in files_in(self.settings)]
        behind = digests_behind(self.settings, self.to_toml(Path.cwd()))
        laws = [each.sample_value() for each in users_tables(self.settings)]
        return repr((__version__, self.to_toml(), level, files, behind, laws))

    def _rebased(self, data: Any, folder: Path, key: str = "") -> Any:
        """With the files that it names as they are reached from another folder."""
        if isinstance(data, dict):
            return {name: self._rebased(entry, folder, name) for name, entry in data.items()}
        if isinstance(data, str) and (key == "file" or (key == "law" and is_reference(data))):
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


def _as_written(value: Any) -> object:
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
