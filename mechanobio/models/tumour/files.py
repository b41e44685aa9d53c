"""The fields and the picture that a run writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.tumour.cells import RADII, Cells

_MOST_PORTRAITS = 3


class Files:
    def __init__(self, folder: Path, times: Sequence[float]) -> None:
        self._folder = folder
        self._series = VtkSeries(folder / FIELDS, folder / FIELD_FRAMES / "cells")
        self._portrayed = {
            times[round(at)] for at in np.linspace(0, len(times) - 1, _MOST_PORTRAITS)
        }
        self._portraits: dict[float, Cells] = {}
        self._counts: dict[float, np.ndarray] = {}

    def note(self, day: float, cells: Cells) -> None:
        self._counts[day] = cells.counts()

    def add(self, time: float, cells: Cells) -> None:
        if time in self._portrayed:
            self._portraits[time] = cells
        if len(cells.types):  # a file with no point is not valid
            points, each = np.pad(cells.positions, ((0, 0), (0, 1))), np.arange(len(cells.types))
            values = {"type": cells.types, "radius": RADII[cells.types], "pdl1": cells.pdl1}
            self._series.add(time, MeshFrame(points, "vertex", each[:, None], values, {}))

    def finish(self, image: xr.DataArray) -> None:
        from mechanobio.models.tumour.picture import draw  # loads matplotlib

        self._series.finish()
        draw(self._folder / PICTURE, self._portraits, self._counts, image)
