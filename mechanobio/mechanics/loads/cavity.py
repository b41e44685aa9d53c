"""A volume of fluid behind a surface. As a constraint, its multiplier is the pressure."""

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import ArrayLike

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.stiffness import TangentAssembler
from mechanobio.fem.symbols import Expr
from mechanobio.mechanics.kinematics import deformation_gradient


class Cavity:
    """The volume of the cone from `apex` to the deformed `surface`.

    It differs from the cavity's by a constant, if the surface's rim is fixed or in a plane of
    symmetry through `apex`.
    `outward` is the surface's unit normal at rest, pointing away from the fluid. The whole cavity
    has the volume `at_rest`, and is so many mirrored `copies` of this part.
    """

    def __init__(
        self,
        field: DisplacementField,
        surface: ufl.Measure,
        outward: Expr,
        apex: ArrayLike,
        at_rest: float,
        copies: int = 1,
    ) -> None:
        self.field, self.at_rest, self._copies = field, at_rest, copies
        self._apex = np.asarray(apex, dtype=float)
        self._parameters = Parameters(
            field.mesh, {"pressure": 0.0, **dict(zip("xyz", self._apex, strict=True))}
        )
        u = field.function
        arm = (
            ufl.SpatialCoordinate(field.mesh)
            + u
            - ufl.as_vector([self._parameters[c] for c in "xyz"])
        )
        volume = ufl.dot(arm, ufl.cofac(deformation_gradient(u)) * outward) / 3 * surface
        gradient = ufl.derivative(volume, u, field.test)
        self._gradient = compile_form(gradient)
        self._tangent = compile_form(
            -self._parameters["pressure"] * ufl.derivative(gradient, u, field.trial)
        )
        cone = self.add_gradient(np.zeros(field.displacement.size))
        self._cone_at_rest = float(total(field.mesh.comm, cone))

    def target(self, volume: float) -> float:
        """That of the cone, at which the whole cavity has this volume."""
        return self._cone_at_rest + (volume - self.at_rest) / self._copies

    def add_gradient(self, gradient: Vector) -> float:
        fem.assemble_vector(gradient, self._gradient)
        # By Euler's theorem: the volume is homogeneous of degree 3 in the nodes' positions.
        return float(gradient @ (self.field.positions - self._apex).ravel()) / 3

    def add_stiffness(self, stiffness: TangentAssembler, multiplier: float) -> None:
        self._parameters["pressure"] = multiplier
        stiffness.add_form(self.field, self._tangent)
