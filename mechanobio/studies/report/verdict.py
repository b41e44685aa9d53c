"""What a study says first: why an answer cannot be relied on, and which runs would mend that."""

import numpy as np
import xarray as xr
from scipy.special import ndtri

from mechanobio.core.uncertain import MOST_FITTED_RUNS
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.design_criterion import DesignCriterion

_RUNS_COMPARED, _RUNS_NAMED = 6, 3
_WORTH_NAMING = 0.25  # of the best level's gain for its cost


def verdict(model: LabelledSurrogate, validation: xr.Dataset, runs: Runs) -> list[str]:
    doubts = validation.attrs["findings"].splitlines()
    if (doubtful := (validation["swamped"] | validation["too_sure"]).values.ravel()).any():
        doubts.append(_runs_that_would_help(model.part(np.flatnonzero(doubtful)), runs, model.name))
    return doubts


def _runs_that_would_help(model: LabelledSurrogate, runs: Runs, name: str) -> str:
    """Twice as many on the levels that remove most variance for their cost."""
    focus = DesignCriterion.on_the_prior(model, np.random.default_rng(0))
    options = [
        focus.greedy_variance_reduction(level, _RUNS_COMPARED) for level in range(len(runs.levels))
    ]
    worth = np.array([gain for _, gain in options]) / runs.costs
    # Only the finest runs can show an error that the surrogate does not expect.
    doubled = (worth >= _WORTH_NAMING * worth.max()) | (np.arange(worth.size) == worth.size - 1)
    counts, above = {}, 0
    for (level, batch), more in reversed(list(zip(runs.levels.items(), doubled, strict=True))):
        made = len(batch) + sum(each.level == level for each in runs.failures)
        counts[level] = above = min(max(made * (1 + more), above), MOST_FITTED_RUNS)
    wanted = ", ".join(f"{level} = {counts[level]}" for level in runs.levels)
    rows, _ = options[worth.argmax()]
    places = "; ".join(
        ", ".join(
            f"{key} = {value:.3g} {each.unit}".rstrip()
            for (key, each), value in zip(model.space.inputs.items(), point, strict=True)
        )
        for point in model.space.at_scores(ndtri(focus.candidates[rows[:_RUNS_NAMED]]))
    )
    return (
        f"More runs would help {name}: set study.runs = {{ {wanted} }}, and repeat the study. "
        f"Those of level {list(runs.levels)[worth.argmax()]} tell most for their cost, "
        f"near {places}."
    )
