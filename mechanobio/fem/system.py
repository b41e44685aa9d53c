"""Bodies, the parts that load them and the constraints on them, as one set of equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
from dolfinx import la
from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total
from mechanobio.fem.field import DisplacementField
from mechanobio.fem.grid_coordinates import GridCoordinates
from mechanobio.fem.stiffness import Tangent, TangentAssembler


class Part(Protocol):
    """Something that stores energy: a solid, a membrane, a contact."""

    def add_forces(self, forces: Mapping[DisplacementField, Vector]) -> None:
        """Add this rank's share of the internal forces, at the fields' present displacements."""

    def add_stiffness(self, stiffness: TangentAssembler, tangent: Tangent) -> None:
        """Add the derivative of the forces that were last computed."""


class KinematicConstraint(Protocol):
    """A quantity that is held at a target by a Lagrange multiplier."""

    field: DisplacementField

    def add_gradient(self, gradient: Vector) -> float:
        """Add this rank's share of the quantity's gradient, and return its share of the value."""

    def add_stiffness(self, stiffness: TangentAssembler, multiplier: float) -> None:
        """Add minus the multiplier times the quantity's second derivative."""


@dataclass(frozen=True)
class State:
    """The equations at `x`, which lists this rank's unknown displacements, then the multipliers."""

    x: Vector
    internal: Vector
    gradients: Vector
    """A row for each constraint."""
    values: Vector
    """What the constrained quantities are."""
    valid: bool
    """False if an element is inverted, on any rank."""

    @property
    def multipliers(self) -> Vector:
        return self.x[self.internal.size :]

    @property
    def residual(self) -> Vector:
        return self.internal - self.multipliers @ self.gradients


class System:
    def __init__(
        self,
        comm: MPI.Intracomm,
        fields: Sequence[DisplacementField],
        parts: Sequence[Part],
        constraints: Sequence[KinematicConstraint] = (),
    ) -> None:
        self.comm = comm
        self._fields = fields
        self._parts = parts
        self._constraints = constraints
        bounds = list(accumulate((field.free.size for field in fields), initial=0))
        self._spans = dict(zip(fields, (slice(*pair) for pair in pairwise(bounds)), strict=True))
        self.size = bounds[-1]
        """The number of unknown displacements on this rank."""
        first = self.comm.exscan(self.size) or 0
        for field, span in self._spans.items():
            field.number_from(first + span.start)
        self._work = {field: field.new_vector() for field in fields}
        self._arrays = {field: vector.array for field, vector in self._work.items()}
        self._stiffness = TangentAssembler(self.comm, fields)

    def at_rest(self) -> Vector:
        return np.zeros(self.size + len(self._constraints))

    def present(self, multipliers: Sequence[float] = ()) -> Vector:
        """The unknowns at which the fields stand."""
        return np.concatenate(
            [*(each.displacement.ravel()[each.free] for each in self._fields), multipliers]
        )

    def lattice(self) -> GridCoordinates | None:
        """The unknowns on the grid of the one field that has any."""
        spacings = [each.spacing for each in self._fields if each.spacing is not None]
        if not spacings:
            return None
        places = [each.places[each.free // 3] for each in self._fields]
        components = [each.free % 3 for each in self._fields]
        return GridCoordinates(np.concatenate(places), np.concatenate(components), spacings[0])

    def evaluate(self, x: Vector) -> State:
        """Move the fields to `x`, and compute the forces there."""
        for field, span in self._spans.items():
            field.displacement.reshape(-1)[field.free] = x[span]
            field.function.x.scatter_forward()

        internal = np.empty(self.size)
        for part in self._parts:
            part.add_forces(self._arrays)
        for field in self._fields:
            self._collect(field, internal)

        gradients = np.zeros((len(self._constraints), self.size))
        values = []
        for constraint, gradient in zip(self._constraints, gradients, strict=True):
            values.append(constraint.add_gradient(self._arrays[constraint.field]))
            self._collect(constraint.field, gradient)

        sums = total(self.comm, [*values, internal.sum()])
        return State(x, internal, gradients, sums[:-1], valid=bool(np.isfinite(sums).all()))

    def tangent(self, state: State, tangent: Tangent) -> PETSc.Mat:
        """The derivative of the residual by the displacements, at the state last evaluated."""
        self._stiffness.clear()
        for part in self._parts:
            part.add_stiffness(self._stiffness, tangent)
        if tangent.loads:
            for constraint, multiplier in zip(self._constraints, state.multipliers, strict=True):
                constraint.add_stiffness(self._stiffness, multiplier)
        return self._stiffness.assemble()

    def worst_point(self, state: State) -> Vector:
        """The reference position of the node that is furthest from equilibrium."""
        imbalance = np.nan_to_num(np.abs(state.residual), nan=np.inf)
        candidates = []
        for field, span in self._spans.items():
            if field.free.size:
                worst = imbalance[span].argmax()
                point = field.reference[field.free[worst] // 3]
                candidates.append((imbalance[span][worst], tuple(point)))
        return np.array(max(self.comm.allreduce(candidates))[1])

    def _collect(self, field: DisplacementField, into: Vector) -> None:
        """Sum a field's work vector over the ranks, move its free part `into`, and zero it."""
        self._work[field].scatter_reverse(la.InsertMode.add)
        into[self._spans[field]] = self._arrays[field][field.free]
        self._arrays[field].fill(0.0)
