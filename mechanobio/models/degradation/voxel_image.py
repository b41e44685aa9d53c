"""Values on a regular grid at one instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkIOXML import vtkXMLImageDataWriter


@dataclass(frozen=True)
class VoxelImage:
    """In two dimensions or three, with axes in the order x, y, z."""

    suffix: ClassVar[str] = ".vti"
    corner: NDArray[np.float64]
    spacing: NDArray[np.float64]
    in_cells: dict[str, NDArray[np.float32]]

    def write(self, path: Path) -> None:
        image, flat = vtkImageData(), 3 - len(self.spacing)
        image.SetOrigin(*self.corner, *[0] * flat)
        image.SetSpacing(*self.spacing, *[1] * flat)
        for name, values in self.in_cells.items():
            image.SetDimensions(*np.add(values.shape, 1), *[1] * flat)
            array = numpy_to_vtk(values.ravel(order="F"))
            array.SetName(name)
            image.GetCellData().AddArray(array)
        writer = vtkXMLImageDataWriter()
        writer.SetInputData(image)
        writer.SetCompressorTypeToLZ4()
        writer.WriteToOutputStringOn()  # VTK would only log a full disk
        writer.Write()
        path.write_text(writer.GetOutputString(), encoding="ascii")
