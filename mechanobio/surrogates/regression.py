"""One level as a generalised linear model, with beta, rho and sigma integrated out.

Their priors are flat, flat and 1/sigma. Outputs share the correlation matrix K, so it is
factorised once; each has its own beta, rho and sigma. A first axis runs over hyperparameter nodes.
"""

from copy import copy
from functools import cached_property

import numpy as np
from scipy import linalg, special

from mechanobio.surrogates.arrays import ROUNDING, Array
from mechanobio.surrogates.structure import Structure, TrainingData

_DIGITS = 8  # of the standard form; the nugget hides what is beyond them


class DesignMatrices:
    """All that does not depend on the hyperparameters."""

    def __init__(self, structure: Structure, runs: TrainingData) -> None:
        self.structure = structure
        self.runs = runs
        self.basis = structure.basis(runs.x)
        below = np.zeros_like(runs.y) if runs.below is None else runs.below
        self.below_mean = below.mean(axis=0)
        self.below_ends = below.min(axis=0), below.max(axis=0)
        self._below_range = np.ptp(below, axis=0) + (np.ptp(below, axis=0) == 0)
        self.points = runs.x
        """The kernel's. A nonlinear one, which has one output, also gets the level below."""
        if structure.kernel.nonlinear:
            self.points = np.hstack([runs.x, self.as_an_input(below)])

        # Where the trend explains the level below, rho cannot be fitted, and is taken as 1.
        below_left = self._beyond_trend(below)
        self.fits_rho = (structure.link == "scaled") & _above_rounding(below_left, below, 1e3)
        self.fixed_rho = (structure.link != "none") & ~self.fits_rho
        self.y_mean = runs.y.mean(axis=0)
        self.y = runs.y - self.y_mean - self.fixed_rho * (below - self.below_mean)
        self.y_range = np.maximum(np.ptp(runs.y, axis=0), np.ptp(self.y, axis=0))
        self.z = self.fits_rho * (below - self.below_mean)
        self.nu = len(runs.x) - self.basis.shape[1] - self.fits_rho

        # An output that the regressors explain exactly has sigma = 0, and says nothing about K.
        y_left, z_left = self._beyond_trend(self.y), self.fits_rho * below_left
        rho = (y_left * z_left).sum(axis=0) / np.where(self.fits_rho, (z_left**2).sum(axis=0), 1)
        self.unexplained = y_left - rho * z_left
        self.informative = _above_rounding(
            self.unexplained, np.abs(runs.y) + np.abs(rho * below), 10
        )
        self.least_variance = (ROUNDING * np.abs(runs.y).max(axis=0)) ** 2 + 1e-300

    def as_an_input(self, below: Array) -> Array:
        """The level below, scaled as the inputs are."""
        return (below - self.below_mean) / self._below_range + 0.5

    def shifted(self, shifts: Array) -> "DesignMatrices":
        """A copy with other outputs at each node, which are on the first axis of `shifts`."""
        shifted = copy(self)
        shifted.y = self.y + shifts
        return shifted

    def in_standard_form(self) -> "DesignMatrices":
        """A copy that is the same to the last bit in any units, so searches take one path."""
        standard = copy(self)
        y_size, z_size = (np.abs(each).max(axis=0) + 1e-300 for each in (self.y, self.z))
        standard.y, standard.z = (self.y / y_size).round(_DIGITS), (self.z / z_size).round(_DIGITS)
        standard.points, standard.basis = self.points.round(_DIGITS), self.basis.round(_DIGITS)
        standard.least_variance = np.full_like(y_size, ROUNDING**2)
        standard.y_range = np.where(self.informative, self.y_range / y_size, 1).round(3)
        return standard

    def _beyond_trend(self, values: Array) -> Array:
        centred = values - values.mean(axis=0)
        return centred - self.basis @ np.linalg.lstsq(self.basis, centred)[0]


class Regression:
    """A design at some nodes. Whitened quantities have been multiplied by L^-1, where K = L L^T."""

    def __init__(self, design: DesignMatrices, theta: Array) -> None:
        self.design = design
        self.theta = theta
        factor = np.linalg.cholesky(design.structure.kernel.of_data(theta, design.points))
        self.whiten = np.array([linalg.lapack.dtrtri(each, lower=True)[0] for each in factor])
        self.q, self.r = np.linalg.qr(self.whiten @ design.basis)

        y, z = self.whiten @ design.y, self.whiten @ design.z
        self.y_trend, self.z_trend = self.q.mT @ y, self.q.mT @ z
        y, self.z = y - self.q @ self.y_trend, z - self.q @ self.z_trend
        z_squares = np.where(design.fits_rho, (self.z**2).sum(axis=1, keepdims=True), 1)
        self.rho_spread = design.fits_rho / z_squares
        """The variance of rho, in units of sigma^2."""
        self.fitted_rho = (self.z * y).sum(axis=1, keepdims=True) * self.rho_spread
        self.residual = y - self.fitted_rho * self.z
        self.S = (self.residual**2).sum(axis=1, keepdims=True) + design.least_variance

        determinants = _log_determinant(factor) + _log_determinant(self.r)
        determinants = determinants + np.log(z_squares[:, 0]) / 2
        half = design.nu / 2
        self.log_marginal = (
            special.gammaln(half) - np.log(2) - half * np.log(np.pi * self.S[:, 0]) - determinants
        )
        """The log likelihood of the hyperparameters, for each node and output."""

    def by_matrix(self, weights: Array, penalties: Array) -> Array:
        """The gradient by K of `(log_marginal - penalties * S) @ weights`, at the first node."""
        whiten = self.whiten[0]
        pulls = whiten.T @ (
            self.residual[0] * np.sqrt(weights * (self.design.nu / self.S[0] + 2 * penalties))
        )
        slopes = whiten.T @ (self.z[0] * np.sqrt(weights * self.rho_spread[0]))
        trend = whiten.T @ self.q[0]
        precision = whiten.T @ whiten - trend @ trend.T
        return (pulls @ pulls.T + slopes @ slopes.T - weights.sum() * precision) / 2

    @property
    def beyond_trend(self) -> Array:
        """For each node, the matrix that whitens values and takes their trend out."""
        return self.whiten - self.q @ (self.q.mT @ self.whiten)

    @cached_property
    def leave_one_out(self) -> tuple[Array, Array]:
        """For each node, run and output: the error without that run, and its squared scale.

        The error is Student's t with nu - 1 degrees of freedom. The trend and rho are refitted.
        """
        precision = (self.beyond_trend**2).sum(axis=1)[..., None]
        precision = np.maximum(
            precision - (self.whiten.mT @ self.z) ** 2 * self.rho_spread, 1e-12 * precision + 1e-30
        )
        errors = self.whiten.mT @ self.residual / precision
        remaining = np.maximum(self.S - errors**2 * precision, 1e-12 * self.S)
        return errors, remaining / ((self.design.nu - 1) * precision) + self.design.least_variance

    def log_held_out(self) -> Array:
        """The log density of each run, predicted without it."""
        errors, scales = self.leave_one_out
        nu = self.design.nu - 1
        constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu * np.pi) / 2
        return constant - np.log(scales) / 2 - (nu + 1) / 2 * np.log1p(errors**2 / (nu * scales))


def variance_factor(nu: Array) -> Array:
    """The variance of Student's t. Below 3 degrees of freedom, where that is infinite,
    the variance of the normal law with the same 95% interval.
    """
    return np.where(
        nu > 2, nu / np.maximum(nu - 2, 1), (special.stdtrit(nu, 0.975) / special.ndtri(0.975)) ** 2
    )


def _log_determinant(triangles: Array) -> Array:
    return np.log(np.abs(triangles.diagonal(axis1=1, axis2=2))).sum(axis=1, keepdims=True)


def _above_rounding(part: Array, whole: Array, margin: float) -> Array:
    return np.abs(part).max(axis=0) > margin * ROUNDING * np.abs(whole).max(axis=0)
