"""The case that `mechanobio new` prints: a package's own, or one made from the model's fields."""

import tomllib
from importlib.util import find_spec
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

import tomli_w
from pydantic.fields import FieldInfo

from mechanobio.core.errors import InputError
from mechanobio.core.model import Model
from mechanobio.core.plugins import is_reference, plain_name
from mechanobio.core.tables import Table
from mechanobio.core.units import Unit
from mechanobio.models.registry import entry_point, find_model

_PLACEHOLDERS: dict[object, object] = {bool: False, int: 1, float: 1.0}
_HEADER = "# Keys with no default have a placeholder. Write your own values.\n"
_STUDY = """
# For a study:
# [uncertain]
# KEY = { uniform = [LOW, HIGH] }
# [study]
# runs = { LEVEL = 30 }
"""


def template(model: str) -> str:
    """A commented case that runs."""
    name = str(plain_name(model))
    try:
        if not is_reference(name) and (text := _packaged(name)):
            return text
        keys = _example_table(find_model(name, Path.cwd()))
    except ValueError as error:
        raise InputError(str(error)) from None
    return _HEADER + tomli_w.dumps({"model": name} | keys) + _STUDY


def _packaged(name: str) -> str | None:
    """A `template.toml` beside the model's module, if it is of that model."""
    spec = find_spec(entry_point(name).module)
    file = Path(spec.origin).with_name("template.toml") if spec and spec.origin else None
    text = file.read_text(encoding="utf-8") if file and file.is_file() else ""
    return text if plain_name(tomllib.loads(text).get("model")) == name else None


def _example_table(table: type[Table]) -> dict[str, object]:
    shared = Model.model_fields if issubclass(table, Model) else {}
    return {
        field.alias or name: value
        for name, field in table.model_fields.items()
        if name not in shared and (value := _example_field(field)) is not None
    }


def _example_field(field: FieldInfo) -> object:
    if field.examples:
        return field.examples[0]
    if field.is_required():
        return _example(field.annotation, field.metadata)
    if isinstance(field.default, float):
        return _with_unit(field.default, field.metadata)
    return field.default if isinstance(field.default, str | int) else None


def _example(annotation: Any, marks: list[Any]) -> object:
    origin, parts = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _example(annotation.__value__, marks)
    if origin is Annotated:
        return _example(parts[0], [*parts[1:], *marks])
    if origin is Literal:
        return parts[0]
    if origin in (tuple, list):
        return [_example(part, []) for part in parts if part is not ...]
    if origin is dict:
        return {"name": _example(parts[1], [])}
    if parts:  # a union
        return _example(next(part for part in parts if part is not NoneType), marks)
    if isinstance(annotation, type) and issubclass(annotation, Table):
        return _example_table(annotation)
    return _with_unit(_PLACEHOLDERS.get(annotation, ""), marks)


def _with_unit(value: object, marks: list[Any]) -> object:
    symbols = [mark.symbol for mark in marks if isinstance(mark, Unit) and mark.symbol]
    return f"{value} {symbols[0]}" if symbols else value
