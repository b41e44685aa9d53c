"""Digests of the data and code behind a case, by which a store or a checkpoint notices a change."""

import ast
import hashlib
import inspect
import textwrap
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from mechanobio.core.plugins import REFERRING_KEYS, is_reference
from mechanobio.core.tables import Table


def digests_behind(settings: Table, toml: str) -> list[str]:
    """Of what a case's own input files do not show: their side files, and its user's classes."""
    tables = [each for each in _within(settings) if isinstance(each, Table)]
    written = _within(tomllib.loads(toml))
    names = [each[1] for each in written if isinstance(each, tuple) and each[0] in REFERRING_KEYS]
    scripts = [Path(each.rpartition(":")[0]) for each in names if is_reference(each)]
    return [
        *(digest_of(_within(read)) for each in tables if (read := each.data_behind())),
        *(digest_of(map(_code_in, _with_its_neighbours(file))) for file in scripts),
        *(digest_of([code]) for each in users_tables(settings) if (code := source_of(type(each)))),
    ]


def users_tables(settings: Table) -> list[Table]:
    """Those of a case whose class is the user's own, such as a law."""
    return [each for each in _within(settings) if isinstance(each, Table) and _is_a_users(each)]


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


def digest_of(parts: Iterable[object]) -> str:
    """Of the arrays and texts among them."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | str):
            whole.update(part.encode() if isinstance(part, str) else part.tobytes())
    return whole.hexdigest()
