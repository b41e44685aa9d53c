"""What every reader of a user's file says: its errors, and what was taken and what was left."""

import csv
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from mpi4py import MPI

from mechanobio.core.errors import InputError


@contextmanager
def errors_named_after(path: object) -> Iterator[None]:
    """Make each `ValueError`, and each complaint of the system, an error that starts with it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ').strip()}") from None


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Around a library's parser, which can raise anything at all on a damaged file."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise ValueError(f"{what} cannot be read ({error})") from error


def report_reading(source: object, taken: Iterable[str], left: Iterable[str]) -> str:
    """Say it once, on one rank, and return it. Empty parts are dropped."""
    unused = "; ".join(filter(None, left)) or "nothing"
    line = " ".join(f"read {source}: {'; '.join(filter(None, taken))}. Left: {unused}".split())
    if MPI.COMM_WORLD.rank == 0:
        _say(line)
    return line


@lru_cache(maxsize=64)
def _say(line: str) -> None:
    logging.getLogger("mechanobio").warning(line)  # Python shows no lower level by default
