"""Depths that are found one axis at a time, against SciPy's."""

import numpy as np
import pytest
from mpi4py import MPI
from scipy import ndimage

from mechanobio.models.degradation.depths import depths


@pytest.mark.parametrize("share_inside", [0.5, 0.98, 1])
@pytest.mark.parametrize(
    ("shape", "spacing"), [((9, 11, 7), [0.1, 0.2, 0.15]), ((20, 1, 30), [0.1, np.inf, 0.02])]
)
def test_depths_are_euclidean_distances(shape, spacing, share_inside):
    inside = np.random.default_rng(0).random(shape) < share_inside
    rim = np.isfinite(spacing).astype(int)
    padded = ndimage.distance_transform_edt(
        np.pad(inside, rim[:, None]), np.nan_to_num(spacing, posinf=1)
    )
    expected = padded[*map(slice, rim, rim + shape)]
    np.testing.assert_allclose(depths(inside, np.array(spacing), MPI.COMM_SELF), expected, 1e-6)
