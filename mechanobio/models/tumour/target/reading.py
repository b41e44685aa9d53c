"""An observation of either kind."""

from collections.abc import Sequence
from pathlib import Path

from mechanobio.core.reading import errors_named_after
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target.settings import Target

_IMAGES = (".tif", ".tiff", ".qptiff", ".btf", ".png", ".jpg", ".jpeg")


def read_cells(path: Path, target: Target, wanted: Sequence[str]) -> tuple[Cells, str]:
    """The cells, and what was taken and left. `wanted` has cell types and "pdl1"."""
    names = dict.fromkeys("tumour" if name == "pdl1" else name for name in wanted)
    types: list[CellType] = [CELL_TYPES[CELL_TYPES.index(name)] for name in names]
    if path.suffix.lower() in _IMAGES:
        from mechanobio.models.tumour.target.fluorescence import cells_in_image as read
    else:
        from mechanobio.models.tumour.target.cell_table import cells_in_table as read
    with errors_named_after(path):
        return read(path.expanduser(), target, types, "pdl1" in wanted)
