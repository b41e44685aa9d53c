"""The line that says what was taken from a user's file, and what was left."""

import logging
from collections.abc import Iterable
from functools import lru_cache

from mpi4py import MPI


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
