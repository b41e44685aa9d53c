"""The libraries that pip does not install, and what to say when one is needed and absent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mechanobio.core.errors import InputError

_DOLFINX = ("DOLFINx", "fenics-dolfinx")
_NAME_AND_PACKAGE = {
    **dict.fromkeys(("basix", "dolfinx", "ffcx", "ufl"), _DOLFINX),
    "petsc4py": ("PETSc", "petsc4py"),
    "gmsh": ("Gmsh", "python-gmsh"),
}


@contextmanager
def naming_what_is_absent(case_file: Path) -> Iterator[None]:
    """Cases of one model differ in what they need, so only the import itself can tell."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        if module not in _NAME_AND_PACKAGE:
            raise
        name, package = _NAME_AND_PACKAGE[module]
        raise InputError(
            f"{case_file}: this case needs {name}, which is not installed.\n"
            f"It is conda-forge's {package}. A checkout's ./run and the container both have it."
        ) from None
