"""From a model and a user's keys to a goal, and to a model whose inputs a campaign can sample.

Those inputs are the varied ones, and then, for a goal with a probability, the uncertain ones.
"""

from collections.abc import Collection, Iterator
from copy import copy
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import suggest
from mechanobio.core.goals import Goal
from mechanobio.core.keys import parse_key
from mechanobio.core.tables import Fault, faults_in
from mechanobio.studies.campaign.functions import Function
from mechanobio.studies.campaign.space import Space


def pose(model: Case | Function, keys: dict[str, Any]) -> tuple[Goal, Case | Function]:
    return _of_function(model, keys) if isinstance(model, Function) else _of_case(model, keys)


def _of_case(case: Case, keys: dict[str, Any]) -> tuple[Goal, Case]:
    if keys.keys() & {"maximise", "minimise"}:
        keys = {"maximise": None, "minimise": None} | keys
    case = case.with_values({f"optimise.{key}": value for key, value in keys.items()})
    if not (goal := case.settings.optimise):
        raise refusal(case.path, [(("optimise",), "missing; say what to vary and to maximise")])
    uncertain = case.settings.uncertain if goal.probability else {}
    if faults := list(_faults_of_uncertain(goal, uncertain)):
        raise refusal(case.path, faults)
    inputs = {
        name: each.model_dump(exclude_none=True) for name, each in (goal.vary | uncertain).items()
    }
    return goal, case.with_values({"uncertain": inputs, "optimise": None})


def _faults_of_uncertain(goal: Goal, uncertain: Collection[str]) -> Iterator[Fault]:
    if goal.probability and not uncertain:
        yield ("optimise", "probability"), "needs an [uncertain] table, to say what is random"
    random = set(map(parse_key, uncertain))
    for name in goal.vary:
        if parse_key(name) in random:
            yield ("optimise", "vary", f'"{name}"'), "is in [uncertain] too; keep it in one of them"


def _of_function(function: Function, keys: dict[str, Any]) -> tuple[Goal, Function]:
    inputs, source = function.space.inputs, Path(function.name)
    names = keys.get("vary", list(inputs))
    if not isinstance(names, list | tuple):
        raise refusal(source, [(("vary",), "should be a list of the function's inputs")])
    for name in names:
        if name not in inputs:
            raise refusal(source, [(("vary",), f"{name!r} is no input; {suggest(name, inputs)}")])
    varied = {name: each for name, each in inputs.items() if name in names}
    if keys.get("probability") and len(varied) == len(inputs):
        cause = "with a probability, list the inputs to vary; the others are uncertain"
        raise refusal(source, [(("vary",), cause)])
    if not keys.get("probability") and len(varied) < len(inputs):
        cause = "missing; the inputs that are not varied are uncertain"
        raise refusal(source, [(("probability",), cause)])
    bounds = {
        name: {each.family: [each.written(each.first), each.written(each.second)]}
        for name, each in varied.items()
    }
    try:
        goal = Goal.model_validate({**keys, "vary": bounds})
    except ValidationError as error:
        raise refusal(source, faults_in(error)) from None
    posed = copy(function)
    posed.space = Space(varied | inputs)
    return goal, posed
