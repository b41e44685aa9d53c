"""The skin with its expanders taken out, which shows how much of its stretch was growth."""

from collections.abc import Mapping

import numpy as np

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Equilibrium, Goal
from mechanobio.fem.field import Field
from mechanobio.fem.stiffness import Stiffness, Tangent
from mechanobio.fem.system import Part, System
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.settings import Solver

# Of the thickness. Slack skin can move far at little cost, but its area hardly.
_TOLERANCE, _LAST_TOLERANCE = 0.01, 0.001


class _DeadLoad:
    """What holds some parts as they stand, times `share`."""

    def __init__(self, field: Field, parts: list[Part]) -> None:
        self.share, self._field = 1.0, field
        self._forces = np.zeros(field.displacement.size)
        for part in parts:
            part.add_forces({field: self._forces})

    def add_forces(self, forces: Mapping[Field, Vector]) -> None:
        forces[self._field] -= self.share * self._forces

    def add_stiffness(self, stiffness: Stiffness, tangent: Tangent) -> None:
        pass


def deflate(bodies: Bodies, solver: Solver) -> None:
    """Take away the expanders' push by degrees, with growth frozen. Raises `Diverged`.

    It numbers the skin's unknowns anew, so `bodies.system` is of no more use.
    """
    field, parts = bodies.skin.field, bodies.without_expanders
    load = _DeadLoad(field, parts)
    system = System(bodies.system.comm, [field], [*parts, load])
    equilibrium, x = Equilibrium(system, solver.linear_solver), system.present()

    def attempt(_reached: float, fraction: float) -> float:
        nonlocal x
        load.share = (1 - fraction) ** 2
        tolerance = _TOLERANCE if fraction < 1 else _LAST_TOLERANCE
        x = equilibrium.solve(x, Goal(np.empty(0), tolerance * bodies.layout.thickness)).x
        return 0.0

    Stepper(0.25, 0.25).march(0.0, 1.0, attempt)
