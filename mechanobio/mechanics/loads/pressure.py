"""A given pressure on some of a body's faces, which follows them as they move."""

from collections.abc import Mapping

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import NDArray

from mechanobio.core.arrays import Vector
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.mechanics.kinematics import deformation_gradient


class FollowerPressure:
    """`faces` pairs this rank's cells with their facets' numbers. A positive `value` pushes in."""

    def __init__(self, field: DisplacementField, faces: NDArray[np.integer]) -> None:
        self.value = 0.0
        self._field = field
        self._parameters = Parameters(field.mesh, {"pressure": 0.0, "transposed": 0.0})
        chosen = [(1, faces.astype(np.int32).ravel())]
        surface = ufl.ds(1, domain=field.mesh, subdomain_data=chosen, degree=3)
        area = ufl.cofac(deformation_gradient(field.function)) * ufl.FacetNormal(field.mesh)
        traction = self._parameters["pressure"] * area
        self._forces = compile_form(ufl.dot(traction, field.test) * surface)

        exact, transpose = (
            ufl.dot(ufl.derivative(traction, field.function, change), weight)
            for change, weight in ((field.trial, field.test), (field.test, field.trial))
        )
        share = self._parameters["transposed"]
        self._tangent = compile_form(((1 - share) * exact + share * transpose) * surface)

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        self._parameters["pressure"] = self.value
        fem.assemble_vector(forces[self._field], self._forces)

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        """It is unsymmetric where the surface has a free rim."""
        if tangent.loads:
            self._parameters["transposed"] = 0.0 if tangent.exact else 0.5
            stiffness.add_form(self._field, self._tangent)
