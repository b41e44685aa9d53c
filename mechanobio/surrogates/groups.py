"""Sorts the outputs of a field into groups that respond to the inputs alike.

Early and late times, or the middle and the rim, depend on different inputs. A group shares its
length scales and so its factorisations, while each output keeps its own trend and variance.
"""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from mechanobio.surrogates.arrays import Array

_GROUPS = 6
_MOST_RUNS = 200  # that outputs are compared on


def group_outputs(y: Array, random: np.random.Generator) -> Array:
    """A label for each column of `y`. A few outputs are each fitted alone."""
    count = y.shape[1]
    if count <= _GROUPS:
        return np.arange(count)
    y = y[random.permutation(len(y))[:_MOST_RUNS]]
    varying = np.ptp(y, axis=0) > 0
    labels = np.full(count, _GROUPS)
    if varying.any():
        shapes = (y[:, varying] - y[:, varying].mean(axis=0)) / np.ptp(y[:, varying], axis=0)
        shapes /= np.linalg.norm(shapes, axis=0)
        shapes *= np.sign(shapes[np.abs(shapes).argmax(axis=0), np.arange(shapes.shape[1])])
        shapes = shapes.T.round(6)
        groups = min(_GROUPS, len(np.unique(shapes, axis=0)))
        with warnings.catch_warnings(action="ignore"):  # an empty cluster does no harm
            labels[varying] = kmeans2(shapes, groups, minit="++", rng=random)[1]
    return np.unique(labels, return_inverse=True)[1]
