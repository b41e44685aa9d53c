"""The other tables of a degradation case. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from mechanobio.core.schedule import Schedule
from mechanobio.core.tables import AnySpelling, Count, Fault, NotNegative, Positive, Table, choose
from mechanobio.core.units import Extent, Number, Stress, Time, Unit
from mechanobio.models.degradation.implant import Spacing
from mechanobio.models.degradation.layer import CorrosionLayer

FARADAY = 96485.33  # C/mol
_MM_PER_DAY = 1000 * 86400  # in 1 m/s

Concentration = Annotated[float, Unit("mol/m^3")]
Diffusivity = Annotated[float, Unit("mm^2/day"), Field(gt=0, le=1e12)]


class Alloy(Table):
    concentration: Annotated[Concentration, Positive]
    saturation: Annotated[Concentration, NotNegative]

    @property
    def saturation_ratio(self) -> float:
        return self.saturation / self.concentration

    def faults(self) -> Iterator[Fault]:
        if self.saturation >= self.concentration:
            yield ("saturation",), "should be less than the alloy's concentration"


class Kinetics(Table):
    law: Annotated[str, AnySpelling]
    horizon: Extent
    layer_depth: Annotated[Number, Field(ge=0.005)] | None = None

    @property
    def layer(self) -> CorrosionLayer:
        return CorrosionLayer(self.layer_depth)

    @staticmethod
    def from_table(table: object) -> "Kinetics":
        laws: dict[str, type[Kinetics]] = {"diffusion": Diffusion, "activation": Activation}
        return choose(table, "law", laws).model_validate(table)


class Diffusion(Kinetics):
    solid_diffusivity: Diffusivity
    liquid_diffusivity: Diffusivity | None = None
    kernel_exponent: Annotated[Number, Field(gt=-1, le=10)] = 0.0
    margin: Extent | None = None

    @property
    def liquid_thickness(self) -> float:
        return self.margin or 5 * self.horizon

    def faults(self) -> Iterator[Fault]:
        if self.liquid_thickness < self.horizon:
            yield ("margin",), "should be at least the horizon"


class Activation(Kinetics):
    current_density: Annotated[float, Unit("A/m^2"), Positive]
    valence: Annotated[Number, Positive] = 2.0
    quadrature: Annotated[Literal["scaled", "plain"], AnySpelling] = "scaled"
    time_step: Annotated[Time, Positive] | None = None

    def speed(self, alloy: Alloy) -> float:
        """Faraday's law: the depth of metal that the current removes in a day."""
        return _MM_PER_DAY * self.current_density / (self.valence * FARADAY * alloy.concentration)


class Stiffness(Table):
    youngs_modulus: Annotated[Stress, Positive]
    poisson_ratio: Annotated[Number, Field(ge=0, le=0.45)]
    cells: Annotated[Count, Field(ge=100, le=2_000_000)] = 30_000


class Level(Table):
    spacing: Spacing


class Output(Schedule):
    grip: Annotated[Number, Field(ge=0, lt=0.5)] = 0.15


class Solver(Table):
    fast_path: StrictBool = True
    sink_tolerance: Annotated[Number, Field(ge=0, le=0.1)] = 1e-3
    step_tolerance: Annotated[Number, Field(ge=1e-5, le=0.05)] = 2e-3
