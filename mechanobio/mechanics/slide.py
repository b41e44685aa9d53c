"""Nodes that slide on an oblique plane, and cannot leave it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Vector
from mechanobio.fem.field import Field
from mechanobio.fem.stiffness import Stiffness, Tangent


class Slide:
    """A stiff spring along the unit `normal` at each of `nodes`, which this rank has to own."""

    def __init__(
        self, field: Field, nodes: NDArray[np.intp], normal: Vector, spring: float
    ) -> None:
        self._field, self._nodes = field, nodes
        self._block = spring * np.outer(normal, normal)

    def add_forces(self, forces: Mapping[Field, Vector]) -> None:
        pulls = self._field.displacement[self._nodes] @ self._block
        forces[self._field].reshape(-1, 3)[self._nodes] += pulls

    def add_stiffness(self, stiffness: Stiffness, tangent: Tangent) -> None:
        stiffness.add_at_nodes(self._field, self._nodes, self._block)
