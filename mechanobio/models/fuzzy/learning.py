"""Rules and memberships from experiments."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from mechanobio.core.arrays import Array
from mechanobio.models.fuzzy.inference import InferenceSystem, reduced
from mechanobio.models.fuzzy.memberships import Variable

_FARTHEST = 1.5  # for a shift in half spacings of the terms, and for the logarithm of a widening
_USUAL_ERROR = 0.04  # of an output's range: a misfit that costs as much as a change of 1
_MOST_EVALUATIONS = 40


def with_learned_rules(system: InferenceSystem, inputs: Array, outputs: Array) -> InferenceSystem:
    """A rule for each mix of the inputs' terms, after Wang and Mendel.

    It gives the term that is nearest to the mean of the rows, weighted by how well they fire it.
    """
    mixes = np.array(list(product(*(range(len(each.terms)) for each in system.inputs))))
    weights = replace(system, rules=mixes).firings(inputs)[-1] ** 2
    seen = weights.any(axis=1)
    means = weights[seen] @ outputs / weights[seen].sum(axis=1)[:, None]
    consequents = []
    for variable, column in zip(system.outputs, means.T, strict=True):
        y = np.linspace(*variable.range, system.samples)
        centres = reduced(y, y, variable.memberships(y, None))[:, 0]
        consequents.append(np.abs(column[:, None] - centres).argmin(axis=1))
    return replace(system, rules=np.column_stack([mixes[seen], *consequents]))


def with_tuned_terms(system: InferenceSystem, inputs: Array, outputs: Array) -> InferenceSystem:
    """By least squares. Experiments are few, so a penalty holds each term near its start."""
    variables = [*system.inputs, *system.outputs]
    counts = [len(each.terms) for each in variables]
    scale = _USUAL_ERROR * np.array([np.ptp(each.range) for each in system.outputs])

    def changed(changes: Array) -> InferenceSystem:
        moved = list(map(_moved, variables, np.split(changes.reshape(-1, 2), np.cumsum(counts))))
        return replace(
            system, inputs=moved[: len(system.inputs)], outputs=moved[len(system.inputs) :]
        )

    def residuals(changes: Array) -> Array:
        misfit = (changed(changes).respond(inputs) - outputs) / scale
        return np.append(np.nan_to_num(misfit, nan=1 / _USUAL_ERROR), changes)

    start, bounds = np.zeros(2 * sum(counts)), (-_FARTHEST, _FARTHEST)
    return changed(
        least_squares(residuals, start, bounds=bounds, ftol=1e-3, max_nfev=_MOST_EVALUATIONS).x
    )


def _moved(variable: Variable, changes: Array) -> Variable:
    step = np.ptp(variable.range) / (2 * max(len(variable.terms) - 1, 1))
    terms = {
        name: term.moved(float(step * shift), float(np.exp(widening)))
        for (name, term), (shift, widening) in zip(variable.terms.items(), changes, strict=True)
    }
    return variable.model_copy(update={"terms": terms})
