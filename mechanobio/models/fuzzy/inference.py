"""Mamdani inference on many rows at once: min for AND and for implication, and max to aggregate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.models.fuzzy.memberships import Variable

ANY = -1
"""In a rule, for an input that does not matter or an output of which it says nothing."""
LEAST_FIRING = 1e-9  # a Gaussian is never 0, but this is over six deviations from its mean
_VALUES_AT_ONCE = 2**15  # which stay in the processor's cache


@dataclass(frozen=True)
class InferenceSystem:
    inputs: list[Variable]
    outputs: list[Variable]
    rules: NDArray[np.int64]
    """A row for each rule: the index of a term of each input, and then of each output."""
    lag: float | None
    by_centroid: bool
    samples: int

    def infer(self, rows: Array) -> Array:
        """By row and output: the interval's two ends, and the strongest rule's firing."""
        size = max(_VALUES_AT_ONCE // max(self.samples, len(self.rules)), 1)
        parts = [self._infer(rows[start : start + size]) for start in range(0, len(rows), size)]
        return np.concatenate(parts)

    def respond(self, rows: Array) -> Array:
        return self.infer(rows)[..., :2].mean(axis=-1)

    def firings(self, rows: Array) -> Array:
        """By bound, rule and row."""
        firing = np.ones((2 if self.lag else 1, len(self.rules), len(rows)))
        for variable, values, terms in zip(self.inputs, rows.T, self.rules.T, strict=False):
            used = terms != ANY
            grades = variable.memberships(values, self.lag)[:, terms[used]]
            firing[:, used] = np.minimum(firing[:, used], grades)
        return firing

    def _infer(self, rows: Array) -> Array:
        firing, results = self.firings(rows), []
        for variable, terms in zip(self.outputs, self.rules.T[len(self.inputs) :], strict=True):
            y = np.linspace(*variable.range, self.samples)
            sets, used = variable.memberships(y, self.lag), terms != ANY
            if self.by_centroid:
                weights = np.zeros((len(sets), len(rows), self.samples))
                for term in np.unique(terms[used]):
                    strongest = firing[:, terms == term].max(axis=1)
                    clipped = np.minimum(strongest[..., None], sets[:, None, term])
                    np.maximum(weights, clipped, out=weights)
                ends = reduced(y, y, weights)
            else:
                left, right = reduced(y, y, sets)[terms[used]].T
                ends = reduced(left, right, firing[:, used].transpose(0, 2, 1))
            strongest = firing[-1, used].max(axis=0, initial=0)
            ends[strongest < LEAST_FIRING] = np.nan
            results.append(np.column_stack([ends, strongest]))
        return np.stack(results, axis=1)


def reduced(left: Array, right: Array, weights: Array) -> Array:
    """The least weighted mean of `left` and the greatest of `right`, for weights between bounds.

    Karnik and Mendel iterate to the place where the weights switch from one bound to the other.
    Running sums try every place at once.
    """
    with np.errstate(invalid="ignore"):
        if len(weights) == 1:
            return weights[0] @ np.column_stack([left, right]) / weights[0].sum(axis=1)[:, None]
        return np.column_stack([_least_mean(left, *weights), -_least_mean(-right, *weights)])


def _least_mean(values: Array, lower: Array, upper: Array) -> Array:
    order = np.argsort(values)
    values, lower, upper = values[order], lower[:, order], upper[:, order]
    sums = []
    for factor in (values, 1):
        before = np.cumsum(factor * upper, axis=1)
        before[:, :-1] += np.cumsum((factor * lower)[:, :0:-1], axis=1)[:, ::-1]
        sums.append(before)
    return np.fmin.reduce(sums[0] / sums[1], axis=1)
