"""A smooth surface as a height over a plane."""

import numpy as np
from scipy import sparse

from mechanobio.core.arrays import Array

_DEGREE = 3
_MOST_SPANS = 80
_PENALTY = 0.02  # on third differences, for each sample in a span


class HeightField:
    """A penalised spline through points. Across a gap in them, it carries their curvature on."""

    def __init__(self, points: Array, span: float) -> None:
        """Detail that is smaller than about two of `span` is smoothed away."""
        from scipy.interpolate import NdBSpline  # slow to import, and flat skin needs neither
        from scipy.sparse.linalg import spsolve

        low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
        spans = np.ceil((high - low) / span).astype(int).clip(1, _MOST_SPANS)
        knots = tuple(
            start + (end - start) / count * np.arange(-_DEGREE - 1, count + _DEGREE + 2)
            for start, end, count in zip(low, high, spans, strict=True)
        )
        counts = spans + _DEGREE + 2
        design = NdBSpline.design_matrix(points[:, :2].copy(), knots, _DEGREE)
        design.resize(len(points), counts.prod())

        def differences(axis: int, order: int) -> sparse.csr_array:
            return sparse.csr_array(np.diff(np.eye(counts[axis]), order, axis=0))

        third = [sparse.kron(differences(0, n), differences(1, 3 - n)) for n in range(4)]
        penalty = _PENALTY * len(points) / spans.prod() * sum(each.T @ each for each in third)
        values = spsolve(sparse.csc_array(design.T @ design + penalty), design.T @ points[:, 2])
        self._spline = NdBSpline(knots, values.reshape(counts), _DEGREE)

    def points(self, plan: Array) -> Array:
        return np.column_stack([plan, self._spline(plan)])

    def normals(self, plan: Array) -> Array:
        """They point up."""
        slopes = [self._spline(plan, nu=order) for order in ((1, 0), (0, 1))]
        normals = np.column_stack([-slopes[0], -slopes[1], np.ones(len(plan))])
        return normals / np.linalg.norm(normals, axis=1, keepdims=True)

    def gaps(self, points: Array) -> tuple[Array, Array]:
        """The distance of points that are near it, positive above, and the normals there."""
        normals = self.normals(points[:, :2])
        return (points[:, 2] - self._spline(points[:, :2])) * normals[:, 2], normals
