"""One run. It is serial: MPI's ranks serve the runs of a study."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.errors import ComputationError
from mechanobio.core.job import Job
from mechanobio.core.output import PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.core.results import label
from mechanobio.core.simulation import Simulation
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.models.tumour.case import TumourCase
from mechanobio.models.tumour.cells import CELL_TYPES, RADII, Cells
from mechanobio.models.tumour.culture import STEPS_A_DAY, Culture
from mechanobio.models.tumour.image import simplified

MOST_CELLS = 10_000_000
_MOST_PORTRAITS = 3
_LABELS = {
    "time": ("day", "time"),
    "count": ("1", "number of cells"),
    "mean_pdl1": ("1", "mean PD-L1 of the living tumour cells"),
    "radius": ("um", "radius of a disc with the tumour's radius of gyration"),
    "image": ("1", "simplified image of the final cells"),
    "x": ("um", "each final cell's x"),
    "y": ("um", "each final cell's y"),
    "type": ("1", "each final cell's index into cell_type"),
    "pdl1": ("1", "each final cell's PD-L1"),
}


def solve(case: TumourCase, level: str, job: Job) -> xr.Dataset:
    alone = replace(job, comm=MPI.COMM_SELF)
    return on_root(job.comm, lambda: alone.run(_Tumour(case, level), case.output.times))


class _Tumour(Simulation):
    def __init__(self, case: TumourCase, level: str) -> None:
        t_ratio, times = case.t_cells.initial_ratio if case.t_cells else 0, case.output.times
        self._case = case
        self._culture = Culture(case.rules(level), case.tumour.rings, t_ratio, case.seed)
        self._cells = self._culture.cells()
        self._counts = {0.0: self._cells.counts()}
        self._portrayed = {
            times[round(at)] for at in np.linspace(0, len(times) - 1, _MOST_PORTRAITS)
        }
        self._portraits: dict[float, Cells] = {}

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        culture, last = self._culture, round(until * STEPS_A_DAY)
        while culture.steps < last:
            culture.advance_towards(last)
            self.time, self._cells = culture.steps / STEPS_A_DAY, culture.cells()
            self._counts[self.time] = self._cells.counts()
            on_step()
            if len(self._cells.types) > MOST_CELLS:
                raise ComputationError(f"it is past the limit of {MOST_CELLS:,} cells")

    def progress(self, end: float) -> tuple[float, str]:
        return self.time / end, f"day {self.time:.1f}, {len(self._cells.types):,} cells"

    def measure(self) -> dict[str, object]:
        cells, living = self._cells, self._cells.of_type("tumour")
        tumour = cells.positions[living | cells.of_type("dead_tumour")]
        return {
            "count": xr.Variable("cell_type", cells.counts()),
            "mean_pdl1": cells.pdl1[living].mean() if living.any() else 0,
            "radius": np.sqrt(2 * tumour.var(axis=0).sum()) if len(tumour) else 0,
        }

    def frames(self) -> dict[str, MeshFrame]:
        cells = self._cells
        if self.time in self._portrayed:
            self._portraits[self.time] = cells
        if not len(cells.types):  # a file with no point is not valid
            return {}
        points, each = np.pad(cells.positions, ((0, 0), (0, 1))), np.arange(len(cells.types))
        values = {"type": cells.types, "radius": RADII[cells.types], "pdl1": cells.pdl1}
        return {"cells": MeshFrame(points, "vertex", each[:, None], values, {})}

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        case, cells = self._case, self._cells
        (x, y), image = cells.positions.T, simplified(cells, case.image, case.channels)
        of_cells = {"x": x, "y": y, "type": cells.types, "pdl1": cells.pdl1}
        final = {"image": image, **{name: ("cell", each) for name, each in of_cells.items()}}
        return label(result.assign(final).assign_coords(cell_type=list(CELL_TYPES)), _LABELS)

    def draw(self, folder: Path, result: xr.Dataset, failed: bool) -> None:
        from mechanobio.models.tumour.picture import draw  # loads matplotlib

        draw(folder / PICTURE, self._portraits, self._counts, result["image"])
