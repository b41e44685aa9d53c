"""The closest point on a uniform biquadratic B-spline surface, whose normal is continuous."""

from typing import NamedTuple

import numpy as np

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled

_MOST_ITERATIONS = 30
_TOLERANCE = 1e-9  # in cells of the net
_LONGEST_STEP = 0.5


class Projection(NamedTuple):
    """A row for each point that was found. Derivatives are in the order 1, s, t, ss, st, tt."""

    points: Indices
    controls: Indices
    """The nine control points that shape the surface there, as flat indices into the net."""
    basis: Array
    """Their weights in each derivative."""
    surface: Array
    """The derivatives of the position."""
    normal: Array
    distance: Array
    """Positive on the side that the normal, s cross t, points to."""


def project(points: Array, net: Array, hints: Indices, within: float) -> Projection:
    """The points whose distance is below `within`, on a net of shape (rows, columns, 3).

    The search starts at the control point that `hints` gives as a row and a column.
    Points that project beyond the net's edge are left out.
    """
    count = len(points)
    controls = np.empty((count, 9), dtype=np.int64)
    basis, surface = np.empty((count, 6, 9)), np.empty((count, 6, 3))
    normal, distance = np.empty((count, 3)), np.empty(count)
    _project(points, net, hints, controls, basis, surface, normal, distance)
    near = np.flatnonzero(distance < within)
    return Projection(
        near, controls[near], basis[near], surface[near], normal[near], distance[near]
    )


@compiled
def _project(
    points: Array,
    net: Array,
    hints: Indices,
    controls: Indices,
    basis: Array,
    surface: Array,
    normal: Array,
    distance: Array,
) -> None:
    last_s, last_t = net.shape[0] - 1.5, net.shape[1] - 1.5
    for p in range(len(points)):
        x, y, n = points[p], surface[p], normal[p]
        s, t = _nearest_control(x, net, hints[p, 0], hints[p, 1])
        distance[p] = np.inf
        for _ in range(_MOST_ITERATIONS):
            s, t = min(max(s, 0.5), last_s), min(max(t, 0.5), last_t)
            _evaluate(net, s, t, controls[p], basis[p], y)
            ds, dt = _newton_step(x, y)
            length = max(abs(ds), abs(dt))
            if not length > _TOLERANCE:
                for k in range(3):
                    n[k] = y[1, k - 2] * y[2, k - 1] - y[1, k - 1] * y[2, k - 2]
                n /= np.sqrt(_dot(n, n))
                distance[p] = _dot(x, n) - _dot(y[0], n)
                break
            if not (0.5 <= s + ds <= last_s or 0.5 < s < last_s):
                break
            if not (0.5 <= t + dt <= last_t or 0.5 < t < last_t):
                break
            scale = min(1.0, _LONGEST_STEP / length)
            s, t = s + scale * ds, t + scale * dt


@compiled
def _dot(a: Array, b: Array) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _nearest_control(x: Array, net: Array, row: int, column: int) -> tuple[float, float]:
    """Walk over the net, always to the neighbour nearest to x, until none is nearer."""
    best = np.inf
    while True:
        here = (row, column)
        for i in range(max(here[0] - 1, 0), min(here[0] + 2, net.shape[0])):
            for j in range(max(here[1] - 1, 0), min(here[1] + 2, net.shape[1])):
                squared = 0.0
                for k in range(3):
                    squared += (x[k] - net[i, j, k]) ** 2
                if squared < best:
                    best, row, column = squared, i, j
        if (row, column) == here:
            return float(row), float(column)


@compiled
def _weights(offset: float, control: int) -> tuple[float, float, float]:
    """One of three basis functions and its derivatives, at an offset from the middle one's peak."""
    if control == 1:
        return 0.75 - offset**2, -2 * offset, -2.0
    side = control - 1.0
    return (0.5 + side * offset) ** 2 / 2, offset + side / 2, 1.0


@compiled
def _evaluate(net: Array, s: float, t: float, controls: Indices, basis: Array, y: Array) -> None:
    row, column = min(int(s + 0.5), net.shape[0] - 2), min(int(t + 0.5), net.shape[1] - 2)
    y[:] = 0.0
    for a in range(3):
        f, fs, fss = _weights(s - row, a)
        for b in range(3):
            g, gt, gtt = _weights(t - column, b)
            i, j = row + a - 1, column + b - 1
            controls[3 * a + b] = i * net.shape[1] + j
            for d, weight in enumerate((f * g, fs * g, f * gt, fss * g, fs * gt, f * gtt)):
                basis[d, 3 * a + b] = weight
                for k in range(3):
                    y[d, k] += weight * net[i, j, k]


@compiled
def _newton_step(x: Array, y: Array) -> tuple[float, float]:
    """Toward the least distance. Where the curvature would lead to the greatest, it is left out."""
    r_s, r_t = _dot(x, y[1]) - _dot(y[0], y[1]), _dot(x, y[2]) - _dot(y[0], y[2])
    m_ss, m_st, m_tt = _dot(y[1], y[1]), _dot(y[1], y[2]), _dot(y[2], y[2])
    h_ss = m_ss - _dot(x, y[3]) + _dot(y[0], y[3])
    h_st = m_st - _dot(x, y[4]) + _dot(y[0], y[4])
    h_tt = m_tt - _dot(x, y[5]) + _dot(y[0], y[5])
    if h_ss <= 0 or h_ss * h_tt <= h_st**2:
        h_ss, h_st, h_tt = m_ss, m_st, m_tt
    determinant = h_ss * h_tt - h_st**2
    return (h_tt * r_s - h_st * r_t) / determinant, (h_ss * r_t - h_st * r_s) / determinant
