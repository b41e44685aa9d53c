"""Named numbers in a form, which can change without compiling again."""

import numpy as np
from dolfinx import fem, mesh

from mechanobio.fem.symbols import Expr


class Parameters:
    """All in one constant. UFL orders separate constants by their serial numbers as text,
    so the same form would get a new signature, and a new compile, at the 10th and the 100th.
    """

    def __init__(self, domain: mesh.Mesh, values: dict[str, float]) -> None:
        self._index = {name: index for index, name in enumerate(values)}
        self._constant = fem.Constant(domain, np.array(list(values.values())))

    def __getitem__(self, name: str) -> Expr:
        return self._constant[self._index[name]]

    def __setitem__(self, name: str, value: float) -> None:
        self._constant.value[self._index[name]] = value
