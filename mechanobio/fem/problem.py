"""A finite-element model of one's own: a UFL residual, with what to record of its solution."""

from collections.abc import Callable, Mapping
from functools import cached_property
from math import inf, pi
from typing import Any

import numpy as np
import ufl
import xarray as xr
from dolfinx import fem
from numpy.typing import ArrayLike

from mechanobio.core.arrays import Array
from mechanobio.core.errors import ComputationError, InputError
from mechanobio.core.parallel import total
from mechanobio.core.simulation import Simulation
from mechanobio.core.stepping import StepFailed, Stepper
from mechanobio.fem.field_output import FieldOutput
from mechanobio.fem.gather import collect
from mechanobio.fem.interpolation import Evaluator, interpolator
from mechanobio.fem.jit import compile_form
from mechanobio.fem.newton import Newton
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.probes import Probes
from mechanobio.fem.step_doubling import StepDoubling
from mechanobio.fem.symbols import Expr
from mechanobio.geometry.mesh_frame import MeshFrame

_FEWEST_STEPS = 3 * pi  # to an output time; irrational, so that they do not keep a load's period
_SHORTEST_STEP = 1e-6  # of the time, before cutting back gives up


class Problem(Simulation):
    """Solves `residual == 0` for `unknown`, a DOLFINx function of any space, in `Job.run`.

    Set `residual` to a UFL form. It may use the time `t`, and for a time derivative `rate`, which
    is `(unknown - previous) / dt`. The unknown's values at first are the initial condition.
    Steps are second order, each within `step_tolerance` of the unknown's range and no longer than
    `largest_step`. They are cut back where Newton's method fails. `before_step(time)` can set a
    load for each solve. `petsc_options` are added to those of DOLFINx's `NonlinearProblem`.
    """

    residual: ufl.Form

    def __init__(
        self,
        unknown: fem.Function,
        *,
        time_unit: str = "day",
        step_tolerance: float = 1e-3,
        largest_step: float = inf,
        before_step: Callable[[float], None] = lambda _: None,
        petsc_options: Mapping[str, object] | None = None,
    ) -> None:
        self.unknown, self.time_unit = unknown, time_unit
        self._space = space = unknown.function_space
        self.mesh, self.previous = space.mesh, fem.Function(space)
        self._clock = Parameters(space.mesh, {"t": 0.0, "dt": 1.0})
        self.t, self.dt = self._clock["t"], self._clock["dt"]
        self.rate = (unknown - self.previous) / self.dt
        self.bcs: list[fem.DirichletBC] = []
        self.fields: dict[str, Expr] = _named_parts(unknown)
        """What ParaView is given, by name: functions, or any UFL expressions."""
        # Such an element's values depend on the numbering of the mesh, and so on the ranks.
        self.checkpoint_interval = None if space.element.needs_dof_transformations else 60.0

        self._step_tolerance, self._largest_step = step_tolerance, largest_step
        self._before_step, self._petsc_options = before_step, petsc_options or {}
        self._boundary_values: list[Evaluator] = []
        self._outputs: dict[str, Callable[[], Any]] = {}
        self._doubling = StepDoubling(space)
        self._step_size, self._steps = inf, 0
        self._solved: Array | None = None

    def start_from(self, value: Any, space: fem.FunctionSpace | None = None) -> None:
        """Set the unknown, or its part in a subspace, to a number or a UFL expression."""
        collapsed, dofs = self._collapsed(space)
        self.unknown.x.array[dofs] = interpolator(collapsed, value)().x.array

    def prescribe(
        self, facets: ArrayLike, value: Any, space: fem.FunctionSpace | None = None
    ) -> None:
        """A Dirichlet condition on the unknown, or on a subspace. `value` may depend on `t`."""
        collapsed, dimension = self._collapsed(space)[0], self.mesh.topology.dim
        self._boundary_values.append(evaluate := interpolator(collapsed, value))
        self.mesh.topology.create_connectivity(dimension - 1, dimension)
        entities = dimension - 1, np.asarray(facets, np.int32)
        if not total(self.mesh.comm, entities[1].size):
            raise InputError("a value is prescribed on no facet at all")
        if collapsed is self._space:
            bc = fem.dirichletbc(evaluate(), fem.locate_dofs_topological(collapsed, *entities))
        else:
            dofs = fem.locate_dofs_topological((space, collapsed), *entities)
            bc = fem.dirichletbc(evaluate(), dofs, space)
        self.bcs.append(bc)

    def probe(self, name: str, expression: Expr, points: ArrayLike, units: str = "1") -> None:
        """Record a function or a UFL expression at points, along the dimension `probe`."""
        probes, coordinates = Probes(self.mesh, points), Probes.coordinates(np.atleast_2d(points))
        dimensions = ["probe", *(f"{name}_{axis}" for axis in range(len(expression.ufl_shape)))]
        evaluate: Evaluator = lambda: expression  # noqa: E731
        if not isinstance(expression, fem.Function):
            element = "DG", self.unknown.ufl_element().embedded_superdegree, expression.ufl_shape
            evaluate = interpolator(fem.functionspace(self.mesh, element), expression)
        self._outputs[name] = lambda: xr.DataArray(
            probes(evaluate()), coordinates, dimensions, attrs={"units": units}
        )

    def integrate(self, name: str, form: ufl.Form, units: str = "1") -> None:
        """Record an integral, such as `unknown * dx`, summed over the ranks."""
        compiled, comm = compile_form(form), self.mesh.comm
        self._outputs[name] = lambda: xr.Variable(
            (), total(comm, fem.assemble_scalar(compiled)), {"units": units}
        )

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        if not hasattr(self, "residual"):
            raise InputError("the problem's residual has not been set")
        is_transient = self.previous in self.residual.coefficients()
        if is_transient and self.is_steady:
            raise InputError("the residual has a time derivative, so job.run needs output times")
        if self._solved is None:
            self._solved = self.unknown.x.array.copy()

        def attempt(start: float, stop: float) -> float:
            assert self._solved is not None
            if is_transient:
                values, error = self._doubling(self._backward_euler, self._solved, start, stop)
            else:
                values, error = self._backward_euler(self._solved, start, stop, self._solved), 0.0
            if error <= self._step_tolerance:
                self._accept(values, stop, stop - start)
                on_step()
            return error / self._step_tolerance

        if until == 0 and not is_transient:
            attempt(0.0, 0.0)
        largest = min(self._largest_step, until / _FEWEST_STEPS if is_transient else inf)
        stepper = Stepper(_SHORTEST_STEP * until if is_transient else until, largest)
        stepper.size = min(self._step_size, largest)
        stepper.march(self.time, until, attempt)
        self._step_size = stepper.size or inf

    def measure(self) -> dict[str, Any]:
        return {name: evaluate() for name, evaluate in self._outputs.items()}

    def functions(self) -> dict[str, fem.Function]:
        fields = self.fields.items()
        return {self.unknown.name: self.unknown} | {
            name: each for name, each in fields if isinstance(each, fem.Function)
        }

    def frames(self) -> dict[str, MeshFrame]:
        return {"body": frame} if (frame := self._field_output.frame()) else {}

    def recover(self, error: StepFailed | ComputationError) -> str:
        if self._solved is not None:
            self._set(self._solved, self._solved, self.time, 1.0)
        return super().recover(error)

    def checkpoint(self) -> dict[str, Any]:
        """Cell by cell, which does not depend on the ranks."""
        by_cell = [each.x.array[self._cell_dofs] for each in (self.unknown, self.previous)]
        whole = collect(self.mesh.comm, self.mesh.topology.original_cell_index, *by_cell)
        return dict(zip(("unknown", "previous"), whole or (), strict=False)) | {
            "stepping": [self._step_size, self._steps, self._clock.value_of("dt")],
            "extremes": self._doubling.extremes,
        }

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        self._solved, previous = np.zeros((2, self.unknown.x.array.size))
        for values, name in ((self._solved, "unknown"), (previous, "previous")):
            values[self._cell_dofs] = checkpoint[name][self.mesh.topology.original_cell_index]
        self._step_size, steps, duration = checkpoint["stepping"]
        self._steps, self._doubling.extremes = int(steps), checkpoint["extremes"]
        self._set(self._solved, previous, self.time, duration)

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return result.assign_attrs(steps=self._steps)

    @cached_property
    def _newton(self) -> Newton:
        return Newton(self.residual, self.unknown, self.bcs, self._petsc_options)

    @cached_property
    def _field_output(self) -> FieldOutput:
        return FieldOutput(self.mesh, self.fields)

    @cached_property
    def _cell_dofs(self) -> Array:
        dofmap = self._space.dofmap
        return dofmap.bs * dofmap.list[..., None] + np.arange(dofmap.bs)

    def _collapsed(self, space: fem.FunctionSpace | None) -> tuple[fem.FunctionSpace, Any]:
        """A space that stands alone, and its degrees of freedom among the unknown's."""
        if space is None or not len(space.component()):
            return self._space, slice(None)
        collapsed, dofs = space.collapse()
        return collapsed, np.ravel(dofs)

    def _backward_euler(self, values: Array, start: float, stop: float, guess: Array) -> Array:
        self._set(guess, values, stop, stop - start)
        self._newton.solve()
        return self.unknown.x.array.copy()

    def _accept(self, values: Array, time: float, duration: float) -> None:
        """`rate` is then the mean over the step, for any output that uses it."""
        assert self._solved is not None
        self._set(values, self._solved, time, duration)
        self._solved, self.time = values, time
        self._steps += 1

    def _set(self, values: Array, previous: Array, time: float, duration: float) -> None:
        self.unknown.x.array[:], self.previous.x.array[:] = values, previous
        self._clock["t"], self._clock["dt"] = time, duration or 1.0
        self._before_step(time)
        for evaluate in self._boundary_values:
            evaluate()


def _named_parts(function: fem.Function) -> dict[str, Expr]:
    """ParaView cannot show a function of a mixed space whole."""
    if not function.ufl_element().is_mixed:
        return {function.name: function}
    return {f"{function.name}_{index}": part for index, part in enumerate(function.split())}
