"""A list of cells, as a simulation ends with it or a microscope sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.errors import InputError
from mechanobio.core.results import open_result
from mechanobio.models.tumour.agents import T_RADIUS, TUMOUR_RADIUS

CellType = Literal["tumour", "dead_tumour", "active_t", "suppressed_t"]
CELL_TYPES: tuple[CellType, ...] = get_args(CellType)
RADII = np.array([T_RADIUS if name.endswith("_t") else TUMOUR_RADIUS for name in CELL_TYPES])


@dataclass(frozen=True)
class Cells:
    positions: NDArray[np.float64]
    """A row of x and y for each cell, in µm."""
    types: NDArray[np.int8]
    """Indices into `CELL_TYPES`."""
    pdl1: NDArray[np.float64]
    """On any scale from 0. Only that of living tumour cells is used."""

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.types, minlength=len(CELL_TYPES))

    def of_type(self, name: CellType) -> NDArray[np.bool_]:
        return self.types == CELL_TYPES.index(name)


def stored_cells(path: Path) -> Cells:
    """The final cells of a run that was written."""
    result = open_result(path)
    if result.attrs.get("model") != "tumour":
        raise InputError(f"{path}: is not the result of a tumour run")
    positions = np.column_stack([result["x"], result["y"]])
    return Cells(positions, result["type"].values, result["pdl1"].values)
