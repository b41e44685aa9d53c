"""A node's bonds: the same for every node, so that none is ever stored."""

from dataclasses import dataclass
from math import pi

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array

_ROUNDING = 1 + 1e-9  # a node at the very horizon is a neighbour


@dataclass(frozen=True)
class Stencil:
    steps: NDArray[np.int64]
    """A row for each bond: the nodes to its far end, along each of three axes."""
    bonds: Array
    """The same in mm."""
    weights: Array

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def reach(self) -> NDArray[np.int64]:
        return self.steps.max(axis=0)


def diffusion_stencil(spacing: Array, horizon: float, exponent: float) -> Stencil:
    """Weights that fall as 1 / r^(n - 2p), scaled so that the grid's diffusivity is exactly 1.

    An axis of infinite spacing is absent, which is how two dimensions are told from three.
    """
    steps, bonds, lengths = _neighbours(spacing, horizon)
    dimensions = np.isfinite(spacing).sum()
    weights = _share_within(lengths, spacing, horizon) * lengths ** (2 * exponent - dimensions)
    return Stencil(steps, bonds, weights * 2 * dimensions / (weights @ lengths**2))


def dissolution_stencil(spacing: Array, horizon: float, plain: bool) -> Stencil:
    """Weights that fall as 1 / r, such that a flat surface passes a unit flux.

    That holds on the grid, in the mean over all directions. If `plain`, it holds for the integral
    instead, of which the weights are one-point quadrature.
    """
    steps, bonds, lengths = _neighbours(spacing, horizon)
    present = spacing[np.isfinite(spacing)]
    if plain:
        integral = pi * horizon**3 / 3 if len(present) == 3 else horizon**2
        return Stencil(steps, bonds, present.prod() / (integral * lengths))
    weights = _share_within(lengths, spacing, horizon) / lengths
    mean_crossing = lengths / (4 if len(present) == 3 else pi)
    return Stencil(steps, bonds, weights / (weights @ mean_crossing))


def _neighbours(spacing: Array, horizon: float) -> tuple[NDArray[np.int64], Array, Array]:
    reach = np.floor(_ROUNDING * horizon / spacing).astype(np.int64)
    steps = np.indices(tuple(2 * reach + 1)).reshape(3, -1).T - reach
    bonds = steps * np.nan_to_num(spacing, posinf=0)
    lengths = np.linalg.norm(bonds, axis=1)
    within = (lengths > 0) & (lengths <= _ROUNDING * horizon)
    return steps[within], bonds[within], lengths[within]


def _share_within(lengths: Array, spacing: Array, horizon: float) -> Array:
    """Of each neighbour's cell, which the horizon may cut."""
    return np.minimum(1, (horizon - lengths) / spacing[np.isfinite(spacing)].mean() + 0.5)
