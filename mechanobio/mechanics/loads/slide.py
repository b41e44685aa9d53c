"""Supports on a displacement field: fixed components, or springs normal to an oblique plane."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Vector
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.mechanics.loads.supports import Restraint

_PENALTY = 1e7  # times a cell's stiffness: the gap that it leaves is below the solver's tolerance


class SlidingSupport:
    """A stiff spring along the unit `normal` at each of `nodes`, which this rank has to own."""

    def __init__(
        self, field: DisplacementField, nodes: NDArray[np.intp], normal: Vector, spring: float
    ) -> None:
        self._field, self._nodes = field, nodes
        self._block = spring * np.outer(normal, normal)

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        pulls = self._field.displacement[self._nodes] @ self._block
        forces[self._field].reshape(-1, 3)[self._nodes] += pulls

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        stiffness.add_at_nodes(self._field, self._nodes, self._block)


def restrain(
    field: DisplacementField, restraints: Sequence[Restraint], cell_stiffness: float
) -> list[SlidingSupport]:
    """Fix what lies along an axis, and return springs for the rest."""
    slides = []
    for restraint in restraints:
        held = np.isin(field.node_numbers, restraint.nodes)
        if restraint.axis is None:
            owned = np.flatnonzero(held[: field.owned_nodes])
            slides.append(
                SlidingSupport(field, owned, restraint.direction, _PENALTY * cell_stiffness)
            )
        else:
            field.fixed[held, restraint.axis] = True
    return slides
