"""The models, by the names that case files give them."""

from collections.abc import Mapping
from importlib import import_module, resources
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from mechanobio.core.case import Case, changed, read_case_file, refusal
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.tables import choose, faults_in, plain_word

# Each package has a `MODEL`, its subclass of `core.model.Model`, and a `template.toml`.
_PACKAGES = {
    "tissue-expansion": "mechanobio.models.expansion",
    "tissue-growth": "mechanobio.models.growth",
    "degradation": "mechanobio.models.degradation",
    "impedance": "mechanobio.models.impedance",
    "tumour": "mechanobio.models.tumour",
    "fuzzy": "mechanobio.models.fuzzy",
}


def load(path: str | PathLike[str], values: Mapping[str, object] | None = None) -> Case:
    """Read a case file, change `values` as `Case.with_values` does, and validate all of it.

    Raises `InputError`, which lists every fault.
    """
    path = Path(path)
    data = changed(read_case_file(path), values or {}, path)
    try:
        package = choose(data, "model", _PACKAGES)
    except ValidationError as error:
        raise refusal(path, faults_in(error)) from None
    return Case(import_module(package).MODEL, data, path, path.parent.resolve())


def template(model: str) -> str:
    """A commented case that runs."""
    name = str(plain_word(model))
    if name not in _PACKAGES:
        raise InputError(f"there is no model {model!r}; {suggest(name, _PACKAGES)}")
    return resources.files(_PACKAGES[name]).joinpath("template.toml").read_text(encoding="utf-8")
