"""Classes from a user's own Python file, named in a case as `file.py:Name`."""

import inspect
import sysconfig
import traceback
from pathlib import Path

from mechanobio.core.scripts import definitions_in
from mechanobio.core.text import plain_word

REFERRING_KEYS = ("law", "model")


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ".py:" in text


def plain_name(name: object) -> object:
    """A reference as it is written, and any other name in its plain spelling."""
    return name if is_reference(name) else plain_word(name)


def require_concrete(chosen: type) -> None:
    if inspect.isabstract(chosen):
        lacking = ", ".join(sorted(vars(chosen)["__abstractmethods__"]))
        raise ValueError(f"{chosen.__name__} does not define {lacking}")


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
    ours = f"{Path(__file__).parents[1]}/"
    is_compiled = not Path(file).is_absolute() and file.endswith((".pyx", ".pxi"))  # as petsc4py
    return is_compiled or file.startswith((*installed, ours, "<frozen"))


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not is_a_library(frame.filename)]


def describe_failure(error: BaseException) -> str:
    """An exception in one line, with the last place where it passed through a user's code."""
    theirs = users_frames(error)
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
