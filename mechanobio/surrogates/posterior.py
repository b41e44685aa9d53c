"""The posterior of one structure's hyperparameters, and its mode, found as a GPy model."""

import numpy as np

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.regression import DesignMatrices, Regression

_MOST_ENTRIES = 2_000_000  # of correlation matrices at once
_MISFIT = 1e-4  # of an output's range
_FARTHEST = 7.0  # prior standard deviations
_TRIAL_LENGTHS = np.array([-3, -2.2, -1.5, -0.8, 0, 1])  # logarithms, from the prior's mean
_RANDOM_TRIALS, _FEW_RUNS = 34, 60


class HyperparameterPosterior:
    """A group's outputs are correlated, so the likelihood is weighted by their effective number.

    With very long length scales sigma grows until even a tiny nugget acts as noise. Unless the
    nugget is meant as part of the model, a penalty keeps that small, so that runs are interpolated.
    """

    def __init__(self, design: DesignMatrices, nugget_is_meant: bool = False) -> None:
        self.design = design
        kernel, used = design.structure.kernel, design.informative
        self.mean, self.deviation = kernel.prior
        self.weights, self._penalties = np.zeros((2, used.size))
        if used.any():
            columns = design.unexplained[:, used] / np.abs(design.unexplained[:, used]).max(axis=0)
            columns /= np.linalg.norm(columns, axis=0)
            self.weights[used] = (used.sum() / ((columns.T @ columns) ** 2).sum()).round(6)
        if not (kernel.noisy or nugget_is_meant):
            allowed = (_MISFIT * design.y_range[used]) ** 2
            self._penalties[used] = kernel.nugget / (2 * design.nu[used] * allowed)

    def log_likelihood(self, theta: Array) -> Array:
        """At each row of `theta`."""
        size = max(_MOST_ENTRIES // len(self.design.points) ** 2, 1)
        batches = (theta[start : start + size] for start in range(0, len(theta), size))
        return np.concatenate([self._of(Regression(self.design, batch)) for batch in batches])

    def theta(self, scores: Array) -> Array:
        """Scores count standard deviations from the prior's mean."""
        return self.mean + self.deviation * np.clip(scores, -_FARTHEST, _FARTHEST)

    def log_density(self, scores: Array) -> Array:
        """At each row of `scores`."""
        return self.log_likelihood(self.theta(scores)) - (scores**2).sum(axis=1) / 2

    def with_gradient(self, scores: Array) -> tuple[float, Array]:
        design, theta = self.design, self.theta(scores)
        fit = Regression(design, theta[None])
        gradient = design.structure.kernel.chain_rule(
            theta, design.points, fit.by_matrix(self.weights, self._penalties)
        )
        value = self._of(fit)[0] - scores @ scores / 2
        return float(value), gradient * self.deviation * (np.abs(scores) < _FARTHEST) - scores

    def mode(self, random: np.random.Generator, starts: int) -> Array:
        """The maximum a posteriori scores, by local optimisation from the best of many trials."""
        from mechanobio.surrogates.gpy_model import GPyModel

        if not self.weights.any():
            return np.zeros_like(self.mean)
        lengths = self.design.structure.kernel.lengths
        trials = np.zeros((_TRIAL_LENGTHS.size, self.mean.size))
        trials[:, lengths] = _TRIAL_LENGTHS[:, None] / self.deviation[lengths]
        if len(self.design.points) <= _FEW_RUNS:  # cheap, and likely to have several modes
            reach = random.random((_RANDOM_TRIALS, 1))
            trials = np.vstack(
                [trials, reach * random.normal(size=(_RANDOM_TRIALS, self.mean.size))]
            )
        models = [
            GPyModel(self.with_gradient, trials[row])
            for row in np.argsort(-self.log_density(trials))[:starts]
        ]
        for model in models:
            model.optimize("lbfgsb", max_iters=100, bfgs_factor=1e11, ipython_notebook=False)
        return np.array(max(models, key=GPyModel.log_likelihood).scores)

    def around(self, mode: Array, count: int, random: np.random.Generator) -> Array:
        """Scores drawn from Laplace's approximation, which is kept no wider than the prior."""
        step = 0.01
        differences = [
            self.with_gradient(mode - h)[1] - self.with_gradient(mode + h)[1]
            for h in step * np.eye(mode.size)
        ]
        hessian = np.array(differences) / (2 * step)
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        return (
            mode
            + random.normal(size=(count, mode.size))
            / np.sqrt(np.maximum(curvatures, 1))
            @ directions.T
        )

    def _of(self, fit: Regression) -> Array:
        return (fit.log_marginal - self._penalties * fit.S[:, 0]) @ self.weights
