"""Which nodes are metal, which are liquid, and which lie in pores that liquid cannot yet reach."""

from typing import NamedTuple

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root, root_only, total
from mechanobio.models.degradation.bonds import Bonds
from mechanobio.models.degradation.depths import depths
from mechanobio.models.degradation.geometry.pieces import Pieces
from mechanobio.models.degradation.implant import Implant
from mechanobio.models.degradation.lattice import Lattice
from mechanobio.models.degradation.nodes import NodeSet
from mechanobio.models.degradation.slab import Slab
from mechanobio.models.degradation.stencil import Stencil


class _Pores(NamedTuple):
    """Every rank has them all."""

    nodes: Indices
    labels: Indices


class Phases:
    """Masks are fields, and are right as far into the padding as bonds reach.

    Metal only ever turns to liquid. Only rank 0 looks at the implant's shape or file.
    """

    def __init__(
        self, implant: Implant, lattice: Lattice, stencil: Stencil, comm: MPI.Intracomm
    ) -> None:
        self.comm, self.stencil = comm, stencil
        self.slab = slab = Slab(lattice, stencil.reach, comm)
        self.bonds = Bonds(stencil, slab.shape)

        solid = slab.share_out(root_only(comm, lambda: lattice.solid(implant.body)))
        self.count = self.count_at_first = int(total(comm, np.count_nonzero(solid)))
        if not self.count:
            raise InputError("implant: is too thin to hold any node of this level's grid")
        self.area_at_first = on_root(comm, lambda: implant.body.area)
        self.metal_at_first = slab.padded(solid)
        self.metal = self.metal_at_first.copy()
        sealed, self._pores = _pores_in(solid, slab)
        self.depth = slab.padded(depths(solid | sealed, lattice.spacing, comm))
        """From the nearest node that was liquid at first."""
        self.liquid = self.depth == 0
        self.front_depth = 0.0
        """Of the deepest liquid node."""

        self._faces = self.bonds.offsets[np.abs(stencil.steps).sum(axis=1) == 1]
        self.exposure = self.sums_over(self.liquid)
        """The weight of each node's bonds to liquid."""
        self._sealing = self._weigh_bonds_to_pores()

    def fresh_metal(self) -> Array:
        """The concentration at first, as a share of the alloy's."""
        return self.metal_at_first.astype(float)

    def metal_within(self, depth: float) -> NodeSet:
        return NodeSet(self.slab.owned(self.metal & (self.depth <= depth)))

    def sums_over(self, mask: NDArray[np.bool_]) -> Array:
        """A field of the weight of each node's bonds to those in a mask."""
        everything, field = NodeSet(self.slab.owned(True)), self.slab.zeros()
        everything.scatter(self.bonds.sums(everything, mask.astype(float)), field)
        return field

    def bonded(self, nodes: NodeSet) -> Array:
        """The weight of each node's bonds. Nothing passes into a sealed pore."""
        if self._sealing is None:
            return np.full(nodes.count, self.bonds.total)
        return self.bonds.total - nodes.gather(self._sealing)

    def dissolve(self, own: Indices) -> int:
        """Turn some own nodes to liquid, and any pore that they open. Counts all ranks' nodes."""
        deepest = float(self.depth.ravel()[own].max(initial=0))
        by_rank, deepests = zip(
            *self.comm.allgather((own + self.slab.first_index, deepest)), strict=True
        )
        dissolved = np.concatenate(by_rank)
        self.count -= len(dissolved)
        self.front_depth = max(self.front_depth, *deepests)
        self._flood(dissolved)
        if len(dissolved) and len(self._pores.nodes):
            self._open_pores_beside(dissolved)
        return len(dissolved)

    def _flood(self, nodes: Indices) -> Indices:
        """Returns those of the nodes that this rank holds."""
        held = nodes - self.slab.first_index
        held = held[(held >= 0) & (held < self.metal.size)]
        self.metal.ravel()[held] = False
        self.liquid.ravel()[held] = True
        self.bonds.spread(held, self.exposure, self.slab.own_indices)
        return held

    def _open_pores_beside(self, dissolved: Indices) -> None:
        nodes, labels = self._pores
        beside = (dissolved[:, None] + self._faces).ravel()
        found = np.searchsorted(nodes, beside).clip(max=len(nodes) - 1)
        if len(touched := labels[found[nodes[found] == beside]]):
            opened = np.isin(labels, touched)
            self._pores = _Pores(nodes[~opened], labels[~opened])
            held = self._flood(nodes[opened])
            deepest = float(self.depth.ravel()[held].max(initial=self.front_depth))
            self.front_depth = self.comm.allreduce(deepest, MPI.MAX)
            assert self._sealing is not None
            self.bonds.spread(held, self._sealing, self.slab.own_indices, sign=-1)

    def _weigh_bonds_to_pores(self) -> Array | None:
        return self.sums_over(~self.metal & ~self.liquid) if len(self._pores.nodes) else None


def _pores_in(solid: NDArray[np.bool_], slab: Slab) -> tuple[NDArray[np.bool_], _Pores]:
    """Where this rank's part of the body's bounding box is sealed off, and all ranks' pores."""
    lattice, gaps = slab.lattice, Pieces(~solid, slab.comm)
    across = [axis for axis in (1, 2) if np.isfinite(lattice.spacing[axis])]
    sides = [(*[slice(None)] * axis, [0, -1]) for axis in across]
    outside = gaps.reaching([*slab.ends_of(range(lattice.across_body[0])), *sides])
    labels = gaps.at()
    sealed = ~solid & ~np.isin(labels, list(outside))
    nodes = np.flatnonzero(slab.owned(slab.padded(sealed))) + slab.first_index
    by_rank = slab.comm.allgather((nodes, labels[sealed]))
    return sealed, _Pores(*map(np.concatenate, zip(*by_rank, strict=True)))
