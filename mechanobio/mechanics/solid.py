"""A hyperelastic solid that grows in area: its forces, consistent tangent and stress.

The element is the mean-dilatation hexahedron, as is Abaqus's C3D8. The material sees
F-bar = (J-bar / J)^(1/3) F, where J-bar is the cell's mean J, and the cell's mean pressure
acts on J. One constraint on volume for each cell cannot lock.
"""

from collections.abc import Mapping

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import NDArray

from mechanobio.fem.field import Field
from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.fem.stiffness import Stiffness, Tangent
from mechanobio.fem.symbols import Expr, variable
from mechanobio.fem.system import Vector
from mechanobio.mechanics.energies import StrainEnergy
from mechanobio.mechanics.growth_history import GrowthHistory
from mechanobio.mechanics.growth_laws import GrowthLaw
from mechanobio.mechanics.kinematics import area_stretch, deformation_gradient, elastic_part


class GrowingSolid:
    """The energy per reference volume is growth * strain_energy(Fe)."""

    def __init__(self, field: Field, material: StrainEnergy, law: GrowthLaw, normal: Expr) -> None:
        self.field = field
        gauss = self.gauss = GaussPoints(field.mesh)
        self._parameters = Parameters(field.mesh, {"_tension": 0.0, **material.parameters()})
        symbols = [self._parameters[name] for name in material.parameters()]
        strain_energy = material.with_symbols(symbols).strain_energy
        self._shear_modulus = material.small_shear_modulus()

        growth, self._growth = gauss.point_coefficient()
        J_bar, self._J_bar = gauss.cell_coefficient()
        p_bar, self._p_bar = gauss.cell_coefficient()
        F = variable(deformation_gradient(field.function))
        F_bar = (J_bar / ufl.det(F)) ** (1 / 3) * F
        energy = growth * strain_energy(elastic_part(F_bar, growth, normal))
        pressure = ufl.diff(energy, J_bar)  # positive in tension
        stress = ufl.diff(energy, F) + p_bar * ufl.cofac(F)

        test, trial = ufl.grad(field.test), ufl.grad(field.trial)
        residual = ufl.inner(stress, test) * gauss.dx
        damping = self._parameters["_tension"] * ufl.inner(test, trial) * gauss.dx
        self._residual = compile_form(residual)
        self._pointwise_tangent = compile_form(
            ufl.derivative(residual, field.function, field.trial) + damping
        )

        stretch, J = area_stretch(F, normal), ufl.det(F)
        across = ufl.cofac(F) * normal
        self._stretch_and_J = gauss.compile(ufl.as_vector([stretch, J]))
        self._pressure = gauss.compile(pressure)
        self._bulk_modulus_and_normal_stress = gauss.compile(
            ufl.as_vector(
                [ufl.diff(pressure, J_bar), ufl.dot(across, stress * normal) / stretch**2]
            )
        )

        def by_displacement(quantity: Expr) -> Expr:
            return ufl.inner(ufl.diff(quantity, F), test)

        self._volume_gradients = gauss.compile(
            ufl.as_vector([by_displacement(J), by_displacement(pressure)])
        )
        # Only output and the fallback to Newton's method need these, so they compile on first use.
        self._cauchy_stress = gauss.compile(stress * F.T / J)
        self._pressure_by_growth = gauss.compile(ufl.diff(pressure, growth))
        self._growth_gradients = gauss.compile(
            ufl.as_vector(
                [
                    by_displacement(ufl.diff(energy, growth)),
                    by_displacement(ufl.ln(stretch) - 2 / 3 * ufl.ln(J)),
                ]
            )
        )
        self.history = GrowthHistory(law, self._growth.shape)

    def add_forces(self, forces: Mapping[Field, Vector]) -> None:
        stretch, J = np.moveaxis(self._stretch_and_J(), -1, 0)
        self._J_bar[:] = self.gauss.mean(J)
        with np.errstate(all="ignore"):  # an inverted cell gives NaN forces, and the step is cut
            self.history.respond(stretch * np.cbrt(self._J_bar[:, None] / J) ** 2)
            self._growth[:] = np.where(J > 0, self.history.growth, np.nan)
            self._p_bar[:] = self.gauss.mean(self._pressure())
        fem.assemble_vector(forces[self.field], self._residual)

    def add_stiffness(self, stiffness: Stiffness, tangent: Tangent) -> None:
        """A form has no words for a cell's mean, so J-bar and p-bar enter by the chain rule."""
        bulk_modulus, normal_stress = self.gauss.mean(self._bulk_modulus_and_normal_stress()).T
        J_gradient, coupling = np.moveaxis(self.gauss.mean(self._volume_gradients()), 1, 0)
        p_gradient = coupling + bulk_modulus[:, None] * J_gradient
        forces = np.stack([J_gradient, coupling], axis=1) * self.gauss.cell_volumes[:, None, None]
        changes = np.stack([p_gradient, J_gradient], axis=1)

        p_bar = self._p_bar.copy()
        if not tangent.exact:
            # Thin tissue carries little stress across its thickness. What an iterate has is its
            # error, and would make the matrix indefinite.
            self._p_bar -= normal_stress
        self._parameters["_tension"] = tangent.damping * self._shear_modulus
        stiffness.add_form(self.field, self._pointwise_tangent)
        self._p_bar[:] = p_bar

        stiffness.add_cell_products(self.field, forces, changes)
        if tangent.exact:
            stiffness.add_cell_products(self.field, *self._growth_tangent(J_gradient))

    def cauchy_stress(self) -> NDArray[np.float64]:
        """The mean in each cell, in MPa."""
        return self.gauss.mean(self._cauchy_stress())

    def _growth_tangent(
        self, J_gradient: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The forces that each point's growth causes, and its change with the displacements."""
        forces, distortion = np.moveaxis(self._growth_gradients(), 2, 0)
        forces = forces + self._pressure_by_growth()[..., None] * J_gradient[:, None]
        relative_stretch = distortion + 2 / 3 * (J_gradient / self._J_bar[:, None])[:, None]
        changes = (self.history.slope * self.history.stretch)[..., None] * relative_stretch
        return forces * self.gauss.volumes[..., None], changes
