"""The numbers that a run returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.arrays import Array
from mechanobio.core.horizons import time_of_event
from mechanobio.core.parallel import on_root, total
from mechanobio.core.results import label
from mechanobio.fem.probes import Probes
from mechanobio.models.expansion.bodies import Bodies
from mechanobio.models.expansion.treatment import Treatment

_LABELS = {
    "time": ("day", "time"),
    "growth": ("1", "area growth"),
    "growth_along": ("1", "growth along the fibres"),
    "growth_across": ("1", "growth across the fibres"),
    "area_stretch": ("1", "total area stretch"),
    "pressure": ("kPa", "pressure in the expander"),
    "volume": ("mL", "volume of the expander"),
    "area_gain": ("mm^2", "area of new skin"),
    "area_increase": ("mm^2", "increase in area, by growth and stretch"),
    "retained_increase": ("mm^2", "increase in area that is left after deflation"),
    "peak_pressure": ("kPa", "highest pressure"),
    "peak_elastic_stretch": ("1", "highest elastic area stretch"),
    "time_to_gain": ("day", "time at which the wanted area is gained"),
    **{axis: ("mm", f"the probe's {axis} at rest") for axis in "xyz"},
}


class Record:
    def __init__(self, bodies: Bodies, treatment: Treatment) -> None:
        self._skin, self._layout, self._treatment = bodies.skin, bodies.layout, treatment
        self._points = on_root(bodies.comm, lambda: self._layout.probe_points)
        self._probes = Probes(self._skin.gauss, self._layout.symmetry.fold(self._points))
        self._rows: list[dict[str, Any]] = []
        self.area_gains = [(0.0, 0.0)]
        """After each step, with its time."""
        self._peak_pressure, self._peak_stretch = 0.0, self._layout.skin.prestretch

    def note_step(self) -> None:
        skin = self._skin
        self.area_gains.append((self._treatment.time, self._area_beyond(skin.history.growth)))
        self._peak_pressure = max(self._peak_pressure, *self._treatment.pressures)
        most = skin.gauss.mean(skin.history.elastic_stretch).max(initial=self._peak_stretch)
        self._peak_stretch = float(total(skin.gauss.mesh.comm, most, MPI.MAX))

    def state(self) -> dict[str, Any]:
        return {
            "area_gains": np.array(self.area_gains),
            "peaks": np.array([self._peak_pressure, self._peak_stretch]),
        }

    def resume(self, state: Mapping[str, Any]) -> None:
        self.area_gains = list(map(tuple, state["area_gains"]))
        self._peak_pressure, self._peak_stretch = state["peaks"]

    def add_present_state(self) -> None:
        history, treatment = self._skin.history, self._treatment
        self.area_gains.append((treatment.time, self._area_beyond(history.growth)))
        grown = {"growth": history.growth, **history.directional}
        self._rows.append(
            {
                "time": treatment.time,
                # Extrapolation undershoots where growth begins, and skin never shrinks.
                **{name: np.maximum(self._probes(values), 1) for name, values in grown.items()},
                "area_stretch": self._probes(history.stretch),
                "pressure": treatment.pressures * 1000,
                "volume": treatment.volumes / 1000,
                "area_gain": self.area_gains[-1][1],
                "area_increase": self._area_beyond(history.stretch),
            }
        )

    def add_deflated_state(self, result: xr.Dataset) -> None:
        result["retained_increase"] = self._area_beyond(self._skin.history.stretch)
        label(result, _LABELS)

    def dataset(self, wanted_gain: float | None) -> xr.Dataset:
        names = [key[-1] for key in self._layout.by_key]

        def column(name: str, *shape: int) -> Array:
            return np.array([row[name] for row in self._rows], dtype=float).reshape(-1, *shape)

        at_probes = ("growth", *self._skin.history.directional, "area_stretch")
        variables = {
            **{name: (("time", "probe"), column(name, len(self._points))) for name in at_probes},
            **{
                name: (("time", "expander"), column(name, len(names)))
                for name in ("pressure", "volume")
            },
            **{name: ("time", column(name)) for name in ("area_gain", "area_increase")},
            "peak_pressure": 1000 * self._peak_pressure,
            "peak_elastic_stretch": self._peak_stretch,
            **({"time_to_gain": self._time_to(wanted_gain)} if wanted_gain else {}),
        }
        places = {
            axis: ("probe", values) for axis, values in zip("xyz", self._points.T, strict=True)
        }
        result = xr.Dataset(
            variables,
            {
                "time": column("time"),
                "probe": np.arange(len(self._points)),
                "expander": names,
                **places,
            },
            {"symmetry": str(self._layout.symmetry), **self._treatment.effort},
        )
        unnamed = ("expander",) in self._layout.by_key
        return label(result.squeeze("expander", drop=True) if unnamed else result, _LABELS)

    def _area_beyond(self, stretch: Array) -> float:
        """The stretch is averaged through the thickness, then integrated over the mid-surface."""
        layout = self._layout
        return self._skin.gauss.integral(stretch - 1) * layout.symmetry.copies / layout.thickness

    def _time_to(self, wanted: float) -> xr.DataArray:
        times, gains = np.transpose(self.area_gains)
        step = slice((first := int(np.argmax(gains >= wanted))) - 1, first + 1)
        time = float(np.interp(wanted, gains[step], times[step])) if first else None
        return time_of_event(time, times[-1], gains[-1] / wanted)
