"""The warp under which a level's runs look most like a smooth Gaussian process."""

from dataclasses import replace

import numpy as np
from scipy import stats

from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.kernels import Term
from mechanobio.surrogates.methods import Task
from mechanobio.surrogates.regression import DesignMatrices, Regression
from mechanobio.surrogates.selection import MOST_RUNS, at_most, representative_outputs
from mechanobio.surrogates.structure import Structure, TrainingData
from mechanobio.surrogates.warping import Warp

_GAPS = (0.0, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)  # under a logarithm
_POWERS = (1 / 3, 1 / 2, 2 / 3, 2.0)  # for a cubic, quadratic, Hertzian or square-root onset
_LONGER = np.arange(-0.5, 2.1, 0.5)  # log length scales, since the right warp allows longer ones
_SKEWED = 0.6
_AS_BELOW = 3.0  # in log evidence, for the warp of the level below
_FEWEST_RUNS, _FEWEST_WITH_A_LEVEL_BELOW = 5, 3
_FEWEST_TO_DEPART = 20  # runs, for a transform that did not help the level below
# Runs times censored runs squared, summed over the outputs. A field has several groups.
_MOST_IMPUTING_FOR_ONE_OUTPUT, _MOST_IMPUTING_FOR_A_GROUP = 5e7, 1e7
_MOST_OUTPUTS = 64  # a warp makes each cost many times more to predict


def likeliest_warp(task: Task) -> Warp | None:
    """None if there is no sign that one would help."""
    level_data, below = task.level_data, task.level_data.warp_below
    if level_data.runs.y.shape[1] > _MOST_OUTPUTS:
        return None
    censoring = replace(task.warp, censored=True)
    counts = level_data.censored(censoring).sum(axis=0)
    most = _MOST_IMPUTING_FOR_ONE_OUTPUT if task.is_alone else _MOST_IMPUTING_FOR_A_GROUP
    if 0 < len(level_data.runs.x) * (counts**2.0).sum() <= most:
        task = replace(task, warp=censoring)
    y = task.runs.y
    if (
        len(y) < (_FEWEST_WITH_A_LEVEL_BELOW if below else _FEWEST_RUNS)
        or not (np.ptp(y, axis=0) > 1e-9 * np.abs(y).max(0)).all()
    ):
        return None
    if len(y) < _FEWEST_RUNS - 1:  # too few to tell one transform from another
        return replace(below, censored=True) if below and task.warp.censored else None
    if below and below.power == 1 and len(y) < _FEWEST_TO_DEPART:
        return task.warp if task.warp.censored else None
    is_skewed = abs(np.median(stats.skew(y / np.ptp(y, axis=0)))) > _SKEWED
    if not (task.warp.censored or is_skewed or (below and below.power != 1)):
        return None

    shapes = [*((0.0, gap) for gap in _GAPS), *((power, 0.0) for power in _POWERS)]
    warps = [task.warp] + [
        replace(task.warp, power=power, gap=gap, direction=direction)
        for direction in (1, -1)
        for power, gap in shapes
    ]
    as_below = [
        replace(each, censored=(below or each).censored) == (below or task.warp) for each in warps
    ]
    best = warps[np.argmax(_log_evidence(task, warps) + _AS_BELOW * np.array(as_below))]
    return None if best.is_linear else best


def _log_evidence(task: Task, warps: list[Warp]) -> Array:
    """Of the outputs themselves. All warps share each factorisation, as further outputs."""
    level_data, (rows, columns) = task.level_data, task.uncensored
    entries = np.ix_(rows, columns[representative_outputs(task.runs.y)])
    structure = Structure(task.kernel(Term("rbf", task.inputs)), task.link)
    (pilot,) = task.candidates([structure])
    maps = [level_data.output_map(warp) for warp in warps]
    latent = np.hstack([each.latent(level_data.runs.y)[entries] for each in maps])
    below = None
    if level_data.warp_below:
        below = np.hstack([level_data.below(warp).mean[entries] for warp in warps])
    design = DesignMatrices(structure, at_most(TrainingData(task.runs.x, latent, below), MOST_RUNS))
    fit = Regression(design, pilot.at_mode.theta + _LONGER[:, None])
    slopes = np.hstack([each.log_slope(level_data.runs.y)[entries].mean(axis=0) for each in maps])
    evidence = fit.log_marginal + design.nu * slopes
    return evidence.reshape(_LONGER.size, len(warps), -1).mean(axis=2).max(axis=0)
