"""The best inputs under bounds and constraints. The answer is always put to real runs.

The search is over quantiles: each input's place between its bounds, from 0 to 1.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI
from scipy.special import ndtri

from mechanobio.core.case import Case
from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.goals import Goal
from mechanobio.core.parallel import join_ranks, on_root
from mechanobio.studies.adaptive import adapt
from mechanobio.studies.campaign.functions import Function
from mechanobio.studies.campaign.runs import FEWEST_RUNS
from mechanobio.studies.campaign.sampling import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.campaign.subjects import Subject, subject_of
from mechanobio.studies.optimisation.chance_constraints import propose
from mechanobio.studies.optimisation.confidence_bound import LowerConfidenceBound
from mechanobio.studies.optimisation.confirmation import confirm
from mechanobio.studies.optimisation.objectives import Scorer
from mechanobio.studies.optimisation.posing import pose
from mechanobio.studies.optimisation.score_surrogate import spread_of
from mechanobio.studies.optimisation.search import (
    best_row,
    global_search,
    violation,
)
from mechanobio.surrogates.arrays import Array


@dataclass(frozen=True)
class Optimum:
    inputs: dict[str, float]
    """Those that were varied, in the units of their bounds."""
    result: xr.Dataset
    """Of the run at those inputs, with any uncertain ones at their medians."""
    quantities: list[xr.DataArray]
    """The objective there, and then what each constraint bounds."""
    runs: int
    converged: bool
    case: Case | None
    """With those inputs set."""
    confirmation: xr.Dataset | None
    """Of a goal with a probability."""


@dataclass(frozen=True)
class _Found:
    point: Array
    result: xr.Dataset
    runs: int
    converged: bool
    confirmation: xr.Dataset | None = None


def optimise(
    model: Case | Function,
    *,
    store: str | PathLike[str] | None = None,
    surrogate: str | None = None,
    noise: bool | Mapping[str, bool] | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
    **keys: Any,
) -> Optimum:
    """`keys` are those of `[optimise]`, and replace the case's.

    For a function, `vary` lists the inputs to vary, by default all; the others are uncertain.
    With a `store`, the runs of a search through a surrogate are kept, and it resumes.
    `surrogate` names its method, in place of the case's `study.method`.
    """
    join_ranks(comm)
    goal, posed = pose(model, keys)
    subject = subject_of(posed)
    scorer = Scorer(goal, subject.space, subject.name)
    is_cheap = isinstance(model, Case) and model.settings.is_cheap
    if goal.method == "direct" or (goal.method == "auto" and is_cheap and not goal.probability):
        found = on_root(comm, lambda: _directly(subject, scorer))
    else:
        search = _under_uncertainty if goal.probability else _through_a_surrogate
        study: dict[str, object] = {
            "runs": _first_runs(subject, goal),
            "noise": noise,
            "time_limit": time_limit,
        }
        study["method"] = surrogate
        with campaign_of(posed, study, store, comm, progress) as campaign:
            _try_the_goal(campaign, scorer)
            cheapest = campaign.complete().levels[campaign.levels[0]]
            scorer.refuse_percentages(cheapest.results)
            found = search(campaign, scorer, goal)

    values = dict(zip(goal.vary, found.point.tolist(), strict=False))
    if not goal.probability and violation(scorer(found.point, found.result)):
        unreached = "".join(
            f", where {name} is not reached" for name in scorer.unreached(found.result)
        )
        raise ComputationError(
            f"{subject.name}: none of {found.runs:,} runs met the constraints; "
            f"the nearest was at {_place(goal, found.point)}{unreached}"
        )
    written = {name: subject.space.inputs[name].written(value) for name, value in values.items()}
    quantities = [
        scorer.value_of(each, found.point, found.result) for each in goal.quantities().values()
    ]
    case = model.with_values(written) if isinstance(model, Case) else None
    return Optimum(
        values, found.result, quantities, found.runs, found.converged, case, found.confirmation
    )


def _first_runs(subject: Subject, goal: Goal) -> dict[str, int]:
    inputs, levels = len(subject.space), subject.levels
    runs = subject.study.runs or {levels[-1]: 2 * inputs + 2} | {levels[0]: 8 * inputs + 2}
    # Confirmations are many, so the study decides how fine they are.
    return runs if goal.probability else {levels[-1]: FEWEST_RUNS} | runs


def _place(goal: Goal, point: Array) -> str:
    return ", ".join(f"{name} = {value:.5g}" for name, value in zip(goal.vary, point, strict=False))


def _try_the_goal(campaign: Campaign, scorer: Scorer) -> None:
    """So that a misspelt goal does not wait for a campaign."""
    scorer.of_batch(campaign.pilot())


def _directly(subject: Subject, scorer: Scorer) -> _Found:
    tried: dict[bytes, tuple[Array, Array, xr.Dataset]] = {}
    failures: dict[bytes, Exception] = {}

    def scores(quantiles: Array) -> Array | None:
        key = quantiles.tobytes()
        if key not in tried and key not in failures:
            (point,) = subject.space.at_scores(ndtri(quantiles[None].clip(0, 1)))
            try:
                result = subject.run(point, subject.levels[-1], MPI.COMM_SELF)
            except (ComputationError, InputError) as error:  # such inputs are ruled out
                failures[key] = error
            else:
                tried[key] = scorer(point, result), point, result
        return tried[key][0] if key in tried else None

    first = np.random.default_rng(0).random((20 * len(subject.space), len(subject.space)))
    sample = [each for each in map(scores, first) if each is not None]
    if not sample:
        raise next(iter(failures.values()))
    scorer.refuse_percentages([result for _, _, result in tried.values()])
    spread = spread_of(np.array(sample))
    ruled_out = np.max(sample, axis=0) * (np.arange(len(spread)) == 0) - spread * (
        np.arange(len(spread)) > 0
    )

    def scaled(rows: Array) -> Array:
        return (
            np.array([ruled_out if (found := scores(row)) is None else found for row in rows])
            / spread
        )

    global_search(scaled, len(subject.space))
    every, points, results = zip(*tried.values(), strict=True)
    best = best_row(np.array(every) / spread)
    return _Found(points[best], results[best], len(tried) + len(failures), True)


def _through_a_surrogate(campaign: Campaign, scorer: Scorer, goal: Goal) -> _Found:
    strategy = LowerConfidenceBound(campaign, scorer, goal.rounds)
    runs = warn_of_failures(adapt(strategy), campaign.comm)
    *_, finest = runs.levels.values()
    scores = scorer.of_batch(finest)
    if runs.noise_by_level[-1]:  # the run itself has to meet the constraints too
        means = on_root(campaign.comm, lambda: strategy.scores.finest)
        scores = np.column_stack([means, scores[:, 1:]])
    best, count = best_row(scores / spread_of(scores)), sum(map(len, runs.levels.values()))
    converged = campaign.comm.bcast(strategy.converged)
    return _Found(finest.points[best], finest.results[best], count, converged)


def _under_uncertainty(campaign: Campaign, scorer: Scorer, goal: Goal) -> _Found:
    subject, proposal = campaign.subject, propose(campaign, scorer, goal)
    typical = np.full((1, len(subject.space)), 0.5)
    typical[0, : len(goal.vary)] = proposal.plan
    (point,) = subject.space.at_scores(ndtri(typical))
    if not proposal.is_feasible:
        doubt = "" if proposal.converged else ". It is still unsure: raise optimise.rounds"
        runs = campaign.complete().levels[campaign.levels[-1]].results
        names = Counter(name for result in runs for name in scorer.unreached(result))
        unreached = "".join(
            f". {name} was not reached in {count} runs" for name, count in names.items()
        )
        raise ComputationError(
            f"{subject.name}: a surrogate of {proposal.runs:,} runs found nothing that meets the "
            f"constraints with probability {goal.probability:g}; "
            f"the nearest was at {_place(goal, point)}{doubt}{unreached}"
        )
    results = campaign.results(campaign.levels[-1], campaign.plan.find_or_add(typical))
    if not results:
        raise ComputationError(
            f"{subject.name}: the model fails at the best plan, {_place(goal, point)}; "
            "narrow the bounds to where it runs"
        )
    (result,) = results.values()
    confirmation = confirm(campaign, scorer, goal, proposal)
    return _Found(point, result, proposal.runs, proposal.converged, confirmation)
