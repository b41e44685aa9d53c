"""A body with its loads taken away, which shows how much of its stretch was growth."""

from collections.abc import Mapping, Sequence

import numpy as np

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Convergence, Equilibrium
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.fem.system import Part, System
from mechanobio.mechanics.body import GrowingBody

# Of the length. A slack sheet can move far at little cost, but its area hardly.
_TOLERANCE, _LAST_TOLERANCE = 0.01, 0.001


class _DeadLoad:
    """The forces that would hold some parts as they stand, times `share`."""

    def __init__(self, field: DisplacementField, parts: list[Part]) -> None:
        self.share, self._field = 1.0, field
        self._forces = np.zeros(field.displacement.size)
        for part in parts:
            part.add_forces({field: self._forces})

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        forces[self._field] -= self.share * self._forces

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        pass


def unload(body: GrowingBody, remaining: Sequence[Part], length: float) -> None:
    """Ramp down the push of all but the `remaining` parts, with growth frozen. Raises `Diverged`.

    It numbers the solid's unknowns anew, so the body cannot advance afterwards.
    """
    field, parts = body.solid.field, [body.solid, *remaining]
    load = _DeadLoad(field, parts)
    system = System(body.comm, [field], [*parts, load])
    equilibrium, x = Equilibrium(system, body.solver.linear_solver), system.present()

    def attempt(_reached: float, fraction: float) -> float:
        nonlocal x
        load.share = (1 - fraction) ** 2
        tolerance = _TOLERANCE if fraction < 1 else _LAST_TOLERANCE
        x = equilibrium.solve(x, Convergence(np.empty(0), tolerance * length)).x
        return 0.0

    Stepper(0.25, 0.25).march(0.0, 1.0, attempt)
