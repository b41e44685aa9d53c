"""What an impedance run records and draws. Its fields are of the first measurement's drive."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import basix
import numpy as np
import ufl
import xarray as xr
from dolfinx import fem
from numpy.typing import NDArray

from mechanobio.core.output import PICTURE
from mechanobio.core.results import label
from mechanobio.core.simulation import Simulation
from mechanobio.fem.domain import Domain
from mechanobio.fem.gather import collect
from mechanobio.fem.jit import compile_expression
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.models.impedance.case import ImpedanceCase
from mechanobio.models.impedance.conduction import Complex, Pulse

_A_PER_M2 = 1000  # in 1 mA/mm²
_LABELS = {
    "time": ("s", "time"),
    "resistance": ("ohm", "resistance"),
    "reactance": ("ohm", "reactance"),
    "admittance": ("S", "magnitude of the admittance"),
    "voltage": ("mV", "amplitude of the voltage"),
    "impedance_change": ("ohm", "magnitude of the impedance, less its mean over the times"),
}


class Solution(NamedTuple):
    impedance: Complex
    """A row for each instant, and a column for each measurement."""
    potential: Callable[[int], Complex]
    """At an instant, in mV."""
    effort: dict[str, int]


class ThoraxSimulation(Simulation):
    """Goes through the instants of a solution, and moves the mesh to each that is looked at."""

    time_unit = "s"

    def __init__(
        self,
        case: ImpedanceCase,
        body: Domain,
        space: fem.FunctionSpace,
        admittivity: Complex,
        pulse: Pulse | None,
        solution: Solution,
    ) -> None:
        self._case, self._body, self._pulse, self._solution = case, body, pulse, solution
        self._admittivity, self._part, self._instant = admittivity, fem.Function(space), -1
        self._tissues = list(case.materials.of_regions(body))

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        self.time, self._instant = until, self._instant + 1
        on_step()

    def progress(self, end: float) -> tuple[float, str]:
        return 1.0, "recording"

    def measure(self) -> dict[str, object]:
        impedance, sizes = self._solution.impedance[self._instant], np.abs(self._solution.impedance)
        size = sizes[self._instant]
        readings = {
            "resistance": impedance.real,
            "reactance": impedance.imag,
            "admittance": 1 / np.maximum(size, np.finfo(float).tiny),
            "voltage": self._case.electrodes.current * size,
            **({"impedance_change": size - sizes.mean(axis=0)} if self._pulse else {}),
        }
        return {name: xr.Variable("measurement", values) for name, values in readings.items()}

    def functions(self) -> dict[str, fem.Function]:
        potential, (real, imaginary) = self._potential(), (self._part, self._part.copy())
        real.x.array[:], imaginary.x.array[:] = potential.real, potential.imag
        return {"potential": real, "potential_imaginary": imaginary}

    def frames(self) -> dict[str, MeshFrame]:
        body, mesh, pulse = self._body, self._body.mesh, self._pulse
        potential, admittivity = self._potential(), self._admittivity[:, None]
        values, gradients = (self._evaluated(each, potential) for each in self._expressions)
        at_points = np.empty(len(mesh.geometry.x), complex)
        at_points[mesh.geometry.dofmaps[0]] = values
        by_point = {"potential": at_points.real, "potential_imaginary": at_points.imag}
        if pulse:
            by_point["displacement"] = pulse.strains[self._instant] * pulse.motion.direction
            gain = np.outer(pulse.flowing * admittivity.real.T, pulse.gains[self._instant])
            admittivity = admittivity + gain
        current = (-_A_PER_M2 * admittivity * gradients).real.astype(np.float32)
        singles = [each.astype(np.float32) for each in by_point.values()]
        of_points = collect(mesh.comm, mesh.geometry.input_global_indices, *singles)
        of_cells = collect(mesh.comm, body.cells, current)
        if of_points is None or of_cells is None:
            return {}
        if self._instant == 0:
            self._first_potential = of_points[0]
        whole, fields = body.whole, dict(zip(by_point, of_points, strict=True))
        in_cells = {"current_density": of_cells[0], "region": self._region}
        frame = MeshFrame(whole.points, whole.cell_type, whole.cells, fields, in_cells)
        return {"body": frame.with_names_of(whole)}

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        result.attrs.update(self._solution.effort, regions="\n".join(self._tissues))
        if names := list(self._case.electrodes.measurements):
            return label(result.assign_coords(measurement=names), _LABELS)
        return label(result.squeeze("measurement"), _LABELS)

    def draw(self, folder: Path, result: xr.Dataset, failed: bool) -> None:
        from mechanobio.models.impedance.picture import draw  # only rank 0 needs matplotlib

        shown = self._first_potential, self._region
        draw(folder / PICTURE, self._case, self._body.whole, *shown, result)

    def _potential(self) -> Complex:
        if self._pulse:
            self._pulse.motion.swell(self._pulse.strains[self._instant])
        return self._solution.potential(self._instant)

    @cached_property
    def _expressions(self) -> tuple[fem.Expression, fem.Expression]:
        """The value at the mesh's nodes, and the gradient in the middle of each cell."""
        nodes = self._body.space(self._body.degree).element.interpolation_points
        middle = basix.geometry(self._body.mesh.basix_cell()).mean(axis=0, keepdims=True)
        return compile_expression(self._part, nodes), compile_expression(
            ufl.grad(self._part), middle
        )

    @cached_property
    def _region(self) -> NDArray[np.int32]:
        whole = self._body.whole
        region = np.zeros(len(whole.cells), np.int32)
        for number, name in enumerate(self._tissues):
            region[whole.regions[name]] = number
        return region

    def _evaluated(self, expression: fem.Expression, potential: Complex) -> Complex:
        cells, parts = np.arange(len(self._body.cells), dtype=np.int32), []
        for part in (potential.real, potential.imag):
            self._part.x.array[:] = part
            parts.append(expression.eval(self._body.mesh, cells))
        return (parts[0] + 1j * parts[1]).reshape(len(cells), np.prod(parts[0].shape[1:]))
