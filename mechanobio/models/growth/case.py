"""The tables of a tissue-growth case. Lengths are in mm, stresses in MPa and times in days."""

from collections.abc import Iterator
from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt

from mechanobio.core.bounds import NOT_NEGATIVE
from mechanobio.core.errors import suggest
from mechanobio.core.memory import memory_of_result
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.schedule import Schedule
from mechanobio.core.tables import Fault, Positive, Table
from mechanobio.core.text import written
from mechanobio.core.units import Length, Number, Rate, Stress
from mechanobio.fem.settings import memory
from mechanobio.geometry.body import Body
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.interference import meeting_of_pieces
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.mesh_table import Name
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.mechanics.growth.laws import GrowthLaw, TwoStretches
from mechanobio.mechanics.loads.supports import Support, restraints_of, rigid_body_mode
from mechanobio.mechanics.materials.energies import StrainEnergy
from mechanobio.mechanics.settings import MOST_CELLS, MOST_PROBES, Solver


class Region(Table):
    prescribed_rate: Rate | None = None
    """In place of the growth law."""
    stiffness_factor: Annotated[Number, Positive] = 1.0


class Pressure(Table):
    on: Name
    value: Stress


class Level(Table):
    refinements: Annotated[StrictInt, Field(ge=0, le=8)]


class Output(Schedule):
    probes: Annotated[tuple[tuple[Length, Length, Length], ...], Field(max_length=MOST_PROBES)] = ()


class GrowthCase(Model):
    outputs = ("volume", "mean_growth", "growth", "displacement")
    bounds = dict.fromkeys(("volume", "mean_growth"), NOT_NEGATIVE)

    body: Body
    material: Annotated[StrainEnergy, BeforeValidator(StrainEnergy.from_table)]
    growth: Annotated[GrowthLaw, BeforeValidator(GrowthLaw.from_table)] | None = None
    regions: dict[str, Region] = Field(default_factory=dict)
    supports: tuple[Support, ...]
    pressures: tuple[Pressure, ...] = ()
    levels: Annotated[dict[str, Level], Field(min_length=1, max_length=100)]
    output: Output
    solver: Solver = Solver()

    def mesh(self, level: str) -> NamedMesh:
        return self.body.hexahedra(self.levels[level].refinements)

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: self.levels[name].refinements)

    def summarise(self, level: str) -> LevelSummary:
        cells = self.body.hexahedra_count(self.levels[level].refinements)
        unrefined = self.body.hexahedra(0)
        facts = {
            "cells": f"{cells:,} hexahedra",
            "quality": f"scaled Jacobians from {quality(unrefined).min():.2f}, unrefined",
        }
        # Fitted to measured runs. A solid's factorisation fills in as the power 4/3.
        factorised = 25_000 * cells + 700 * cells ** (4 / 3)
        solving = memory(self.solver.linear_solver, 3 * cells, cells, factorised)
        values = 4 * len(self.output.probes) * len(self.output.times)
        return LevelSummary(facts, solving + memory_of_result(values))

    def faults(self) -> Iterator[Fault]:
        yield from self.solver.faults_until(self.output.times[-1])
        if isinstance(self.growth, TwoStretches):
            yield ("growth", "along"), "is for skin; give one law, for the volume"
        for name, level in self.levels.items():
            if self.body.hexahedra_count(level.refinements) > MOST_CELLS:
                yield ("levels", name), f"gives more than the limit of {MOST_CELLS:,} cells"
                return
        mesh = self.body.hexahedra(0)
        if self.body.mesh and (place := meeting_of_pieces(mesh)) is not None:
            cause = (
                f"two pieces of it touch or overlap at {written(place)}, and would pass through "
            )
            yield ("body", "mesh"), cause + "each other; join them, as by Gmsh's BooleanFragments"
        yield from self._faults_of_regions(mesh)
        yield from self._faults_of_supports(mesh)
        yield from self._faults_of_pressures(mesh)

    def _faults_of_regions(self, mesh: NamedMesh) -> Iterator[Fault]:
        for name, region in self.regions.items():
            if name not in mesh.regions:
                yield (
                    ("regions", name),
                    f"the body has no such region; {suggest(name, mesh.regions)}",
                )
            if (rate := region.prescribed_rate) and rate * self.output.times[-1] <= -1:
                yield ("regions", name, "prescribed_rate"), f"leaves nothing by day {-1 / rate:g}"
        for one, other in combinations(filter(mesh.regions.__contains__, self.regions), 2):
            if np.isin(mesh.regions[one], mesh.regions[other]).any():
                yield ("regions", other), f"shares cells with {one!r}; give only one of them"

    def _faults_of_supports(self, mesh: NamedMesh) -> Iterator[Fault]:
        restraints, complete = [], True
        for index, support in enumerate(self.supports):
            try:
                restraints += restraints_of(support, mesh)
            except ValueError as error:
                complete = False
                yield ("supports", index, "on"), str(error)
        if complete and (cause := rigid_body_mode(mesh, restraints)):
            yield ("supports",), cause

    def _faults_of_pressures(self, mesh: NamedMesh) -> Iterator[Fault]:
        table = FaceTable(mesh.cells, FACES[mesh.shape])
        for index, pressure in enumerate(self.pressures):
            key, name = ("pressures", index, "on"), pressure.on
            if name not in mesh.surfaces:
                yield key, f"the body has no surface {name!r}; {suggest(name, mesh.surfaces)}"
                continue
            sides = mesh.surfaces[name] @ [table.sides_per_cell, 1]
            if not np.isin(sides, table.outer_sides()).all():
                yield key, f"{name!r} has faces inside the body, where no pressure can act"
