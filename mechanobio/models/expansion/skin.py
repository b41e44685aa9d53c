"""The `[skin]` table. Lengths are in mm and stresses in MPa."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictBool

from mechanobio.core.input_files import File, LengthUnit
from mechanobio.core.tables import Fault, NotNegative, Positive, Table
from mechanobio.core.units import Extent, Length, Number
from mechanobio.geometry.mesh_table import MeshFile, Name
from mechanobio.mechanics.growth.laws import GrowthLaw
from mechanobio.mechanics.materials.energies import StrainEnergy

_OWN_KEYS = {
    "size": {"thickness", "fixed_underside_margin"},
    "surface": {"thickness", "patch", "bone"},
    "mesh": {"underside", "fixed", "regions", "bone"},
}


class SurfaceFile(Table):
    file: File
    unit: LengthUnit
    smoothing: Extent = 8.0


class RoundPatch(Table):
    centre: tuple[Length, Length, Length]
    radius: Extent


class Region(Table):
    stiffness_factor: Annotated[Number, Positive] = 1.0
    rate_factor: Annotated[Number, NotNegative] = 1.0


class Skin(Table):
    """A flat sheet from the origin with its underside at z = 0, a layer under a scan, or a mesh."""

    size: tuple[Extent, Extent] | None = None
    surface: SurfaceFile | None = None
    mesh: MeshFile | None = None
    thickness: Extent | None = None
    fixed_underside_margin: Annotated[Length, NotNegative] = 0.0
    patch: RoundPatch | None = None
    bone: StrictBool | None = None
    underside: Name | None = None
    fixed: tuple[Name, ...] | None = None
    regions: dict[str, Region] = Field(default_factory=dict)
    prestretch: Annotated[Number, Field(ge=1, le=3)] = 1.0
    material: Annotated[StrainEnergy, BeforeValidator(StrainEnergy.from_table)]
    growth: Annotated[GrowthLaw, BeforeValidator(GrowthLaw.from_table)]

    def faults(self) -> Iterator[Fault]:
        given = [key for key in _OWN_KEYS if getattr(self, key)]
        if len(given) != 1:
            cause = "give only one of size, surface and mesh"
            yield (
                ((given[1],), cause)
                if given
                else (("size",), "missing; give it, a surface or a mesh")
            )
            return
        for key in sorted(set.union(*_OWN_KEYS.values()) - _OWN_KEYS[given[0]]):
            if getattr(self, key):
                yield (key,), f"is not for a skin that is given by its {given[0]}"
        if not (self.thickness or self.mesh):
            yield ("thickness",), "missing"
        if self.size and 2 * self.fixed_underside_margin >= min(self.size):
            yield ("fixed_underside_margin",), "leaves none of the underside free"
