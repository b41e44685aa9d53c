"""A growing solid with its supports, loads and contacts, through load steps and time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from mpi4py import MPI

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Convergence, Equilibrium
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.gather import collect
from mechanobio.fem.system import Part, State, System
from mechanobio.mechanics.loads.cavity import Cavity
from mechanobio.mechanics.loads.penalty import PenaltyContact
from mechanobio.mechanics.loads.pressure import FollowerPressure
from mechanobio.mechanics.materials.internal_variables import InternalVariables
from mechanobio.mechanics.settings import Solver
from mechanobio.mechanics.solid import GrowingSolid
from mechanobio.mechanics.time_integration import TimeIntegration

PRELOAD = -inf
"""The time of a load step that comes before an output at time 0."""


@dataclass(frozen=True)
class LoadStep:
    """A ramp of the loads that takes no time. An output at its `time` comes before it."""

    time: float
    loads: Vector
    """At its end: each pressure, and then each cavity's volume."""
    largest_increment: float = 1.0
    """As a fraction of the ramp."""
    rough_tolerance: float | None = None
    """In mm, for all increments but the last. The state at the end does not depend on the path."""


class GrowingBody:
    """Its attributes describe the last state that was solved, even after `StepFailed`.

    `length` scales the solver's tolerance. `parts` are further ones with no state, such as springs,
    and `attached` the fields of any that has its own. `check` may refuse an equilibrium by raising.
    """

    def __init__(
        self,
        comm: MPI.Intracomm,
        solid: GrowingSolid,
        solver: Solver,
        length: float,
        load_steps: Sequence[LoadStep],
        *,
        pressures: Sequence[FollowerPressure] = (),
        cavities: Sequence[Cavity] = (),
        contacts: Sequence[PenaltyContact] = (),
        parts: Sequence[Part] = (),
        attached: Sequence[DisplacementField] = (),
        internal_variables: Sequence[InternalVariables] = (),
        check: Callable[[State], None] = lambda _: None,
    ) -> None:
        self.comm, self.solid, self.solver, self.load_steps = comm, solid, solver, load_steps
        self.fields = [solid.field, *attached]
        self.system = System(comm, self.fields, [solid, *pressures, *parts, *contacts], cavities)
        self.equilibrium = Equilibrium(self.system, solver.linear_solver)
        self.integration = TimeIntegration(
            [solid.history, *internal_variables], solid.gauss, solver, relaxes=bool(cavities)
        )
        self._pressures, self._cavities, self._contacts = pressures, cavities, contacts
        self._tolerance, self._check = solver.tolerance * length, check

        self.time, self.steps, self.load_steps_done = 0.0, 0, 0
        self.ramp: LoadStep | None = None
        """The load step that is under way."""
        self.loads = np.array([*[0.0] * len(pressures), *(each.at_rest for each in cavities)])
        self.x = self.system.evaluate(self.system.at_rest()).x
        self._begin_path(0.0)

    @property
    def cavity_pressures(self) -> Vector:
        return self.x[self.system.size :]

    @property
    def effort(self) -> dict[str, int]:
        return {"steps": self.steps, **vars(self.equilibrium.effort)}

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        for step in self.load_steps[self.load_steps_done :]:
            if step.time >= until:
                break
            self._grow(max(step.time, self.time), on_step)
            self._load(step, on_step)
        self._grow(until, on_step)

    def revert(self) -> None:
        """Go back to the last state that was solved."""
        self._apply(self.loads)
        self.integration.begin_step(0.0)
        self.system.evaluate(self.x)

    def checkpoint(self) -> dict[str, Any]:
        """Whole on rank 0, and in the mesh's own order, so that any ranks can restore it."""
        cells = self.solid.field.mesh.topology.original_cell_index
        spread = {
            **{
                f"displacement_{index}": collect(self.comm, each.node_numbers, each.displacement)
                for index, each in enumerate(self.fields)
            },
            **{
                f"internal_{index}": collect(self.comm, cells, each.committed())
                for index, each in enumerate(self.integration.variables)
            },
        }
        return {
            **{name: whole[0] for name, whole in spread.items() if whole},
            "loads": self.loads,
            "cavity_pressures": self.cavity_pressures,
            "counts": [self.steps, self.load_steps_done],
            "integration": self.integration.checkpoint(),
        }

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        cells = self.solid.field.mesh.topology.original_cell_index
        for index, field in enumerate(self.fields):
            field.displacement[:] = checkpoint[f"displacement_{index}"][field.node_numbers]
        for index, variables in enumerate(self.integration.variables):
            variables.restore(checkpoint[f"internal_{index}"][cells])
        self.steps, self.load_steps_done = checkpoint["counts"].tolist()
        self.loads, self.x = (
            checkpoint["loads"],
            self.system.present(checkpoint["cavity_pressures"]),
        )
        self._begin_path(self.time)
        self._engage(float(self.steps > 0))
        self.revert()
        self.integration.commit()
        self.integration.restore(checkpoint["integration"])

    def _load(self, step: LoadStep, on_step: Callable[[], None]) -> None:
        start, is_first = self.loads, not self.steps

        def attempt(_reached: float, fraction: float) -> float:
            if not self.steps:
                self.equilibrium.start_slack()
            if is_first:
                self._engage(min(fraction / step.largest_increment, 1))
            loads = step.loads - (1 - fraction) * (step.loads - start)
            rough = step.rough_tolerance if fraction < 1 else None
            self._commit(fraction, self._solve(fraction, loads, rough))
            self.loads = loads
            if fraction < 1:
                on_step()
            return 0.0

        self.ramp = step
        self._begin_path(0.0)
        Stepper(step.largest_increment, step.largest_increment).march(0.0, 1.0, attempt)
        self.ramp = None
        self.load_steps_done += 1
        self._begin_path(self.time)
        self.integration.restart()
        on_step()

    def _grow(self, until: float, on_step: Callable[[], None]) -> None:
        def attempt(start: float, stop: float) -> float:
            self.integration.begin_step(stop - start)
            x = self._solve(stop, self.loads)
            if (error := self.integration.error()) <= 1:
                self._commit(stop, x)
                self.time = stop
                on_step()
            return error

        if self.integration.stepper:
            self.integration.stepper.march(self.time, until, attempt)
        self.time = until

    def _solve(self, at: float, loads: Vector, rough_tolerance: float | None = None) -> Vector:
        """The equilibrium at this place on the path. Raises `Diverged`."""
        tolerance = rough_tolerance or self._tolerance
        convergence = Convergence(self._apply(loads), tolerance, strict=not rough_tolerance)
        state = self.equilibrium.solve(self._predictor(at), convergence)
        self._check(state)
        return state.x

    def _apply(self, loads: Vector) -> Vector:
        """Set the pressures, and return the cavities' targets."""
        pressures, volumes = np.split(loads, [len(self._pressures)])
        for part, pressure in zip(self._pressures, pressures, strict=True):
            part.value = pressure
        return np.array(list(map(Cavity.target, self._cavities, volumes)))

    def _engage(self, fraction: float) -> None:
        for contact in self._contacts:
            contact.engage(fraction)

    def _begin_path(self, at: float) -> None:
        """A path runs along time, or along the fraction of a load step."""
        self._path = [(at, self.x)]

    def _predictor(self, at: float) -> Vector:
        if len(self._path) == 1:
            return self.x
        (before, previous), (now, _) = self._path
        ahead = min((at - now) / (now - before), self.integration.longest_extrapolation)
        return self.x + ahead * (self.x - previous)

    def _commit(self, at: float, x: Vector) -> None:
        self.integration.commit()
        self.x, self._path = x, [self._path[-1], (at, x)]
        self.steps += 1
