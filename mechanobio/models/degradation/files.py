"""The fields and the picture that a run writes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.degradation.model import Degradation
from mechanobio.models.degradation.remains import Gauge

if TYPE_CHECKING:
    from mechanobio.models.degradation.picture import Portrait

_MOST_PORTRAITS = 5


class Files:
    """Rank 0 writes them, and it alone loads VTK and matplotlib."""

    def __init__(self, folder: Path, gauge: Gauge, case: Degradation) -> None:
        self._folder, self._gauge, self._slab = folder, gauge, gauge.phases.slab
        self._alloy = case.alloy.concentration
        self._series = VtkSeries(folder / FIELDS, folder / FIELD_FRAMES / "implant")
        later = [time for time in case.output.times if time > 0]
        chosen = np.linspace(len(later) - 1, 0, min(len(later), _MOST_PORTRAITS))
        self._portrayed = {later[round(index)] for index in chosen}
        self._portraits: dict[float, Portrait] = {}
        intact = self._slab.collect(gauge.phases.metal_at_first[self._slab.body])
        on_root(self._slab.comm, lambda: self._portray(0, intact))

    def add(self, time: float, concentration: Array) -> None:
        slab, lattice = self._slab, self._slab.lattice
        shape = slab.collect(self._gauge.shape(concentration)[1].astype(np.float32))
        whole = slab.collect((self._alloy * concentration[slab.own]).astype(np.float32))

        def write() -> None:
            from mechanobio.geometry.voxel_image import VoxelImage

            assert shape is not None
            assert whole is not None
            fields = {
                "concentration": whole,
                "metal": np.pad(shape, np.array(lattice.across_margin)[:, None]),
            }
            spacing = lattice.as_given(lattice.cell)
            corner = np.array([line[0] for line in lattice.lines(with_margin=True)]) - spacing / 2
            turned = {name: lattice.turned_back(field) for name, field in fields.items()}
            self._series.add(time, VoxelImage(corner, spacing, turned))
            if time in self._portrayed:
                self._portray(time, shape)

        on_root(slab.comm, write)

    def finish(self, result: xr.Dataset, curve: Array) -> None:
        def write() -> None:
            from mechanobio.models.degradation.picture import draw

            self._series.finish()
            draw(self._folder / PICTURE, self._portraits, result, curve)

        on_root(self._slab.comm, write)

    def _portray(self, time: float, shape: NDArray[Any] | None) -> None:
        from mechanobio.models.degradation.picture import Portrait

        assert shape is not None
        lattice = self._slab.lattice
        mirrored = lattice.order[0] == 1  # y, z and x are a left-handed view
        self._portraits[time] = Portrait(shape[:, ::-1] if mirrored else shape, lattice.cell)
