"""Growth laws: how fast tissue grows while it is stretched beyond a threshold."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, ValidationInfo

from mechanobio.core.tables import Fault, NotNegative, Positive, invalid
from mechanobio.core.units import Number, Rate
from mechanobio.fem.symbols import Expr
from mechanobio.mechanics.materials.energies import Fibred, StrainEnergy
from mechanobio.mechanics.materials.law import Law


class GrowthLaw(Law):
    """Nothing grows while the elastic stretch is at or below `threshold`.

    The stretch and the growth are both of an area, of a length or of a volume.
    """

    threshold: Annotated[Number, Field(ge=1)]

    @classmethod
    def from_table(cls, table: object, info: ValidationInfo) -> Law:
        """One law, or two as `along` and `across`, which have to suit the `material` before it."""
        keys = set(table) if isinstance(table, Mapping) else set()
        if "law" in keys or not keys & {"along", "across"}:
            return super().from_table(table, info)
        laws = TwoStretches.model_validate(table, context=info.context)
        material = (info.data or {}).get("material")
        if material and (faults := list(laws.faults_with(material))):
            raise invalid(faults)
        return laws

    @abstractmethod
    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        """The rate of growth per day, not negative. It is asked only above the threshold."""

    def trial_formula(self, inputs: Expr) -> Expr:
        return self.growth_rate(self.threshold + inputs[0], 1 + inputs[5])


class HillGrowth(GrowthLaw):
    """Equation 6 of the skin-growth paper."""

    name = "hill"

    rate: Annotated[Rate, NotNegative]
    half_saturation: Annotated[Number, Positive]
    exponent: Annotated[Number, Positive]

    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        k, K, n = self.rate, self.half_saturation, self.exponent
        excess = elastic_stretch - self.threshold
        return k * excess**n / (K**n + excess**n)


class LinearGrowth(GrowthLaw):
    """The law of the published Abaqus model. It jumps at the threshold."""

    name = "linear"

    rate: Annotated[Rate, NotNegative]

    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        return self.rate * self.threshold * (elastic_stretch - 1)


def _one_law(table: object, info: ValidationInfo) -> object:
    return (
        table
        if isinstance(table, GrowthLaw)
        else super(GrowthLaw, GrowthLaw).from_table(table, info)
    )


class TwoStretches(GrowthLaw):
    """In place of one law: skin grows in length along its fibres and across them, by a law each."""

    threshold: ClassVar[None] = None  # type: ignore[assignment, misc]

    along: Annotated[GrowthLaw, BeforeValidator(_one_law)]
    across: Annotated[GrowthLaw, BeforeValidator(_one_law)]

    def growth_rate(self, elastic_stretch: Expr, growth: Expr) -> Expr:
        raise TypeError("an area stretch does not settle the rate; ask `along` and `across`")

    def faults_with(self, material: StrainEnergy) -> Iterator[Fault]:
        if not isinstance(material, Fibred):
            cause = "needs a material with a direction, such as fibre-reinforced"
            yield ("along",), f"{cause}; or give one law, for the area"
