"""Numbers and names in the text of a mesh file, which stays bytes for speed."""

import codecs
import re
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_INTEGER = rb"[-+]?\d+"
_REAL = rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"


def read_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16 text; save it as UTF-8")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8)


def as_text(data: bytes) -> str:
    """Neither format states an encoding, and Abaqus on Windows writes that system's own."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def numbers[T: np.number](text: bytes, dtype: type[T], first_line: int = 1) -> NDArray[T]:
    """All of them, between any white space."""
    if not text or text.isspace():  # numpy would make a number up
        return np.empty(0, dtype)
    try:
        with warnings.catch_warnings(action="error"):  # before 2.3, numpy only warns
            return np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        whole = np.issubdtype(dtype, np.integer)
        valid = _INTEGER if whole else _REAL
        stray = re.search(rb"(?<!\S)(?!%b(?!\S))\S{1,30}" % valid, text, re.IGNORECASE)
        if stray is None:
            raise
        line = first_line + text.count(b"\n", 0, stray.start())
        wanted = "a whole number" if whole else "a number"
        raise ValueError(f"line {line}: {as_text(stray[0])!r} is not {wanted}") from None
