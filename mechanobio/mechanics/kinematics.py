"""The multiplicative split F = Fe Fg, for growth in area, along two directions, or in volume."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import ufl

from mechanobio.fem.symbols import Expr


def deformation_gradient(displacement: Expr) -> Expr:
    return ufl.Identity(3) + ufl.grad(displacement)


def area_stretch(F: Expr, N: Expr) -> Expr:
    """The area change of a surface with normal N: |cof(F) N|."""
    return length(ufl.cofac(F) * N)


def length(vector: Expr) -> Expr:
    return ufl.sqrt(ufl.inner(vector, vector))


class GrowthKinematics(ABC):
    """The form of the growth tensor Fg, in one or more growth variables."""

    dimensions: ClassVar[tuple[int, ...]]
    """For each of `stretches`: 1 if it is of a length, 2 of an area and 3 of a volume."""

    @abstractmethod
    def stretches(self, F: Expr) -> list[Expr]:
        """The stretch that drives each growth variable, and then any that is only recorded."""

    @abstractmethod
    def Fg_inv(self, growths: Sequence[Expr]) -> Expr:
        """The inverse of the growth tensor."""

    @abstractmethod
    def grown_volume(self, growths: Sequence[Expr]) -> Expr:
        """det Fg: the stress-free volume for each unit of reference volume."""

    @abstractmethod
    def normal_stress(self, F: Expr, P: Expr) -> Expr:
        """The part of the first Piola-Kirchhoff stress P that acts across a sheet, as Cauchy's."""


class VolumeGrowth(GrowthKinematics):
    """Fg = growth^(1/3) I."""

    dimensions = (3,)

    def stretches(self, F: Expr) -> list[Expr]:
        return [ufl.det(F)]

    def Fg_inv(self, growths: Sequence[Expr]) -> Expr:
        return growths[0] ** (-1 / 3) * ufl.Identity(3)

    def grown_volume(self, growths: Sequence[Expr]) -> Expr:
        return growths[0]

    def normal_stress(self, F: Expr, P: Expr) -> Expr:
        return 0


@dataclass(frozen=True, eq=False)
class AreaGrowth(GrowthKinematics):
    """Fg = sqrt(growth) (I - N N) + N N, which is equation 2 of the skin-growth paper.

    As meshed, the sheet already has an elastic area stretch and thickness stretch.
    """

    dimensions: ClassVar[tuple[int, ...]] = (2,)

    normal: Expr
    prestretch: Expr
    thickness_stretch: Expr

    def stretches(self, F: Expr) -> list[Expr]:
        return [area_stretch(F, self.normal)]

    def Fg_inv(self, growths: Sequence[Expr]) -> Expr:
        NN = ufl.outer(self.normal, self.normal)
        in_plane = ufl.sqrt(self.prestretch / growths[0])
        return in_plane * (ufl.Identity(3) - NN) + self.thickness_stretch * NN

    def grown_volume(self, growths: Sequence[Expr]) -> Expr:
        return ufl.product(growths) / (self.prestretch * self.thickness_stretch)

    def normal_stress(self, F: Expr, P: Expr) -> Expr:
        across = ufl.cofac(F) * self.normal
        return ufl.dot(across, P * self.normal) / ufl.inner(across, across)


@dataclass(frozen=True, eq=False)
class OrthotropicGrowth(AreaGrowth):
    """Fg = along a a + across s s + N N, for a unit fibre a in the sheet and s = N x a."""

    dimensions = (1, 1, 2)

    fibre: Expr

    @property
    def _axes(self) -> tuple[Expr, Expr]:
        return self.fibre, ufl.cross(self.normal, self.fibre)

    def stretches(self, F: Expr) -> list[Expr]:
        return [*(length(F * axis) for axis in self._axes), *super().stretches(F)]

    def Fg_inv(self, growths: Sequence[Expr]) -> Expr:
        inverse = self.thickness_stretch * ufl.outer(self.normal, self.normal)
        for axis, growth in zip(self._axes, growths, strict=True):
            inverse += ufl.sqrt(self.prestretch) / growth * ufl.outer(axis, axis)
        return inverse
