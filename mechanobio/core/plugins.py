"""Classes from a user's own Python file, named in a case as `file.py:Name`."""

import sysconfig
import traceback
from pathlib import Path

from mechanobio.core.scripts import definitions_in


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ".py:" in text


def load_class[T](reference: str, folder: Path, base: type[T]) -> type[T]:
    """The subclass of `base` that `reference` names, relative to `folder`."""
    file, _, name = reference.rpartition(":")
    path = (folder / file).resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    try:
        found = definitions_in(path).get(name)
    except Exception as error:
        raise ValueError(f"{file} failed to load: {describe_failure(error)}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{file} defines no subclass of {base.__name__} called {name!r}")
    return found


def is_a_library(file: str) -> bool:
    """Python's, an installed one, or ours."""
    installed = map(sysconfig.get_path, ("stdlib", "purelib"))
    return file.startswith((*installed, str(Path(__file__).parents[1]), "<frozen"))


def describe_failure(error: BaseException) -> str:
    """An exception in one line, with the last place where it passed through a user's code."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not is_a_library(frame.filename)]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
