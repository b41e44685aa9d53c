"""What a user observed, as a table of cells or a fluorescence image, turned into `Cells`."""

from mechanobio.models.tumour.target.reading import read_cells
from mechanobio.models.tumour.target.settings import Target

__all__ = ["Target", "read_cells"]
