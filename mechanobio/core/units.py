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
_UNIT = re.compile(r"(?:1 ?/)?(?:(?:H2O|[^\W\d]|[ %/*·⁻()°])(?:(?:\^|\*\*) ?-?\d(?:\.\d)?)?){0,60}")
_LONGEST_QUANTITY = 100
_SPELLINGS = {  # that people write, and pint does not read
    r"^(/|per )": "1/",
    r"(?<=[^\W\d])(-?\d)\b(?!\.)": r"^\1",
    r"\b(vol|wt|mass)\.? ?%": "%",
    r"\bwks?\b": "week",
    r"\b(y|yrs)\b": "year",
    r"\bhrs\b": "hour",
    r"\bcm H2O": "cmH2O",
    r"\bmm Hg": "mmHg",
    r"\\xb5": "u",  # µ, in a file that is not UTF-8
}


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


def is_unit(written: str) -> bool:
    try:
        _parsed(written)
    except ValueError:
        return False
    return True


def unit_of(quantity: object) -> str:
    """The unit of a written quantity, which is empty for a number."""
    match = _QUANTITY.fullmatch(str(quantity)[:_LONGEST_QUANTITY])
    return match[2] if match else ""


@cache
def _factor(written: str, symbol: str) -> float:
    import pint

    registry, unit = _registry(), _parsed(written)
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


def _parsed(written: str) -> Any:
    unknown = ValueError(f"{written!r} is not a known unit (units are case-sensitive)")
    if not _UNIT.fullmatch(spelled := _for_pint(written)):
        raise unknown
    try:
        return _registry().parse_units(spelled)
    except Exception as error:  # pint's parser lets tokenizer and arithmetic errors through
        raise unknown from error


@cache
def _registry() -> "pint.UnitRegistry[float]":
    """Not the application's, in which a script could give a unit another meaning."""
    import pint

    return pint.UnitRegistry()


def _for_pint(unit: str) -> str:
    unit = " ".join(unit.split())
    for written, spelled in _SPELLINGS.items():
        unit = re.sub(written, spelled, unit)
    return unit


Number = Annotated[float, Unit("")]
Length = Annotated[float, Unit("mm")]
Extent = Annotated[Length, Field(gt=0)]
Volume = Annotated[float, Unit("mm^3")]
Stress = Annotated[float, Unit("MPa")]
Time = Annotated[float, Unit("day")]
Rate = Annotated[float, Unit("/ day")]
