"""The `[solver]` table of any growing body."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from mechanobio.core.tables import AnySpelling, Fault, NotNegative, Positive, Table
from mechanobio.core.units import Number, Time, Unit
from mechanobio.fem.settings import LinearSolver

MOST_CELLS = 20_000_000
MOST_PROBES = 100_000
MOST_STEPS = 1_000_000

Tolerance = Annotated[Number, Field(ge=1e-12, le=1e-2)]


class Solver(Table):
    scheme: Annotated[Literal["trapezoidal", "backward-euler"], AnySpelling] = "trapezoidal"
    time_step: Annotated[Time, Positive] | None = None
    step_tolerance: Annotated[Number, Field(ge=1e-8, le=1)] = 5e-3
    tolerance: Tolerance = 1e-6
    linear_solver: Annotated[LinearSolver, AnySpelling] = "auto"
    checkpoint_interval: Annotated[float, Unit("s"), NotNegative] = 60.0

    def faults_until(self, end: float) -> Iterator[Fault]:
        if self.time_step and end > MOST_STEPS * self.time_step:
            yield ("solver", "time_step"), f"gives more than the limit of {MOST_STEPS:,} steps"
