"""A case's `[target]`: what an observation's file does not say about itself."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from mechanobio.core.input_files import LengthUnit
from mechanobio.core.tables import Fault, OneOrMore, Table
from mechanobio.core.text import plain_word
from mechanobio.core.units import Unit
from mechanobio.models.tumour.cells import CellType


def _our_spelling(value: object) -> object:
    word = plain_word(value)
    return word.replace("-", "_").replace("tumor", "tumour") if isinstance(word, str) else word


_Spelled = BeforeValidator(_our_spelling)
_Name = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
_Micrometres = Annotated[float, Unit("um")]


class Target(Table):
    pixel_size: Annotated[_Micrometres, Field(ge=0.01, le=50)] | None = None
    cell_type: Annotated[CellType, _Spelled] | None = None
    field: _Name | None = None

    length_unit: LengthUnit | None = None
    x_column: _Name | None = None
    y_column: _Name | None = None
    phenotype_column: Annotated[tuple[_Name, ...], OneOrMore] | None = None
    depth: tuple[_Micrometres, _Micrometres] | None = None
    pdl1_column: _Name | None = None
    field_column: _Name | None = None
    phenotypes: dict[_Name, Annotated[Literal[CellType, "ignore"], _Spelled]] = Field({})

    channels: dict[Annotated[Literal[CellType, "pdl1"], _Spelled], _Name] = Field({})
    cell_diameter: Annotated[_Micrometres, Field(ge=2, le=100)] | None = None

    def faults(self) -> Iterator[Fault]:
        if self.cell_type and (self.phenotypes or self.phenotype_column):
            yield ("cell_type",), "is for all cells, so it cannot go with keys for phenotypes"
        if self.x_column and self.x_column == self.y_column:
            yield ("y_column",), "is the same as x_column"
