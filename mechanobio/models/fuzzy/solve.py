"""One evaluation of the rules, at the case's inputs."""

from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.core.errors import ComputationError
from mechanobio.core.job import Job
from mechanobio.core.output import PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.models.fuzzy.case import FuzzyCase


def solve(case: FuzzyCase, _level: str, job: Job) -> xr.Dataset:
    result = case.evaluate({})
    if silent := [name for name in case.responses if np.isnan(result[name].values)]:
        place = ", ".join(f"{name} = {value:g}" for name, value in case.point.items())
        raise ComputationError(f"no rule for {', '.join(silent)} fires at {place}")
    if folder := job.folder:
        job.report(1.0, "drawing the picture")
        on_root(job.comm, lambda: _draw(folder, case, result))
    return result


def _draw(folder: Path, case: FuzzyCase, result: xr.Dataset) -> None:
    from mechanobio.models.fuzzy.picture import draw  # only rank 0 needs matplotlib

    draw(folder / PICTURE, case, result)
