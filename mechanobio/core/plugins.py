"""Classes from a user's own Python file, named in a case as `file.py:Name`."""

import runpy
import sys
import sysconfig
import traceback
from functools import cache
from pathlib import Path
from typing import Any


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ".py:" in text


def load_class[T](reference: str, folder: Path, base: type[T]) -> type[T]:
    """The subclass of `base` that `reference` names, relative to `folder`."""
    file, _, name = reference.rpartition(":")
    path = (folder / file).resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    try:
        found = _definitions(path, path.stat().st_mtime_ns).get(name)
    except Exception as error:
        raise ValueError(f"{file} failed to load: {describe_failure(error)}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{file} defines no subclass of {base.__name__} called {name!r}")
    return found


def describe_failure(error: Exception) -> str:
    """An exception in one line, with the last place where it passed through a user's code."""
    libraries = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), "<")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(libraries)]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


@cache
def _definitions(path: Path, _modified: int) -> dict[str, Any]:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    return runpy.run_path(str(path), run_name=f"mechanobio_user_{path.stem}")
