"""One kind of error for a geometry file that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def errors_named_after(path: Path) -> Iterator[None]:
    """Start each `ValueError` with the path, and make the system's complaints into one."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror or error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Around a library's parser, which can raise anything at all on a damaged file."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise ValueError(f"{what} cannot be read ({error})") from error
