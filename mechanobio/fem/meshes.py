"""From arrays of points and cells to a mesh that is spread over the ranks."""

from typing import Any

import basix.ufl
import numpy as np
from dolfinx import graph, mesh
from mpi4py import MPI
from numpy.typing import NDArray

_DEGREE_WITH_NODES = {4: 1, 8: 1, 10: 2, 27: 2}
_FEWEST_TO_PARTITION = 2  # cells for each rank: ParMETIS fails where no two are neighbours


def share_of(count: int, comm: MPI.Comm) -> NDArray[np.int64]:
    """This rank's consecutive part of `count` items."""
    return np.arange(count * comm.rank // comm.size, count * (comm.rank + 1) // comm.size)


def distribute(
    comm: MPI.Comm, points: NDArray[np.float64], cells: NDArray[np.int64], shape: str
) -> mesh.Mesh:
    """A partitioned mesh from each rank's share. Cells list global nodes in DOLFINx's order."""
    element = basix.ufl.element("Lagrange", shape, _DEGREE_WITH_NODES[cells.shape[1]], shape=(3,))
    few = comm.size > 1 and comm.allreduce(len(cells)) < _FEWEST_TO_PARTITION * comm.size
    partitioner = mesh.create_cell_partitioner(_stay, mesh.GhostMode.none, 2) if few else None
    return mesh.create_mesh(comm, cells, element, points, partitioner)


def _stay(comm: MPI.Comm, _parts: int, neighbours: Any, _ghosting: bool) -> Any:
    """Each cell keeps its rank."""
    ranks = np.full((neighbours.num_nodes, 1), comm.rank, np.int32)
    return graph.adjacencylist(ranks)._cpp_object
