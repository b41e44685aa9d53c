"""What a run returns, and what it writes."""

from dataclasses import astuple

import numpy as np
import xarray as xr

from mechanobio.core.arrays import Array
from mechanobio.core.model import Job
from mechanobio.core.results import label
from mechanobio.fem.start import start_petsc
from mechanobio.models.degradation.model import Degradation
from mechanobio.models.degradation.remains import Gauge, Remains, RemainsAtLoss

_DAYS_IN_A_YEAR = 365.25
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


class Record:
    def __init__(self, case: Degradation, gauge: Gauge, intact: Remains, job: Job) -> None:
        self._case, self._gauge, self._intact, self._job = case, gauge, intact, job
        self._remains: dict[float, Remains] = {}
        self._files = None
        if job.folder:
            from mechanobio.models.degradation.files import Files  # loads VTK

            self._files = Files(job.folder, gauge, case)

    def add(self, time: float, remains: Remains, concentration: Array | None) -> None:
        self._remains[time] = remains
        if self._files and concentration is not None:
            self._files.add(time, concentration)

    def finish(
        self, curve: Array, at_loss: RemainsAtLoss | None = None, **attributes: object
    ) -> xr.Dataset:
        """`curve` has rows of a time and its volume loss, for the picture."""
        volume, area = self._gauge.volume, self._gauge.phases.area_at_first
        times = np.array(list(self._remains), dtype=float)
        loss, nodes, section, deepest = (
            np.array([astuple(each)[:4] for each in self._remains.values()]).reshape(-1, 4).T
        )
        depth = loss * volume / area
        deepest = np.maximum(deepest, depth)  # the grid resolves it only to a spacing
        over_time = {
            "volume_loss": loss,
            "degradation_rate": _ratio(_DAYS_IN_A_YEAR * depth, times, 0),
            "smallest_cross_section": section,
            "mean_depth": depth,
            "deepest_attack": deepest,
            "pitting_factor": _ratio(deepest, depth, 1),
            "solid_nodes": np.rint(nodes),
        }
        result = xr.Dataset(
            {name: ("time", values) for name, values in over_time.items()},
            coords={"time": times},
            attrs={
                "initial_volume": volume,
                "initial_area": area,
                "initial_cross_section": self._intact.smallest_section,
                **attributes,
            },
        )
        if self._case.stiffness:
            self._job.report(1.0, "residual stiffness")
            start_petsc()
            from mechanobio.models.degradation.stiffness import stiffnesses

            shapes = [self._intact, *self._remains.values()]
            result.update(stiffnesses(shapes, self._gauge, self._case.stiffness, at_loss))
        label(result, _LABELS)
        if self._files:
            self._job.report_drawing()
            self._files.finish(result, curve)
        return result


def _ratio(top: Array, bottom: Array, otherwise: float) -> Array:
    return np.divide(top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom > 0)
