"""Draws from a posterior whose prior is a standard normal, in few calls of its likelihood.

A surrogate costs little more for a hundred points than for one, so many walkers take few steps.
Tempering brings them from the prior to the posterior, and long jumps keep them independent.
"""

from dataclasses import dataclass

import emcee
import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import cdist

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import LogDensity

_TEAMS = 8
_LEAST_WALKERS, _WALKERS_FOR_EACH = 192, 32
_STEPS_AT_ONCE, _MOST_STEPS = 6, 1000
_LEAST_EFFECTIVE, _LEAST_EFFECTIVE_FOR_EACH_WALKER, _MOST_R_HAT = 400, 4, 1.02
_SURVIVING = 0.3  # the effective share of the walkers after a stage of tempering
_MOST_STAGES, _MOST_STEPS_IN_A_STAGE = 100, 10
_MOST_KERNELS, _NEIGHBOURS_FOR_EACH, _DEGREES_OF_FREEDOM = 64, 3, 8


@dataclass(frozen=True)
class Walk:
    draws: Array
    r_hat: Array
    effective: Array
    converged: bool

    @classmethod
    def of(cls, chain: Array) -> "Walk":
        """From the last two thirds of `chain`, which has axes for steps, walkers and inputs."""
        kept = chain[-2 * (len(chain) // 3) :]
        _, walkers, size = kept.shape
        # An ensemble's walkers are not separate chains, so R-hat compares teams of them.
        halves = np.concatenate(np.split(kept.reshape(-1, _TEAMS, size), 2), axis=1)
        r_hat = np.sqrt(
            1 + halves.mean(axis=0).var(axis=0) / (halves.var(axis=0).mean(axis=0) + 1e-300)
        )
        # The walks are too short for autocorrelations, but the scatter of their means holds those.
        effective = walkers * kept.var(axis=(0, 1)) / (kept.mean(axis=0).var(axis=0) + 1e-300)
        # Even a walker that never moves counts for one draw.
        needed = max(_LEAST_EFFECTIVE, _LEAST_EFFECTIVE_FOR_EACH_WALKER * walkers)
        converged = r_hat.max() < _MOST_R_HAT and effective.min() > needed
        return cls(kept.reshape(-1, size), r_hat, effective, bool(converged))


def draw(log_likelihood: LogDensity, size: int, random: np.random.Generator) -> Walk:
    """Walk until the ensemble has converged, or for as long as is allowed."""
    ensemble = _Ensemble(log_likelihood, size, random)
    ensemble.temper()
    chain = [ensemble.step() for _ in range(_STEPS_AT_ONCE)]
    while True:
        chain += [ensemble.step() for _ in range(_STEPS_AT_ONCE)]
        walk = Walk.of(np.array(chain))
        if walk.converged or len(chain) + _STEPS_AT_ONCE > _MOST_STEPS:
            return walk


class _Ensemble:
    """Walkers on the prior times a power of the likelihood, which emcee keeps as their blobs."""

    _state: emcee.State

    def __init__(self, log_likelihood: LogDensity, size: int, random: np.random.Generator) -> None:
        self._log_likelihood, self._random, self._power = log_likelihood, random, 0.0
        count = max(_LEAST_WALKERS, _WALKERS_FOR_EACH * size)
        moves = [(_Jump(), 0.85), (emcee.moves.DEMove(), 0.15)]
        self._sampler = emcee.EnsembleSampler(
            count, size, self._density, moves=moves, vectorize=True
        )
        start = random.normal(size=(count, size))
        self._place(start, log_likelihood(start))

    def temper(self) -> None:
        """Raise the power to 1, in stages that each leave enough walkers to go on from."""
        for stage in range(_MOST_STAGES, 0, -1):
            walkers, values = self._state.coords, self._state.blobs
            rise = 1 - self._power
            rise = _bearable_rise(walkers, values, rise) if stage > 1 else rise
            last = rise == 1 - self._power
            self._power += rise
            rows = self._random.choice(len(values), len(values), p=special.softmax(rise * values))
            self._place(walkers[rows], values[rows])
            for _ in range(_MOST_STEPS_IN_A_STAGE):
                if (self.step() != walkers[rows]).any(axis=1).mean() > 0.6:
                    break
            if last:
                return

    def step(self) -> Array:
        self._state = self._sampler.run_mcmc(
            self._state, 1, skip_initial_state_check=True, store=False
        )
        return self._state.coords

    def _place(self, walkers: Array, values: Array) -> None:
        generator = np.random.RandomState(self._random.integers(2**32))
        self._state = emcee.State(
            walkers, self._tempered(walkers, values), values, generator.get_state()
        )

    def _density(self, points: Array) -> Array:
        values = self._log_likelihood(points)
        return np.column_stack([self._tempered(points, values), values])

    def _tempered(self, points: Array, values: Array) -> Array:
        return self._power * values - (points**2).sum(axis=1) / 2


def _bearable_rise(walkers: Array, log_likelihoods: Array, most: float) -> float:
    """Copies of a walker that has not moved count as one, or it would take the ensemble over."""
    _, first, copies = np.unique(walkers, axis=0, return_index=True, return_counts=True)

    def effective(rise: float) -> float:
        weights = special.softmax(rise * log_likelihoods[first] + np.log(copies))
        return float(1 / (weights @ weights))

    def surplus(log_rise: float) -> float:
        return effective(np.exp(log_rise)) - min(_SURVIVING * len(walkers), 0.7 * effective(0))

    if surplus(np.log(most)) >= 0:
        return most
    return float(np.exp(optimize.brentq(surplus, -700, np.log(most), xtol=0.01)))


class _Jump(emcee.moves.RedBlueMove):  # type: ignore[misc]
    """To anywhere in a density that is fitted to the other half of the ensemble."""

    def get_proposal(
        self, s: Array, c: list[Array], random: np.random.RandomState
    ) -> tuple[Array, Array]:
        mixture = _Mixture(np.concatenate(c), random)
        proposals = mixture.draw(len(s), random)
        return proposals, mixture.log_density(s) - mixture.log_density(proposals)


class _Mixture:
    """Student's laws: one over all the points, and local ones that follow ridges and modes."""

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
