"""Where among the inputs the runs failed. A surrogate has seen nothing there."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mechanobio import surrogates
from mechanobio.surrogates.arrays import Array

_MOST_OF_A_KIND = 300  # finished or failed runs, that mark out the region on one level


@dataclass(frozen=True)
class FailureRegion:
    """Each list has the points of each level, as the surrogate sees them."""

    finished: list[Array]
    failed: list[Array]

    def holds(self, points: Array) -> Array:
        """For each point, whether a run there is likelier to fail than not, on some level."""
        inside = np.zeros(len(points), dtype=bool)
        with warnings.catch_warnings(action="ignore", category=surrogates.ExtrapolationWarning):
            for classifier in self._classifiers:
                inside |= classifier.predict(points)[0] > 0
        return inside

    @cached_property
    def _classifiers(self) -> list[surrogates.Surrogate]:
        """Kriging of 1 and -1. Unlike the nearest run, it learns which inputs decide."""
        classifiers = []
        for finished, failed in zip(self.finished, self.failed, strict=True):
            if len(failed):
                stride = -(-max(len(finished), len(failed)) // _MOST_OF_A_KIND)
                good, bad = finished[::stride], failed[::stride]
                signs = np.repeat([-1.0, 1.0], [len(good), len(bad)])
                method = surrogates.Kriging(degree=0, kernel="matern32")
                classifiers.append(surrogates.fit([np.vstack([good, bad])], [signs], method=method))
        return classifiers
