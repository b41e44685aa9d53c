"""Skin that grows over a tissue expander."""

from typing import TYPE_CHECKING

from mechanobio.core.job import Job
from mechanobio.models.expansion.case import ExpansionCase

if TYPE_CHECKING:
    import xarray as xr


class Expansion(ExpansionCase):
    def solve(self, level: str, job: Job) -> "xr.Dataset":
        from mechanobio.models.expansion.solve import (
            solve,  # checking a case has no need of the solver
        )

        return solve(self, level, job)
