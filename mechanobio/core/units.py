"""Quantities in case files. They become plain floats here, in millimetres, newtons and days."""

import math
import re
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import core_schema

if TYPE_CHECKING:
    import pint

_QUANTITY = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(.*?)\s*", re.DOTALL)
# Digits may appear only as short exponents: pint would evaluate any arithmetic that it is given.
_UNIT = re.compile(r"(?:1 ?/)?(?:(?:[^\W\d]|[ %/*·⁻()°])(?:(?:\^|\*\*) ?-?\d(?:\.\d)?)?){0,60}")
_LONGEST_QUANTITY = 100


@dataclass(frozen=True)
class Unit:
    """Marks a float that is written with a unit, and is converted to `symbol` when read."""

    symbol: str

    def convert(self, value: object) -> float:
        """The magnitude of a written quantity in this unit."""
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise ValueError(f"expected {self._example(1)}, not {value!r}")
        written = str(value).replace("\N{MINUS SIGN}", "-")
        match = _QUANTITY.fullmatch(written) if len(written) <= _LONGEST_QUANTITY else None
        if not match:
            raise ValueError(f"expected {self._example(1)}, not {value!r}")
        number, unit = match.groups()
        if re.match(r",\d", unit):
            raise ValueError(f"the comma in {value!r} is ambiguous; write decimals with a point")
        if self.symbol and not unit:
            raise ValueError(f"{value!r} needs a unit: write {self._example(number)}")
        magnitude = float(number) * (1 if unit == self.symbol else _factor(unit, self.symbol))
        if not math.isfinite(magnitude):
            raise ValueError(f"{value!r} is too large")
        # Conversion factors are inexact, and "168 hour" has to be the same time as "7 day".
        return float(f"{magnitude:.14g}")

    def _example(self, number: object) -> str:
        return f'a quantity such as "{number} {self.symbol}"' if self.symbol else "a number"

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self.convert, handler(source))


def unit_of(quantity: object) -> str:
    """The unit of a written quantity, which is empty for a number."""
    match = _QUANTITY.fullmatch(str(quantity)[:_LONGEST_QUANTITY])
    return match[2] if match else ""


@cache
def _factor(written: str, symbol: str) -> float:
    import pint

    spelled = _for_pint(written)
    unknown = ValueError(f"{written!r} is not a known unit (units are case-sensitive)")
    if not _UNIT.fullmatch(spelled):
        raise unknown
    registry = _registry()
    try:
        unit = registry.parse_units(spelled)
    except Exception as error:  # pint's parser lets tokenizer and arithmetic errors through
        raise unknown from error
    try:
        zero, factor = (registry.Quantity(x, unit).m_as(_for_pint(symbol)) for x in (0.0, 1.0))
    except (pint.PintError, OverflowError) as error:
        wanted = f"does not convert to {symbol}" if symbol else "is a unit, but this is a number"
        raise ValueError(f"{written!r} {wanted}") from error
    # Pint counts angles as numbers, so it would take 1 rad/s for 1 Hz.
    angular = [
        "radian" in str(registry.get_root_units(each)[1]) for each in (unit, _for_pint(symbol))
    ]
    if zero or angular[0] != angular[1]:
        raise ValueError(
            f"{written!r} is no multiple of {symbol or 'a number'}; convert it yourself"
        )
    return float(factor)


@cache
def _registry() -> "pint.UnitRegistry[float]":
    """Not the application's, in which a script could give a unit another meaning."""
    import pint

    return pint.UnitRegistry()


def _for_pint(unit: str) -> str:
    """People write "/ day", "per day" and "cm3", which pint does not read."""
    unit = re.sub(r"^(/|per )", "1/", " ".join(unit.split()))
    return re.sub(r"(?<=m)([23])\b", r"^\1", unit)


Number = Annotated[float, Unit("")]
Length = Annotated[float, Unit("mm")]
Extent = Annotated[Length, Field(gt=0)]
Volume = Annotated[float, Unit("mm^3")]
Stress = Annotated[float, Unit("MPa")]
Time = Annotated[float, Unit("day")]
Rate = Annotated[float, Unit("/ day")]
