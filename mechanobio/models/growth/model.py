"""A whole tissue-growth case."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from mechanobio.core.bounds import NOT_NEGATIVE
from mechanobio.core.errors import suggest
from mechanobio.core.memory import memory_of_result
from mechanobio.core.model import Job, LevelSummary, Model
from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.tables import Fault
from mechanobio.fem.settings import memory
from mechanobio.fem.start import start_petsc
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.mechanics.energies import StrainEnergy
from mechanobio.mechanics.growth_laws import GrowthLaw, TwoStretches
from mechanobio.models.growth.settings import (
    MOST_CELLS,
    Body,
    Level,
    Output,
    Pressure,
    Region,
    Solver,
    Support,
)
from mechanobio.models.growth.supports import freedom, restraints_of

if TYPE_CHECKING:
    import xarray as xr


class TissueGrowth(Model):
    outputs = ("volume", "mean_growth", "growth", "displacement")
    bounds = dict.fromkeys(("volume", "mean_growth"), NOT_NEGATIVE)
    files = (
        PICTURE,
        FIELDS,
        *(f"{FIELD_FRAMES}/body-{frame}.vtu" for frame in ("[0-9]" * 4, "stopped")),
    )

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
        return self.body.meshed(self.levels[level].refinements)

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: self.levels[name].refinements)

    def summarise(self, level: str) -> LevelSummary:
        cells = self.body.cell_count(self.levels[level].refinements)
        facts = {
            "cells": f"{cells:,} hexahedra",
            "quality": f"scaled Jacobians from {quality(self.body.meshed(0)).min():.2f}, unrefined",
        }
        # Fitted to measured runs. A solid's factorisation fills in as the power 4/3.
        factorised = 25_000 * cells + 700 * cells ** (4 / 3)
        solving = memory(self.solver.linear_solver, 3 * cells, cells, factorised)
        values = 4 * len(self.output.probes) * len(self.output.times)
        return LevelSummary(facts, solving + memory_of_result(values))

    def solve(self, level: str, job: Job) -> "xr.Dataset":
        job.report_preparing()
        start_petsc()
        from mechanobio.models.growth.simulation import simulate  # loads DOLFINx

        return simulate(self, level, job)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if isinstance(self.growth, TwoStretches):
            yield ("growth", "along"), "is for skin; give one law, for the volume"
        for name, level in self.levels.items():
            if self.body.cell_count(level.refinements) > MOST_CELLS:
                yield ("levels", name), f"gives more than the limit of {MOST_CELLS:,} cells"
                return
        mesh = self.body.meshed(0)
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
        if complete and (cause := freedom(mesh, restraints)):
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
