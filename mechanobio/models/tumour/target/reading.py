"""An observation of either kind, and what is asked of both."""

from collections.abc import Sequence
from pathlib import Path

from mechanobio.core.errors import InputError
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target.settings import Target

_IMAGES = (".tif", ".tiff", ".qptiff", ".btf", ".png", ".jpg", ".jpeg")


def read_cells(path: Path, target: Target, wanted: Sequence[str]) -> tuple[Cells, list[str]]:
    """The cells, and notes on how they were read. `wanted` has cell types and "pdl1"."""
    path = path.expanduser()
    names = dict.fromkeys("tumour" if name == "pdl1" else name for name in wanted)
    types: list[CellType] = [CELL_TYPES[CELL_TYPES.index(name)] for name in names]
    notes: list[str] = []
    try:
        if path.suffix.lower() in _IMAGES:
            from mechanobio.models.tumour.target.fluorescence import cells_in_image

            cells = cells_in_image(path, target, types, "pdl1" in wanted, notes)
        else:
            from mechanobio.models.tumour.target.cell_table import cells_in_table

            cells = cells_in_table(path, target, types, "pdl1" in wanted, notes)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None

    for name in CELL_TYPES:
        present = cells.of_type(name).any()
        if name in types and not present:
            notes.append(f"No cell is {name}, so that channel is empty.")
        elif present and name not in types:
            notes.append(f"The {name} cells are in no channel of this case's image.")
    return cells, notes
