"""From a file to the case of whichever model it names."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from mechanobio.core.case import Case, changed, read_case_file, refusal
from mechanobio.core.requirements import naming_what_is_absent
from mechanobio.core.tables import choose, faults_in
from mechanobio.models import PACKAGES


def load(path: str | PathLike[str], values: Mapping[str, object] | None = None) -> Case:
    """Read a case file, change `values` as `Case.with_values` does, and validate all of it.

    Raises `InputError`, which lists every fault.
    """
    path = Path(path)
    data = changed(read_case_file(path), values or {}, path)
    try:
        package = choose(data, "model", PACKAGES)
    except ValidationError as error:
        raise refusal(path, faults_in(error)) from None
    with naming_what_is_absent(path):
        model = import_module(f"{__package__}.{package}").MODEL
    return Case(model, data, path, path.parent.resolve())
