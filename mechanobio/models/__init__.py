"""The models, by the names that case files give them."""

from collections.abc import Mapping
from importlib import import_module, resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mechanobio.core.errors import InputError, suggest
from mechanobio.core.requirements import naming_what_is_absent
from mechanobio.core.text import plain_word

if TYPE_CHECKING:
    from mechanobio.core.case import Case

# Each package has a `MODEL`, its subclass of `core.model.Model`, and a `template.toml`.
PACKAGES = {
    "tissue-expansion": "expansion",
    "tissue-growth": "growth",
    "degradation": "degradation",
    "impedance": "impedance",
    "tumour": "tumour",
    "fuzzy": "fuzzy",
}


def load(path: str | PathLike[str], values: Mapping[str, object] | None = None) -> "Case":
    """Read a case file, change `values` as `Case.with_values` does, and validate all of it.

    Raises `InputError`, which lists every fault.
    """
    from pydantic import ValidationError  # these are slow to import, and a template needs none

    from mechanobio.core.case import Case, changed, read_case_file, refusal
    from mechanobio.core.tables import choose, faults_in

    path = Path(path)
    data = changed(read_case_file(path), values or {}, path)
    try:
        package = choose(data, "model", PACKAGES)
    except ValidationError as error:
        raise refusal(path, faults_in(error)) from None
    with naming_what_is_absent(path):
        model = import_module(f"{__name__}.{package}").MODEL
    return Case(model, data, path, path.parent.resolve())


def template(model: str) -> str:
    """A commented case that runs."""
    name = str(plain_word(model))
    if name not in PACKAGES:
        raise InputError(f"there is no model {model!r}; {suggest(name, PACKAGES)}")
    file = resources.files(__name__) / PACKAGES[name] / "template.toml"
    return file.read_text(encoding="utf-8")
