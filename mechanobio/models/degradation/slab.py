"""One rank's share of a lattice: some planes across the implant's axis, in a padded array.

The padding holds copies of other ranks' planes, and beyond the lattice a collar of pure liquid.
"""

from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.models.degradation.bonds import OVERREAD
from mechanobio.models.degradation.lattice import Lattice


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

        others = [each for each in enumerate(self._shares) if each[0] != comm.rank]
        received = [(rank, self._in_reach(theirs, self.planes)) for rank, theirs in others]
        sent = [(rank, self._in_reach(self.planes, theirs)) for rank, theirs in others]
        self._received, self._sent = (
            [(rank, planes) for rank, planes in each if planes.stop] for each in (received, sent)
        )

    def zeros(self) -> Array:
        return np.zeros(self.shape)

    def owned(self, mask: NDArray[np.bool_] | bool) -> NDArray[np.bool_]:
        """The mask without the padding's nodes."""
        result = np.zeros(self.shape, bool)
        result[self.own] = np.broadcast_to(mask, self.shape)[self.own]
        return result

    def exchange(self, field: NDArray[Any]) -> None:
        """Bring the copies of other ranks' planes up to date, as far as bonds reach."""
        requests = [self.comm.Irecv(field[planes], rank) for rank, planes in self._received]
        requests += [self.comm.Isend(field[planes], rank) for rank, planes in self._sent]
        MPI.Request.Waitall(requests)

    def padded[T: np.generic](self, part: NDArray[T]) -> NDArray[T]:
        """A field, from each rank's part of the body's bounding box. It is 0 elsewhere."""
        field = np.zeros(self.shape, part.dtype)
        field[self.body] = part
        self.exchange(field)
        return field

    def share_out[T: np.generic](self, over_body: NDArray[T] | None) -> NDArray[T]:
        """This rank's part of rank 0's array over the body's bounding box."""
        start, parts = self._body_planes.start, None
        if over_body is not None:
            parts = [
                over_body[_from(start, _overlap(each, self._body_planes))] for each in self._shares
            ]
        return self.comm.scatter(parts)

    def collect[T: np.generic](self, part: NDArray[T]) -> NDArray[T] | None:
        """Every rank's planes, on rank 0."""
        parts = self.comm.gather(part)
        return np.concatenate(parts) if parts else None

    def ends_of(self, planes: range) -> tuple[list[int], list[int]]:
        """Where the first and the last of these planes of the body are in this rank's part."""
        first, last = (np.flatnonzero(self.planes_of_body == planes[at]).tolist() for at in (0, -1))
        return first, last

    def _in_reach(self, planes: range, of: range) -> slice:
        """Indexes those of the planes that have bonds to the others."""
        reach = self._padding[0] - 1
        near = _overlap(planes, range(of.start - reach, of.stop + reach)) if of else range(0)
        return _from(self._origin, near)
