"""The wall of a balloon: an incompressible neo-Hookean membrane."""

from collections.abc import Mapping

import ufl
from dolfinx import fem

from mechanobio.core.arrays import Vector
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.mechanics.kinematics import area_stretch, deformation_gradient


class Membrane:
    """A surface in plane stress. Its cells' nodes go round so that `normal` points outward."""

    def __init__(self, field: DisplacementField, shear_modulus: float, thickness: float) -> None:
        self.field = field
        self.dx = ufl.dx(domain=field.mesh, degree=3)
        tangents = ufl.Jacobian(field.mesh)
        outward = ufl.cross(tangents[:, 0], tangents[:, 1])
        self.normal = outward / ufl.sqrt(ufl.inner(outward, outward))
        self._parameters = Parameters(
            field.mesh, {"modulus": shear_modulus * thickness, "damping": 0.0}
        )

        F = deformation_gradient(field.function)
        # F leaves the normal as it is, whereas the wall thins by the area stretch.
        I1 = ufl.inner(F, F) - 1 + area_stretch(F, self.normal) ** -2
        energy = self._parameters["modulus"] / 2 * (I1 - 3) * self.dx
        residual = ufl.derivative(energy, field.function, field.test)
        tension = self._parameters["damping"] * self._parameters["modulus"]
        damping = tension * ufl.inner(ufl.grad(field.test), ufl.grad(field.trial)) * self.dx
        self._residual = compile_form(residual)
        self._tangent = compile_form(
            ufl.derivative(residual, field.function, field.trial) + damping
        )

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        fem.assemble_vector(forces[self.field], self._residual)

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        self._parameters["damping"] = tangent.damping
        stiffness.add_form(self.field, self._tangent)
