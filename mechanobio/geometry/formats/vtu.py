"""VTK's unstructured grids in XML, read by VTK."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkCellTypeUtilities
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import first_equal
from mechanobio.geometry.formats.contents import (
    Block,
    Contents,
    Kind,
    check_bytes,
    check_count,
    joined,
    rows_by_value,
    windows,
)
from mechanobio.geometry.formats.tags import Tags, groups_from

_CODES = {  # with the Lagrange cells, which DOLFINx writes
    "point": (1, 2),
    "line": (3, 4, 21, 68),
    "triangle": (5, 22, 69),
    "quadrilateral": (8, 9, 23, 28, 70),
    "tetrahedron": (10, 24, 71),
    "pyramid": (14, 27),
    "wedge": (13, 26, 32, 73),
    "hexahedron": (11, 12, 25, 29, 72),
}
_SHAPES = {code: shape for shape, codes in _CODES.items() for code in codes}
_PIXELS = {(8, 4): [0, 1, 3, 2], (11, 8): [0, 1, 3, 2, 4, 5, 7, 6]}


def read_vtu(path: Path) -> Contents:
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    with _raising_vtk_errors():
        reader.UpdateInformation()
    pieces = _pieces(reader)
    check_count(sum(int(piece.GetAttribute("NumberOfCells") or 0) for piece in pieces))
    check_bytes(24 * sum(int(piece.GetAttribute("NumberOfPoints") or 0) for piece in pieces))
    reader.GetPointDataArraySelection().DisableAllArrays()
    with _raising_vtk_errors():
        reader.Update()
    grid = reader.GetOutput()
    if not grid.GetNumberOfCells() or not grid.GetNumberOfPoints():
        raise ValueError("it has no cells")

    points = vtk_to_numpy(grid.GetPoints().GetData()).astype(np.float64)
    nodes = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
    if len(pieces) > 1:  # each has its own copy of the points where they meet
        nodes = first_equal(points)[nodes]
    blocks = list(_blocks(grid, nodes))
    order = joined([block.labels for block in blocks])
    arrays = [
        Tags(name, np.arange(len(order)), values[order])
        for name, values in _arrays(grid.GetCellData())
        if values.shape == order.shape
    ]
    names = {
        (int(values.flat[1]), int(values.flat[0])): name
        for name, values in _arrays(grid.GetFieldData())
        if values.size == 2 and values.dtype.kind in "iu"
    }
    return Contents(points, blocks, groups_from(arrays, blocks, names))


def _pieces(reader: Any) -> list[Any]:
    grid = reader.GetXMLParser().GetRootElement().FindNestedElementWithName("UnstructuredGrid")
    children = map(grid.GetNestedElement, range(grid.GetNumberOfNestedElements()))
    return [child for child in children if child.GetName() == "Piece"]


def _blocks(grid: Any, nodes: Indices) -> Iterator[Block]:
    offsets = vtk_to_numpy(grid.GetCells().GetOffsetsArray())
    codes = vtk_to_numpy(grid.GetCellTypes())
    for code, alike in rows_by_value(codes).items():
        if code not in _SHAPES:
            name = vtkCellTypeUtilities.GetClassNameFromTypeId(code)
            raise ValueError(f"cell {alike[0]} is a {name} (type {code}), which is not supported")
        for size, rows in rows_by_value(np.diff(offsets)[alike]).items():
            cells = windows(nodes, offsets[alike[rows]], size)
            order = _PIXELS.get((code, size), slice(None))
            yield Block(Kind(_SHAPES[code], size), cells[:, order], alike[rows])


def _arrays(data: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    for array in map(data.GetAbstractArray, range(data.GetNumberOfArrays())):
        if array.IsA("vtkStringArray"):
            yield (
                array.GetName(),
                np.array([*map(array.GetValue, range(array.GetNumberOfValues()))]),
            )
        elif array.IsNumeric():
            yield array.GetName(), vtk_to_numpy(array)


@contextmanager
def _raising_vtk_errors() -> Iterator[None]:
    """VTK prints its errors, and goes on with what it has."""
    usual_window, usual_verbosity = (
        vtkOutputWindow.GetInstance(),
        vtkLogger.GetCurrentVerbosityCutoff(),
    )
    window = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(usual_window)
        vtkLogger.SetStderrVerbosity(usual_verbosity)
    if error := re.search(r"ERROR: .*\n(?:.*?\): )?(.*)", window.GetOutput()):
        raise ValueError(f"it is damaged, cut short or not an unstructured grid ({error[1]})")
