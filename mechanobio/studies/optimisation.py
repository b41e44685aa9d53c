"""The best inputs under bounds and constraints. The answer is a real run of the finest level.

The search is over quantiles: each input's place between its bounds, from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import xarray as xr
from mpi4py import MPI
from pydantic import ValidationError
from scipy import optimize
from scipy.special import ndtri

from mechanobio import surrogates
from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.goals import Goal
from mechanobio.core.model import LearnedModel
from mechanobio.core.parallel import on_root
from mechanobio.core.tables import faults_in
from mechanobio.studies.campaign import Campaign, campaign_of, warn_of_failures
from mechanobio.studies.emulator import FEWEST_RUNS
from mechanobio.studies.objectives import Scorer
from mechanobio.studies.runs import Runs
from mechanobio.studies.subjects import Function, Subject, subject_of
from mechanobio.surrogates.arrays import Array

_WORTHWHILE = 2e-3  # a gain, as a share of the objective's spread over the runs
_MARGIN = 2e-4  # likewise of a constraint's: a real run should land inside it


@dataclass(frozen=True)
class Optimum:
    inputs: dict[str, float]
    """In the units of their bounds."""
    result: xr.Dataset
    """Of the run at those inputs."""
    quantities: list[xr.DataArray]
    """The objective there, and then what each constraint bounds."""
    runs: int
    converged: bool
    case: Case | None
    """With those inputs set."""


def optimise(
    model: Case | Function,
    *,
    store: str | PathLike[str] | None = None,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
    **keys: Any,
) -> Optimum:
    """`keys` are those of `[optimise]`, and replace the case's. A function's inputs all vary.

    With a `store`, the runs of a search through a surrogate are kept, and it resumes.
    """
    goal, varied = _goal_of(model, keys)
    subject = subject_of(varied)
    scorer = Scorer(goal, subject.space, subject.name)
    is_cheap = isinstance(model, Case) and isinstance(model.settings, LearnedModel)
    if goal.method == "direct" or (goal.method == "auto" and is_cheap):
        found = on_root(comm, lambda: _directly(subject, scorer))
    else:
        inputs, levels = len(subject.space), subject.levels
        runs = subject.study.runs or {levels[-1]: 2 * inputs + 2} | {levels[0]: 8 * inputs + 2}
        runs = {levels[-1]: FEWEST_RUNS} | runs
        _try_the_goal(subject, scorer, comm)
        with campaign_of(varied, {"runs": runs}, store, comm, progress) as campaign:
            found = _through_a_surrogate(campaign, scorer, goal.rounds)

    point, result, count, converged = found
    values = dict(zip(subject.space.names, point.tolist(), strict=True))
    if (scorer(point, result)[1:] < 0).any():
        place = ", ".join(f"{name} = {value:.5g}" for name, value in values.items())
        raise ComputationError(
            f"{subject.name}: none of {count:,} runs met the constraints; "
            f"the nearest was at {place}"
        )
    written = {name: subject.space.inputs[name].written(value) for name, value in values.items()}
    quantities = [scorer.value_of(each, point, result) for each in goal.quantities().values()]
    case = model.with_values(written) if isinstance(model, Case) else None
    return Optimum(values, result, quantities, count, converged, case)


def _goal_of(model: Case | Function, keys: dict[str, Any]) -> tuple[Goal, Case | Function]:
    """With the model whose uncertain inputs are those to vary."""
    if isinstance(model, Function):
        bounds = {
            name: {each.family: [each.written(each.first), each.written(each.second)]}
            for name, each in model.space.inputs.items()
        }
        try:
            return Goal.model_validate({**keys, "vary": bounds}), model
        except ValidationError as error:
            raise refusal(Path(model.name), faults_in(error)) from None
    if keys.keys() & {"maximise", "minimise"}:
        keys = {"maximise": None, "minimise": None} | keys
    case = model.with_values({f"optimise.{key}": value for key, value in keys.items()})
    if not (goal := case.settings.optimise):
        raise refusal(case.path, [(("optimise",), "missing; say what to vary and to maximise")])
    vary = {name: each.model_dump(exclude_none=True) for name, each in goal.vary.items()}
    return goal, case.with_values({"uncertain": vary, "optimise": None})


type _Found = tuple[Array, xr.Dataset, int, bool]


def _try_the_goal(subject: Subject, scorer: Scorer, comm: MPI.Intracomm) -> None:
    """On one cheap run, so that a misspelt goal does not wait for a campaign."""
    (middle,) = subject.space.at_scores(np.zeros((1, len(subject.space))))
    try:
        result = subject.run(middle, subject.levels[0], comm)
    except ComputationError:
        return
    scorer(middle, result)


def _directly(subject: Subject, scorer: Scorer) -> _Found:
    tried: dict[bytes, tuple[Array, Array, xr.Dataset]] = {}
    failures: dict[bytes, Exception] = {}

    def scores(quantiles: Array) -> Array | None:
        (point,), key = (
            subject.space.at_scores(ndtri(quantiles[None].clip(0, 1))),
            quantiles.tobytes(),
        )
        if key not in tried and key not in failures:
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
    spread = np.where(np.ptp(sample, axis=0) > 0, np.ptp(sample, axis=0), 1)
    ruled_out = np.max(sample, axis=0) * (np.arange(len(spread)) == 0) - spread * (
        np.arange(len(spread)) > 0
    )

    def scaled(rows: Array) -> Array:
        return (
            np.array([ruled_out if (found := scores(row)) is None else found for row in rows])
            / spread
        )

    _search(scaled, len(subject.space))
    every, points, results = zip(*tried.values(), strict=True)
    best = _best(np.array(every) / spread)
    return points[best], results[best], len(tried) + len(failures), True


def _through_a_surrogate(campaign: Campaign, scorer: Scorer, rounds: int) -> _Found:
    """Each round runs the surrogate's most hopeful point, until none promises a worthwhile gain."""
    runs, converged = campaign.complete(), False
    while not converged and len(campaign.plan.chosen.get(campaign.levels[-1], [])) < rounds:
        runs.require(FEWEST_RUNS)
        hopeful = on_root(campaign.comm, partial(_most_hopeful, runs, scorer))
        converged = hopeful is None
        if hopeful is not None:
            for level in campaign.levels:  # on all, so that the design stays nested
                campaign.plan.chosen.setdefault(level, []).append(len(campaign.plan.quantiles))
            campaign.plan.add(hopeful[None])
            runs = campaign.complete()
    *_, finest = warn_of_failures(runs, campaign.comm).levels.values()
    scores = np.array(list(map(scorer, finest.points, finest.results)))
    best = _best(scores / np.maximum(np.ptp(scores, axis=0), 1e-300))
    return finest.points[best], finest.results[best], sum(map(len, runs.levels.values())), converged


def _most_hopeful(runs: Runs, scorer: Scorer) -> Array | None:
    space, batches = runs.space, list(runs.levels.values())
    scores = [np.array(list(map(scorer, batch.points, batch.results))) for batch in batches]
    inputs, spread = (
        [space.scaled(batch.points) for batch in batches],
        np.ptp(np.vstack(scores), axis=0),
    )
    spread = np.where(spread > 0, spread, 1)
    surrogate = surrogates.fit(
        inputs, [each / spread for each in scores], bounds=space.scaled_bounds
    )
    is_constraint = np.arange(len(spread)) > 0

    def hoped_for(quantiles: Array) -> Array:
        with catch_warnings(action="ignore", category=surrogates.ExtrapolationWarning):
            mean, variance = surrogate.predict(
                space.scaled(space.at_scores(ndtri(quantiles.clip(0, 1))))
            )
        return mean - np.where(is_constraint, _MARGIN, np.sqrt(variance))

    quantiles, finest = _search(hoped_for, len(space)), scores[-1] / spread
    best, (hope,) = finest[_best(finest)], hoped_for(quantiles[None])
    if (best[1:] >= 0).all():
        return quantiles if hope[0] < best[0] - _WORTHWHILE else None
    # With no run inside the constraints, go on for as long as one is expected to come nearer.
    return quantiles if _violation(hope) < _violation(best) else None


def _search(scores: Callable[[Array], Array], inputs: int) -> Array:
    """Differential evolution over rows of quantiles, and then a local polish."""

    def merit(columns: Array) -> Array:
        found = scores(columns.reshape(inputs, -1).T)
        return found[:, 0] + 1e3 * _violation(found)

    bounds = optimize.Bounds(np.zeros(inputs), np.ones(inputs))
    options = {"tol": 0, "atol": 2e-3, "maxiter": 100, "polish": False, "rng": 0}
    start = optimize.differential_evolution(
        merit, bounds, vectorized=True, updating="deferred", **options
    ).x
    polished = optimize.minimize(
        lambda x: scores(x[None])[0, 0],
        start,
        method="COBYQA",
        bounds=bounds,
        constraints=optimize.NonlinearConstraint(
            lambda x: np.append(scores(x[None])[0, 1:], 1), 1e-7, np.inf
        ),
        options={"initial_tr_radius": 0.02, "final_tr_radius": 1e-7, "maxfev": 100 * inputs},
    ).x
    return min(polished, start, key=lambda x: merit(x).item())


def _violation(scores: Array) -> Array:
    return np.maximum(-scores[..., 1:], 0).sum(axis=-1)


def _best(scores: Array) -> int:
    """The least objective among the rows that break the constraints least."""
    return int(np.lexsort((scores[:, 0], _violation(scores)))[0])
