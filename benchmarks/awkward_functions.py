"""Synthetic functions on which a stationary Gaussian process is the wrong model.

The default method was tuned on other functions of the same kinds, and on "ramp". The width of its
intervals was also set by "staircase", "queue" and "resonance". Nothing was set by the others.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from benchmarks.functions import Problem
from mechanobio.core.arrays import Array

type Family = Callable[[Array, float], Array]
"""Of points in the unit cube, and of a bias: 0 on the fine level and 1 on the coarse."""


@dataclass(frozen=True)
class Awkward(Problem):
    noise: float = 0.0
    """On the finest level's runs. It is not declared, and the truth is free of it."""
    nested: bool = True

    def training(self, seed: int) -> tuple[list[Array], list[Array]]:
        """As in a study: a Latin hypercube for each level, which the levels below run too."""
        random = np.random.default_rng([seed, 2])
        inputs = [np.empty((0, self.dimensions))]
        for size in reversed(self.sizes):
            shared = inputs[0][: size * self.nested]
            own = qmc.LatinHypercube(self.dimensions, rng=random).random(size - len(shared))
            inputs.insert(0, np.vstack([shared, own]))
        outputs = [level(x) for level, x in zip(self.levels, inputs, strict=False)]
        outputs[-1] = outputs[-1] + self.noise * random.normal(size=self.sizes[-1])
        return inputs[:-1], outputs


def ramp(x: Array, bias: float) -> Array:
    g = x[:, 0] + 0.6 * x[:, 1] + 0.4 * x[:, 2] ** 2
    return (1 - 0.1 * bias) * np.maximum(g - 0.93 - 0.17 * bias, 0)


def _yielding(x: Array, bias: float) -> Array:
    """Plastic strain under power-law hardening, from a load, a section and two constants."""
    stress = (0.5 + x[:, 0]) / (0.8 + 0.5 * x[:, 1]) * (1 - 0.06 * bias)
    return (np.maximum(stress - 0.8 - 0.4 * x[:, 2], 0) / (0.5 + 0.5 * x[:, 3])) ** 1.25


def _dose_response(x: Array, bias: float) -> Array:
    dose = np.exp(2 * x[:, 0] - 1) * (0.6 + 0.8 * x[:, 1]) * (1 + 0.1 * bias * x[:, 1])
    return -np.expm1(-(1 + 2 * x[:, 2]) * np.maximum(dose - 0.9, 0))


def _step(x: Array, bias: float) -> Array:
    inside = np.hypot(x[:, 0] - 0.1, x[:, 1] - 0.2) < 0.65 + 0.04 * bias
    return np.where(inside, 2 - 0.5 * x[:, 1], 0.3 * x[:, 0] + 0.1 * bias)


def _staircase(x: Array, bias: float) -> Array:
    """A smooth quantity that a grid resolves to whole cells."""
    cells = 12 - 6 * bias
    return np.floor(cells * (np.sqrt(x[:, 0] + 0.1) * (1 - 0.4 * x[:, 1]))) / cells


def _dissolving(x: Array, bias: float) -> Array:
    """The lost share of a sphere, which reaches 1 and stays there."""
    depth = 10 ** (1.3 * x[:, 0] - 0.9) * (0.7 + 0.6 * x[:, 1]) + 0.03 * bias
    return 1 - np.maximum(1 - depth / (0.7 + 0.5 * x[:, 2]), 0) ** 3


def _dead_band(x: Array, bias: float) -> Array:
    drive, band = np.sin(2.5 * x[:, 0] - 1.2) + 0.6 * (x[:, 1] - 0.5), 0.3 + 0.06 * bias
    return drive - drive.clip(-band, band)


def _queue(x: Array, bias: float) -> Array:
    """A waiting time, which has a pole just beyond one corner."""
    load = (0.5 + 0.47 * x[:, 0]) / (1 + 0.4 * x[:, 1]) * (1 - 0.02 * bias)
    return load / (1 - load) * (1 + x[:, 2] ** 2 + 0.2 * bias)


def _resonance(x: Array, bias: float) -> Array:
    ratio, damping = (0.2 + 1.6 * x[:, 0]) * (1 + 0.02 * bias), 0.06 + 0.25 * x[:, 1] + 0.02 * bias
    return 1 / np.hypot(1 - ratio**2, 2 * damping * ratio)


def _counted(x: Array, bias: float) -> Array:
    """The area of an ellipse, by the nodes of a grid that it holds."""
    spacing = 0.12 + 0.08 * bias
    u, v = np.mgrid[-1.53:1.5:spacing, -1.51:1.5:spacing].reshape(2, -1, 1)
    inside = np.hypot(u / (0.3 + x[:, 0]), v / (0.3 + 0.5 * x[:, 1])) < 1
    return inside.sum(axis=0, dtype=np.float64) * spacing**2


def _fatigue_life(x: Array, bias: float) -> Array:
    """Basquin's law with an endurance limit, which the least stress nearly reaches."""
    return (0.35 + x[:, 0] * (1 + 0.5 * x[:, 1]) + 0.03 * bias - 0.2 * x[:, 2]) ** -(2 + x[:, 1])


def _buckling(x: Array, bias: float) -> Array:
    """The deflection past a pitchfork."""
    critical = (0.6 + 0.5 * x[:, 1]) ** 2 * (1 + 0.12 * bias)
    return (1 + 0.5 * x[:, 2]) * np.sqrt(np.maximum((0.3 + x[:, 0]) / critical - 1, 0))


def _decay(x: Array, bias: float) -> Array:
    return (1 + x[:, 0]) * np.exp(-(2 + 0.4 * bias) * x[:, 1]) * np.cos(4 * x[:, 1])


def _smooth(x: Array, bias: float) -> Array:
    wave = np.cos(3 * x[:, 0] + 2 * x[:, 1] * x[:, 2])
    return (1 - 0.15 * bias) * wave + np.log(1 + 2 * x[:, 1]) + (1 + 0.5 * bias) * x[:, 2] ** 2


def _useless(x: Array, bias: float) -> Array:
    return np.cos(13 * x[:, 2] - 6 * x[:, 0] * x[:, 1]) if bias else _smooth(x, 0)


def _misleading(x: Array, bias: float) -> Array:
    """The coarse level is exact, but for a false peak that few fine runs come near."""
    return _smooth(x, 0) + 3 * bias * np.exp(-12 * ((x - [0.8, 0.25, 0.6]) ** 2).sum(axis=1))


def _twenty_inputs(x: Array, bias: float) -> Array:
    weights = 1 / np.arange(1, 21)
    return np.exp((0.8 - 0.1 * bias) * (x - 0.5) @ weights) + 0.4 * np.sin(3 * x[:, 1] + x[:, 4])


def _problems(
    family: Family,
    inputs: int,
    alone: int | None,
    sizes: tuple[int, int],
    noise: float = 0.0,
    nested: bool = True,
) -> list[Awkward]:
    """On the fine level `alone`, if that makes sense, and on two levels."""
    coarse, fine = (lambda x: family(x, 1)), (lambda x: family(x, 0))
    one = [Awkward([fine], inputs, (alone,), noise)] if alone else []
    return [*one, Awkward([coarse, fine], inputs, sizes, noise, nested)]


_BY_FAMILY = {
    "ramp": _problems(ramp, 3, 30, (60, 12)),
    "yielding": _problems(_yielding, 4, 40, (80, 16)),
    "dose response": _problems(_dose_response, 3, 35, (60, 14)),
    "step": _problems(_step, 2, 40, (70, 16)),
    "staircase": _problems(_staircase, 2, 30, (50, 14)),
    "dissolving": _problems(_dissolving, 3, 30, (60, 12)),
    "dead band": _problems(_dead_band, 2, 30, (50, 12)),
    "queue": _problems(_queue, 3, 35, (60, 12)),
    "resonance": _problems(_resonance, 2, 40, (70, 14)),
    "noise": _problems(_smooth, 3, 35, (50, 18), noise=0.12),
    "counted nodes": _problems(_counted, 2, 30, (50, 12)),
    "fatigue life": _problems(_fatigue_life, 3, 35, (60, 12)),
    "buckling": _problems(_buckling, 3, 35, (60, 14)),
    "faint noise": _problems(_decay, 2, 25, (40, 14), noise=0.03),
    "useless coarse level": _problems(_useless, 3, None, (50, 20)),
    "misleading coarse level": _problems(_misleading, 3, None, (70, 18)),
    "smooth, not nested": _problems(_smooth, 3, None, (40, 12), nested=False),
    "dose response, not nested": _problems(_dose_response, 3, None, (60, 14), nested=False),
    "20 inputs": _problems(_twenty_inputs, 20, 60, (90, 26)),
}
AWKWARD = {
    f"{name}, {'one level' if len(problem.sizes) == 1 else 'two levels'}": problem
    for name, problems in _BY_FAMILY.items()
    for problem in problems
}
