"""Writes the pages that come from the code: ./run python docs/generate.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic.fields import FieldInfo

import mechanobio as mb
from mechanobio.core.input_files import InputFile, LengthUnit
from mechanobio.core.model import Model
from mechanobio.core.tables import Table
from mechanobio.core.units import Unit
from mechanobio.models.registry import BUILT_IN

_NOTICE = "<!-- Written by generate.py. -->"
_WORDS = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    str: "text",
    InputFile: "path",
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def _kinds_of(table: type[Table]) -> Iterator[type[Table]]:
    """A law, an implant or kinetics has the keys of whichever of its subclasses is chosen."""
    yield table
    for child in table.__subclasses__():
        if hasattr(table, "from_table") and child.__module__.startswith("mechanobio."):
            yield from _kinds_of(child)


def _described(annotation: Any, marks: tuple[Any, ...] = ()) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _described(annotation.__value__, marks)
    if origin is Annotated:
        return _described(parts[0], (*parts[1:], *marks))
    if origin in (Union, UnionType):
        return " or ".join(_described(part, marks) for part in parts if part is not NoneType)
    if origin is Literal:
        return ", ".join(f'`"{word}"`' for word in parts)
    if origin is tuple:
        return f"list of {'' if parts[-1] is ... else f'{len(parts)}: '}{_described(parts[0])}"
    if origin is dict:
        return f"by name: {_described(parts[1])}"
    if inspect.isclass(annotation) and issubclass(annotation, Table):
        return "table"
    if get_args(LengthUnit)[1] in marks:
        return "a unit of length"
    flat = [inner for mark in marks for inner in getattr(mark, "metadata", [mark])]
    units = [f"quantity ({mark.symbol})" for mark in flat if isinstance(mark, Unit) and mark.symbol]
    bounds = [
        f"{sign} {getattr(mark, name):g}"
        for mark in flat
        for name, sign in _BOUNDS.items()
        if hasattr(mark, name)
    ]
    return ", ".join([*(units or [_WORDS.get(annotation, "value")]), *bounds])


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    match field.default:
        case bool(value):
            return f"`{str(value).lower()}`"
        case int(value) | float(value):
            return f"{value:g}"
        case str(value):
            return f'`"{value}"`'
        case tuple(values) if values:
            return f"`{list(values)}`".replace("'", '"')
    return ""


def _keys(annotation: Any, prefix: str, within: tuple[type, ...] = ()) -> dict[str, FieldInfo]:
    if not (inspect.isclass(annotation) and issubclass(annotation, Table)):
        origin, parts = get_origin(annotation), get_args(annotation)
        prefix += ".NAME" if origin is dict else "[]" if origin is tuple else ""
        return {key: field for part in parts for key, field in _keys(part, prefix, within).items()}
    keys: dict[str, FieldInfo] = {}
    for kind in _kinds_of(annotation):
        if kind in within:
            continue
        for name, field in kind.model_fields.items():
            key = f"{prefix}.{field.alias or name}".lstrip(".")
            keys.setdefault(key, field)
            keys |= _keys(field.annotation, key, (*within, kind))
    return keys


def keys_by_model() -> dict[str, dict[str, FieldInfo]]:
    """Under their dotted names. Those that all models share come first, and only there."""
    shared = _keys(Model, "")
    found = {"Every model": shared}
    for name, entry_point in BUILT_IN.items():
        keys = _keys(entry_point.load(), "")
        found[name] = {key: field for key, field in keys.items() if key not in shared}
    return found


def _all_keys() -> Iterator[str]:
    yield "# Every key\n"
    yield (
        "The keys of a case file, from the schema that validates it. "
        "[Each model's page](case-files.md#each-models-keys) says what they mean, "
        "and which go together. Defaults and bounds are in the unit shown, "
        "and a case may use any unit of that dimension. A table that chooses a law or a shape "
        "has the keys of all its choices here, and needs only those of its own."
    )
    for title, keys in keys_by_model().items():
        yield f"\n## {title}\n\n| Key | Value | Default |\n|---|---|---|"
        for key, field in keys.items():
            value = _described(field.annotation, tuple(field.metadata))
            yield f"| `{key}` | {value} | {_default(field)} |"


def _api() -> Iterator[str]:
    yield "# Python API\n"
    yield (
        "The names of `import mechanobio as mb`. [Running a case](running.md#python) and "
        "[Studies](studies.md#from-python) show them in use, and "
        "[Surrogates](surrogates.md) has those of `mechanobio.surrogates`."
    )
    public = {f"mb.{name}": getattr(mb, name) for name in sorted(dir(mb), key=str.lower)}
    public |= {f"mb.fem.{name}": getattr(mb.fem, name) for name in dir(mb.fem)}
    for name, thing in public.items():
        if inspect.isfunction(thing):
            yield from _entry(name, thing, "##")
        elif inspect.isclass(thing):
            if "__init__" in vars(thing) and thing not in (mb.Case, mb.Job, mb.OutputStep):
                yield from _entry(name, thing, "##")
            else:
                yield f"\n## `{name}`\n\n{inspect.getdoc(thing)}"
            for method, function in vars(thing).items():
                if inspect.isfunction(function) and function.__doc__ and method[0] != "_":
                    yield from _entry(f"{thing.__name__}.{method}", function, "###")
        elif not inspect.ismodule(thing):
            yield f"\n## `{name}`\n\nThe type of a key: {_described(thing)}."


def _entry(name: str, function: Any, heading: str) -> Iterator[str]:
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    call = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    call = re.sub(r"<mpi4py.*?>", "MPI.COMM_WORLD", call).replace("<factory>", "{}")
    yield f"\n{heading} `{name}`\n\n`{name}{call}`\n\n{inspect.getdoc(function) or ''}".rstrip()


def pages() -> dict[Path, str]:
    lines = {"all-keys.md": _all_keys(), "api.md": _api()}
    here = Path(__file__).parent
    return {here / name: "\n".join([_NOTICE, "", *each, ""]) for name, each in lines.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
