"""From a file to the case of whichever model it names."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path

from mpi4py import MPI

from mechanobio.core.case import Case, changed, read_case_file, refusal
from mechanobio.core.parallel import root_only
from mechanobio.core.requirements import naming_what_is_absent
from mechanobio.core.tables import missing_choice
from mechanobio.models.registry import find_model, installed_names


def load(
    path: str | PathLike[str],
    values: Mapping[str, object] | None = None,
    *,
    comm: MPI.Comm = MPI.COMM_SELF,
) -> Case:
    """Read a case file, change `values` as `Case.with_values` does, and validate all of it.

    Raises `InputError`, which lists every fault. If all ranks of a `comm` load it together,
    only the first reads the meshes and scans to check them.
    """
    read = partial(_read, Path(path), values)
    return root_only(comm, read) or read(checked=True)


def _read(path: Path, values: Mapping[str, object] | None, checked: bool = False) -> Case:
    data = changed(read_case_file(path), values or {}, path)
    if "model" not in data:
        raise refusal(path, [missing_choice(data, "model", installed_names())])
    with naming_what_is_absent(path):
        try:
            model = find_model(data["model"], path.expanduser().parent.resolve())
        except ValueError as error:
            raise refusal(path, [(("model",), str(error))]) from None
    return Case(model, data, path, checked=checked)
