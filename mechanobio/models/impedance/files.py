"""The fields and the picture that a run writes, of the first measurement's drive."""

from pathlib import Path

import basix
import numpy as np
import ufl
import xarray as xr
from dolfinx import fem

from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.parallel import on_root
from mechanobio.fem.gather import collect
from mechanobio.fem.jit import compile_expression
from mechanobio.fem.named import Distributed
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.vtk_series import VtkSeries
from mechanobio.models.impedance.conduction import Complex, Pulse
from mechanobio.models.impedance.model import Impedance

_A_PER_M2 = 1000  # in 1 mA/mm²


class Files:
    """Rank 0 writes them, and it alone holds the whole mesh."""

    def __init__(
        self,
        folder: Path,
        case: Impedance,
        body: Distributed,
        space: fem.FunctionSpace,
        admittivity: Complex,
        pulse: Pulse | None,
    ) -> None:
        self._folder, self._case, self._body, self._pulse = folder, case, body, pulse
        self._admittivity, self._part = admittivity, fem.Function(space)
        self._series = VtkSeries(folder / FIELDS, folder / FIELD_FRAMES / "body")
        self._cells = np.arange(len(body.cells), dtype=np.int32)
        nodes = body.space(body.degree).element.interpolation_points
        middle = basix.geometry(body.mesh.basix_cell()).mean(axis=0, keepdims=True)
        self._value = compile_expression(self._part, nodes)
        self._gradient = compile_expression(ufl.grad(self._part), middle)

        self._tissues = list(case.materials.of_regions(body))
        on_root(body.mesh.comm, self._begin)

    def add(self, instant: int, time: float, potential: Complex) -> None:
        """`potential` is in mV."""
        body, mesh, pulse = self._body, self._body.mesh, self._pulse
        admittivity, displacement = self._admittivity[:, None], np.zeros_like(mesh.geometry.x)
        if pulse:
            pulse.motion.swell(pulse.strains[instant])
            displacement = pulse.strains[instant] * pulse.motion.direction
            admittivity = admittivity + np.outer(
                pulse.flowing * admittivity.real.T, pulse.gains[instant]
            )
        at_points = np.empty(len(displacement), complex)
        at_points[mesh.geometry.dofmaps[0]] = self._evaluated(self._value, potential)
        current = -_A_PER_M2 * admittivity * self._evaluated(self._gradient, potential)
        by_point = {"potential": at_points.real, "potential_imaginary": at_points.imag}
        by_point |= {"displacement": displacement} if pulse else {}
        singles = [values.astype(np.float32) for values in by_point.values()]
        of_points = collect(mesh.comm, mesh.geometry.input_global_indices, *singles)
        of_cells = collect(mesh.comm, body.cells, current.real.astype(np.float32))

        def write() -> None:
            assert of_points
            assert of_cells
            fields = dict(zip(by_point, of_points, strict=True))
            whole, in_cells = body.whole, {"current_density": of_cells[0], "region": self._region}
            self._series.add(
                time, MeshFrame(whole.points, whole.cell_type, whole.cells, fields, in_cells)
            )
            if instant == 0:
                self._first_potential = fields["potential"]

        on_root(mesh.comm, write)

    def finish(self, result: xr.Dataset) -> None:
        result.attrs["regions"] = "\n".join(self._tissues)

        def write() -> None:
            from mechanobio.models.impedance.picture import draw  # only rank 0 needs matplotlib

            self._series.finish()
            whole, shown = self._body.whole, (self._first_potential, self._region)
            draw(self._folder / PICTURE, self._case, whole, *shown, result)

        on_root(self._body.mesh.comm, write)

    def _begin(self) -> None:
        whole = self._body.whole
        self._region = np.zeros(len(whole.cells), np.int32)
        for number, name in enumerate(self._tissues):
            self._region[whole.regions[name]] = number

    def _evaluated(self, expression: fem.Expression, potential: Complex) -> Complex:
        parts = []
        for part in (potential.real, potential.imag):
            self._part.x.array[:] = part
            parts.append(expression.eval(self._body.mesh, self._cells))
        return (parts[0] + 1j * parts[1]).reshape(len(self._cells), np.prod(parts[0].shape[1:]))
