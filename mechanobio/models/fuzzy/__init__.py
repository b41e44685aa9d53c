"""Mamdani inference, of type 1 or interval type 2."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.fuzzy.case import FuzzyCase

if TYPE_CHECKING:
    import xarray as xr


class Fuzzy(FuzzyCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.fuzzy.solve import solve  # checking a case has no need of the solver

        return solve(self, level, job)
