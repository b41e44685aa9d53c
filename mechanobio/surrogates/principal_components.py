"""Many outputs as a few scores of unit variance, for methods that model one number at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mechanobio.surrogates.arrays import ROUNDING, Array

_NEGLIGIBLE = 1e-4  # a component's standard deviation, as a share of the first's


@dataclass(frozen=True)
class Basis:
    """A level's outputs are `centres[level] + scores @ loadings`, and a residual."""

    centres: Array
    loadings: Array

    @classmethod
    def of(cls, outputs: Sequence[Array], most: int) -> "Basis":
        """No more than `most` outputs that vary are each their own component."""
        centres = np.array([y.mean(axis=0) for y in outputs])
        centred = np.vstack([y - centre for y, centre in zip(outputs, centres, strict=True)])
        spreads = centred.std(axis=0)
        varying = np.flatnonzero(spreads > ROUNDING * np.abs(centres).max(axis=0))
        if varying.size <= most:
            return cls(centres, spreads * (varying[:, None] == np.arange(spreads.size)))
        _, strengths, modes = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
        kept = np.flatnonzero(strengths[:most] > _NEGLIGIBLE * strengths[0])
        return cls(centres, strengths[kept, None] * modes[kept])

    def scores(self, outputs: Array, level: int) -> Array:
        """The loadings are orthogonal."""
        return (outputs - self.centres[level]) @ self.loadings.T / (self.loadings**2).sum(axis=1)

    def outputs(self, scores: Array, level: int) -> Array:
        return self.centres[level] + scores @ self.loadings
