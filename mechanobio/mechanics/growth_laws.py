"""Growth laws: how fast skin gains area while it is stretched beyond a threshold."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field

from mechanobio.core.tables import NotNegative, Positive
from mechanobio.core.units import Number, Rate
from mechanobio.fem.symbols import Expr
from mechanobio.mechanics.law import Law


class GrowthLaw(Law):
    """Nothing grows while the elastic area stretch is at or below `threshold`."""

    threshold: Annotated[Number, Field(ge=1)]

    @abstractmethod
    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        """The rate of area growth per day, not negative. It is asked only above the threshold."""

    def trial_formula(self, inputs: Expr) -> Expr:
        return self.growth_rate(self.threshold + inputs[0], 1 + inputs[5])


class Hill(GrowthLaw):
    """Equation 6 of the skin-growth paper."""

    name = "hill"

    rate: Annotated[Rate, NotNegative]
    half_saturation: Annotated[Number, Positive]
    exponent: Annotated[Number, Positive]

    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        k, K, n = self.rate, self.half_saturation, self.exponent
        excess = elastic_stretch - self.threshold
        return k * excess**n / (K**n + excess**n)


class Linear(GrowthLaw):
    """The law of the published Abaqus model. It jumps at the threshold."""

    name = "linear"

    rate: Annotated[Rate, NotNegative]

    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        return self.rate * self.threshold * (elastic_stretch - 1)
