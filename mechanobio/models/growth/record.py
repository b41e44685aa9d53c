"""The numbers that a run returns."""

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.results import label
from mechanobio.fem.probes import Probes
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.models.growth.settings import Output

_LABELS = {
    "time": ("day", "time"),
    "volume": ("mL", "volume of the tissue"),
    "mean_growth": ("1", "mean volume growth"),
    "growth": ("1", "volume growth"),
    "displacement": ("mm", "displacement"),
    **{axis: ("mm", f"the probe's {axis} at rest") for axis in "xyz"},
}
_DIMENSIONS = {
    "time": ("time",),
    "volume": ("time",),
    "mean_growth": ("time",),
    "growth": ("time", "probe"),
    "displacement": ("time", "probe", "component"),
}


class Record:
    def __init__(self, solid: GrowingSolid, output: Output) -> None:
        self._solid = solid
        self._points = np.reshape(output.probes, (-1, 3))
        try:
            self._probes = Probes(solid.gauss, self._points)
        except InputError as error:
            hint = "flat faces cut inside a curved surface, so move a probe that is on one inward"
            raise InputError(f"output.probes: {error}; {hint}") from None
        self._displacement = solid.gauss.compile(solid.field.function)
        self._rows: list[dict[str, object]] = []

    def mean_growth(self) -> float:
        integral = self._solid.gauss.integral
        return integral(self._solid.history.growth) / integral(np.ones(1))

    def add_present_state(self, time: float) -> None:
        history, components = self._solid.history, np.moveaxis(self._displacement(), -1, 0)
        self._rows.append(
            {
                "time": time,
                "volume": self._solid.gauss.integral(history.stretch) / 1000,
                "mean_growth": self.mean_growth(),
                "growth": self._probes(history.growth),
                "displacement": np.column_stack([self._probes(each) for each in components]),
            }
        )

    def dataset(self, effort: dict[str, int]) -> xr.Dataset:
        sizes = {"time": len(self._rows), "probe": len(self._points), "component": 3}
        variables = {
            name: (dims, np.reshape([row[name] for row in self._rows], [sizes[d] for d in dims]))
            for name, dims in _DIMENSIONS.items()
        }
        places = {axis: ("probe", each) for axis, each in zip("xyz", self._points.T, strict=True)}
        coords = {"probe": np.arange(len(self._points)), "component": list("xyz"), **places}
        return label(xr.Dataset(variables, coords, effort), _LABELS)
