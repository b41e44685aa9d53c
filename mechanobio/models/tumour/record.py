"""What a run returns, and its cells read back."""

from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.results import label, open_result
from mechanobio.models.tumour.cells import CELL_TYPES, Cells
from mechanobio.models.tumour.image import simplified
from mechanobio.models.tumour.model import TumourModel

_LABELS = {
    "time": ("day", "time"),
    "count": ("1", "number of cells"),
    "mean_pdl1": ("1", "mean PD-L1 of the living tumour cells"),
    "radius": ("um", "radius of a disc with the tumour's radius of gyration"),
    "image": ("1", "simplified image of the final cells"),
    "x": ("um", "each final cell's x"),
    "y": ("um", "each final cell's y"),
    "type": ("1", "each final cell's index into cell_type"),
    "pdl1": ("1", "each final cell's PD-L1"),
}


def dataset(case: TumourModel, rows: list[list[float]], cells: Cells) -> xr.Dataset:
    """From the `measures` at each output time that was reached, and the final cells."""
    table = np.reshape(rows, (-1, len(CELL_TYPES) + 2))
    variables = {
        "count": (("time", "cell_type"), table[:, :-2].astype(int)),
        "mean_pdl1": ("time", table[:, -2]),
        "radius": ("time", table[:, -1]),
        "image": simplified(cells, case.image, case.channels),
        **{axis: ("cell", values) for axis, values in zip("xy", cells.positions.T, strict=True)},
        "type": ("cell", cells.types),
        "pdl1": ("cell", cells.pdl1),
    }
    coordinates = {"time": list(case.output.times[: len(rows)]), "cell_type": list(CELL_TYPES)}
    return label(xr.Dataset(variables, coordinates), _LABELS)


def measures(cells: Cells) -> list[float]:
    living = cells.of_type("tumour")
    tumour = cells.positions[living | cells.of_type("dead_tumour")]
    return [
        *cells.counts(),
        cells.pdl1[living].mean() if living.any() else 0,
        np.sqrt(2 * tumour.var(axis=0).sum()) if len(tumour) else 0,
    ]


def stored_cells(path: Path) -> Cells:
    """The final cells of a run that was written."""
    result = open_result(path)
    if result.attrs.get("model") != "tumour":
        raise InputError(f"{path}: is not the result of a tumour run")
    positions = np.column_stack([result["x"], result["y"]])
    return Cells(positions, result["type"].values, result["pdl1"].values)
