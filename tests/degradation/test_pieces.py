"""Pieces that are found slab by slab, against SciPy's on the whole mask."""

import numpy as np
import pytest
from scipy import ndimage

from mechanobio.models.degradation.geometry.pieces import drop_specks, outside


@pytest.mark.parametrize("seed", range(10))
def test_specks_and_sealed_pores_are_those_of_the_whole_mask(seed):
    random = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(random.normal(size=(1 + 4 * seed, 20, 18)), 1)
    mask = noise > np.quantile(noise, 0.85)
    labels = ndimage.label(mask, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(labels.ravel())[1:]
    kept = np.append(False, sizes >= 0.01 * sizes.max())
    cleaned = mask.copy()
    assert drop_specks(cleaned) == kept.sum()
    assert (cleaned == kept[labels]).all()

    porous = np.pad(~mask, 1)
    assert (outside(porous.copy()) == ~ndimage.binary_fill_holes(porous)).all()
