"""Tumour and T cells as agents in a plane."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.tumour.case import TumourCase

if TYPE_CHECKING:
    import xarray as xr


class TumourModel(TumourCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.tumour.solve import (
            solve,  # checking a case has no need of the solver
        )

        return solve(self, level, job)
