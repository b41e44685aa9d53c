"""Draws from a posterior whose prior is a standard normal, in few calls of its likelihood.

A surrogate costs little more for a hundred points than for one, so many walkers take few steps.
Tempering brings them from the prior to the posterior, and long jumps keep them independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import emcee
import numpy as np
from arviz_stats.base import array_stats
from scipy import optimize, special
from scipy.spatial.distance import cdist

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.mcmc import LogDensity, ensemble_steps

_SUPERCHAINS = 8
_LEAST_WALKERS, _WALKERS_FOR_EACH = 192, 32
_STEPS_AT_ONCE, _MOST_STEPS = 6, 1000
_LEAST_EFFECTIVE, _LEAST_EFFECTIVE_FOR_EACH_WALKER, _MOST_R_HAT = 400, 4, 1.02
_SURVIVING = 0.3  # the effective share of the walkers after a stage of tempering
_MOST_STAGES, _MOST_STEPS_IN_A_STAGE = 100, 10
_ENOUGH_MOVED = 0.6  # of the walkers, to end a stage
_MOST_KERNELS, _NEIGHBOURS_FOR_EACH, _DEGREES_OF_FREEDOM = 64, 3, 8


@dataclass(frozen=True)
class McmcSample:
    draws: Array
    r_hat: Array
    effective: Array
    converged: bool

    @classmethod
    def of(cls, chain: Array) -> "McmcSample":
        """From the last two thirds of `chain`, which has axes for steps, walkers and inputs."""
        kept = chain[-2 * (len(chain) // 3) :]
        _, walkers, size = kept.shape
        axes = {"chain_axis": 1, "draw_axis": 0}
        # The walks are short and many, which is what nested R-hat is for (Margossian et al., 2024).
        superchains = np.arange(walkers) % _SUPERCHAINS
        r_hat = array_stats.rhat_nested(kept, superchains, **axes)
        effective = array_stats.ess(kept, **axes)
        # Even a walker that never moves counts for one draw.
        needed = max(_LEAST_EFFECTIVE, _LEAST_EFFECTIVE_FOR_EACH_WALKER * walkers)
        converged = r_hat.max() < _MOST_R_HAT and effective.min() > needed
        return cls(kept.reshape(-1, size), r_hat, effective, bool(converged))


def draw(log_likelihood: LogDensity, size: int, random: np.random.Generator) -> McmcSample:
    """Walk until the ensemble has converged, or for as long as is allowed."""
    steps = (state.coords for state in _tempered_walk(log_likelihood, size, random))
    chain = list(islice(steps, _STEPS_AT_ONCE))
    while True:
        chain += islice(steps, max(_STEPS_AT_ONCE, len(chain) // 8))
        walk = McmcSample.of(np.array(chain))
        if walk.converged or len(chain) >= _MOST_STEPS:
            return walk


def _tempered_walk(
    log_likelihood: LogDensity, size: int, random: np.random.Generator
) -> Iterator[emcee.State]:
    """Raise the likelihood's power to 1, in stages that each leave enough walkers to go on from."""

    def log_density(points: Array, values: Array) -> Array:
        return power * values - (points**2).sum(axis=1) / 2

    def with_likelihood(points: Array) -> Array:
        values = log_likelihood(points)
        return np.column_stack([log_density(points, values), values])

    moves = [(_IndependenceMove(), 0.85), (emcee.moves.DEMove(), 0.15)]
    walkers = random.normal(size=(max(_LEAST_WALKERS, _WALKERS_FOR_EACH * size), size))
    values, power, stages_left = log_likelihood(walkers), 0.0, _MOST_STAGES
    while True:
        stages_left, rest = stages_left - 1, 1 - power
        rise = _tempering_step(walkers, values, rest) if stages_left else rest
        power += rise
        rows = random.choice(len(values), len(values), p=special.softmax(rise * values))
        walkers, values = walkers[rows], values[rows]
        start = emcee.State(walkers, log_density(walkers, values), values)
        steps = ensemble_steps(with_likelihood, start, moves, random)
        for state in islice(steps, _MOST_STEPS_IN_A_STAGE):
            if (state.coords != walkers).any(axis=1).mean() > _ENOUGH_MOVED:
                break
        if rise == rest:
            return steps
        walkers, values = state.coords, state.blobs


def _tempering_step(walkers: Array, log_likelihoods: Array, most: float) -> float:
    """The rise in power that keeps enough effective walkers. Duplicates count as one."""
    _, first, copies = np.unique(walkers, axis=0, return_index=True, return_counts=True)

    def effective(rise: float) -> float:
        weights = special.softmax(rise * log_likelihoods[first] + np.log(copies))
        return float(1 / (weights @ weights))

    def surplus(log_rise: float) -> float:
        return effective(np.exp(log_rise)) - min(_SURVIVING * len(walkers), 0.7 * effective(0))

    if surplus(np.log(most)) >= 0:
        return most
    return float(np.exp(optimize.brentq(surplus, -700, np.log(most), xtol=0.01)))


class _IndependenceMove(emcee.moves.RedBlueMove):  # type: ignore[misc]
    """An independence proposal, from a density fitted to the other half of the ensemble."""

    def get_proposal(
        self, s: Array, c: list[Array], random: np.random.RandomState
    ) -> tuple[Array, Array]:
        mixture = _Mixture(np.concatenate(c), random)
        proposals = mixture.draw(len(s), random)
        return proposals, mixture.log_density(s) - mixture.log_density(proposals)


class _Mixture:
    """A mixture of Student's t: one over all points, and local ones for ridges and modes."""

    def __init__(self, points: Array, random: np.random.RandomState) -> None:
        size = points.shape[1]
        overall = np.atleast_2d(np.cov(points.T))
        # Fewer distinct points than inputs leave it singular, in a direction of no one input.
        overall += np.diag(1e-7 * overall.diagonal() + 1e-20)
        points = np.unique(points, axis=0)
        anchors = random.permutation(points)[:_MOST_KERNELS]
        apart = cdist(anchors, points, "mahalanobis", VI=np.linalg.inv(overall))
        near = points[apart.argsort(axis=1)[:, : _NEIGHBOURS_FOR_EACH * (size + 1)]]
        offsets = near - anchors[:, None]
        local = offsets.mT @ offsets / near.shape[1] + 1e-6 * overall
        self._centres = np.vstack([points.mean(axis=0), anchors])
        self._roots = np.linalg.cholesky(np.concatenate([overall[None], local]))
        self._weights = np.append(0.4, np.full(len(anchors), 0.6 / len(anchors)))

    def draw(self, count: int, random: np.random.RandomState) -> Array:
        chosen = random.choice(self._weights.size, count, p=self._weights)
        normals = random.normal(size=(count, self._centres.shape[1], 1))
        scales = np.sqrt(_DEGREES_OF_FREEDOM / random.chisquare(_DEGREES_OF_FREEDOM, (count, 1)))
        return self._centres[chosen] + scales * (self._roots[chosen] @ normals)[..., 0]

    def log_density(self, points: Array) -> Array:
        """Up to a constant."""
        whitened = (points - self._centres[:, None]) @ np.linalg.inv(self._roots).mT
        exponent = (_DEGREES_OF_FREEDOM + points.shape[1]) / 2
        shapes = -exponent * np.log1p((whitened**2).sum(axis=2) / _DEGREES_OF_FREEDOM)
        volumes = np.log(self._roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return special.logsumexp(shapes + (np.log(self._weights) - volumes)[:, None], axis=0)
