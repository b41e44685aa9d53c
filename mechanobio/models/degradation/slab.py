"""One rank's share of a lattice: some planes across the implant's axis, in a padded array.

The padding holds copies of other ranks' planes, and beyond the lattice a collar of pure liquid.
"""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.models.degradation.bonds import OVERREAD
from mechanobio.models.degradation.lattice import Lattice
from mechanobio.models.degradation.nodes import Array, Indices


def _overlap(one: range, other: range) -> range:
    start = max(one.start, other.start)
    return range(start, max(start, min(one.stop, other.stop)))


def _from(origin: int, planes: range) -> slice:
    return slice(planes.start - origin, planes.stop - origin) if planes else slice(0, 0)


class Slab:
    def __init__(self, lattice: Lattice, reach: Indices, comm: MPI.Intracomm) -> None:
        self.lattice, self.comm = lattice, comm
        length, *across = lattice.shape
        # One more plane, of at least OVERREAD nodes, keeps the sums over bonds within the array.
        self._padding = [int(reach[0]) + 1, int(reach[1]), max(int(reach[2]), OVERREAD // 2)]
        ends = [length * rank // comm.size for rank in range(comm.size + 1)]
        self._shares = [range(*ends[rank : rank + 2]) for rank in range(comm.size)]
        self.planes = self._shares[comm.rank]

        counts = list(zip([len(self.planes), *across], self._padding, strict=True))
        self.shape = tuple(count + 2 * padding for count, padding in counts)
        self.own = tuple(slice(padding, padding + count) for count, padding in counts)
        """Indexes this rank's own nodes in a field."""
        plane = self.shape[1] * self.shape[2]
        self.own_indices = range(self.own[0].start * plane, self.own[0].stop * plane)
        self.first_index = self.planes.start * plane
        """Added to an index into a flattened field, it names the node on every rank."""

        self._body_planes = range(lattice.across_margin[0], length - lattice.across_margin[0])
        self._origin = self.planes.start - self._padding[0]
        self._within_body = [
            slice(own.start + margin, own.stop - margin)
            for own, margin in zip(self.own[1:], lattice.across_margin[1:], strict=True)
        ]
        mine = _overlap(self.planes, self._body_planes)
        self.body = (_from(self._origin, mine), *self._within_body)
        """Indexes this rank's own nodes within the body's bounding box."""
        self.planes_of_body = np.array(mine, dtype=int) - self._body_planes.start

    def zeros(self) -> Array:
        return np.zeros(self.shape)

    def owned(self, mask: NDArray[np.bool_] | bool) -> NDArray[np.bool_]:
        """The mask without the padding's nodes."""
        result = np.zeros(self.shape, bool)
        result[self.own] = np.broadcast_to(mask, self.shape)[self.own]
        return result

    def exchange(self, field: Array) -> None:
        """Bring the copies of other ranks' planes up to date."""
        requests = []
        for rank, theirs in enumerate(self._shares):
            if rank != self.comm.rank:
                if needed := _overlap(self._padded(self.planes), theirs):
                    requests.append(self.comm.Irecv(field[_from(self._origin, needed)], rank))
                if wanted := _overlap(self._padded(theirs), self.planes):
                    requests.append(self.comm.Isend(field[_from(self._origin, wanted)], rank))
        MPI.Request.Waitall(requests)

    def share_out[T: np.generic](self, over_body: NDArray[T] | None) -> NDArray[T]:
        """A field, from rank 0's array over the body's bounding box. It is 0 elsewhere."""
        held = [_overlap(self._padded(share), self._body_planes) for share in self._shares]
        parts = None
        if over_body is not None:
            parts = [over_body[_from(self._body_planes.start, planes)] for planes in held]
        part = self.comm.scatter(parts)
        field = np.zeros(self.shape, part.dtype)
        field[_from(self._origin, held[self.comm.rank]), *self._within_body] = part
        return field

    def collect[T: np.generic](self, part: NDArray[T]) -> NDArray[T] | None:
        """Every rank's planes, on rank 0."""
        parts = self.comm.gather(part)
        return np.concatenate(parts) if parts else None

    def indices_of(self, in_body: tuple[Indices, ...]) -> Indices:
        """What all ranks call the nodes at these places in the body's bounding box."""
        plane, row, column = np.add(
            in_body, np.add(self.lattice.across_margin, self._padding)[:, None]
        )
        return (plane * self.shape[1] + row) * self.shape[2] + column

    def _padded(self, planes: range) -> range:
        return range(planes.start - self._padding[0], planes.stop + self._padding[0])
