"""Quadrature nodes for a posterior: from a grid in few dimensions, and from MCMC in more."""

from itertools import islice, product

import emcee
import numpy as np
from scipy import special, stats

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.mcmc import LogDensity, ensemble_steps

_CELLS = {1: 200, 2: 24}
GRID_DIMENSIONS = tuple(_CELLS)
_NEGLIGIBLE = 18.0  # below the peak's log density


def grid_quadrature(log_density: LogDensity, low: Array, high: Array) -> tuple[Array, Array]:
    """Midpoints of cells in a box, and the log of the integral over each.

    The box shrinks to where the mass is, so that a sharp peak is resolved.
    """
    cells = _CELLS[low.size]
    while True:
        width = (high - low) / cells
        points = low + width * (np.array(list(product(range(cells), repeat=low.size))) + 0.5)
        values = log_density(points)
        heavy = points[values > values.max() - _NEGLIGIBLE]
        tight = (
            np.maximum(heavy.min(axis=0) - 1.5 * width, low),
            np.minimum(heavy.max(axis=0) + 1.5 * width, high),
        )
        if np.prod((tight[1] - tight[0]) / (high - low)) > 0.5 or width.max() < 1e-4:
            return points, values + np.log(width).sum()
        low, high = tight


def mcmc_draws(
    log_density: LogDensity,
    walkers: Array,
    steps: int,
    random: np.random.Generator,
    floor: float = -np.inf,
) -> Array:
    """Draws from the second half of an ensemble's walk, but for those below a log density."""
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    walk = ensemble_steps(log_density, emcee.State(walkers), moves, random)
    return np.vstack([at.coords[at.log_prob >= floor] for at in islice(walk, steps // 2, steps)])


def log_integral(
    log_density: LogDensity, draws: Array, count: int, random: np.random.Generator
) -> float:
    """By importance sampling, from a heavy-tailed law that is fitted to draws from the density."""
    spread = np.atleast_2d(np.cov(draws.T)) + 1e-8 * np.eye(draws.shape[1])
    proposal = stats.multivariate_t(draws.mean(axis=0), spread, df=6)
    points = proposal.rvs(count, random_state=random).reshape(count, -1)
    return float(special.logsumexp(log_density(points) - proposal.logpdf(points), b=1 / count))


def systematic_resample(points: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """At most `most` nodes with nearly the same distribution, by systematic resampling."""
    kept = weights > 1e-16 * weights.max()
    if kept.sum() <= most:
        return points[kept], weights[kept] / weights[kept].sum()
    rows = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(most) + 0.5) / most)
    rows, counts = np.unique(rows, return_counts=True)
    return points[rows], counts / most
