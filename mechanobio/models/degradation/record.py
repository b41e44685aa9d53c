"""What a run returns, and what it writes."""

from dataclasses import astuple
from functools import lru_cache

import numpy as np
import xarray as xr

from mechanobio.core.model import Job
from mechanobio.core.parallel import on_each
from mechanobio.core.results import label
from mechanobio.models.degradation.model import Degradation
from mechanobio.models.degradation.nodes import Array
from mechanobio.models.degradation.remains import Gauge, Remains
from mechanobio.models.degradation.settings import Stiffness

_DAYS_IN_A_YEAR = 365.25
_LOADS = ("tension", "bending", "torsion")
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

    def finish(self, curve: Array, **attributes: object) -> xr.Dataset:
        """`curve` has rows of a time and its volume loss, for the picture."""
        volume, area = self._gauge.volume, self._gauge.phases.slab.lattice.body.area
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
            result.update(self._stiffnesses(self._case.stiffness))
        label(result, _LABELS)
        if self._files:
            self._files.finish(result, curve)
        return result

    def _stiffnesses(self, material: Stiffness) -> xr.Dataset:
        """Each rank takes some of the times."""
        self._job.report(1.0, "residual stiffness")
        comm, cell = self._job.comm, tuple(self._gauge.coarse_cell)
        fills = [each.fill for each in (self._intact, *self._remains.values())]

        def mine() -> list[tuple[float, ...]]:
            return [
                _rigidities(fill.tobytes(), fill.shape, cell, material)
                for fill in fills[comm.rank :: comm.size]
            ]

        rigidities = np.empty((len(fills), len(_LOADS)))
        for rank, rows in enumerate(on_each(comm, mine)):
            rigidities[rank :: comm.size] = np.reshape(rows, (-1, len(_LOADS)))
        loads = list(_LOADS[: self._gauge.phases.slab.lattice.dimensions])
        intact, degraded = rigidities[0, : len(loads)], rigidities[1:, : len(loads)]
        by_load = {f"{load}_stiffness": ("time", degraded[:, at]) for at, load in enumerate(loads)}
        residual = ("time", "load"), _ratio(degraded, intact, 0)
        return xr.Dataset({"residual_stiffness": residual, **by_load}, coords={"load": loads})


@lru_cache(maxsize=64)
def _rigidities(
    fill: bytes, shape: tuple[int, ...], cell: tuple[float, float, float], material: Stiffness
) -> tuple[float, ...]:
    """Cached, because every run of a study has the same intact implant."""
    from mechanobio.mechanics.bar_stiffness import bar_stiffness  # loads DOLFINx

    shares = np.frombuffer(fill).reshape(shape)
    return astuple(bar_stiffness(shares, cell, material.youngs_modulus, material.poisson_ratio))


def _ratio(top: Array, bottom: Array, otherwise: float) -> Array:
    return np.divide(top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom > 0)
