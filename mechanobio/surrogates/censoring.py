"""Multiple imputation of censored runs, whose latent value is only known to be beyond a bound."""

import numpy as np
from scipy.optimize import nnls

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.regression import DesignMatrices, Regression


def impute_censored(design: DesignMatrices, theta: Array, censored: Array) -> Array:
    """For each node, run and output, a draw of the latent value less the observed one.

    It is drawn by randomise-then-optimise: the least squares of the whitened residuals, to which
    noise is added, subject to the bounds.
    """
    fit = Regression(design, theta)
    drawn = np.zeros_like(fit.residual)
    # Shared by the outputs, so that each is predicted alike with or without the others.
    normals = np.random.default_rng(0).normal(size=drawn.shape[:2])
    for node, beyond_trend in enumerate(fit.beyond_trend):
        for output in np.flatnonzero(censored.any(axis=0)):
            rows = np.flatnonzero(censored[:, output])
            sides, below = censored[rows, output], fit.z[node, :, output]
            effects = beyond_trend[:, rows] * sides
            effects -= np.outer(below, below @ effects) * fit.rho_spread[node, 0, output]
            residual, most_steps = fit.residual[node, :, output], 100 * rows.size
            smoothest, misfit = nnls(effects, -residual, maxiter=most_steps)
            sigma = misfit / np.sqrt(max(design.nu[output] - np.count_nonzero(smoothest), 1))
            depths, _ = nnls(effects, sigma * normals[node] - residual, maxiter=most_steps)
            drawn[node, rows, output] = sides * depths
    return drawn
