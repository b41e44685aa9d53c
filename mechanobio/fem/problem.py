"""A finite-element model of one's own: a UFL residual, with what to record of its solution."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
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
from mechanobio.core.stepping import StepFailed, Stepper, cause_of
from mechanobio.fem.breakpoints import Breakpoints
from mechanobio.fem.field_output import FieldOutput
from mechanobio.fem.gather import collect
from mechanobio.fem.interpolation import Evaluator, as_expression, interpolator
from mechanobio.fem.newton import Newton
from mechanobio.fem.outputs import Outputs
from mechanobio.fem.parameters import Parameters
from mechanobio.fem.step_doubling import StepDoubling
from mechanobio.fem.symbols import Expr
from mechanobio.geometry.mesh_frame import MeshFrame

_FEWEST_STEPS = 3 * pi  # to an output time; irrational, so that they do not keep a load's period
_SHORTEST_STEP = 1e-6  # of the time, before cutting back gives up
_JUST_BEFORE = 1 - 1e-12  # a step that ends on a jump takes the load from before it
_SAME_TIME = 1e-13
_FIRST_STEP_ADVICE = (
    "No step was solved: check that the boundary conditions hold every field, "
    "and that the quadrature degree is high enough."
)


class Problem(Simulation):
    """Solves `residual == 0` for `unknown`, a DOLFINx function of any space, in `Job.run`.

    Set `residual` to a UFL form. It may use the time `t`, and for a time derivative `rate`, which
    is `(unknown - previous) / dt`. The unknown's values at first are the initial condition.
    Steps are second order, each within `step_tolerance` of the unknown's range and no longer than
    `largest_step`. They end where a load jumps, and are cut back where Newton's method fails.
    `time_unit` is that of `t`. `petsc_options` go to DOLFINx's `NonlinearProblem`.
    """

    residual: ufl.Form

    def __init__(
        self,
        unknown: fem.Function,
        *,
        time_unit: str = "day",
        step_tolerance: float = 1e-3,
        largest_step: float = inf,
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
        self._petsc_options = petsc_options or {}
        self._boundary_values: list[tuple[Any, Evaluator]] = []
        self._curves: list[tuple[Parameters, Array, Array]] = []
        self._outputs = Outputs(self.mesh, unknown.ufl_element().embedded_superdegree)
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
        if isinstance(facets, str):
            raise InputError(f"give the facets themselves, as domain.facets({facets!r})")
        self._boundary_values.append((value, evaluate := interpolator(collapsed, value)))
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

    def curve(self, times: ArrayLike, values: ArrayLike) -> Expr:
        """A load for forms: linear between the times, constant beyond. A repeated time jumps."""
        knots, loads = np.array(times, float), np.array(values, float)
        if knots.ndim != 1 or knots.shape != loads.shape or not (np.diff(knots) >= 0).all():
            raise InputError("a curve needs a value for each time, and times that never fall")
        load = Parameters(self.mesh, {"load": np.interp(self.time, knots, loads)})
        self._curves.append((load, knots, loads))
        return load["load"]

    def probe(self, name: str, expression: Expr, points: ArrayLike, units: str = "1") -> None:
        """Record a function or a UFL expression at points."""
        self._outputs.add_probes(name, self._of_the_state(name, expression), points, units)

    def integrate(self, name: str, form: ufl.Form, units: str = "1") -> None:
        """Record an integral, such as `unknown * dx`, summed over the ranks."""
        self._outputs.add_integral(name, self._of_the_state(name, form), units)

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        if self._solved is None:
            self._set(self.unknown.x.array.copy(), 0.0)
        if self._is_transient and self.is_steady:
            raise InputError("the residual has a time derivative, so job.run needs output times")
        attempt = partial(self._attempt, on_step)
        if not self._is_transient:
            if until == 0:
                attempt(0.0, 0.0)
            Stepper(until, self._largest_step).march(self.time, until, attempt)
            return
        knots = [time for _, times, _ in self._curves for time in times]
        breakpoints = self._breakpoints.between(self.time, until, knots) if until else []
        largest = min(self._largest_step, until / _FEWEST_STEPS)
        for stop in (*(time for time in breakpoints if until - time > _SAME_TIME * until), until):
            if stop - self.time > _SAME_TIME * until:
                stepper = Stepper(_SHORTEST_STEP * until, largest)
                stepper.size = min(self._step_size, largest)
                stepper.march(self.time, stop, attempt)
                self._step_size = stepper.size
        assert self._solved is not None
        self._set(self._solved, until)

    def measure(self) -> dict[str, Any]:
        return self._outputs()

    def functions(self) -> dict[str, fem.Function]:
        fields = self.fields.items()
        return {self.unknown.name: self.unknown} | {
            name: each for name, each in fields if isinstance(each, fem.Function)
        }

    def frames(self) -> dict[str, MeshFrame]:
        return {"body": frame} if (frame := self._field_output.frame()) else {}

    def recover(self, error: StepFailed | ComputationError) -> str:
        if self._solved is not None:
            self._set(self._solved, self.time)
        advice = "" if self._steps else f" {_FIRST_STEP_ADVICE}"
        if self.is_steady:
            return f"stopped at t = {self.time:.6g} of 1: {cause_of(error)}{advice}"
        return super().recover(error) + advice

    def checkpoint(self) -> dict[str, Any]:
        """Cell by cell, which does not depend on the ranks."""
        cells, values = self.mesh.topology.original_cell_index, self.unknown.x.array
        collected = collect(self.mesh.comm, cells, values[self._cell_dofs])
        return {
            "unknown": collected[0] if collected else None,
            "stepping": [self._step_size, self._steps],
            "extremes": self._doubling.extremes,
        }

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        values = np.zeros_like(self.unknown.x.array)
        values[self._cell_dofs] = checkpoint["unknown"][self.mesh.topology.original_cell_index]
        self._step_size, steps = checkpoint["stepping"]
        self._steps, self._doubling.extremes = int(steps), checkpoint["extremes"]
        self._set(values, self.time)

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return result.assign_attrs(steps=self._steps)

    @cached_property
    def _is_transient(self) -> bool:
        form = getattr(self, "residual", None)
        if not isinstance(form, ufl.Form) or [each.number() for each in form.arguments()] != [0]:
            raise InputError(
                "problem.residual should be a form in the unknown and a test function, with no "
                "trial function, such as (problem.rate + u) * v * ufl.dx"
            )
        return self.previous in form.coefficients()

    @cached_property
    def _breakpoints(self) -> Breakpoints:
        integrands = [each.integrand() for each in self.residual.integrals()]
        values = [as_expression(value) for value, _ in self._boundary_values]
        loads = [*integrands, *(each for each in values if each is not None)]
        return Breakpoints(loads, self._clock.constant, partial(self._clock.__setitem__, "t"))

    @cached_property
    def _newton(self) -> Newton:
        return Newton(self.residual, self.unknown, self.bcs, self._petsc_options)

    @cached_property
    def _field_output(self) -> FieldOutput:
        fields = {name: self._of_the_state(name, each) for name, each in self.fields.items()}
        return FieldOutput(self.mesh, fields)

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

    def _of_the_state(self, name: str, output: Any) -> Any:
        """A rate is known only as a mean over a step, and not at an output time."""
        if self.previous in ufl.algorithms.extract_coefficients(output):
            raise InputError(
                f"{name} uses rate or previous, which exist only within a step; "
                "record the other terms of the equation in its place"
            )
        return output

    def _attempt(self, on_step: Callable[[], None], start: float, stop: float) -> float:
        assert self._solved is not None
        if self._is_transient:
            values, error = self._doubling(self._backward_euler, self._solved, start, stop)
        else:
            values, error = self._solve(self._solved, stop), 0.0
        if error <= self._step_tolerance:
            self._set(values, stop)
            self._steps += 1
            on_step()
        return error / self._step_tolerance

    def _backward_euler(self, values: Array, start: float, stop: float, guess: Array) -> Array:
        self.previous.x.array[:], self._clock["dt"] = values, stop - start
        return self._solve(guess, _JUST_BEFORE * stop)

    def _solve(self, guess: Array, time: float) -> Array:
        self.unknown.x.array[:] = guess
        self._set_loads(time)
        self._newton.solve()
        return self.unknown.x.array.copy()

    def _set(self, values: Array, time: float) -> None:
        """Take these as the last state that was solved."""
        self.unknown.x.array[:], self._solved, self.time = values, values, time
        self._set_loads(_JUST_BEFORE * time if self._is_transient else time)

    def _set_loads(self, time: float) -> None:
        self._clock["t"] = time
        for load, knots, values in self._curves:
            load["load"] = np.interp(time, knots, values)
        for _, evaluate in self._boundary_values:
            evaluate()


def _named_parts(function: fem.Function) -> dict[str, Expr]:
    """ParaView cannot show a function of a mixed space whole."""
    if not function.ufl_element().is_mixed:
        return {function.name: function}
    return {f"{function.name}_{index}": part for index, part in enumerate(function.split())}
