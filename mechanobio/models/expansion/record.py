"""The numbers that a run returns."""

import numpy as np
import xarray as xr

from mechanobio.core.results import label
from mechanobio.fem.probes import Probes
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.treatment import Treatment

_LABELS = {
    "time": ("day", "time"),
    "growth": ("1", "area growth"),
    "area_stretch": ("1", "total area stretch"),
    "pressure": ("kPa", "pressure in the expander"),
    "volume": ("mL", "volume of the expander"),
    "area_gain": ("mm^2", "area of new skin"),
    **{axis: ("mm", f"the probe's {axis} at rest") for axis in "xyz"},
}


class Record:
    def __init__(self, skin: GrowingSolid, treatment: Treatment, layout: Layout) -> None:
        self._skin = skin
        self._treatment = treatment
        self._layout = layout
        self._probes = Probes(skin.gauss, layout.symmetry.fold(layout.probe_points))
        self._rows: list[dict[str, object]] = []

    def area_gain(self) -> float:
        """Growth is averaged through the thickness, then integrated over the mid-surface."""
        gained_volume = self._skin.gauss.integral(self._skin.history.growth - 1)
        return gained_volume * self._layout.symmetry.copies / self._layout.skin.thickness

    def add_present_state(self) -> None:
        self._rows.append(
            {
                "time": self._treatment.time,
                # Extrapolation undershoots where growth begins, and skin never shrinks.
                "growth": np.maximum(self._probes(self._skin.history.growth), 1),
                "area_stretch": self._probes(self._skin.history.stretch),
                "pressure": self._treatment.pressure * 1000,
                "volume": self._treatment.volume / 1000,
                "area_gain": self.area_gain(),
            }
        )

    def dataset(self) -> xr.Dataset:
        points = self._layout.probe_points
        effort = self._treatment.equilibrium.effort

        def column(name: str) -> np.ndarray:
            return np.array([row[name] for row in self._rows], dtype=float)

        at_probes = {
            name: (("time", "probe"), column(name).reshape(-1, len(points)))
            for name in ("growth", "area_stretch")
        }
        totals = {name: ("time", column(name)) for name in ("pressure", "volume", "area_gain")}
        places = {axis: ("probe", values) for axis, values in zip("xyz", points.T, strict=True)}
        result = xr.Dataset(
            {**at_probes, **totals},
            coords={"time": column("time"), "probe": np.arange(len(points)), **places},
            attrs={
                "symmetry": str(self._layout.symmetry),
                "steps": self._treatment.steps,
                **vars(effort),
            },
        )
        return label(result, _LABELS)
