"""The folder that a command writes. Nothing in it changes until the new set of files is whole."""

import glob
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from mpi4py import MPI

from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.files import sync, write_whole
from mechanobio.core.interrupts import interruptible
from mechanobio.core.locks import WriterLock
from mechanobio.core.parallel import on_root
from mechanobio.core.results import RESULT, committed, open_result, write_stored
from mechanobio.core.vtk_series import FIELD_FRAMES

if TYPE_CHECKING:
    import xarray as xr

PICTURE = "picture.png"
FAILED = "failed"
_MOVES = ".moves.json"


class OutputFolder:
    """Gives its one writer a hidden `draft` folder, whose files `publish` moves into place.

    `written` has glob patterns for what the command usually writes. No file is ever touched but
    those and the draft's. The last is a plain name, and that file marks a set that is whole.
    """

    draft: Path

    def __init__(
        self, path: Path, written: Sequence[str], overwrite: bool, comm: MPI.Comm = MPI.COMM_SELF
    ) -> None:
        self.path = path.expanduser()
        self._written, self._marker = written, written[-1]
        self._overwrite = overwrite
        self._comm = comm
        self._held = ExitStack()
        self._keep_draft = False

    def __enter__(self) -> Self:
        try:
            self.draft = on_root(self._comm, self._prepare)
        except BaseException:
            self._held.close()
            raise
        return self

    def __exit__(
        self,
        _kind: type[BaseException] | None,
        error: BaseException | None,
        _trace: TracebackType | None,
    ) -> None:
        with self._held:
            if self._comm.rank == 0 and not self._keep_draft:
                shutil.rmtree(self.draft, ignore_errors=True)
        if isinstance(error, OSError):
            raise ComputationError(f"{self.path}: cannot be written: {error.strerror}") from error

    def publish(self) -> None:
        on_root(self._comm, lambda: self._replace(self._with_the_draft()))

    def _with_the_draft(self) -> Sequence[str]:
        """Add to the patterns any other file that a model wrote."""
        drafted = {str(file.relative_to(self.draft)) for file in _files_below(self.draft)}
        others = sorted(drafted - set(self._ours_in(self.draft, self._written)))
        self._written = [*map(glob.escape, others), *self._written]
        return self._written

    def _ours_in(self, folder: Path, patterns: Sequence[str]) -> list[str]:
        return [str(file.relative_to(folder)) for each in patterns for file in folder.glob(each)]

    def _protected(self) -> str | None:
        """A file that this command would replace but may not."""
        existing = [] if self._overwrite else self._ours_in(self.path, self._written)
        return existing[-1] if existing else None

    def _prepare(self) -> Path:
        if self.path.is_file():
            raise InputError(f"{self.path}: is a file, and the output needs a folder")
        prefix = f".unfinished-{self._marker}-"
        try:
            if not self.path.exists():
                self._held.callback(_remove_if_empty, self.path)
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = WriterLock(self.path / f".{self._marker}.lock")
            self._held.callback(self._lock.release)
            self._move_into_place()  # what a killed writer had committed
            for name in self._ours_in(self.path, self._written):
                if (self.path / name).is_dir():
                    raise InputError(f"{self.path / name}: is a folder, and should be a file")
            if existing := self._protected():
                raise InputError(
                    f"{self.path}: already holds {existing}; choose another folder, "
                    "or replace the results with --overwrite (overwrite=True in Python)"
                )
            for abandoned in self.path.glob(f"{prefix}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            return Path(tempfile.mkdtemp(prefix=prefix, dir=self.path))
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None

    def _replace(self, patterns: Sequence[str]) -> None:
        """One rename commits the new files. After it, any writer can finish moving them."""
        self._lock.confirm()
        if existing := self._protected():
            self._keep_draft = True
            kept = self.draft.rename(self.draft.with_name(self.draft.name.replace(".un", "", 1)))
            raise ComputationError(
                f"{self.path}: {existing} would be replaced, so the new files are in {kept}"
            )
        new, old = (self._ours_in(folder, patterns) for folder in (self.draft, self.path))
        for name in new:
            sync(self.draft / name)
        write_whole(json.dumps({"new": new, "old": old}).encode(), self.draft / _MOVES)
        with interruptible(deferred=True):
            self.draft.rename(committed(self.path / self._marker).parent)
            self._move_into_place()

    def _move_into_place(self) -> None:
        source = committed(self.path / self._marker).parent
        if (source / _MOVES).exists():
            new, old = json.loads((source / _MOVES).read_text()).values()
            waiting = [name for name in new if (source / name).exists()]
            for name in reversed(old):  # the marker first
                if name in waiting or name not in new:
                    (self.path / name).unlink(missing_ok=True)
            for name in waiting:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(self.path / name)
        shutil.rmtree(source, ignore_errors=True)


class RunFolder(OutputFolder):
    """That of one run, which has `written` beside its result."""

    def __init__(self, path: Path, written: Sequence[str], overwrite: bool, comm: MPI.Comm) -> None:
        super().__init__(path, (*written, RESULT), overwrite, comm)
        self._checkpoints: Path | None = None

    def checkpoints(self, identity: Callable[[], str]) -> Path:
        """A folder for this job alone, which `publish_result` removes."""
        name = hashlib.sha256(on_root(self._comm, identity).encode()).hexdigest()[:16]
        self._checkpoints = self.path / f".checkpoints-{name}"
        return self._checkpoints

    def publish_result(self, result: "xr.Dataset") -> Path:
        """Returns where it went. A failed run goes apart, if it would replace a complete one."""
        return on_root(self._comm, lambda: self._publish(result))

    def _publish(self, result: "xr.Dataset") -> Path:
        write_stored(result, self.draft / RESULT)
        apart = [f"{FAILED}/{pattern}" for pattern in self._with_the_draft()]
        goes_apart = "failure" in result.attrs and self._has_a_complete_result()
        if goes_apart:
            for name in self._ours_in(self.draft, self._written):
                (self.draft / FAILED / name).parent.mkdir(parents=True, exist_ok=True)
                (self.draft / name).rename(self.draft / FAILED / name)
            self._replace(apart)
        else:
            self._replace([*(apart if self._overwrite else ()), *self._written])
            for emptied in (self.path / FAILED / FIELD_FRAMES, self.path / FAILED):
                _remove_if_empty(emptied)
        if self._checkpoints:
            shutil.rmtree(self._checkpoints, ignore_errors=True)
        return self.path / FAILED if goes_apart else self.path

    def _has_a_complete_result(self) -> bool:
        try:
            return "failure" not in open_result(self.path).attrs
        except InputError:
            return False


def _files_below(folder: Path) -> list[Path]:
    return [root / name for root, _, names in folder.walk() for name in names]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
