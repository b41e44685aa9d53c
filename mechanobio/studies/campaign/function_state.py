"""The values and the code that a user's function refers to, beyond its own source."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from numbers import Number
from pathlib import PurePath
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from mechanobio.core.fingerprints import digest_of, source_of
from mechanobio.core.plugins import is_a_library

_MOST_PARTS = 10_000  # of one variable


def state_of(function: Callable[..., Any]) -> dict[str, str]:
    """A digest for each variable that it names, and for those of each function that it reaches."""
    state: dict[str, str] = {}
    seen: set[int] = set()
    waiting: list[tuple[str, Any]] = [("function", function)]
    while waiting:
        name, value = waiting.pop()
        parts = list(islice(_parts_of(value, set()), _MOST_PARTS))
        constants = [each for each in parts if isinstance(each, str | np.ndarray)]
        state[name] = digest_of([state.get(name, ""), *constants])[:16]
        for part in filter(callable, parts):
            if id(part) not in seen:
                seen.add(id(part))
                waiting += _variables_of(name, part).items()
    return state


def _parts_of(value: Any, seen: set[int]) -> Iterator[Any]:
    """Constants as text, arrays, and callables. A library's other objects are passed over."""
    if isinstance(value, Number | str | bytes | PurePath):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value) if value.dtype.hasobject else value
    elif id(value) not in seen:
        seen.add(id(value))
        if callable(value):
            yield value
        entries = value if isinstance(value, list | tuple) else ()
        if isinstance(value, Mapping):
            entries = [part for pair in value.items() for part in pair]
        elif isinstance(value, SimpleNamespace) or _is_users(type(value)):
            entries = [*entries, *getattr(value, "__dict__", {}).values()]
        for entry in entries:
            yield from _parts_of(entry, seen)


def _variables_of(name: str, function: Any) -> dict[str, Any]:
    if isinstance(function, partial):
        return {name: function.func, "argument": function.args, **function.keywords}
    if inspect.ismethod(function):
        return {name: function.__func__, "object": function.__self__}
    if not inspect.isfunction(function):
        kind = function if inspect.isclass(function) else type(function)
        return {name: list(vars(kind).values())} if _is_users(kind) else {}
    if is_a_library(function.__code__.co_filename):
        return {}
    names = set(_names_in(function.__code__))
    variables = {key: value for key, value in function.__globals__.items() if key in names}
    for key, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            variables[key] = cell.cell_contents
    for key, module in list(variables.items()):
        if isinstance(module, ModuleType) and _is_users(module):
            variables |= {
                f"{key}.{each}": vars(module)[each] for each in names & vars(module).keys()
            }
    defaults = (function.__defaults__, function.__kwdefaults__)
    return {name: (source_of(function), defaults), **dict(sorted(variables.items()))}


def _names_in(code: CodeType) -> Iterator[str]:
    """Of globals and attributes, in the functions that it defines too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_users(definition: type | ModuleType) -> bool:
    module = inspect.getmodule(definition)
    file = getattr(module, "__file__", None)
    return not is_a_library(file) if file else getattr(module, "__name__", "") == "__main__"
