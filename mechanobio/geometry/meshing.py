"""gmsh, quiet, and closed again whatever happens."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import gmsh


@contextmanager
def gmsh_model(options: Mapping[str, float]) -> Iterator[None]:
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        for name, value in {"General.Terminal": 0, **options}.items():
            gmsh.option.setNumber(name, value)
        yield
    finally:
        gmsh.finalize()
