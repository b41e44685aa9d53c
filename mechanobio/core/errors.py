"""The two ways a command can fail. Both are raised on every MPI rank at once."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import xarray as xr


class MechanobioError(Exception):
    """A failure whose message tells a user all they need, with no traceback."""

    exit_status: ClassVar[int]


class InputError(MechanobioError, ValueError):
    """A file or an argument is wrong, and nothing was computed."""

    exit_status = 2


class ComputationError(MechanobioError, RuntimeError):
    """The input was valid but the run failed. `partial` holds the times that were solved."""

    exit_status = 1

    def __init__(self, message: str, partial: "xr.Dataset | None" = None) -> None:
        super().__init__(message)
        self.partial = partial


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` probably misspells."""
    return next(iter(get_close_matches(word.lower(), known, n=1, cutoff=0.7)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    known = list(known)
    if match := closest(word, known):
        return f"did you mean {match!r}?"
    return f"choose from {', '.join(known)}" if known else "there is none to choose from"
