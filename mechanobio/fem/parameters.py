"""Named numbers in a form, which can change without compiling again."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
from dolfinx import fem, mesh

from mechanobio.core.errors import InputError, suggest
from mechanobio.core.tables import Table
from mechanobio.fem.symbols import Expr


class Parameters:
    """Numbers for a form, as `parameters["rate"]`, so that other values compile nothing.

    `given` is a dict of them, or a model or table, whose numeric fields are taken.
    """

    def __init__(self, domain: mesh.Mesh, given: Mapping[str, float] | Table) -> None:
        pairs = given.items() if isinstance(given, Mapping) else given
        values = {name: value for name, value in pairs if isinstance(value, Real)}
        # One constant: UFL sorts several by their serial numbers as text, and would compile again.
        self._index = {name: index for index, name in enumerate(values)}
        self.constant = fem.Constant(domain, np.array(list(values.values()), float))

    def __getitem__(self, name: str) -> Expr:
        if name not in self._index:
            raise InputError(f"there is no parameter {name!r}; {suggest(name, self._index)}")
        return self.constant[self._index[name]]

    def __setitem__(self, name: str, value: float) -> None:
        self.constant.value[self._index[name]] = value
