from functools import cache

import numpy as np
import pytest
from scipy.stats import qmc

from mechanobio import surrogates

METHODS = {
    "auto": "auto",
    "kriging": "kriging",
    "linear": "linear",
    "nonlinear": "nonlinear",
    "monte carlo": surrogates.Nonlinear(draws=500),
    "bayesian": "bayesian",
}
every_method = pytest.mark.parametrize("name", METHODS)
ignore_extrapolation = pytest.mark.filterwarnings("ignore:extrapolating")

POINTS = np.random.default_rng(5).uniform(0.1, 0.9, (6, 2))


def level(index, x):
    """Three levels in two inputs, each a little off the one before."""
    cheapest = np.sin(6 * x[:, 0]) + np.cos(4 * x[:, 1] + 3 * x[:, 0] ** 2)
    middle = 1.3 * cheapest + 0.3 * np.sin(3 * x[:, 1])
    return [cheapest, middle, middle + 0.1 * middle**2 + 0.2 * np.cos(4 * x[:, 0])][index]


def design(count, seed=0, inputs=2):
    return qmc.Halton(inputs, rng=seed).random(count)


def three_levels(nested=True):
    inputs = [
        design(count, seed=0 if nested else index) for index, count in enumerate((30, 18, 12))
    ]
    return inputs, [level(index, x) for index, x in enumerate(inputs)]


@cache
def fitted(name, nested=True):
    """Shared between tests, which may not change it."""
    return surrogates.fit(*three_levels(nested), method=METHODS[name], bounds=(0, 1))


def coverage(model, x, truth):
    mean, variance = model.predict(x)
    return (np.abs(mean - truth) <= 1.96 * np.sqrt(variance)).mean()


def relative_error(model, x, truth):
    return np.sqrt(((model.predict(x)[0] - truth) ** 2).mean()) / truth.std()
