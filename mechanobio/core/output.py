"""The folder that a run writes. Nothing in it changes until the run has ended."""

import shutil
import tempfile
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from mpi4py import MPI

from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.results import write_result

if TYPE_CHECKING:
    import xarray as xr

RESULT = "result.nc"
PICTURE = "picture.png"
FIELDS = "fields.pvd"
FIELD_FRAMES = "fields"
_WRITTEN = (FIELD_FRAMES, FIELDS, PICTURE, RESULT)  # the result last: it marks a whole set


class OutputFolder:
    """Gives a hidden folder to write in, whose files `publish` moves into place.

    An interrupt or a full disk therefore leaves earlier results whole.
    """

    def __init__(self, path: Path, overwrite: bool, comm: MPI.Comm) -> None:
        self._path = path
        self._overwrite = overwrite
        self._comm = comm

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

    def publish(self, result: "xr.Dataset") -> None:
        on_root(self._comm, lambda: self._move_into_place(result))

    def _protected(self) -> str:
        """The files that this run would replace but may not."""
        if self._overwrite:
            return ""
        return ", ".join(name for name in reversed(_WRITTEN) if (self._path / name).exists())

    def _prepare(self) -> Path:
        if self._path.is_file():
            raise InputError(f"{self._path}: is a file, and the output needs a folder")
        if existing := self._protected():
            raise InputError(
                f"{self._path}: already holds {existing}; choose another folder, "
                "or replace them with --overwrite (overwrite=True in Python)"
            )
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix=".unfinished-", dir=self._path))
        except OSError as error:
            raise InputError(f"{self._path}: cannot be written: {error.strerror}") from None

    def _move_into_place(self, result: "xr.Dataset") -> None:
        write_result(result, self._draft / RESULT)
        if existing := self._protected():
            self._keep_draft = True
            raise ComputationError(
                f"{self._path}: another run wrote {existing} meanwhile; ours are in {self._draft}"
            )
        for name in _WRITTEN:
            new, old = self._draft / name, self._path / name
            if old.is_dir() or (old.exists() and not new.exists()):
                old.rename(self._draft / f"replaced-{name}")
            if new.exists():
                new.replace(old)
