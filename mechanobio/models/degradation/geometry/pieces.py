"""The connected pieces of a mask. Slabs of its planes are labelled apart, and then joined.

A slab is a rank's share of a grid, or a part of a scan, whose labels would not fit in memory.
"""

from collections.abc import Iterable
from typing import Any

import cc3d
import numpy as np
from mpi4py import MPI

from mechanobio.core.arrays import Indices, Mask
from mechanobio.geometry.connectivity import connected_components

_NEGLIGIBLE = 0.01  # of the largest piece's volume, below which a piece is noise
_SLABS, _FEWEST_PLANES = 64, 4
_NO_JOINS = np.empty((0, 2), np.int64)


class Pieces:
    """Nodes join by their faces. All ranks number the pieces alike, and 0 is the rest."""

    def __init__(self, planes: Mask, comm: MPI.Intracomm) -> None:
        """`planes` are this rank's, and may be none."""
        self._comm = comm
        self._labels, count = _labelled(planes, corners=False)
        counts = comm.allgather(count)
        numbers = _numbers(sum(counts[: comm.rank]), count)
        last = numbers[self._labels[-1]] if len(planes) else None
        before = comm.exscan(last, op=lambda earlier, later: earlier if later is None else later)
        has_both = before is not None and len(planes)
        joins = _joins(before, numbers[self._labels[0]]) if has_both else _NO_JOINS
        self._piece_of_label = _pieces(sum(counts), comm.allgather(joins))[numbers]

    def at(self, place: Any = ...) -> Indices:
        """The piece of each node at this index into the rank's planes."""
        return self._piece_of_label[self._labels[place]]

    def reaching(self, places: Iterable[object]) -> set[int]:
        """Those with a node at any rank's places."""
        found = {piece for place in places for piece in np.unique(self.at(place)).tolist()}
        return set().union(*self._comm.allgather(found)) - {0}


def drop_specks(mask: Mask) -> int:
    """Clear the negligible pieces, and count the rest. Voxels that share a corner are connected."""
    scan = _ScanPieces(mask, corners=True)
    kept = scan.sizes >= max(_NEGLIGIBLE * scan.sizes.max(), 1)
    scan.keep(kept)
    return int(kept.sum())


def outside(mask: Mask) -> Mask:
    """Overwrite a mask that has an empty border with what the border reaches through faces."""
    scan = _ScanPieces(np.logical_not(mask, out=mask), corners=False)
    scan.keep(np.arange(scan.sizes.size) == 1)  # the piece of the first voxel
    return mask


class _ScanPieces:
    """Slabs overlap by a plane, so joining them is the same whatever connects two voxels."""

    def __init__(self, mask: Mask, corners: bool) -> None:
        step = max(len(mask) // _SLABS, _FEWEST_PLANES)
        starts = range(0, max(len(mask) - 1, 1), step)
        self._slabs, self._corners = [mask[start : start + step + 1] for start in starts], corners
        self._numbers: list[Indices] = []
        sizes, joins, last, before = [np.zeros(1)], [_NO_JOINS], None, 0
        for slab in self._slabs:
            labels, count = _labelled(slab, corners)
            self._numbers.append(numbers := _numbers(before, count))
            if last is not None:
                joins.append(_joins(last, numbers[labels[0]]))
            own = labels if last is None else labels[1:]
            counted = cc3d.statistics(own, no_slice_conversion=True)["voxel_counts"][1:]
            sizes.append(np.pad(counted, (0, count - counted.size)))
            last, before = numbers[labels[-1]], before + count
        self._piece = _pieces(before, joins)
        self.sizes = np.bincount(self._piece, np.concatenate(sizes))

    def keep(self, pieces: Mask) -> None:
        """Clear the others. From the last slab back, each less the plane that it shares."""
        for index, slab in reversed(list(enumerate(self._slabs))):
            kept = pieces[self._piece[self._numbers[index]]]
            if not kept[1:].all():
                labels, first = _labelled(slab, self._corners)[0], int(index > 0)
                slab[first:] = kept[labels[first:]]


def _labelled(planes: Mask, corners: bool) -> tuple[Indices, int]:
    if not planes.size:
        return np.zeros(planes.shape, np.int64), 0
    block = np.ascontiguousarray(np.atleast_3d(planes))
    labels, count = cc3d.connected_components(
        block, connectivity=26 if corners else 6, return_N=True
    )
    return labels.reshape(planes.shape), count


def _numbers(before: int, count: int) -> Indices:
    """Of a slab's labels, among those of all slabs."""
    return np.append(0, before + np.arange(1, count + 1))


def _joins(last: Indices, first: Indices) -> Indices:
    """Pairs of labels that face each other across two slabs."""
    last, first = last.ravel(), first.ravel()
    is_new = np.append(True, (last[1:] != last[:-1]) | (first[1:] != first[:-1]))
    joined = is_new & (last > 0) & (first > 0)
    return np.column_stack([last[joined], first[joined]])


def _pieces(labels: int, joins: list[Indices]) -> Indices:
    """That of each label. They are numbered in the order of their first labels."""
    return connected_components(labels + 1, *np.concatenate(joins).T)
