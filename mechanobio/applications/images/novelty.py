"""Whether an image looks like any run. A network answers regardless, and then confidently wrong."""

from math import ceil

import numpy as np
from sklearn.covariance import LedoitWolf
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from mechanobio.surrogates.arrays import Array

_FALSE_ALARMS = 0.01
_NEIGHBOURS = 5


class Novelty:
    """The distance to the nearest runs, over that which all but 1% of other runs stay within.

    That limit is a conformal quantile, so the rate holds whatever the model. With fewer than
    99 `checking` runs it is one in their number plus one.
    """

    def __init__(self, training: Array, checking: Array) -> None:
        self._scaler = StandardScaler().fit(training)
        scaled = self._scaler.transform(training)
        self._runs = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(scaled)
        # Whitened, a combination of features that no run has stands out, though each is common.
        self._whitening = np.linalg.cholesky(LedoitWolf().fit(scaled).precision_)
        self._whitened = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(scaled @ self._whitening)
        rank = min(ceil((1 - _FALSE_ALARMS) * (len(checking) + 1)), len(checking))
        self._limit = max(np.sort(self._distances(checking))[rank - 1], 1e-6)

    def __call__(self, features: Array) -> Array:
        return self._distances(features) / self._limit

    def nearest(self, features: Array) -> Array:
        """For each row, some rows of the training runs, nearest first."""
        return self._runs.kneighbors(self._scaler.transform(features))[1]

    def _distances(self, features: Array) -> Array:
        whitened = self._scaler.transform(features) @ self._whitening
        return self._whitened.kneighbors(whitened)[0].mean(axis=1)
