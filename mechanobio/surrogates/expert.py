"""Predictions of one structure, at each of its nodes, given the value of the level below."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mechanobio.surrogates.arrays import Array, not_negative, squares
from mechanobio.surrogates.censoring import impute_censored
from mechanobio.surrogates.kernels import KernelInputs
from mechanobio.surrogates.regression import DesignMatrices, Regression, variance_factor
from mechanobio.surrogates.structure import HyperparameterNodes, TrainingData


@dataclass(frozen=True)
class ConditionalPrediction:
    """Arrays have axes for the nodes and the points, after any that the level below brings."""

    points: KernelInputs
    mean: Array
    explained: Array
    """The whitened correlations with the data."""
    trend: Array
    """What the data leave of the trend's functions, whitened."""
    below: Array
    """Likewise of the level below, for each output."""


class Expert:
    def __init__(self, nodes: HyperparameterNodes, runs: TrainingData) -> None:
        self.nodes = nodes
        self.kernel = nodes.structure.kernel
        design, self._overshoots = DesignMatrices(nodes.structure, runs), None
        if runs.censored is not None:
            self._overshoots = impute_censored(design, nodes.theta, runs.censored)
            design = design.shifted(self._overshoots)
        self.design = design
        fit = self.fit = Regression(design, nodes.theta)
        self.rho = fit.fitted_rho + design.fixed_rho
        self.sigma2 = nodes.inflation * fit.S * variance_factor(design.nu) / design.nu
        self._r_inverse = np.linalg.inv(fit.r)
        self._runs = self.kernel.place_data(nodes.theta, design.points)
        self._for_y, self._for_z = (
            np.concatenate([whitened, fit.q.mT @ whitened], axis=1)
            for whitened in (fit.whiten @ design.y, fit.whiten @ design.z)
        )

    def at_node(self, node: int) -> "Expert":
        runs = self.design.runs
        if self._overshoots is not None:
            runs = replace(runs, y=runs.y + self._overshoots[node], censored=None)
        return Expert(replace(self.nodes, theta=self.nodes.theta[[node]]), runs)

    def given(self, x: Array, below: Array) -> ConditionalPrediction:
        design, fit, kernel = self.design, self.fit, self.kernel
        points = kernel.place(fit.theta, x, design.as_an_input(below) if kernel.nonlinear else None)
        explained = kernel.between(fit.theta, points, self._runs, of_runs=True) @ fit.whiten.mT
        trend = design.structure.basis(x) @ self._r_inverse - explained @ fit.q
        # Universal kriging of the output and of the level below. Rho scales the latter's error.
        weights = np.concatenate([explained, trend], axis=-1)
        mean = weights @ self._for_y + design.y_mean
        if design.structure.link == "none":
            return ConditionalPrediction(
                points, mean, explained, trend, np.zeros_like(mean[..., :1])
            )
        left = below - design.below_mean - weights @ self._for_z
        doubt = left
        if self.nodes.curvature:
            doubt = left + self.nodes.curvature * (below - below.clip(*design.below_ends))
        return ConditionalPrediction(points, mean + self.rho * left, explained, trend, doubt)

    def variance(self, given: ConditionalPrediction) -> Array:
        prior = self.kernel.variance(self.fit.theta, given.points)
        share = prior - squares(given.explained) + squares(given.trend)
        return self.sigma2 * (not_negative(share) + given.below**2 * self.fit.rho_spread)

    def correlation(self, left: ConditionalPrediction, right: ConditionalPrediction) -> Array:
        """The covariance in units of sigma^2, but for the part that comes from rho."""
        prior = self.kernel.between(self.fit.theta, left.points, right.points)
        return prior - left.explained @ right.explained.mT + left.trend @ right.trend.mT

    def draw(self, x: Array, below: Array, normals: Array, quantiles: Array) -> Array:
        """Joint samples from an expert with one node. `quantiles` place sigma in its posterior."""
        given = self.given(x, below)
        values, vectors = np.linalg.eigh(self.correlation(given, given))
        root = vectors * np.sqrt(not_negative(values))[:, None] @ vectors.mT
        noise = root @ normals[:, 1:] + given.below * np.sqrt(self.fit.rho_spread) * normals[:, :1]
        return given.mean + self._sigma_at(quantiles[:, None, None]) * noise

    def _sigma_at(self, quantiles: Array) -> Array:
        """S / sigma^2 is chi-squared with nu degrees of freedom."""
        distinct, which = np.unique(self.design.nu, return_inverse=True)
        return np.sqrt(
            self.nodes.inflation * self.fit.S / special.chdtri(distinct, quantiles)[..., which]
        )
