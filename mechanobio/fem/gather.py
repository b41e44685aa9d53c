"""Brings a distributed field to rank 0, for output."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.fem.field import Field


def gather(field: Field, in_cells: dict[str, NDArray[np.float64]]) -> tuple[Any, ...] | None:
    """The points, cells, displacements and cell values, in the order in which the mesh was given.

    None on other ranks.
    """
    comm, owned = field.mesh.comm, slice(field.owned_nodes)
    of_nodes = [field.node_numbers[owned], field.reference[owned], field.displacement[owned]]
    cells = field.node_numbers[field.space.dofmap.list]
    of_cells = [field.mesh.topology.original_cell_index, cells, *in_cells.values()]
    pieces = comm.gather((of_nodes, of_cells))
    if pieces is None:
        return None
    (points, displacement), (cells, *values) = map(_in_order, zip(*pieces, strict=True))
    return points, cells, displacement, dict(zip(in_cells, values, strict=True))


def _in_order(pieces: tuple[list[NDArray[np.generic]], ...]) -> list[NDArray[np.generic]]:
    """Join each rank's arrays, and sort them by the first."""
    numbers, *arrays = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(numbers)
    return [array[order] for array in arrays]
