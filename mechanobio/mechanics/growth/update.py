"""Backward Euler for the growth at each material point, by Newton's method inside a bracket.

The law stays in UFL: FFCx compiles its rate and slopes for one point, and numba loops over that.
"""

from typing import Any

import numpy as np
import ufl

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.fem.jit import compile_pointwise
from mechanobio.fem.symbols import abstract_constant, variable
from mechanobio.mechanics.growth.laws import GrowthLaw

_JUST_ABOVE = 1 + 1e-14  # a law is asked only above its threshold
_AT_THRESHOLD = 1e-12
_TOLERANCE = 1e-10  # in growth
_MOST_ITERATIONS = 100  # bisection alone needs about 40


class GrowthUpdate:
    """Arrays hold one value for each point. A law with a negative or NaN rate gives NaN."""

    def __init__(self, law: GrowthLaw) -> None:
        parameters = law.parameters()
        inputs = abstract_constant(2 + len(parameters))
        elastic_stretch, growth, *symbols = inputs
        arguments = variable(elastic_stretch, label=0), variable(growth, label=1)
        rate = ufl.as_ufl(law.with_symbols(symbols).growth_rate(*arguments))
        slopes = [ufl.diff(rate, argument) for argument in arguments]
        self._kernel = compile_pointwise(ufl.as_vector([rate, *slopes]))
        self._inputs = np.array([0.0, 0.0, *parameters.values()])
        self._threshold = law.threshold

    def rates(self, stretch: Array, growth: Array) -> Array:
        """The rate of growth under a total stretch. At the threshold it is that from above."""
        rates = np.empty_like(growth)
        _rates(
            self._kernel, self._inputs, self._threshold, *map(np.ravel, (stretch, growth, rates))
        )
        return rates

    def solve(
        self,
        stretch: Array,
        old: Array,
        start: Array,
        duration: Array | float,
        growth: Array,
        slope: Array,
    ) -> None:
        """Solve growth = start + duration * rate(stretch / growth), and d growth / d stretch.

        `growth` holds a first guess on entry. The answer lies between `old`, since a law does
        not shrink, and the growth that relaxes the stretch to the threshold.
        """
        arrays = map(
            np.ravel, (np.full(old.shape, duration, float), stretch, old, start, growth, slope)
        )
        _solve(self._kernel, self._inputs, self._threshold, *arrays)


@compiled
def _ask(kernel: Any, inputs: Array, answer: Array, elastic_stretch: float, growth: float) -> None:
    inputs[0], inputs[1] = elastic_stretch, growth
    answer[0] = answer[1] = answer[2] = 0.0
    unused = inputs.ctypes.data
    kernel(answer.ctypes.data, unused, inputs.ctypes.data, unused, unused, unused, unused)
    if answer[0] < 0:
        answer[0] = np.nan


@compiled
def _rates(
    kernel: Any, inputs: Array, threshold: float, stretch: Array, growth: Array, rates: Array
) -> None:
    answer = np.zeros(3)
    for i in range(stretch.size):
        elastic_stretch = stretch[i] / growth[i]
        rates[i] = 0.0
        if elastic_stretch > threshold - _AT_THRESHOLD:
            _ask(kernel, inputs, answer, max(elastic_stretch, threshold * _JUST_ABOVE), growth[i])
            rates[i] = answer[0]


@compiled
def _solve(
    kernel: Any,
    inputs: Array,
    threshold: float,
    durations: Array,
    stretch: Array,
    old: Array,
    start: Array,
    growth: Array,
    slope: Array,
) -> None:
    answer = np.zeros(3)
    for i in range(stretch.size):
        duration, relaxed = durations[i], stretch[i] / (threshold * _JUST_ABOVE)
        if duration == 0 or relaxed <= old[i]:
            growth[i], slope[i] = old[i], 0.0
            continue

        low, high = min(start[i], relaxed), relaxed
        guess = min(growth[i], high) if growth[i] > low else low
        tried_relaxed = False
        for _ in range(_MOST_ITERATIONS):
            elastic_stretch = stretch[i] / guess
            _ask(kernel, inputs, answer, elastic_stretch, guess)
            rate, by_stretch, by_growth = answer[0], answer[1], answer[2]
            residual = guess - start[i] - duration * rate
            tried_relaxed |= guess == relaxed
            if guess == relaxed and residual <= 0:  # the step ends on the threshold
                growth[i], slope[i] = relaxed, 1 / threshold
                break

            derivative = 1 + duration * (by_stretch * elastic_stretch / guess - by_growth)
            newton = guess - residual / derivative
            growth[i], slope[i] = newton, duration * by_stretch / (guess * derivative)
            if not abs(residual) > _TOLERANCE or high - low < _AT_THRESHOLD:
                break

            if residual < 0:
                low = guess
            else:
                high = guess
            if low < newton < high:
                guess = newton
            elif high == relaxed and not tried_relaxed:
                guess = relaxed
            else:
                guess = (low + high) / 2
