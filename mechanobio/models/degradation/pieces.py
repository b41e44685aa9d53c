"""The connected pieces of a mask whose planes are spread over the ranks."""

from collections.abc import Iterable

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from scipy import ndimage

from mechanobio.geometry.surface import groups


class Pieces:
    """Nodes join by their faces. All ranks number the pieces alike, and 0 is the rest."""

    def __init__(self, planes: NDArray[np.bool_], comm: MPI.Intracomm) -> None:
        """`planes` are this rank's, and may be none."""
        self._comm = comm
        self._labels, count = ndimage.label(planes)
        counts = comm.allgather(count)
        numbers = np.append(0, sum(counts[: comm.rank]) + np.arange(1, count + 1))

        last = numbers[self._labels[-1]] if len(planes) else None
        before = comm.exscan(last, op=lambda earlier, later: earlier if later is None else later)
        joins = np.empty((0, 2), int)
        if before is not None and len(planes):
            touching = planes[0] & (before > 0)
            joins = np.column_stack([before[touching], numbers[self._labels[0][touching]]])
            joins = joins[np.diff(joins, axis=0, prepend=0).any(axis=1)]  # most repeat the last
        pieces = groups(sum(counts) + 1, *np.concatenate(comm.allgather(joins)).T)
        self._piece_of_label = (pieces - pieces[0])[numbers]

    def at(self, place: object = ...) -> NDArray[np.int64]:
        """The piece of each node at this index into the rank's planes."""
        return self._piece_of_label[self._labels[place]]

    def reaching(self, places: Iterable[object]) -> set[int]:
        """Those with a node at any rank's places."""
        found = {piece for place in places for piece in np.unique(self.at(place)).tolist()}
        return set().union(*self._comm.allgather(found)) - {0}
