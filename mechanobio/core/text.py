"""Users' text: their files, and their spellings."""

from pathlib import Path

from mechanobio.core.arrays import Array
from mechanobio.core.errors import InputError


def plain_word(value: object) -> object:
    """A word that names a choice, however it was capitalised or hyphenated."""
    if not isinstance(value, str):
        return value
    return "-".join(value.lower().replace("_", " ").split())


def read_text(path: Path, largest: int) -> str:
    """UTF-8, with or without a byte-order mark, and with any line endings."""
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(largest + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it with that encoding") from None
    if len(text) > largest:
        raise InputError(f"{path}: may have at most {largest >> 20} MiB")
    return text


def coordinates(point: Array, digits: int = 6) -> str:
    return f"({', '.join(f'{x + 0.0:.{digits}g}' for x in point)})"


def written(point: Array) -> str:
    return f"{coordinates(point.round(6), digits=4)} mm"
