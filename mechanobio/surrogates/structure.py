"""The form of one level: y = rho * (the level below) + trend + sigma * (a Gaussian process)."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.kernels import Kernel
from mechanobio.surrogates.warping import PLAIN, Warp

type Link = Literal["none", "offset", "scaled"]
"""Whether rho is 0, 1 or fitted."""

_IMPUTATIONS = 4
_CURVATURE = 5.0


@dataclass(frozen=True)
class Structure:
    kernel: Kernel
    link: Link = "none"
    degree: int = 0
    """Of the trend: Legendre polynomials in each input, with no products between inputs."""

    @property
    def coefficients(self) -> int:
        return 1 + self.degree * self.kernel.inputs + (self.link == "scaled")

    def fault(self, x: Array, spare_runs: int) -> str | None:
        """Why runs at `x` cannot determine the coefficients, with so many to spare."""
        needed = self.coefficients + spare_runs
        if len(x) < needed:
            trend = f"a trend of degree {self.degree}" + " and rho" * (self.link == "scaled")
            return (
                f"too few points: {len(x)} distinct runs, where a basis with {trend} needs {needed}"
            )
        basis = self.basis(x)
        if np.linalg.matrix_rank(basis) < basis.shape[1]:
            return f"too few points: its inputs vary too little for a basis of degree {self.degree}"
        return None

    def basis(self, x: Array) -> Array:
        """The trend's functions on [0, 1]: 1, then each input's first degree, and so on."""
        if not self.degree:
            return np.ones((len(x), 1))
        polynomials = np.polynomial.legendre.legvander(2 * x - 1, self.degree)[..., 1:]
        return np.column_stack([np.ones(len(x)), *np.moveaxis(polynomials, -1, 0)])


@dataclass(frozen=True)
class HyperparameterNodes:
    """Values of a structure's hyperparameters, a row each, and their shares of the prediction."""

    structure: Structure
    theta: Array
    weights: Array
    inflation: float = 1.0
    """Multiplies the variance."""
    log_evidence: float | None = None
    warp: Warp = PLAIN
    """It is the same for all the nodes of a level."""

    curvature: float = 0.0
    """Beyond the values that the level below has at the runs, the link may bend. There, the error
    in rho counts this many times more."""

    def under(self, warp: Warp) -> "HyperparameterNodes":
        """As the default method uses them. Each imputes once, so a single node is repeated."""
        copies = _IMPUTATIONS if warp.censored and len(self.weights) == 1 else 1
        theta, weights = self.theta.repeat(copies, axis=0), self.weights.repeat(copies) / copies
        # A nonlinear kernel needs no added curvature, and under a logarithm it would bias the mean.
        curvature = _CURVATURE * (warp.power >= 1 and not self.structure.kernel.nonlinear)
        return replace(self, theta=theta, weights=weights, warp=warp, curvature=curvature)

    def thinned(self, most: int) -> "HyperparameterNodes":
        """The first few of equally weighted draws, with the share of all."""
        weights = self.weights[:most] * self.weights.sum() / self.weights[:most].sum()
        return replace(self, theta=self.theta[:most], weights=weights)


@dataclass(frozen=True)
class TrainingData:
    """One level's data: inputs in [0, 1], and a column for each output."""

    x: Array
    y: Array
    below: Array | None = None
    """The level below at `x`."""
    nested: bool = True
    """If not, `below` is partly predicted, and its errors join this level's correction."""
    censored: Array | None = None
    """For each of `y`, -1 or 1 if the latent value may be anywhere below or above it."""

    def of_outputs(self, columns: ArrayLike) -> "TrainingData":
        return self._picked(self.x, np.s_[:, np.asarray(columns)])

    def of_rows(self, rows: Array) -> "TrainingData":
        return self._picked(self.x[rows], rows)

    def _picked(self, x: Array, index: Any) -> "TrainingData":
        below, censored = (
            None if each is None else each[index] for each in (self.below, self.censored)
        )
        return TrainingData(x, self.y[index], below, self.nested, censored)
