"""The electrical impedance of a body, at rest or over a heartbeat."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.impedance.case import ImpedanceCase

if TYPE_CHECKING:
    import xarray as xr


class Impedance(ImpedanceCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.impedance.solve import (
            solve,  # checking a case has no need of the solver
        )

        return solve(self, level, job)
