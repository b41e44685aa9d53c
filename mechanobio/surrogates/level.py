"""One level: a weighted mixture of experts, fed by the uncertain level below."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mechanobio.surrogates.arrays import Array, not_negative
from mechanobio.surrogates.expert import ConditionalPrediction, Expert
from mechanobio.surrogates.regression import variance_factor
from mechanobio.surrogates.structure import HyperparameterNodes, TrainingData
from mechanobio.surrogates.warping import OutputMap, Warp

_HERMITE_POINTS, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_HERMITE_WEIGHTS = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
# Folds, and the nodes in each. Imputing costs their product for every output.
_FOLDS_FOR_ONE_OUTPUT, _FOLDS_FOR_A_GROUP = (8, 4), (4, 1)


@dataclass(frozen=True)
class Moments:
    """A row for each point and a column for each output."""

    x: Array
    mean: Array
    variance: Array


@dataclass(frozen=True)
class _Response:
    """An expert's nodes, averaged over the level below."""

    given: ConditionalPrediction
    mean: Array
    variance: Array
    slope: Array
    """Of the mean, by the level below."""


class LevelModel:
    """`runs` and all moments are of its latent process, which `output` maps to `observed`."""

    def __init__(
        self,
        mixture: Sequence[HyperparameterNodes],
        runs: TrainingData,
        output: OutputMap,
        observed: Array,
    ) -> None:
        self.mixture = mixture
        self.runs = runs
        self.output = output
        self.observed = observed
        self.experts = [Expert(nodes, runs) for nodes in mixture]

    @property
    def noisy(self) -> bool:
        return any(each.kernel.noisy and each.kernel.noise_is != "detail" for each in self.experts)

    @property
    def unresolved_share(self) -> float:
        return sum(
            each.nodes.weights.sum() for each in self.experts if each.kernel.noise_is == "detail"
        )

    @property
    def entries_for_each_point(self) -> int:
        """In the largest array that `moments` makes."""
        return sum(self.runs.y.shape) * max(
            len(expert.nodes.weights) * (_HERMITE_POINTS.size if expert.kernel.nonlinear else 1)
            for expert in self.experts
        )

    def noise_variance(self) -> Array:
        if not self.noisy:
            return np.zeros(self.runs.y.shape[1])
        return self._average(
            [e.sigma2 * e.kernel.noise(e.nodes.theta) / e.nodes.inflation for e in self.experts]
        )[0]

    def as_output(self, latent: Moments) -> Moments:
        return Moments(latent.x, *self.output.moments(latent.mean, latent.variance))

    def handed_to(self, warp: Warp, latent: Moments) -> Moments:
        """The next level's input: the output, or for a warped level the smoother latent value."""
        return self.as_output(latent) if warp.is_linear else latent

    @cached_property
    def leave_one_out(self) -> Array:
        """The mean and then the variance of each run's output, given the level below there."""
        found = self.as_output(self.held_out(None))
        return np.array([found.mean, found.variance])

    def held_out(self, below: Moments | None) -> Moments:
        """Each run, predicted without it from `below`, which by default is the run's own."""
        zeros = np.zeros_like(self.runs.y)
        known = Moments(self.runs.x, zeros if self.runs.below is None else self.runs.below, zeros)
        if self.runs.censored is not None:  # imputed values would leak the held-out run
            return self._in_folds(below or known)
        moments = []
        for expert in self.experts:
            errors, scales = expert.fit.leave_one_out
            mean = self.runs.y - errors
            variance = scales * expert.nodes.inflation * variance_factor(expert.design.nu - 1)
            if below:
                moved, unmoved = self._respond(expert, below), self._respond(expert, known)
                mean = mean + moved.mean - unmoved.mean
                variance = variance + not_negative(moved.variance - unmoved.variance)
            moments.append((mean, variance))
        return Moments(self.runs.x, *self._mix(moments))

    def unit_residuals(self) -> Array:
        """Leave-one-out errors, scaled so that their products correlate the outputs."""
        residuals = self.observed - self.leave_one_out[0]
        residuals = np.where(residuals.any(axis=0), residuals, 1.0)
        residuals = residuals / np.abs(residuals).max(axis=0)
        return residuals / np.linalg.norm(residuals, axis=0)

    def expert_of(self, column: int) -> Expert:
        """The first expert, for one output."""
        return Expert(self.mixture[0], self.runs.of_outputs([column]))

    def moments(self, below: Moments) -> Moments:
        """Exact for linear experts. Nonlinear ones take the level below to be normal."""
        responses = [self._respond(expert, below) for expert in self.experts]
        return Moments(below.x, *self._mix([(each.mean, each.variance) for each in responses]))

    def at_values(self, x: Array, below: Array) -> tuple[Array, Array]:
        """The mean and variance for values of the level below, which are on the first axis."""
        moments = []
        for expert in self.experts:
            given = expert.given(x, below[:, None])
            moments.append((given.mean, expert.variance(given)))
        return self._mix(moments)

    def covariance(self, left: Moments, right: Moments, below: Array) -> Array:
        """From that of the level below, which has axes for `left`, `right` and the outputs.

        Nonlinear experts are linearised about the mean of the level below.
        """
        sides = [[self._respond(expert, side) for expert in self.experts] for side in (left, right)]
        means = [self._average([response.mean for response in side]) for side in sides]
        total = np.zeros_like(below)
        for expert, a, b in zip(self.experts, *sides, strict=True):
            weights = expert.nodes.weights[:, None, None]
            scale = weights * expert.sigma2
            rho_variance = scale * expert.fit.rho_spread
            total += np.tensordot(expert.correlation(a.given, b.given), scale[:, 0], (0, 0))
            total += _products(rho_variance * a.given.below, b.given.below)
            total += _products(weights * (a.mean - means[0]), b.mean - means[1])
            total += _products(weights * a.slope, b.slope) * below
            if not expert.kernel.nonlinear:  # where the kernel makes up for an error in rho
                total += rho_variance.sum(axis=0) * below
        return total

    def slope(self, below: Moments) -> Array:
        """How the mean moves with the level below."""
        return self._average([self._respond(expert, below).slope for expert in self.experts])

    def weights_of_runs(self, below: Moments) -> Array:
        """Kriging's weight on each run, for each point."""
        weights = []
        for expert in self.experts:
            given = expert.given(below.x, below.mean)
            weights.append((given.explained + given.trend @ expert.fit.q.mT) @ expert.fit.whiten)
        return self._average(weights)

    def draw(
        self,
        x: Array,
        below: Array,
        normals: Array,
        random: np.random.Generator,
    ) -> Array:
        """A joint sample for each draw of the level below: a node, then sigma, rho and the process.

        `normals` has axes for the draws, the points and one more for rho, and the outputs.
        """
        nodes = [
            (expert, node) for expert in self.experts for node in range(len(expert.nodes.weights))
        ]
        weights = np.concatenate([expert.nodes.weights for expert in self.experts])
        chosen = random.choice(len(nodes), size=len(below), p=weights / weights.sum())
        quantiles = random.random(len(below))
        draws = np.empty_like(below)
        for index in np.unique(chosen):
            expert, node = nodes[index]
            single = expert.at_node(node)
            rows = np.flatnonzero(chosen == index)
            # A nonlinear kernel's matrix differs from draw to draw, so those go one at a time.
            for batch in rows[:, None] if expert.kernel.nonlinear else [rows]:
                draws[batch] = single.draw(x, below[batch], normals[batch], quantiles[batch])
        return draws

    def _in_folds(self, below: Moments) -> Moments:
        assert self.runs.censored is not None
        mean, variance = np.empty((2, *self.runs.y.shape))
        # Each fold has its share of the runs that are not censored.
        order = np.argsort(np.abs(self.runs.censored).sum(axis=1), kind="stable")
        folds, most = _FOLDS_FOR_ONE_OUTPUT if mean.shape[1] == 1 else _FOLDS_FOR_A_GROUP
        for fold in range(min(folds, order.size)):
            rows = order[fold::folds]
            others = self.runs.of_rows(np.setdiff1d(order, rows))
            mixture = [nodes.thinned(most) for nodes in self.mixture]
            found = LevelModel(mixture, others, self.output, self.observed).moments(
                Moments(below.x[rows], below.mean[rows], below.variance[rows])
            )
            mean[rows], variance[rows] = found.mean, found.variance
        return Moments(self.runs.x, mean, variance)

    def _respond(self, expert: Expert, below: Moments) -> _Response:
        given = expert.given(below.x, below.mean)
        if not expert.kernel.nonlinear:
            rho_squared = expert.rho**2 + expert.sigma2 * expert.fit.rho_spread
            variance = expert.variance(given) + rho_squared * below.variance
            return _Response(
                given, given.mean, variance, np.broadcast_to(expert.rho, given.mean.shape)
            )

        deviation = np.sqrt(below.variance + expert.design.least_variance)
        spread = expert.given(
            below.x, below.mean + deviation * _HERMITE_POINTS[:, None, None, None]
        )
        mean = np.tensordot(_HERMITE_WEIGHTS, spread.mean, 1)
        variance = np.tensordot(
            _HERMITE_WEIGHTS, expert.variance(spread) + (spread.mean - mean) ** 2, 1
        )
        slope = np.tensordot(_HERMITE_WEIGHTS * _HERMITE_POINTS, spread.mean - mean, 1) / deviation
        return _Response(given, mean, variance, slope)

    def _mix(self, moments: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        mean = self._average([mean for mean, _ in moments])
        return mean, self._average(
            [variance + (each - mean[..., None, :, :]) ** 2 for each, variance in moments]
        )

    def _average(self, values: list[Array]) -> Array:
        """Over the nodes of all experts, which are on the third axis from the end."""
        return sum(  # type: ignore[return-value]
            np.tensordot(expert.nodes.weights, each, (0, -3))
            for expert, each in zip(self.experts, values, strict=True)
        )


def _products(left: Array, right: Array) -> Array:
    """For each output, the sum over nodes of the outer product over points."""
    return np.moveaxis(left.transpose(2, 1, 0) @ right.transpose(2, 0, 1), 0, -1)
