"""What a study says first: why an answer cannot be relied on, and which runs would mend that."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.special import ndtri

from mechanobio.core.uncertain import MOST_FITTED_RUNS
from mechanobio.studies.focus import Focus
from mechanobio.studies.labelled import Labelled, unit_of
from mechanobio.studies.runs import Runs
from mechanobio.surrogates.arrays import Array

_RUNS_COMPARED, _RUNS_NAMED = 6, 3
_WORTH_NAMING = 0.25  # of the best level's gain for its cost
_SURVEYED = 4000  # draws of the inputs


def verdict(model: Labelled, validation: xr.Dataset, runs: Runs) -> list[str]:
    doubts = validation.attrs["findings"].splitlines()
    if doubts:
        doubtful = (validation["swamped"] | validation["too_sure"]).values.ravel()
        doubts.append(_runs_that_would_help(model.part(np.flatnonzero(doubtful)), runs, model.name))
    return [*doubts, *_of_unreached(model)]


def of_failures(model: Labelled, runs: Runs) -> Iterator[str]:
    if runs.failures:
        share = model.failures.holds(model.space.scaled(_draws(model))).mean()
        yield (
            f"{len(runs.failures):,} runs failed, in a region that holds about {share:.0%} of the "
            "inputs. Every figure takes the surrogate's extrapolation there."
        )


def _of_unreached(model: Labelled) -> Iterator[str]:
    if model.horizon is not None:
        share = model.is_unreached(*model.moments(_draws(model))).mean()
        last = f"{model.horizon:g} {unit_of(model.template)}".rstrip()
        yield (
            f"{model.name} is not reached by the end, at {last}, for about {share:.0%} of the "
            f"inputs. The report's figures count those as {last}. A later end would show more."
        )


def _draws(model: Labelled) -> Array:
    return model.space.at_scores(
        np.random.default_rng(0).normal(size=(_SURVEYED, len(model.space)))
    )


def _runs_that_would_help(model: Labelled, runs: Runs, name: str) -> str:
    """Twice as many on the levels that remove most variance for their cost."""
    focus = Focus.on_the_prior(model, np.random.default_rng(0))
    options = [focus.most_telling(level, _RUNS_COMPARED) for level in range(len(runs.levels))]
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
