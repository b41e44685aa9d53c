"""Users' text: their files, and their spellings."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from mechanobio.core.arrays import Array
from mechanobio.core.errors import InputError

_LISTED = 20


def plain_word(value: object) -> object:
    """A word that names a choice, however it was capitalised or hyphenated."""
    if not isinstance(value, str):
        return value
    return "-".join(value.lower().replace("_", " ").split())


def open_text(path: Path, errors: str = "backslashreplace") -> TextIO:
    """UTF-8, with or without a byte-order mark, and with any line endings.

    By default a byte of another encoding stays visible, as in "\\xb5m". No number has one.
    """
    return path.expanduser().open(encoding="utf-8-sig", errors=errors)


def read_text(path: Path, largest: int) -> str:
    try:
        with open_text(path, "strict") as file:
            text = file.read(largest + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it with that encoding") from None
    if len(text) > largest:
        raise InputError(f"{path}: may have at most {largest >> 20} MiB")
    return text


def listing(names: Iterable[str], kind: str = "", longest: int | None = 80) -> str:
    """The first few, after their `kind`. Empty if there are none."""
    names = list(names)
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    listed = ", ".join(name[:longest] for name in names[:_LISTED]) + more
    return listed and f"{kind} {listed}".lstrip()


def coordinates(point: Array, digits: int = 6) -> str:
    return f"({', '.join(f'{x + 0.0:.{digits}g}' for x in point)})"


def written(point: Array) -> str:
    return f"{coordinates(point.round(6), digits=4)} mm"


def extents(points: Array) -> str:
    return " by ".join(f"{size:.4g}" for size in points.max(axis=0) - points.min(axis=0)) + " mm"
