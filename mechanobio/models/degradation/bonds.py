"""Sums over each node's bonds, with no matrix. Most of a run's time goes here.

A stencil is the same in every mirror. So four mirrored rows of a field are added once, and that
sum serves all their bonds: to the nodes 0, ±1, ±2 and so on along the rows.
"""

from itertools import batched

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled
from mechanobio.models.degradation.nodes import LONGEST_RUN, NodeSet
from mechanobio.models.degradation.stencil import Stencil

_MIRRORS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
_FOURS_AT_ONCE, _SHIFTS_AT_ONCE = 3, 4  # about what the registers hold
_ROWS_AT_ONCE = 4 * _FOURS_AT_ONCE
_WEIGHTS_AT_ONCE = _FOURS_AT_ONCE * _SHIFTS_AT_ONCE
_SIMD_WIDTH = 4

OVERREAD = _SHIFTS_AT_ONCE + _SIMD_WIDTH
"""A flattened field is read up to this far beyond the stencil's reach, with no effect."""


class Bonds:
    """A stencil on flattened fields of one shape."""

    def __init__(self, stencil: Stencil, shape: tuple[int, ...]) -> None:
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        self.offsets, self.weights = stencil.steps @ strides, stencil.weights
        self.total = stencil.total

        octant = np.zeros(stencil.reach + np.array([1, 1, _SHIFTS_AT_ONCE]))
        octant[*np.abs(stencil.steps).T] = stencil.weights
        octant[0] /= 2  # a row or a shift of 0 is its own mirror image
        octant[:, 0] /= 2
        octant[:, :, 0] /= 2
        shifts, rows, weights = [], [], []
        for shift in range(0, stencil.reach[2] + 1, _SHIFTS_AT_ONCE):
            part = octant[..., shift : shift + _SHIFTS_AT_ONCE]
            for fours in map(np.array, batched(np.argwhere(part.any(axis=2)), _FOURS_AT_ONCE)):
                spare = ((0, _FOURS_AT_ONCE - len(fours)), (0, 0))
                shifts.append(shift)
                rows.append(np.pad(fours[:, None] * _MIRRORS @ strides[:2], spare).ravel())
                weights.append(np.pad(part[*fours.T], spare).ravel())
        self._passes = np.array(shifts), np.array(rows), np.array(weights)

    def sums(self, nodes: NodeSet, field: Array) -> Array:
        """The weighted sum of a field over each node's neighbours."""
        zeros = np.zeros(nodes.count)
        return self.couple(nodes, zeros, zeros, field, 1.0, np.empty(nodes.count))

    def couple(
        self, nodes: NodeSet, diagonal: Array, own: Array, field: Array, factor: float, out: Array
    ) -> Array:
        """Set `out` to `diagonal * own`, plus `factor` times the `sums` of `field`."""
        shifts, rows, weights = self._passes
        _couple(nodes.runs, diagonal, own, field.ravel(), shifts, rows, factor * weights, out)
        return out

    def spread(self, sources: Indices, field: Array, within: range, sign: int = 1) -> None:
        """Add to a field what `sums` gains when those nodes go from 0 to `sign`."""
        _spread(
            sources, self.offsets, sign * self.weights, field.ravel(), within.start, within.stop
        )


@compiled
def _couple(
    runs: NDArray[np.uint64],
    diagonal: Array,
    own: Array,
    field: Array,
    shifts: Indices,
    rows: Indices,
    weights: Array,
    out: Array,
) -> None:
    # Buffers of our own overlap no argument, which lets the compiler vectorise.
    size = LONGEST_RUN + 2 * (shifts[-1] + 2 * _SHIFTS_AT_ONCE)
    a, b, c, d, sums = (
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size),
    )
    index = np.uint64
    place = index(0)
    for run in range(len(runs)):
        length = runs[run, 1] - runs[run, 0]
        for node in range(length):
            sums[node] = diagonal[place + node] * own[place + node]

        for each, shift in enumerate(shifts):
            last = shift + _SHIFTS_AT_ONCE - 1
            first = np.int64(runs[run, 0]) - last
            width = index(-(-(np.int64(length) + 2 * last) // _SIMD_WIDTH) * _SIMD_WIDTH)
            row = to_fixed_tuple(rows[each], _ROWS_AT_ONCE)
            w = to_fixed_tuple(weights[each], _WEIGHTS_AT_ONCE)
            for node in range(width):
                one = _four_rows(field, first, row[0], row[1], row[2], row[3], node)
                two = _four_rows(field, first, row[4], row[5], row[6], row[7], node)
                three = _four_rows(field, first, row[8], row[9], row[10], row[11], node)
                a[node] += w[0] * one + w[4] * two + w[8] * three
                b[node] += w[1] * one + w[5] * two + w[9] * three
                c[node] += w[2] * one + w[6] * two + w[10] * three
                d[node] += w[3] * one + w[7] * two + w[11] * three
            if each + 1 < len(shifts) and shifts[each + 1] == shift:
                continue

            ahead = index(last + shift)
            for node in range(length):
                sums[node] += (
                    (a[node + index(3)] + a[node + ahead])
                    + (b[node + index(2)] + b[node + ahead + index(1)])
                    + (c[node + index(1)] + c[node + ahead + index(2)])
                    + (d[node] + d[node + ahead + index(3)])
                )
            for node in range(width):
                a[node] = b[node] = c[node] = d[node] = 0

        for node in range(length):
            out[place + node] = sums[node]
        place += length


@compiled
def _four_rows(field: Array, first: int, a: int, b: int, c: int, d: int, node: int) -> float:
    index = np.uint64
    return (field[index(first + a) + node] + field[index(first + b) + node]) + (
        field[index(first + c) + node] + field[index(first + d) + node]
    )


@compiled
def _spread(
    sources: Indices, offsets: Indices, weights: Array, field: Array, start: int, stop: int
) -> None:
    for source in sources:
        for bond in range(len(offsets)):
            if start <= source + offsets[bond] < stop:
                field[np.uint64(source + offsets[bond])] += weights[bond]
