"""Brings a distributed field to rank 0, for output."""

from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.field import DisplacementField


def gather(
    field: DisplacementField, in_cells: dict[str, NDArray[np.float64]]
) -> tuple[Any, ...] | None:
    """The points, cells, displacements and cell values, in the order in which the mesh was given.

    None on other ranks.
    """
    comm, cells = field.mesh.comm, field.node_numbers[field.space.dofmap.list]
    of_nodes = collect(comm, field.node_numbers, field.reference, field.displacement)
    of_cells = collect(comm, field.mesh.topology.original_cell_index, cells, *in_cells.values())
    if of_nodes is None or of_cells is None:
        return None
    return of_nodes[0], of_cells[0], of_nodes[1], dict(zip(in_cells, of_cells[1:], strict=True))


def collect(
    comm: MPI.Comm, numbers: NDArray[Any], *arrays: NDArray[Any]
) -> list[NDArray[Any]] | None:
    """On rank 0, every rank's rows in the order of their numbers, with each number once."""
    pieces = comm.gather((numbers, *arrays))
    if pieces is None:
        return None
    numbers, *joined = map(np.concatenate, zip(*pieces, strict=True))
    order = np.unique(numbers, return_index=True)[1]
    return [array[order] for array in joined]
