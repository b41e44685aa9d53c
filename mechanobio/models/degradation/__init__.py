"""A magnesium implant that degrades by nonlocal transport."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.degradation.case import DegradationCase

if TYPE_CHECKING:
    import xarray as xr


class Degradation(DegradationCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.degradation.solve import (
            solve,  # checking a case has no need of the solver
        )

        return solve(self, level, job)
