"""Ever coarser regular grids around a body's nodes, and the interpolation from each to the next."""

from dataclasses import dataclass

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.parallel import total
from mechanobio.fem.matrices import with_pattern

_NEGLIGIBLE = 1e-6  # a weight


@dataclass(frozen=True)
class GridCoordinates:
    """The coordinates of a rank's unknowns in an auxiliary regular grid, for multigrid."""

    places: Array
    """Counted in lines, from 0. An unknown with NaN stays as it is on every coarser grid."""
    components: Indices
    spacing: Array
    """The usual distance between lines, along each axis."""

    def count_placed(self, comm: MPI.Comm) -> int:
        return comm.allreduce(int(np.isfinite(self.places[:, 0]).sum()))

    def coarser(self, comm: MPI.Intracomm) -> tuple["GridCoordinates", PETSc.Mat]:
        """The grid with every other line, and the interpolation from it."""
        placed = np.isfinite(self.places[:, 0])
        ends = total(comm, self.places[placed].max(axis=0, initial=0), MPI.MAX)
        divisible = ends > 1 + _NEGLIGIBLE
        # A smoother works only along the short sides of a cell, so only those are doubled.
        factors = 1 + (
            divisible & (self.spacing < 1.5 * self.spacing[divisible].min(initial=np.inf))
        )
        shape = (*(ends // factors + 2).astype(int), len(ends))

        rows, lines, weights = _around(self.places[placed] / factors)
        rows = np.flatnonzero(placed)[rows]
        keys = np.ravel_multi_index((*lines.T, self.components[rows]), shape)
        keys, parents = np.unique(keys, return_inverse=True)
        kept = np.flatnonzero(~placed)
        mine, numbers, first = _share_out(comm, keys, int(np.prod(shape)), len(kept))

        *own_lines, components = np.unravel_index(keys[mine], shape)
        coarse = GridCoordinates(
            np.vstack([self.places[kept], np.column_stack(own_lines)]),
            np.concatenate([self.components[kept], components]),
            self.spacing * factors,
        )
        rows = np.concatenate([rows, kept]) + (comm.exscan(len(self.places)) or 0)
        columns = np.concatenate([numbers[parents], first + np.arange(len(kept))])
        interpolation = with_pattern(comm, (len(self.places), len(coarse.places)), rows, columns)
        interpolation.setValuesCOO(np.concatenate([weights, np.ones(len(kept))]))
        return coarse, interpolation


def _around(places: Array) -> tuple[Indices, Indices, Array]:
    """Multilinear interpolation: each entry's place, the node that it takes from, its weight."""
    below, beyond = np.divmod(places, 1)
    corners = np.array(list(np.ndindex((2,) * places.shape[1])))
    weights = np.column_stack([np.where(each, beyond, 1 - beyond).prod(axis=1) for each in corners])
    rows, used = np.nonzero(weights > _NEGLIGIBLE)
    return rows, below.astype(int)[rows] + corners[used], weights[rows, used]


def _share_out(
    comm: MPI.Intracomm, keys: Indices, count: int, reserved: int
) -> tuple[NDArray[np.bool_], Indices, int]:
    """Give each key to the last rank that lists it, through a table that is spread over all.

    Returns which keys are this rank's, the global numbers of all that it listed, and its first
    number. It numbers its own after `reserved` others.
    """
    table, listed = PETSc.Vec().createMPI(count, comm=comm), PETSc.Vec().createSeq(len(keys))
    wanted = PETSc.IS().createGeneral(keys.astype(PETSc.IntType), PETSc.COMM_SELF)
    look_up = PETSc.Scatter().create(table, wanted, listed, None)

    def greatest(values: Indices | int) -> Indices:
        table.set(-1)
        listed.array[:] = values
        look_up.scatter(listed, table, PETSc.InsertMode.MAX_VALUES, PETSc.ScatterMode.REVERSE)
        look_up.scatter(table, listed)
        return listed.array_r.astype(np.int64)

    mine = greatest(comm.rank) == comm.rank
    first = comm.exscan(reserved + int(mine.sum())) or 0
    return mine, greatest(np.where(mine, first + reserved + mine.cumsum() - 1, -1)), first
