"""Tissue of any shape that grows in volume."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.growth.case import GrowthCase

if TYPE_CHECKING:
    import xarray as xr


class TissueGrowth(GrowthCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.growth.solve import (
            solve,  # checking a case has no need of the solver
        )

        return solve(self, level, job)
