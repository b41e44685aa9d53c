"""How large a candidate's squared error will be at a new point.

Plain cross-validation misjudges that. Its log score rewards a model that is very sure of a plateau,
whatever it does elsewhere. And it knows the level below exactly, where a prediction has only that
level's surrogate, whose ripples a steep link multiplies.
"""

from dataclasses import replace

import numpy as np

from mechanobio.surrogates.methods import Task
from mechanobio.surrogates.selection import Candidate
from mechanobio.surrogates.warping import PLAIN

_NEGLIGIBLE = 1e-7  # of an output's range
_LEAST_UNEXPLAINED = 0.01
_OPTIMISM = 4.0  # in log risk, for each hyperparameter per run
_TRANSFORM = 3  # the equivalent number of hyperparameters
_NONLINEAR_LINK = np.log(3.0)  # it can fit few runs by chance, and extrapolates worst


def log_risk(candidate: Candidate, task: Task) -> float:
    """The mean of three estimates: two from runs left out of every level, and its own variance."""
    level_data, y = task.level_data, task.level_data.runs.y
    # Only a nonlinear link's variance includes its curvature, so that is not held against it.
    level = level_data.level([replace(candidate.at_mode.under(task.warp), curvature=0.0)])
    errors = level.as_output(level_data.held_out(level)).mean - y
    elsewhere = level.as_output(level.moments(level_data.survey(task.warp)))
    estimates = [
        (errors**2).mean(axis=0),
        np.abs(errors).mean(axis=0) ** 2,
        elsewhere.variance.mean(axis=0),
    ]
    floor = (_NEGLIGIBLE * np.ptp(y, axis=0)) ** 2 + 1e-300
    is_new_transform = task.warp.power not in (1, (level_data.warp_below or PLAIN).power)
    return float(
        np.log(estimates + floor).mean()
        + _OPTIMISM * (candidate.at_mode.theta.size + _TRANSFORM * is_new_transform) / len(y)
        + _NONLINEAR_LINK * candidate.structure.kernel.nonlinear
        + _cost_of_ignoring_the_level_below(task) * (candidate.structure.link == "none")
    )


def _cost_of_ignoring_the_level_below(task: Task) -> float:
    """A penalty for dropping a level that correlates with this one, which few runs underrate."""
    y, below = task.runs.y, task.runs.below
    if below is None:
        return 0.0
    y, below = y - y.mean(axis=0), below - below.mean(axis=0)
    explained = (y * below).sum(axis=0) ** 2 / (
        (y**2).sum(axis=0) * (below**2).sum(axis=0) + 1e-300
    )
    return -float(np.log(np.maximum(1 - explained, _LEAST_UNEXPLAINED)).mean())
