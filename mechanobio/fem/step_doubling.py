"""Second-order time steps with an error estimate, from backward Euler steps of two sizes."""

from collections.abc import Callable

import numpy as np
from dolfinx import fem
from mpi4py import MPI

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.parallel import total

type Step = Callable[[Array, float, float, Array], Array]
"""From the values at the start, the start, the stop and a guess, to the values at the stop."""

_LEAST_RANGE = 1e-3  # of a field's size, so that Newton's tolerance is not taken for an error
_ROUNDING = 1e-9  # of the largest field


class StepDoubling:
    """One step and two half steps differ by the error of the latter, which extrapolation removes.

    The error of each field of a mixed space is relative to the range that it has had.
    """

    def __init__(self, space: fem.FunctionSpace) -> None:
        self._comm, self._fields = space.mesh.comm, _fields_of(space)
        self.extremes = np.full((2, len(self._fields)), -np.inf)
        """Of each field: its greatest value, and minus its least."""

    def __call__(self, step: Step, values: Array, start: float, stop: float) -> tuple[Array, float]:
        """The values at the stop, and the relative error of the half steps."""
        middle = (start + stop) / 2
        half = step(values, start, middle, values)
        halves = step(half, middle, stop, half)
        whole = step(values, start, stop, halves)
        for state in (values, halves):
            self.extremes = np.maximum(self.extremes, [self._largest(state), self._largest(-state)])
        sizes = np.abs(self.extremes).max(axis=0)
        floor = np.maximum(_LEAST_RANGE * sizes, _ROUNDING * sizes.max() + np.finfo(float).tiny)
        errors = self._largest(np.abs(halves - whole)) / np.maximum(
            self.extremes.sum(axis=0), floor
        )
        return 2 * halves - whole, float(errors.max())

    def _largest(self, values: Array) -> Array:
        own = [values[dofs].max(initial=-np.inf) for dofs in self._fields]
        return total(self._comm, own, MPI.MAX)


def _fields_of(space: fem.FunctionSpace) -> list[Indices | slice]:
    if not space.ufl_element().is_mixed:
        return [slice(None)]
    return [np.unique(space.sub(index).dofmap.list) for index in range(space.num_sub_spaces)]
