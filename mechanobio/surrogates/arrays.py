"""The array type of this package, and operations that carry a complex step.

Gradients are taken by the complex step: at x + ih, a prediction's imaginary part is h times its
derivative, with no cancellation. So code on the path of a prediction avoids `abs` and conjugates.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.rows import find_rows

type Array = NDArray[Any]

COMPLEX_STEP = 1e-20
ROUNDING = 1e-13  # relative to an output's largest value


def not_negative(values: Array) -> Array:
    """Rounding can take a variance below zero."""
    return np.where(values.real > 0, values, 0)


def squares(values: Array) -> Array:
    """The sum of squares along the last axis, which is kept."""
    return np.einsum("...i,...i->...", values, values)[..., None]


def squared_distances(left: Array, right: Array) -> Array:
    """From each row to each. A matrix product would be faster, but loses digits that we need."""
    total = left[..., :, None, 0] - right[..., None, :, 0]
    total *= total
    for column in range(1, left.shape[-1]):
        gaps = left[..., :, None, column] - right[..., None, :, column]
        gaps *= gaps
        total += gaps
    return total


def matching_rows(rows: Array, among: Array) -> NDArray[np.intp]:
    """For each of `rows`, the index of the first in `among` that is equal to rounding, or -1."""
    return find_rows(rows.round(12), among.round(12))
