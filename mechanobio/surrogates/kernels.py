"""Correlation functions: sums of GPy's stationary kernels, made less stationary if need be.

Hyperparameters `theta` are unconstrained vectors. Leading axes of any argument are a batch.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import GPy
import numpy as np

from mechanobio.surrogates.arrays import COMPLEX_STEP, Array, distances

type Profile = Literal["rbf", "matern52", "matern32"]

_GPY_KERNELS = {"rbf": GPy.kern.RBF, "matern52": GPy.kern.Matern52, "matern32": GPy.kern.Matern32}


@dataclass(frozen=True)
class Term:
    """A stationary kernel with a length scale for each of its columns."""

    profile: Profile
    columns: tuple[int, ...]


class _Slots(NamedTuple):
    """Where `theta` keeps each kind of hyperparameter. All but warps and tilts are logarithms."""

    lengths: list[slice]
    weights: slice
    """Of each term but the first."""
    warps: slice
    tilts: slice
    noise: slice


@dataclass(frozen=True)
class Kernel:
    """Its points have `inputs` columns in [0, 1], and then perhaps the level below."""

    inputs: int
    terms: tuple[Term, ...]
    nugget: float
    """Added to the diagonal in proportion, so that rounding cannot make a matrix indefinite."""
    warped: bool = False
    """Whether the length scale may change exponentially along each input."""
    tilted: bool = False
    """Likewise the amplitude."""
    noisy: bool = False

    @property
    def nonlinear(self) -> bool:
        """Whether it looks at the level below."""
        return any(self.inputs in term.columns for term in self.terms)

    @property
    def lengths(self) -> slice:
        """Where `theta` has its log length scales."""
        return slice(self._slots.weights.start)

    @cached_property
    def prior(self) -> tuple[Array, Array]:
        """The mean and standard deviation of a normal prior on `theta`."""
        slots = self._slots
        prior = np.empty((slots.noise.stop, 2))
        for term, slot in zip(self.terms, slots.lengths, strict=True):
            prior[slot] = np.log(0.5 * np.sqrt(len(term.columns))), 2.5
        prior[slots.weights] = -3, 4
        prior[slots.warps] = prior[slots.tilts] = 0, 1.5
        prior[slots.noise] = -5, 4
        return prior[:, 0], prior[:, 1]

    def between(self, theta: Array, left: Array, right: Array) -> Array:
        """The covariance, in units of sigma^2, of each row of `left` with each of `right`."""
        terms = zip(
            self.terms,
            self._weights(theta),
            self._scaled(theta, left),
            self._scaled(theta, right),
            strict=True,
        )
        summed = sum(
            weight * _correlation(term.profile, distances(a, b)) for term, weight, a, b in terms
        )
        if not self.tilted:
            return np.asarray(summed)
        return self._amplitude(theta, left) * summed * self._amplitude(theta, right).mT

    def of_data(self, theta: Array, points: Array) -> Array:
        """Likewise among observations, noise included."""
        identity = np.eye(len(points))
        return (
            self.between(theta, points, points) * (1 + self.nugget * identity)
            + self.noise(theta) * identity
        )

    def variance(self, theta: Array, points: Array) -> Array:
        """A column, with a row for each point."""
        return sum(self._weights(theta)) * self._amplitude(theta, points) ** 2

    def noise(self, theta: Array) -> Array:
        return np.exp(theta[..., None, self._slots.noise]).sum(axis=-1, keepdims=True)

    def chain_rule(self, theta: Array, points: Array, by_matrix: Array) -> Array:
        """A gradient by one `theta`, from the gradient by the symmetric matrix `of_data`."""
        slots, gradient = self._slots, np.zeros_like(theta)
        gradient[slots.noise] = self.noise(theta).item() * by_matrix.trace()
        amplitude = self._amplitude(theta, points)
        by_sum = by_matrix * (1 + self.nugget * np.eye(len(points))) * amplitude * amplitude.T

        by_weights, by_warped = [], np.zeros_like(points)
        terms = zip(
            self.terms,
            self._weights(theta),
            self._scaled(theta, points),
            slots.lengths,
            strict=True,
        )
        for term, weight, scaled, slot in terms:
            kernel, r = _gpy_kernel(term.profile), distances(scaled, scaled)
            pull = weight * by_sum * np.asarray(kernel.dK_dr(r)) / np.maximum(r, 1e-100)
            np.fill_diagonal(pull, 0)
            by_scaled = 2 * (pull.sum(axis=1)[:, None] * scaled - pull @ scaled)
            gradient[slot] = -(by_scaled * (scaled - scaled.mean(axis=0))).sum(axis=0)
            by_warped[:, term.columns] += by_scaled * np.exp(-theta[slot])
            by_weights.append((weight * by_sum * np.asarray(kernel.K_of_r(r))).sum(axis=1))
        gradient[slots.weights] = np.sum(by_weights, axis=1)[1:]

        x = points[:, : self.inputs]
        if self.warped:
            moved = _warp(x, theta[slots.warps] + COMPLEX_STEP * 1j).imag / COMPLEX_STEP
            gradient[slots.warps] = (by_warped[:, : self.inputs] * moved).sum(axis=0)
        if self.tilted:
            gradient[slots.tilts] = 2 * np.sum(by_weights, axis=0) @ (x - 0.5)
        return gradient

    @cached_property
    def _slots(self) -> _Slots:
        sizes = [
            *(len(term.columns) for term in self.terms),
            len(self.terms) - 1,
            self.inputs * self.warped,
            self.inputs * self.tilted,
            self.noisy,
        ]
        slots = [slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))]
        return _Slots(slots[:-4], *slots[-4:])

    def _weights(self, theta: Array) -> list[Array]:
        others = np.exp(theta[..., None, None, self._slots.weights])
        return [np.ones((1, 1)), *np.moveaxis(others, -1, 0)]

    def _amplitude(self, theta: Array, points: Array) -> Array:
        if not self.tilted:
            return np.ones((1, 1))
        return np.exp(
            (_near(points[..., : self.inputs]) - 0.5) @ theta[..., self._slots.tilts, None]
        )

    def _scaled(self, theta: Array, points: Array) -> list[Array]:
        """For each term, its columns in units of their length scales."""
        if self.warped:
            strengths = np.zeros((*theta.shape[:-1], 1, points.shape[-1]))
            strengths[..., 0, : self.inputs] = theta[..., self._slots.warps]
            points = _warp(points, strengths)
        return [
            points[..., term.columns] * np.exp(-theta[..., None, slot])
            for term, slot in zip(self.terms, self._slots.lengths, strict=True)
        ]


def _near(x: Array) -> Array:
    """Far outside [0, 1] an exponential would overflow, or bring distant points together."""
    return np.where(x.real < -0.25, -0.25, np.where(x.real > 1.25, 1.25, x))


def _warp(x: Array, strength: Array) -> Array:
    """A rising map of [0, 1] onto itself, which gives one end more room than the other."""
    strength = np.where(np.abs(strength.real) < 1e-6, strength + 2e-6, strength)
    return np.expm1(strength * _near(x)) / np.expm1(strength) + (x - _near(x))


def _correlation(profile: Profile, r: Array) -> Array:
    kernel = _gpy_kernel(profile)
    values = np.asarray(kernel.K_of_r(r.real))
    return values + 1j * r.imag * np.asarray(kernel.dK_dr(r.real)) if np.iscomplexobj(r) else values


@cache
def _gpy_kernel(profile: Profile) -> Any:
    return _GPY_KERNELS[profile](1)
