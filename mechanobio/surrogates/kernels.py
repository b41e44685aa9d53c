"""Correlation functions: sums of GPy's stationary kernels, made less stationary if need be.

Hyperparameters `theta` are unconstrained vectors. Leading axes of any argument are a batch.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np

from mechanobio.surrogates.arrays import COMPLEX_STEP, Array, squared_distances
from mechanobio.surrogates.profiles import Profile, correlation, slope

_SAME_POINT = 1e-24  # a squared distance, in length scales


@dataclass(frozen=True)
class Term:
    """A stationary kernel with a length scale for each of its columns."""

    profile: Profile
    columns: tuple[int, ...]
    """The level below, if it is one of them, is the last."""


class KernelInputs(NamedTuple):
    """Points after a kernel's warping and scaling, at some `theta`."""

    scaled: list[list[Array]]
    """For each term, in its length scales: its inputs, and apart from those the level below.

    A prediction tries several values of the level below, which share the work on the inputs.
    """
    amplitude: Array | None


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
    noise_is: Literal["noise", "detail", "either"] = "noise"
    """Detail of the function that no run resolves looks like noise, but a prediction's variance
    has to count it. With "detail" the mean passes through the runs too."""

    @cached_property
    def nonlinear(self) -> bool:
        """Whether it looks at the level below."""
        return any(self.inputs in term.columns for term in self.terms)

    @property
    def is_tilted_rbf(self) -> bool:
        return self.tilted and self.terms[0].profile == "rbf"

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

    def place(self, theta: Array, x: Array, below: Array | None) -> KernelInputs:
        """`below` is a column, and only a nonlinear kernel needs it."""
        slots, amplitude = self._slots, None
        if self.tilted:
            amplitude = np.exp((_near(x) - 0.5) @ theta[..., slots.tilts, None])
        if self.warped:
            x = _warp(x, theta[..., None, slots.warps])
        scaled = []
        for term, slot in zip(self.terms, slots.lengths, strict=True):
            inverse_lengths = np.exp(-theta[..., None, slot])
            inputs = [column for column in term.columns if column < self.inputs]
            blocks = [x[..., inputs] * inverse_lengths[..., : len(inputs)]] if inputs else []
            if self.inputs in term.columns:
                blocks.append(below * inverse_lengths[..., -1:])
            scaled.append(blocks)
        return KernelInputs(scaled, amplitude)

    def place_data(self, theta: Array, points: Array) -> KernelInputs:
        return self.place(theta, points[:, : self.inputs], points[:, self.inputs :])

    def between(
        self, theta: Array, left: KernelInputs, right: KernelInputs, of_runs: bool = False
    ) -> Array:
        """The covariance, in units of sigma^2, of each point of `left` with each of `right`."""
        distances = list(map(_apart, left.scaled, right.scaled))
        total, *others = map(correlation, (term.profile for term in self.terms), distances)
        for weight, other in zip(self._weights(theta), others, strict=True):
            total = total + weight * other
        if left.amplitude is not None and right.amplitude is not None:
            total = left.amplitude * total * right.amplitude.mT
        if self.noise_is == "detail" or (self.noise_is == "either" and not of_runs):
            total = total + self.noise(theta) * (distances[0].real < _SAME_POINT)
        return total

    def of_data(self, theta: Array, points: Array) -> Array:
        """Likewise among observations, noise included."""
        placed = self.place_data(theta, points)
        matrix = self.between(theta, placed, placed, of_runs=True)
        diagonal = np.einsum("...ii->...i", matrix)  # a view
        diagonal *= 1 + self.nugget
        if self.noisy and self.noise_is != "detail":
            diagonal += self.noise(theta)[..., 0]
        return matrix

    def variance(self, theta: Array, points: KernelInputs) -> Array | int:
        """A column with a row for each point, or what broadcasts to that."""
        total = 1 + sum(self._weights(theta))
        if points.amplitude is not None:
            total = total * points.amplitude**2
        return total if self.noise_is == "noise" else total + self.noise(theta)

    def noise(self, theta: Array) -> Array:
        return np.exp(theta[..., None, self._slots.noise]).sum(axis=-1, keepdims=True)

    def chain_rule(self, theta: Array, points: Array, by_matrix: Array) -> Array:
        """A gradient by one `theta`, from the gradient by the symmetric matrix `of_data`."""
        slots, gradient = self._slots, np.zeros_like(theta)
        gradient[slots.noise] = self.noise(theta).item() * by_matrix.trace()
        placed, by_sum = self.place_data(theta, points), by_matrix.copy()
        np.fill_diagonal(by_sum, by_matrix.diagonal() * (1 + self.nugget))
        if placed.amplitude is not None:
            by_sum *= placed.amplitude * placed.amplitude.T

        by_weights, by_warped = [], np.zeros_like(points)
        weighted = [by_sum, *(weight * by_sum for weight in self._weights(theta))]
        for term, by_term, blocks, slot in zip(
            self.terms, weighted, placed.scaled, slots.lengths, strict=True
        ):
            scaled, apart = np.hstack(blocks), _apart(blocks, blocks)
            pull = by_term * slope(term.profile, apart)
            np.fill_diagonal(pull, 0)
            by_scaled = 4 * (pull.sum(axis=1)[:, None] * scaled - pull @ scaled)
            gradient[slot] = -(by_scaled * (scaled - scaled.mean(axis=0))).sum(axis=0)
            if self.warped:
                by_warped[:, term.columns] += by_scaled * np.exp(-theta[slot])
            if self.tilted or len(self.terms) > 1:
                by_weights.append((by_term * correlation(term.profile, apart)).sum(axis=1))
        gradient[slots.weights] = [each.sum() for each in by_weights[1:]]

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
        """Of each term but the first, whose weight is 1."""
        slot = self._slots.weights
        return [np.exp(theta[..., None, None, at]) for at in range(slot.start, slot.stop)]


def _apart(left: list[Array], right: list[Array]) -> Array:
    first, *below = map(squared_distances, left, right)
    return first + below[0] if below else first


def _near(x: Array) -> Array:
    """Far outside [0, 1] an exponential would overflow, or bring distant points together."""
    return np.minimum(np.maximum(x, -0.25), 1.25)


def _warp(x: Array, strength: Array) -> Array:
    """A rising map of [0, 1] onto itself, which gives one end more room than the other."""
    strength, near = strength + 2e-6 * (np.abs(strength.real) < 1e-6), _near(x)
    return np.expm1(strength * near) / np.expm1(strength) + (x - near)
