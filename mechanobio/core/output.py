"""The folder that a run writes. Nothing in it changes until the run has ended."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from mpi4py import MPI

from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.results import write_stored

if TYPE_CHECKING:
    import xarray as xr

RESULT = "result.nc"
PICTURE = "picture.png"
FIELDS = "fields.pvd"
FIELD_FRAMES = "fields"


class OutputFolder:
    """Gives a hidden folder to write in, whose files `publish` moves into place.

    An interrupt or a full disk therefore leaves earlier results whole. `written` has glob
    patterns for all that a run can write beside its result; no other file is ever touched.
    """

    def __init__(self, path: Path, written: Sequence[str], overwrite: bool, comm: MPI.Comm) -> None:
        self._path = path.expanduser()
        self._written = (*written, RESULT)  # the result last: it marks a whole set
        self._overwrite = overwrite
        self._comm = comm
        self._checkpoints: Path | None = None

    def __enter__(self) -> Path:
        self._draft = on_root(self._comm, self._prepare)
        self._keep_draft = False
        return self._draft

    def __exit__(
        self,
        _kind: type[BaseException] | None,
        error: BaseException | None,
        _trace: TracebackType | None,
    ) -> None:
        if self._comm.rank == 0 and not self._keep_draft:
            shutil.rmtree(self._draft, ignore_errors=True)
        if isinstance(error, OSError):
            raise ComputationError(f"{self._path}: cannot be written: {error.strerror}") from error

    def checkpoints(self, identity: Callable[[], str]) -> Path:
        """A folder for this job alone, which `publish` removes."""
        name = hashlib.sha256(on_root(self._comm, identity).encode()).hexdigest()[:16]
        self._checkpoints = self._path / f".checkpoints-{name}"
        return self._checkpoints

    def publish(self, result: "xr.Dataset") -> None:
        on_root(self._comm, lambda: self._move_into_place(result))

    def _ours_in(self, folder: Path) -> list[Path]:
        return [
            file.relative_to(folder) for pattern in self._written for file in folder.glob(pattern)
        ]

    def _protected(self) -> Path | None:
        """A file that this run would replace but may not."""
        existing = [] if self._overwrite else self._ours_in(self._path)
        return existing[-1] if existing else None

    def _prepare(self) -> Path:
        if self._path.is_file():
            raise InputError(f"{self._path}: is a file, and the output needs a folder")
        if existing := self._protected():
            raise InputError(
                f"{self._path}: already holds {existing}; choose another folder, "
                "or replace the results with --overwrite (overwrite=True in Python)"
            )
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix=".unfinished-", dir=self._path))
        except OSError as error:
            raise InputError(f"{self._path}: cannot be written: {error.strerror}") from None

    def _move_into_place(self, result: "xr.Dataset") -> None:
        write_stored(result, self._draft / RESULT)
        if existing := self._protected():
            self._keep_draft = True
            raise ComputationError(
                f"{self._path}: another run wrote {existing} meanwhile; ours are in {self._draft}"
            )
        new = self._ours_in(self._draft)
        for file in set(self._ours_in(self._path)) - set(new):
            (self._path / file).unlink()
        for file in new:
            (self._path / file).parent.mkdir(exist_ok=True)
            (self._draft / file).replace(self._path / file)
        if self._checkpoints:
            shutil.rmtree(self._checkpoints, ignore_errors=True)
