"""What a tissue-growth run records and draws."""

from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.errors import ComputationError
from mechanobio.core.output import PICTURE
from mechanobio.core.parallel import total
from mechanobio.core.results import label
from mechanobio.core.stepping import StepFailed, cause_of
from mechanobio.fem.quadrature import PointValues
from mechanobio.geometry.symmetry import Symmetry
from mechanobio.mechanics.body import GrowingBody
from mechanobio.mechanics.simulation import BodySimulation
from mechanobio.models.growth.case import GrowthCase

_LABELS = {
    "time": ("day", "time"),
    "volume": ("mL", "volume of the tissue"),
    "mean_growth": ("1", "mean volume growth"),
    "growth": ("1", "volume growth"),
    "displacement": ("mm", "displacement"),
}
_VIEW = (-115, 20)  # into an octant, with its cut faces in view


class GrowthSimulation(BodySimulation):
    def __init__(self, body: GrowingBody, case: GrowthCase) -> None:
        super().__init__(body, np.reshape(case.output.probes, (-1, 3)), Symmetry())
        self._material = case.material
        self._displacement = self.solid.gauss.compile(self.solid.field.function)

    def total_growth(self) -> float:
        integral = self.solid.gauss.integral
        return integral(self.solid.history.growth) / integral(np.ones(1))

    def point_fields(self) -> dict[str, PointValues]:
        history = self.solid.history
        return {"growth": history.growth, "elastic_volume_change": history.elastic_stretch}

    def measure(self) -> dict[str, object]:
        history, at_probes = self.solid.history, self.probes.extrapolate
        return {
            "volume": self.solid.gauss.integral(history.stretch) / 1000,
            "mean_growth": self.total_growth(),
            "growth": xr.Variable("probe", at_probes(history.growth)),
            "displacement": xr.Variable(("probe", "component"), at_probes(self._displacement())),
        }

    def explain(self, error: StepFailed | ComputationError) -> str:
        swelling = total(self.body.comm, self.solid.history.elastic_stretch.max(initial=1), MPI.MAX)
        softening = self._material.softening_near(float(swelling))
        when = f"on day {self.time:.6g}"
        if ramp := self.body.ramp:
            loaded = np.abs(self.body.loads).sum() / (np.abs(ramp.loads).sum() or 1)
            when = f"at {loaded:.1%} of the pressures"
            when += "" if softening else ", which may be more than the body can bear"
        return f"stopped {when}: {softening or cause_of(error)}"

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return label(super().finish(result).assign_coords(component=list("xyz")), _LABELS)

    def draw(self, folder: Path, result: xr.Dataset, failed: bool) -> None:
        from mechanobio.geometry.body_picture import BodyPicture  # only rank 0 needs matplotlib

        (body,) = self.last_frames
        growth = body.in_cells["growth"]
        faces, owners = body.outer_faces(np.ones(len(body.cells), bool))
        picture = BodyPicture(_VIEW, ("volume growth", growth), ("mean growth", self.curve))
        title = f"{'Stopped on day' if failed else 'Day'} {self.time:g}"
        picture.show(title, (body.points + body.displacement)[faces], growth[owners])
        picture.save(folder / PICTURE)
