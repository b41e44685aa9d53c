"""Files that appear only when whole, and stay whole through a kill or a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from mechanobio.core.errors import ComputationError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path`."""
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.unfinished")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Those that a killed writer left. The caller has to be the only one now."""
    for draft in folder.glob(f".{name}.*.unfinished"):
        draft.unlink(missing_ok=True)


def write_whole(content: bytes | memoryview, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def sync(file: Path) -> None:
    """Without it, a crash can leave a file that was renamed but is still empty."""
    with file.open("rb") as opened:
        os.fsync(opened.fileno())


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Makes the folder, and names it if anything cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise ComputationError(f"{folder}: cannot be written: {error.strerror}") from None
