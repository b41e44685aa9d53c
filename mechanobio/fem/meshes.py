"""From arrays of points and cells to a mesh that is spread over the ranks."""

import basix.ufl
import numpy as np
from dolfinx import mesh
from mpi4py import MPI
from numpy.typing import NDArray

_DEGREE_WITH_NODES = {4: 1, 8: 1, 10: 2, 27: 2}


def share_of(count: int, comm: MPI.Comm) -> NDArray[np.int64]:
    """This rank's consecutive part of `count` items."""
    return np.arange(count * comm.rank // comm.size, count * (comm.rank + 1) // comm.size)


def distribute(
    comm: MPI.Comm, points: NDArray[np.float64], cells: NDArray[np.int64], shape: str
) -> mesh.Mesh:
    """A partitioned mesh from each rank's share. Cells list global nodes in DOLFINx's order."""
    element = basix.ufl.element("Lagrange", shape, _DEGREE_WITH_NODES[cells.shape[1]], shape=(3,))
    return mesh.create_mesh(comm, cells, element, points)
