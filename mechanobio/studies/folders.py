"""Where a study's commands write, and what they say when they cannot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mechanobio.core.errors import ComputationError, InputError


def make_room(
    files: list[Path], overwrite: bool, remedy: str = "replace it with --overwrite"
) -> None:
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder, and should be a file")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: is already there; {remedy}")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise ComputationError(f"{folder}: cannot be written: {error.strerror}") from None
