"""What a degradation run records and draws, whichever solver takes it through time."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.job import Job
from mechanobio.core.output import PICTURE
from mechanobio.core.results import label
from mechanobio.core.simulation import Simulation
from mechanobio.core.vtk_series import VtkFrame
from mechanobio.models.degradation.case import DegradationCase
from mechanobio.models.degradation.remains import Gauge, Remains, RemainsAtLoss

if TYPE_CHECKING:
    from mechanobio.models.degradation.picture import Portrait

_DAYS_IN_A_YEAR = 365.25
_MOST_PORTRAITS = 5
_LABELS = {
    "time": ("day", "time"),
    "volume_loss": ("1", "volume loss"),
    "degradation_rate": ("mm/year", "degradation rate"),
    "smallest_cross_section": ("mm^2", "smallest cross-section between the grips"),
    "mean_depth": ("mm", "mean depth of attack"),
    "deepest_attack": ("mm", "greatest depth of attack"),
    "pitting_factor": ("1", "pitting factor"),
    "solid_nodes": ("1", "nodes that are still solid"),
    "residual_stiffness": ("1", "stiffness, as a share of the intact implant's"),
    "tension_stiffness": ("N", "EA between the grips"),
    "bending_stiffness": ("N mm^2", "EI between the grips, the weakest way"),
    "torsion_stiffness": ("N mm^2", "GJ between the grips"),
}


class ImplantSimulation(Simulation):
    """A solver adds to `remains` at each output time. Only rank 0 loads VTK and matplotlib."""

    remains_at_loss: RemainsAtLoss | None = None

    def __init__(self, case: DegradationCase, gauge: Gauge, intact: Remains, job: Job) -> None:
        self.case, self.gauge, self.remains = case, gauge, [intact]
        self._job, self._slab = job, gauge.phases.slab
        later = [time for time in case.output.times if time > 0]
        chosen = np.linspace(len(later) - 1, 0, min(len(later), _MOST_PORTRAITS))
        self._portrayed = {later[round(index)] for index in chosen}
        self._portraits: dict[float, Portrait] = {}
        if job.folder:
            self._portray(self._slab.collect(gauge.phases.metal_at_first[self._slab.body]))

    @abstractmethod
    def concentration(self) -> Array:
        """At the present time, as a share of the alloy's."""

    @abstractmethod
    def curve(self) -> Array:
        """Rows of a time and its volume loss, for the picture."""

    def progress(self, end: float) -> tuple[float, str]:
        fraction, text = super().progress(end)
        return fraction**0.5, text  # steps lengthen as things slow down

    def measure(self) -> dict[str, float]:
        remains = self.remains[-1]
        depth = remains.volume_loss * self.gauge.volume / self.gauge.phases.area_at_first
        deepest = max(remains.deepest_attack, depth)  # the grid resolves it only to a spacing
        return {
            "volume_loss": remains.volume_loss,
            "degradation_rate": _DAYS_IN_A_YEAR * depth / self.time if self.time else 0,
            "smallest_cross_section": remains.smallest_section,
            "mean_depth": depth,
            "deepest_attack": deepest,
            "pitting_factor": deepest / depth if depth > 0 else 1,
            "solid_nodes": np.rint(remains.solid_nodes),
        }

    def frames(self) -> dict[str, VtkFrame]:
        slab, lattice, concentration = self._slab, self._slab.lattice, self.concentration()
        alloy = self.case.alloy.concentration
        shape = slab.collect(self.gauge.shape(concentration)[1].astype(np.float32))
        whole = slab.collect((alloy * concentration[slab.own]).astype(np.float32))
        if shape is None or whole is None:
            return {}
        from mechanobio.models.degradation.voxel_image import VoxelImage

        if self.time in self._portrayed:
            self._portray(shape)
        metal = np.pad(shape, np.array(lattice.across_margin)[:, None])
        fields = {"concentration": lattice.turned_back(whole), "metal": lattice.turned_back(metal)}
        spacing = lattice.as_given(lattice.cell)
        corner = np.array([line[0] for line in lattice.lines(with_margin=True)]) - spacing / 2
        return {"implant": VoxelImage(corner, spacing, fields)}

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        result.attrs.update(
            initial_volume=self.gauge.volume,
            initial_area=self.gauge.phases.area_at_first,
            initial_cross_section=self.remains[0].smallest_section,
        )
        if stiffness := self.case.stiffness:
            self._job.report(1.0, "residual stiffness")
            from mechanobio.models.degradation.stiffness.residual import stiffnesses  # loads PETSc

            result.update(stiffnesses(self.remains, self.gauge, stiffness, self.remains_at_loss))
        return label(result, _LABELS)

    def draw(self, folder: Path, result: xr.Dataset, failed: bool) -> None:
        from mechanobio.models.degradation.picture import draw

        draw(folder / PICTURE, self._portraits, result, self.curve())

    def _portray(self, shape: NDArray[Any] | None) -> None:
        if shape is not None:
            from mechanobio.models.degradation.picture import Portrait

            lattice = self._slab.lattice
            mirrored = lattice.order[0] == 1  # y, z and x are a left-handed view
            self._portraits[self.time] = Portrait(
                shape[:, ::-1] if mirrored else shape, lattice.cell
            )
