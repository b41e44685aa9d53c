"""Test problems for surrogates: seven standard multi-fidelity functions, and a synthetic field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from emukit import test_functions
from emukit.test_functions import multi_fidelity
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from mechanobio.core.arrays import Array


@dataclass(frozen=True)
class Problem:
    """Levels, cheapest first, as functions of points in the unit cube."""

    levels: Sequence[Callable[[Array], Array]]
    dimensions: int
    sizes: tuple[int, ...]

    def training(self, seed: int) -> tuple[list[Array], list[Array]]:
        """A Latin hypercube on the cheapest level, and nested greedy maximin subsets above."""
        x = qmc.LatinHypercube(self.dimensions, rng=seed).random(self.sizes[0])
        distances, order = cdist(x, x), [0]
        while len(order) < self.sizes[1]:
            order.append(int(distances[:, order].min(axis=1).argmax()))
        inputs = [x, *(x[order[:size]] for size in self.sizes[1:])]
        return inputs, [level(points) for level, points in zip(self.levels, inputs, strict=True)]

    def test(self, seed: int, count: int) -> tuple[Array, Array]:
        x = np.random.default_rng([seed, 1]).random((count, self.dimensions))
        return x, self.levels[-1](x)


def _from_emukit(source: Callable[[], Any], *sizes: int) -> Problem:
    functions, space = source()
    low, high = np.array(space.get_bounds()[:-1], dtype=float).T

    def on_unit_cube(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return np.errstate(divide="ignore")(lambda x: function(low + (high - low) * x).ravel())

    return Problem([on_unit_cube(function) for function in functions.f], low.size, sizes)


def _park(x: Array) -> Array:
    """Emukit's has x3 where the standard function has its square."""
    x1, x2, x3, x4 = x.T
    return x1 / 2 * (np.sqrt(1 + (x2 + x3**2) * x4 / x1**2) - 1) + (x1 + 3 * x4) * np.exp(
        1 + np.sin(x3)
    )


def _park_low(x: Array) -> Array:
    x1, x2, x3, _ = x.T
    return (1 + np.sin(x1) / 10) * _park(x) - 2 * x1 + x2**2 + x3**2 + 0.5


STANDARD = {
    "forrester": _from_emukit(test_functions.multi_fidelity_forrester_function, 12, 6),
    "nonlinear sine": Problem(
        [
            lambda x: np.sin(8 * np.pi * x[:, 0]),
            lambda x: (x[:, 0] - np.sqrt(2)) * np.sin(8 * np.pi * x[:, 0]) ** 2,
        ],
        1,
        (50, 14),
    ),
    "currin": _from_emukit(multi_fidelity.multi_fidelity_currin_function, 30, 8),
    "park": Problem([_park_low, _park], 4, (40, 10)),
    "borehole": _from_emukit(multi_fidelity.multi_fidelity_borehole_function, 60, 12),
    "branin": _from_emukit(multi_fidelity.multi_fidelity_branin_function, 80, 30, 10),
    "hartmann": _from_emukit(multi_fidelity.multi_fidelity_hartmann_3d, 80, 40, 15),
}

DAYS = np.arange(1.0, 8.0)
APEX = 44


def _hill_field(cell_width: float) -> Callable[[Array], Array]:
    """Synthetic growth on 7 days at 10 x 10 points, under a held stretch with a mesh's bias."""
    s, t = np.meshgrid(*[np.linspace(-0.72, 0.72, 10) + 0.01] * 2)
    dome = np.exp(-(s**2 / 0.2 + t**2 / 0.45)).ravel()

    def field(x: Array) -> Array:
        mu, K, k, n = (qmc.scale(x, [0.1, 0.02, 0.1, 0.8], [1, 0.06, 1, 1.2])).T[:, :, None]
        bias = 1 + cell_width * (0.04 * np.cos(4 * s.ravel()) - 0.03 * np.sqrt(mu))
        stretch = 1.08 + (0.3 + 0.1 / (mu + 0.25)) * bias * dome
        growth, days = np.ones_like(stretch), []
        for _ in DAYS:
            for _ in range(100):
                power = np.maximum(stretch / growth - 1.1, 0) ** n
                growth = growth + 0.01 * k * power / (K**n + power)
            days.append(growth)
        return np.stack(days, axis=1)

    return field


HILL_FIELD = Problem([_hill_field(width) for width in (5, 2.5, 1)], 4, (160, 60, 10))
