"""Strain energies. Stresses and tangents are derived from them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from math import hypot, isclose, radians, sin
from typing import Annotated, Literal, Self

import numpy as np
import ufl
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field

from mechanobio.core.tables import AnySpelling, Fault, NotNegative, Positive
from mechanobio.core.units import Number, Stress
from mechanobio.fem.symbols import Expr, scalar
from mechanobio.mechanics.materials.law import Law

# A strain and its opposite, large enough to tighten a fibre that lies in any direction.
_TRIAL_STRAIN = np.array([[0.21, 0.17, 0.06], [0.11, -0.09, 0.14], [0.08, 0.12, -0.13]])
_TRIAL_DEFORMATIONS = (np.eye(3) + _TRIAL_STRAIN, np.eye(3) - _TRIAL_STRAIN)
_LEAST_ANGLE = 5  # degrees from the normal; nearer, a projected fibre turns wildly between cells


class StrainEnergy(Law):
    """A hyperelastic material."""

    @abstractmethod
    def strain_energy(self, Fe: Expr) -> Expr:
        """The energy per grown volume, in MPa, of the elastic deformation gradient `Fe`."""

    def trial_formula(self, inputs: Expr) -> Expr:
        strain = ufl.as_matrix([[inputs[3 * i + j] for j in range(3)] for i in range(3)])
        return self.strain_energy(ufl.Identity(3) + strain) - self.strain_energy(
            ufl.as_matrix(np.eye(3).tolist())
        )

    def energy_at(self, Fe: NDArray[np.float64]) -> float:
        return float(scalar(self.strain_energy(ufl.as_matrix(Fe.tolist())))(()))

    def small_shear_modulus(self) -> float:
        shear, unstrained = 1e-3, np.eye(3)
        sheared = unstrained + shear * np.outer([1, 0, 0], [0, 1, 0])
        return 2 * (self.energy_at(sheared) - self.energy_at(unstrained)) / shear**2

    def softening_near(self, Je: float) -> str | None:
        """In words, if its tension falls as it swells a little beyond this elastic volume ratio."""
        volumes = Je * np.array([1.1, 1.15, 1.2])
        try:
            energies = [self.energy_at(np.cbrt(volume) * np.eye(3)) for volume in volumes]
        except (ArithmeticError, ValueError):
            return None
        if np.diff(energies, 2).item() >= 0:
            return None
        return (
            f"the material has swollen to Je = {Je:.2g}, where its strain energy softens: "
            "it bears less tension as it swells further."
        )

    def faults_on(self, normals: ArrayLike) -> Iterator[Fault]:
        """What is wrong with it in a sheet that has these unit normals."""
        return iter(())

    @cached_property
    def mirror_axes(self) -> set[int]:
        """Along which of x and y it is its own mirror image. Oblique fibres leave neither."""
        return self._mirrors()

    def _mirrors(self) -> set[int]:
        mirrors = {0: np.diag([-1, 1, 1]), 1: np.diag([1, -1, 1])}
        try:
            trials = [(Fe, self.energy_at(Fe)) for Fe in _TRIAL_DEFORMATIONS]
            return {
                axis
                for axis, Q in mirrors.items()
                if all(isclose(self.energy_at(Q @ Fe @ Q), energy) for Fe, energy in trials)
            }
        except (ArithmeticError, ValueError):  # beyond what the material can bear
            return set()


class NeoHookean(StrainEnergy):
    """Equation 7 of the skin-growth paper, or with Simo and Taylor's convex volumetric term."""

    name = "neo-hookean"

    shear_modulus: Annotated[Stress, Positive]
    lame_lambda: Annotated[Stress, NotNegative] | None = None
    poisson_ratio: Annotated[Number, Field(ge=0, lt=0.5)] | None = None
    volumetric: Annotated[Literal["logarithmic", "convex"], AnySpelling] = "logarithmic"

    def strain_energy(self, Fe: Expr) -> Expr:
        mu, lam = self.shear_modulus, self.first_lame_parameter()
        I1 = ufl.inner(Fe, Fe)
        Je = ufl.det(Fe)
        ln_Je = ufl.ln(Je)
        U = ln_Je**2 if self.volumetric == "logarithmic" else (Je**2 - 1) / 2 - ln_Je
        return mu / 2 * (I1 - 3 - 2 * ln_Je) + lam / 2 * U

    def softening_near(self, Je: float) -> str | None:
        softening = super().softening_near(Je)
        if softening and self.volumetric == "logarithmic":
            softening += (
                " The paper's volumetric term, ln(Je)^2, does so beyond Je = e. "
                'Give the material volumetric = "convex".'
            )
        return softening

    def first_lame_parameter(self) -> Expr:
        if self.poisson_ratio is None:
            return self.lame_lambda
        return 2 * self.shear_modulus * self.poisson_ratio / (1 - 2 * self.poisson_ratio)

    def faults(self) -> Iterator[Fault]:
        if self.lame_lambda is None and self.poisson_ratio is None:
            yield ("poisson_ratio",), "missing; give it or lame_lambda"
        if self.lame_lambda is not None and self.poisson_ratio is not None:
            yield ("lame_lambda",), "give it or poisson_ratio, not both"


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not any(vector):
        raise ValueError("should not be zero")
    return tuple(component / hypot(*vector) for component in vector)


class Fibred(StrainEnergy):
    """A sheet projects `direction` onto its tangent plane at each point."""

    direction: Annotated[tuple[Number, Number, Number], AfterValidator(_unit)]

    def along(self, fibre: Expr) -> Self:
        """A copy with this unit vector, of numbers or symbols, for its direction."""
        return self.model_copy(update={"direction": tuple(fibre)})

    def small_shear_modulus(self) -> float:
        """That of the matrix, in a shear that leaves the fibres alone."""
        return StrainEnergy.small_shear_modulus(self.along((0.0, 0.0, 1.0)))

    @cached_property
    def mirror_axes(self) -> set[int]:
        """In a flat sheet. Growth may follow the fibres even where they add no stiffness."""
        x, y, _ = self.direction
        if bool(x) == bool(y):
            return set()
        return self.along((float(bool(x)), float(bool(y)), 0.0))._mirrors()

    def faults_on(self, normals: ArrayLike) -> Iterator[Fault]:
        sines = np.linalg.norm(np.cross(np.asarray(normals), np.array(self.direction)), axis=-1)
        if (sines < sin(radians(_LEAST_ANGLE))).any():
            cause = f"comes within {_LEAST_ANGLE} degrees of the skin's normal"
            yield ("direction",), f"{cause}; fibres have to lie in the skin"


class FibreReinforced(Fibred):
    """The energy of Gasser, Ogden and Holzapfel. The fibres bear no compression."""

    name = "fibre-reinforced"

    shear_modulus: Annotated[Stress, Positive]
    bulk_modulus: Annotated[Stress, Positive]
    k1: Annotated[Stress, NotNegative]
    k2: Annotated[Number, Positive]
    dispersion: Annotated[Number, Field(ge=0, le=1 / 3)]

    def strain_energy(self, Fe: Expr) -> Expr:
        mu, K, k1, k2 = self.shear_modulus, self.bulk_modulus, self.k1, self.k2
        kappa, fibre = self.dispersion, Fe * ufl.as_vector(self.direction)
        Je = ufl.det(Fe)
        I1, I4 = Je ** (-2 / 3) * ufl.inner(Fe, Fe), Je ** (-2 / 3) * ufl.inner(fibre, fibre)
        E = ufl.max_value(0, kappa * (I1 - 3) + (1 - 3 * kappa) * (I4 - 1))
        return (
            mu / 2 * (I1 - 3)
            + K / 2 * ((Je**2 - 1) / 2 - ufl.ln(Je))
            + k1 / (2 * k2) * (ufl.exp(k2 * E**2) - 1)
        )
