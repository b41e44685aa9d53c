"""How large a candidate's squared error will be at a new point.

Plain cross-validation misjudges that. Its log score rewards a model that is very sure of a plateau,
whatever it does elsewhere. And it knows the level below exactly, where a prediction has only that
level's surrogate, whose ripples a steep link multiplies.
"""

import numpy as np

from mechanobio.surrogates.methods import Task
from mechanobio.surrogates.selection import Candidate

_NEGLIGIBLE = 1e-7  # of an output's range
_OPTIMISM = 4.0  # of the log risk, for each hyperparameter that one run has to pay for
_NONLINEAR_LINK = np.log(3.0)  # it can fit few runs by chance, and extrapolates worst


def log_risk(candidate: Candidate, task: Task) -> float:
    """The mean of three estimates: two from runs left out of every level, and its own variance."""
    footing, y = task.footing, task.footing.runs.y
    level = footing.level([candidate.at_mode.under(task.warp)])
    errors = level.as_output(footing.held_out(level)).mean - y
    elsewhere = level.as_output(level.moments(footing.survey(task.warp)))
    estimates = [
        (errors**2).mean(axis=0),
        np.abs(errors).mean(axis=0) ** 2,
        elsewhere.variance.mean(axis=0),
    ]
    floor = (_NEGLIGIBLE * np.ptp(y, axis=0)) ** 2 + 1e-300
    return float(
        np.log(estimates + floor).mean()
        + _OPTIMISM * candidate.at_mode.theta.size / len(y)
        + _NONLINEAR_LINK * candidate.structure.kernel.nonlinear
    )
