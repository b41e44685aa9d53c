"""Digests of the data and code behind a case, by which a store or a checkpoint notices a change."""

import ast
import dis
import hashlib
import inspect
import textwrap
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from modulefinder import ModuleFinder
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from mechanobio.core.plugins import is_a_library, is_reference
from mechanobio.core.tables import Table

_CONSTANTS = (Number, str, bytes, tuple, np.ndarray)
_ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


def digests_behind(settings: Table, toml: str) -> list[str]:
    """Of what a case's own input files do not show: their side files, and its user's laws."""
    tables = [each for each in _within(settings) if isinstance(each, Table)]
    written = _within(tomllib.loads(toml))
    laws = [each[1] for each in written if isinstance(each, tuple) and each[0] == "law"]
    law_files = [Path(each.rpartition(":")[0]) for each in laws if is_reference(each)]
    return [
        *(_digest(_within(read)) for each in tables if (read := each.data_behind())),
        *(_digest(map(_code_in, _with_its_neighbours(file))) for file in law_files),
        *(_digest([code]) for each in users_tables(settings) if (code := source_of(type(each)))),
    ]


def users_tables(settings: Table) -> list[Table]:
    """Those of a case whose class is the user's own, such as a law."""
    return [each for each in _within(settings) if isinstance(each, Table) and _is_a_users(each)]


def state_of(function: Callable[..., Any]) -> dict[str, str]:
    """Digests of the constants and the code that a callable refers to, by name.

    Lists, dicts and what it assigns to are left out, since calling it can change them.
    """
    state: dict[str, str] = {}
    seen: set[int] = set()
    waiting: list[tuple[str, Any]] = [("function", function)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, _CONSTANTS):
            parts = [
                each if isinstance(each, np.ndarray) else repr(each) for each in _constants(value)
            ]
            state[name] = _digest([state.get(name, ""), *parts])[:16]
        elif callable(value) and id(value) not in seen:
            seen.add(id(value))
            waiting += _referred_to(name, value).items()
    return state


def source_of(definition: Callable[..., Any]) -> str:
    """Without its comments and layout. What is typed at a prompt has none."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(definition))))
    except (OSError, TypeError, SyntaxError):
        return ""


def _within(value: Any) -> Iterator[Any]:
    """Itself, and at any depth its entries. Those of a table are pairs of a key and a value."""
    yield value
    if isinstance(value, BaseModel | Mapping):
        value = list(dict(value).items())
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _within(entry)


def _constants(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [each for entry in value for each in _constants(entry)]
    return [value] if isinstance(value, _CONSTANTS) else []


def _referred_to(name: str, function: Any) -> dict[str, Any]:
    if isinstance(function, partial):
        return {name: function.func, "argument": function.args, **function.keywords}
    owner = getattr(function, "__self__", None if inspect.isfunction(function) else function)
    code = function if inspect.isroutine(function) else type(function).__call__
    code = getattr(code, "__func__", code)
    if not inspect.isfunction(code) or is_a_library(code.__code__.co_filename):
        return {}
    assigned = {each.argval for each in dis.get_instructions(code) if each.opname in _ASSIGNMENTS}
    with suppress(ValueError):  # a name in its closure has no value yet
        found = inspect.getclosurevars(code)
        values = {**found.globals, **found.nonlocals, **getattr(owner, "__dict__", {})}
        return {
            name: source_of(code),
            f"default in {name}": (code.__defaults__, *(code.__kwdefaults__ or {}).values()),
            **{key: value for key, value in values.items() if key not in assigned},
        }
    return {}


def _is_a_users(table: BaseModel) -> bool:
    return not type(table).__module__.startswith("mechanobio.")


def _with_its_neighbours(script: Path) -> list[Path]:
    """Those that it imports from its own folder, and those that they do."""
    finder = ModuleFinder([str(script.parent)], excludes=["mechanobio"])
    finder.run_script(str(script))
    files = [vars(module)["__file__"] for _, module in sorted(finder.modules.items())]
    return [Path(file) for file in files if file and file.endswith(".py")]


def _code_in(file: Path) -> str:
    return ast.unparse(ast.parse(file.read_bytes()))


def _digest(parts: Iterable[object]) -> str:
    """Of the arrays and texts among them."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | str):
            whole.update(part.encode() if isinstance(part, str) else part.tobytes())
    return whole.hexdigest()
