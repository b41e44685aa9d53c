"""Searches of the unit cube for the least objective with no negative slack."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from mechanobio.surrogates.arrays import Array

type Scores = Callable[[Array], Array]
"""For each row of places, a row with the objective and then the slacks, all of order 1."""

_SCREENED, _STARTS = 256, 2
_LEAST_SLACK = 1e-7
_DIFFERENCE = 1e-4  # well above the rounding in a Gaussian process's mean


def global_search(scores: Scores, inputs: int) -> Array:
    """Differential evolution and then COBYQA, which need no slopes. `scores` should cache."""
    start = optimize.differential_evolution(
        lambda columns: _merit(scores(columns.reshape(inputs, -1).T)),
        [(0, 1)] * inputs,
        vectorized=True,
        updating="deferred",
        tol=0,
        atol=2e-3,
        maxiter=100,
        polish=False,
        rng=0,
    ).x
    polished = optimize.minimize(
        lambda x: scores(x[None])[0, 0],
        start,
        method="COBYQA",
        bounds=[(0, 1)] * start.size,
        constraints=optimize.NonlinearConstraint(
            lambda x: np.append(scores(x[None])[0, 1:], 1), _LEAST_SLACK, np.inf
        ),
        options={"initial_tr_radius": 0.02, "final_tr_radius": 1e-7, "maxfev": 100 * start.size},
    ).x
    return _best_of(scores, np.array([polished, start]))


def promising_starts(scores: Scores, inputs: int) -> Array:
    """The best few of many places, which are scored in one batch."""
    places = qmc.Sobol(inputs, rng=1).random(_SCREENED)
    return places[np.argsort(_merit(scores(places)))[:_STARTS]]


def local_search(scores: Scores, starts: Array) -> Array:
    """SLSQP from each start, for smooth scores that are cheaper in batches."""
    return _best_of(scores, np.array([_descend_from(start, scores) for start in starts]))


def _descend_from(start: Array, scores: Scores) -> Array:
    @cache
    def values(*place: float) -> Array:
        return scores(np.array([place]))[0]

    @cache
    def slopes(*place: float) -> Array:
        steps = np.where(np.array(place) < 0.5, _DIFFERENCE, -_DIFFERENCE)
        return (scores(place + np.diag(steps)) - values(*place)).T / steps

    slacks = {
        "type": "ineq",
        "fun": lambda x: values(*x)[1:] - 100 * _LEAST_SLACK,
        "jac": lambda x: slopes(*x)[1:],
    }
    found = optimize.minimize(
        lambda x: values(*x)[0],
        start,
        jac=lambda x: slopes(*x)[0].copy(),
        method="SLSQP",
        bounds=[(0, 1)] * start.size,
        constraints=slacks,
        options={"ftol": 100 * _LEAST_SLACK, "maxiter": 30},
    ).x
    return min(found, start, key=lambda x: _merit(values(*x)).item())


def _best_of(scores: Scores, places: Array) -> Array:
    return places[_merit(scores(places)).argmin()]


def _merit(scores: Array) -> Array:
    return scores[..., 0] + 1e3 * violation(scores)


def violation(scores: Array) -> Array:
    return np.maximum(-scores[..., 1:], 0).sum(axis=-1)


def best_row(scores: Array) -> int:
    """The least objective among the rows that break the constraints least."""
    return int(np.lexsort((scores[:, 0], violation(scores)))[0])
