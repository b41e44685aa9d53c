"""The time scheme of a body's internal variables, and the control of its step size."""

from collections.abc import Iterable, Sequence
from math import inf

import numpy as np
from mpi4py import MPI

from mechanobio.core.arrays import Array
from mechanobio.core.parallel import total
from mechanobio.core.stepping import Stepper
from mechanobio.fem.quadrature import GaussPoints
from mechanobio.mechanics.materials.internal_variables import InternalVariables
from mechanobio.mechanics.settings import Solver

_EXPLICIT_SHARE = {"trapezoidal": 0.5, "backward-euler": 0.0}
_FIRST_CHANGE_IN_RELAXATION, _FIRST_CHANGE_IN_CREEP = 0.03, 0.01  # where the rate is highest
_MOST_PRESCRIBED_CHANGE = 0.1  # in one step, so that it does not jump over a law's threshold
_LEAST_SCALE = 1e-3  # against which a step's error is measured


class TimeIntegration:
    """A body `relaxes` if its volume is held, so that it slows down. Under a held load it creeps.

    A step's error is relative to the change that is expected in the first day of a relaxation,
    or to the change so far in creep.
    """

    def __init__(
        self,
        variables: Sequence[InternalVariables],
        gauss: GaussPoints,
        solver: Solver,
        relaxes: bool,
    ) -> None:
        self.variables = variables
        self.stepper: Stepper | None = None
        """None while nothing evolves."""
        self.longest_extrapolation = 1.0 if relaxes else inf
        """Of a predictor, as a multiple of the last step."""
        self._gauss, self._solver, self._relaxes = gauss, solver, relaxes
        self._scale = _LEAST_SCALE

    def restart(self) -> None:
        """After the loads have changed."""
        fastest = self._largest(each.rate for each in self.variables)
        first_change = _FIRST_CHANGE_IN_RELAXATION if self._relaxes else _FIRST_CHANGE_IN_CREEP
        first = self._solver.time_step or (first_change / fastest if fastest else inf)
        evolves = fastest or self._largest(each.prescribed_rate for each in self.variables)
        self.stepper = Stepper(first, self._longest_step()) if evolves else None
        self._scale = self._norm(each.expected_within(1.0) for each in self.variables)

    def begin_step(self, duration: float) -> None:
        explicit = _EXPLICIT_SHARE[self._solver.scheme] * duration
        for each in self.variables:
            each.begin_step(explicit, duration - explicit)

    def error(self) -> float:
        """Of the trial state, as a fraction of what is allowed. A fixed step is not judged."""
        if self._solver.time_step:
            return 0.0
        if not self._relaxes:
            self._scale = self._norm(each.accumulated() for each in self.variables)
        allowed = self._solver.step_tolerance * max(self._scale, _LEAST_SCALE)
        return self._norm(each.step_error() for each in self.variables) / allowed

    def commit(self) -> None:
        for each in self.variables:
            each.commit()

    def checkpoint(self) -> Array:
        return np.array([self.stepper.size if self.stepper else 0.0, self._scale])

    def restore(self, checkpoint: Array) -> None:
        size, self._scale = checkpoint.tolist()
        self.stepper = Stepper(size, self._longest_step()) if size else None

    def _longest_step(self) -> float:
        prescribed = self._largest(each.prescribed_rate for each in self.variables)
        return self._solver.time_step or (
            _MOST_PRESCRIBED_CHANGE / prescribed if prescribed else inf
        )

    def _largest(self, rates: Iterable[Array | float]) -> float:
        """Over all ranks. An invalid rate is left for a step to report."""
        own = max(np.abs(np.nan_to_num(each, nan=1.0)).max(initial=0) for each in rates)
        return float(total(self._gauss.mesh.comm, own, MPI.MAX))

    def _norm(self, values: Iterable[Array]) -> float:
        return float(np.max([self._gauss.root_mean_square(each) for each in values]))
