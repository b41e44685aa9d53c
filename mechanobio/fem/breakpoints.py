"""The times at which a load jumps or has a kink, so that a step ends on each and skips none."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import ufl
from dolfinx import fem
from scipy.optimize import brentq
from ufl.corealg.traversal import traverse_unique_terminals, unique_post_traversal

from mechanobio.core.arrays import Array
from mechanobio.fem.symbols import Expr

_BINARY = tuple(
    getattr(ufl.classes, name) for name in ("LT", "LE", "GT", "GE", "MinValue", "MaxValue")
)
_NUMBERS = (fem.Constant, ufl.classes.ConstantValue, ufl.classes.MultiIndex)
_UNEVEN = np.geomspace(1, 2, 5) - 1  # from 0 to 1, with no period that a load could share
_SAMPLES = 4096  # from time 0, of a switch that is not linear in the time


class Breakpoints:
    """Those of each comparison, minimum, maximum and modulus that depends on the time alone."""

    def __init__(
        self, expressions: Iterable[Expr], clock: fem.Constant, set_time: Callable[[float], None]
    ) -> None:
        self._set_time = set_time
        self._switches: list[tuple[Expr, list[fem.Constant]]] = []
        for expression in expressions:
            for switch in _switches_in(expression):
                terminals = list(traverse_unique_terminals(switch))
                constants = [each for each in terminals if isinstance(each, fem.Constant)]
                is_number = not (switch.ufl_shape or switch.ufl_free_indices) and all(
                    isinstance(each, _NUMBERS) for each in terminals
                )
                if is_number and any(each is clock for each in constants):
                    self._switches.append((switch, constants))

    def between(self, start: float, stop: float, known: Iterable[float]) -> list[float]:
        """Rising, with the `known` ones. An inner switch's times refine an outer one's search."""
        found = {time for time in known if start < time < stop}
        for switch, constants in self._switches:
            value = partial(self._value, switch, constants)
            times = np.union1d(start + _UNEVEN * (stop - start), [*found])
            values = np.array(list(map(value, times)))
            if not _is_linear(times, values):
                count = max(round(_SAMPLES * (stop - start) / stop), 16)
                times = np.union1d(times, np.linspace(start, stop, count))
                values = np.array(list(map(value, times)))
            for at in np.flatnonzero((values[:-1] > 0) != (values[1:] > 0)):
                found.add(brentq(value, times[at], times[at + 1], xtol=1e-15 * stop))
        return sorted(found)

    def _value(self, switch: Expr, constants: list[fem.Constant], time: float) -> float:
        self._set_time(time)
        return float(switch((), {each: each.value.tolist() for each in constants}))


def _switches_in(expression: Expr) -> Iterator[Expr]:
    """Expressions whose sign chooses a branch."""
    for node in unique_post_traversal(expression):
        if isinstance(node, _BINARY):
            yield node.ufl_operands[0] - node.ufl_operands[1]
        elif isinstance(node, ufl.classes.Abs):
            yield node.ufl_operands[0]


def _is_linear(times: Array, values: Array) -> bool:
    line = np.interp(times, times[[0, -1]], values[[0, -1]])
    return bool(np.abs(values - line).max() <= 1e-12 * np.abs(values).max())
