"""A hyperelastic solid that grows: its forces, consistent tangent and stress.

The element is the mean-dilatation hexahedron, as is Abaqus's C3D8. The material sees
F-bar = (J-bar / J)^(1/3) F, where J-bar is the cell's mean J, and the cell's mean pressure
acts on J. One constraint on volume for each cell cannot lock.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Vector
from mechanobio.core.errors import InputError
from mechanobio.core.keys import format_key
from mechanobio.core.parallel import total
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.fem.stiffness import Tangent, TangentAssembler
from mechanobio.fem.symbols import Expr, variable
from mechanobio.mechanics.growth.history import GrowthHistory, TwoStretchHistory
from mechanobio.mechanics.growth.laws import GrowthLaw, TwoStretches
from mechanobio.mechanics.kinematics import (
    AreaGrowth,
    GrowthKinematics,
    OrthotropicGrowth,
    VolumeGrowth,
    deformation_gradient,
    length,
)
from mechanobio.mechanics.materials.energies import Fibred, StrainEnergy

_DIRECTION = ("_x", "_y", "_z")
_MOST_THICKNESS_ITERATIONS = 50


class GrowingSolid:
    """The energy per reference volume is the grown volume times strain_energy(Fe).

    With a unit `normal` it is a sheet that grows in area, and with None it grows in volume.
    `prestretch` is a sheet's equibiaxial elastic area stretch as meshed, with no stress across it.
    `factors` multiply the stiffness and the law's rate of growth in each of this rank's cells.
    """

    def __init__(
        self,
        field: DisplacementField,
        material: StrainEnergy,
        law: GrowthLaw,
        normal: Expr | None,
        *,
        prestretch: float = 1.0,
        factors: tuple[Array, Array] | None = None,
    ) -> None:
        assert normal is not None or prestretch == 1, "only a sheet has a prestretch"
        self.field = field
        gauss = self.gauss = GaussPoints(field.mesh)
        values = {"_tension": 0.0, "_prestretch": float(prestretch), **material.parameters()}
        if isinstance(material, Fibred):
            values.update(zip(_DIRECTION, material.direction, strict=True))
        self._parameters = Parameters(field.mesh, values)
        self._shear_modulus = material.small_shear_modulus()

        shape, factor = gauss.volumes.shape, factors[1][:, None] if factors else 1.0
        self.history = (
            TwoStretchHistory(law, shape, prestretch, factor)
            if isinstance(law, TwoStretches)
            else GrowthHistory(law, shape, prestretch, factor)
        )
        growths, self._growths = zip(
            *(gauss.point_coefficient() for _ in self.history.variables), strict=True
        )
        J_bar, self._J_bar = gauss.cell_coefficient()
        p_bar, self._p_bar = gauss.cell_coefficient()
        thickness_stretch, self._thickness_stretch = gauss.cell_coefficient()
        stiffness, stiffnesses = gauss.cell_coefficient()
        for ones in (*self._growths, self._J_bar, self._thickness_stretch, stiffnesses):
            ones.fill(1.0)

        symbolic = material.with_symbols(self._parameters[name] for name in material.parameters())
        fibre = None
        if isinstance(symbolic, Fibred):
            fibre = self._fibre(material, normal)
            symbolic = symbolic.along(fibre)
        kinematics: GrowthKinematics = VolumeGrowth()
        if isinstance(law, TwoStretches):
            assert fibre is not None, "two stretches need a material with a direction"
            kinematics = OrthotropicGrowth(
                normal, self._parameters["_prestretch"], thickness_stretch, fibre
            )
        elif normal is not None:
            kinematics = AreaGrowth(normal, self._parameters["_prestretch"], thickness_stretch)

        self._derive(symbolic, stiffness, kinematics, J_bar, p_bar, growths)
        if prestretch != 1:
            self._solve_thickness_stretch(prestretch)
        if factors:
            stiffnesses[:] = factors[0]

    def _fibre(self, material: StrainEnergy, normal: Expr | None) -> Expr:
        """The unit fibre, in the tangent plane if this is a sheet."""
        fibre = ufl.as_vector([self._parameters[name] for name in _DIRECTION])
        if normal is None:
            return fibre
        # DOLFINx evaluates only what belongs to a mesh, which a constant normal does not.
        normals = self.gauss.compile(ufl.as_vector([*normal, *fibre]))()[..., :3]
        for key, cause in self.field.mesh.comm.allreduce(list(material.faults_on(normals))):
            raise InputError(f"{format_key(('material', *key))}: {cause}")
        fibre -= ufl.dot(fibre, normal) * normal
        return fibre / length(fibre)

    def _derive(
        self,
        material: StrainEnergy,
        stiffness: Expr,
        kinematics: GrowthKinematics,
        J_bar: Expr,
        p_bar: Expr,
        growths: Sequence[Expr],
    ) -> None:
        field, gauss = self.field, self.gauss
        F = variable(deformation_gradient(field.function))
        J = ufl.det(F)

        def response(scale: Expr) -> tuple[Expr, Expr, Expr]:
            """The energy, the pressure (positive in tension) and the stress, if F-bar = scale F."""
            to_elastic = scale * kinematics.Fg_inv(growths)
            Fe = variable(F * to_elastic, label=1)
            energy = stiffness * kinematics.grown_volume(growths) * material.strain_energy(Fe)
            # By Fe alone: if UFL differentiates through F-bar too, the tangent is half as fast.
            by_Fe = ufl.diff(energy, Fe)
            mean = ufl.inner(by_Fe, Fe) / 3
            return energy, mean / J_bar, by_Fe * to_elastic.T + (p_bar - mean / J) * ufl.cofac(F)

        # The growth update needs the cube root first, so the residual reads it as a coefficient.
        test, trial = ufl.grad(field.test), ufl.grad(field.trial)
        stored_scale, self._scale = gauss.point_coefficient()
        self._scale.fill(1.0)
        _, pressure, stress = response(stored_scale)
        self._pressure = gauss.compile(pressure)
        self._residual = compile_form(ufl.inner(stress, test) * gauss.dx)

        energy, pressure, stress = response((J_bar / J) ** (1 / 3))
        tangent = ufl.derivative(ufl.inner(stress, test) * gauss.dx, field.function, field.trial)
        damping = self._parameters["_tension"] * ufl.inner(test, trial) * gauss.dx
        self._pointwise_tangent = compile_form(tangent + damping)

        stretches = kinematics.stretches(F)
        self._dimensions = kinematics.dimensions
        self._stretches_and_J = gauss.compile(ufl.as_vector([*stretches, J]))
        self._bulk_modulus_and_normal_stress = gauss.compile(
            ufl.as_vector([ufl.diff(pressure, J_bar), kinematics.normal_stress(F, stress)])
        )

        def by_displacement(quantity: Expr) -> Expr:
            return ufl.inner(ufl.diff(quantity, F), test)

        self._volume_gradients = gauss.compile(
            ufl.as_vector([by_displacement(J), by_displacement(pressure)])
        )
        # Only output and the fallback to Newton's method need these, so they compile on first use.
        self._cauchy_stress = gauss.compile(stress * F.T / J)
        self._pressure_by_growth = gauss.compile(
            ufl.as_vector([ufl.diff(pressure, growth) for growth in growths])
        )
        forces = [ufl.diff(energy, growth) for growth in growths]
        distortions = [
            ufl.ln(stretch) - dimension / 3 * ufl.ln(J)
            for stretch, dimension, _ in zip(
                stretches, kinematics.dimensions, growths, strict=False
            )
        ]
        self._growth_gradients = gauss.compile(
            ufl.as_vector([by_displacement(each) for each in (*forces, *distortions)])
        )

    def _solve_thickness_stretch(self, prestretch: float) -> None:
        """Find each cell's thickness stretch by Newton's method, from that which keeps volume."""

        def normal_stress(thickness_stretch: Array) -> Array:
            self._thickness_stretch[:] = thickness_stretch
            self._p_bar[:] = self.gauss.mean(self._pressure())
            return self.gauss.mean(self._bulk_modulus_and_normal_stress())[:, 1]

        thickness_stretch, nudge = np.full_like(self._thickness_stretch, 1 / prestretch), 1e-7
        for _ in range(_MOST_THICKNESS_ITERATIONS):
            with np.errstate(all="ignore"):
                beside, here = (
                    normal_stress(thickness_stretch * (1 + nudge)),
                    normal_stress(thickness_stretch),
                )
                step = np.clip(nudge * here / (here - beside), -0.2, 0.2)
            if not total(self.field.mesh.comm, np.sum(~(np.abs(step) < 1e-12))):
                return
            thickness_stretch *= 1 + step
        raise InputError(f"the material cannot bear a prestretch of {prestretch:g}")

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        *stretches, J = np.moveaxis(self._stretches_and_J(), -1, 0)
        self._J_bar[:] = self.gauss.mean(J)
        with np.errstate(all="ignore"):  # an inverted cell gives NaN forces, and the step is cut
            scale = np.cbrt(self._J_bar[:, None] / J, out=self._scale)
            self.history.update_trial(
                *(each * scale**n for each, n in zip(stretches, self._dimensions, strict=True))
            )
            for growth, history in zip(self._growths, self.history.variables, strict=True):
                growth[:] = np.where(J > 0, history.growth, np.nan)
            self._p_bar[:] = self.gauss.mean(self._pressure())
        fem.assemble_vector(forces[self.field], self._residual)

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        """UFL cannot express cell averages, so the J-bar terms are added by the chain rule."""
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

    def stress_fields(self) -> dict[str, NDArray[np.float64]]:
        """In each cell, under the names that the files give them."""
        stress = self.cauchy_stress()
        deviator = stress - np.trace(stress, axis1=1, axis2=2)[:, None, None] / 3 * np.eye(3)
        return {"stress": stress, "von_mises_stress": np.sqrt(1.5 * (deviator**2).sum(axis=(1, 2)))}

    def _growth_tangent(
        self, J_gradient: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The forces that each point's growth causes, and its change with the displacements."""
        forces, distortions = np.split(self._growth_gradients(), 2, axis=2)
        forces = forces + self._pressure_by_growth()[..., None] * J_gradient[:, None, None]
        forces *= self.gauss.volumes[..., None, None]
        dilatation = (J_gradient / self._J_bar[:, None])[:, None]
        changes = [
            (history.slope * history.stretch)[..., None]
            * (distortions[:, :, index] + self._dimensions[index] / 3 * dilatation)
            for index, history in enumerate(self.history.variables)
        ]
        return np.concatenate(np.moveaxis(forces, 2, 0), axis=1), np.concatenate(changes, axis=1)
