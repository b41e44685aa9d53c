"""Named numbers in a form, which can change without compiling again."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
from dolfinx import fem, mesh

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
        self._constant = fem.Constant(domain, np.array(list(values.values()), float))

    def __getitem__(self, name: str) -> Expr:
        return self._constant[self._index[name]]

    def __setitem__(self, name: str, value: float) -> None:
        self._constant.value[self._index[name]] = value

    def value_of(self, name: str) -> float:
        return float(self._constant.value[self._index[name]])
