"""The tangent matrix of several fields, with fixed components left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from dolfinx import fem, la
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc
from scipy import sparse

from mechanobio.fem.field import DisplacementField
from mechanobio.fem.matrices import with_pattern

_CELLS_AT_ONCE = 256


@dataclass(frozen=True)
class Tangent:
    """Which matrix to assemble."""

    exact: bool = True
    """The consistent tangent, or else a symmetric matrix close to it."""
    loads: bool = True
    """Whether it has the stiffness of pressures and contact forces that turn with a surface."""
    damping: float = 0.0
    """A membrane tension to add, as a fraction of the shear modulus."""


class TangentAssembler:
    """Sums forms over single fields, whose pattern is fixed, and couplings, whose pattern moves."""

    def __init__(self, comm: MPI.Comm, fields: Sequence[DisplacementField]) -> None:
        self._comm = comm
        self._size = sum(field.free.size for field in fields)
        self._blocks: dict[DisplacementField, la.MatrixCSR] = {}
        self._couplings: list[sparse.coo_array] = []
        self._of_forms: PETSc.Mat | None = None

    def clear(self) -> None:
        self._couplings.clear()
        for block in self._blocks.values():
            block.set_value(0.0)

    def add_form(self, field: DisplacementField, form: fem.Form) -> None:
        """A field's first form has to cover all its cells: it fixes the pattern."""
        if field not in self._blocks:
            self._blocks[field] = fem.create_matrix(form)
        fem.assemble_matrix(self._blocks[field], form)

    def add_cell_products(
        self, field: DisplacementField, left: NDArray[np.float64], right: NDArray[np.float64]
    ) -> None:
        """Add, for each cell, its rows of `left` transposed times its rows of `right`."""
        cells, add = field.space.dofmap.list, self._blocks[field].add
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            batch = slice(start, start + _CELLS_AT_ONCE)
            for nodes, matrix in zip(cells[batch], left[batch].mT @ right[batch], strict=True):
                add(matrix.ravel(), nodes, nodes, 3)

    def add_coupling(self, entries: sparse.coo_array) -> None:
        """Add entries in the global numbering. Their rows may belong to any rank."""
        self._couplings.append(entries)

    def add_at_nodes(
        self, field: DisplacementField, nodes: NDArray[np.intp], blocks: NDArray[np.float64]
    ) -> None:
        """Add a 3 x 3 block on the diagonal at each node, or one block at all of them."""
        rows, blocks = np.broadcast_arrays(field.rows[nodes][..., None], blocks)
        free = (rows >= 0) & (rows.mT >= 0)
        size = rows.max(initial=0) + 1
        self.add_coupling(
            sparse.coo_array((blocks[free], (rows[free], rows.mT[free])), (size, size))
        )

    def assemble(self) -> PETSc.Mat:
        """The sum. Without couplings it is the same object each time, so its analysis is kept."""
        if self._of_forms is None:
            patterns = [_pattern(field, block) for field, block in self._blocks.items()]
            self._of_forms = self._matrix(*map(np.concatenate, zip(*patterns, strict=True)))
        self._of_forms.setValuesCOO(np.concatenate([block.data for block in self._blocks.values()]))
        matrix = self._of_forms
        for entries in self._couplings:
            coupled = self._matrix(entries.row, entries.col)
            coupled.setValuesCOO(entries.data)
            coupled.axpy(1.0, matrix, PETSc.Mat.Structure.DIFFERENT_NONZERO_PATTERN)
            matrix = coupled
        return matrix

    def _matrix(self, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> PETSc.Mat:
        return with_pattern(self._comm, (self._size, self._size), rows, columns)


def _pattern(
    field: DisplacementField, block: la.MatrixCSR
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The global row and column of each of a block's values. PETSc skips negative ones."""
    # The pattern also has columns for other ranks' cells, which stay zero on this rank.
    nodes = len(field.rows)
    unknowns = np.vstack([field.rows, np.full((1, 3), -1)]).astype(PETSc.IntType)
    rows = np.repeat(unknowns[:nodes], np.diff(block.indptr), axis=0)
    columns = unknowns[np.minimum(block.indices, nodes)]
    return np.repeat(rows, 3, axis=1).ravel(), np.tile(columns, 3).ravel()
