"""A whole impedance case."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from mechanobio.core.bounds import NOT_NEGATIVE
from mechanobio.core.errors import suggest
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.tables import Fault
from mechanobio.geometry.mesh_table import mesh_in
from mechanobio.geometry.named_mesh import NamedMesh
from mechanobio.models.impedance.anatomy import (
    InRegions,
    Tissues,
    disconnection,
    faults_of_electrodes,
)
from mechanobio.models.impedance.settings import (
    Anatomy,
    Electrodes,
    Heartbeat,
    Level,
    Output,
    Solver,
    Tissue,
)
from mechanobio.models.impedance.thorax import THORAX_TISSUES

MOST_CELLS = 10_000_000
_INSTANTS = 21
_CELLS_ACROSS = {"coarse": 8, "fine": 28}  # the thorax's width


class ImpedanceCase(Model):
    outputs = ("resistance", "reactance", "admittance", "voltage", "impedance_change")
    bounds = dict.fromkeys(("admittance", "voltage"), NOT_NEGATIVE)

    body: Anatomy
    tissues: dict[str, Annotated[Tissue, BeforeValidator(Tissue.from_name)]] = Field(
        default_factory=dict
    )
    electrodes: Electrodes
    heartbeat: Heartbeat | None = None
    levels: Annotated[dict[str, Level], Field(max_length=100)] = Field(default_factory=dict)
    output: Output = Output()
    solver: Solver = Solver()

    @property
    def named_levels(self) -> dict[str, Level]:
        if self.levels:
            return self.levels
        if thorax := self.body.thorax:
            sizes = {name: thorax.size[0] / count for name, count in _CELLS_ACROSS.items()}
            return {name: Level.model_construct(size=size) for name, size in sizes.items()}
        return {"coarse": Level(degree=1), "fine": Level(degree=2)}

    @property
    def materials(self) -> Tissues:
        likenesses = THORAX_TISSUES if self.body.thorax else {}
        return Tissues(self.tissues, likenesses, self.electrodes.frequency)

    @property
    def times(self) -> NDArray[np.float64]:
        if not self.heartbeat:
            return np.zeros(1)
        evenly = np.linspace(0, self.heartbeat.period, _INSTANTS).round(12)
        return np.array(self.output.times or evenly)

    def mesh(self, level: str) -> NamedMesh:
        return self._mesh_of_size(self.named_levels[level].size)

    def lumens(self, mesh: InRegions) -> list[str]:
        """The true one first."""
        assert self.heartbeat
        stagnant = self.heartbeat.stagnant
        usual = [name for name in ["false_lumen"] if name in mesh.regions]
        return [self.heartbeat.lumen, *(usual if stagnant is None else stagnant)]

    def level_names(self) -> list[str]:
        levels = self.named_levels
        return sorted(levels, key=lambda name: levels[name].degree / (levels[name].size or 1))

    def summarise(self, level: str) -> LevelSummary:
        from mechanobio.geometry.jacobians import quality

        size, degree = self.named_levels[level].size, self.named_levels[level].degree
        mesh = sample = self._mesh_to_check()
        points, cells, extent = len(mesh.points), len(mesh.cells), np.ptp(mesh.points, axis=0)
        if self.body.thorax and size:
            from mechanobio.models.impedance.thorax_mesh import survey_thorax  # loads gmsh

            points, cells, sample = survey_thorax(self.body.thorax, size, self.electrodes.driving())
        unknowns = round(points * (degree / mesh.degree) ** 2.8)
        tissues = self.materials.of_regions(mesh)
        facts = {
            "size": " x ".join(f"{side:.4g}" for side in extent) + " mm",
            "cells": f"{cells:,} {mesh.shape[:-2]}a, of degree {degree}",
            "unknowns": f"about {unknowns:,}, complex",
            "quality": f"scaled Jacobians from {quality(sample).min():.2g}",
            "tissues": ", ".join(f"{name} {value.real:.3g}" for name, value in tissues.items())
            + " S/m",
        }
        return LevelSummary(facts, 4e8 + (5500 if degree == 2 else 4000) * unknowns)

    def faults(self) -> Iterator[Fault]:
        if not self.heartbeat:
            if self.output.times:
                yield ("output", "times"), "needs a [heartbeat]; without one, nothing changes"
            if "impedance_change" in self.study.outputs:
                yield ("study", "outputs"), "impedance_change needs a [heartbeat]"
        if faults := list(self._faults_of_levels()):
            yield from faults
            return
        mesh = self._mesh_to_check()
        if self.body.mesh and (cause := disconnection(mesh)):
            yield ("body", "mesh", "file"), f"{self.body.mesh.file.path}: {cause}"
        for key, cause in self.materials.faults(mesh, ["false_lumen"] if self.body.thorax else []):
            yield ("tissues", *key), cause
        for key, cause in faults_of_electrodes(self.electrodes, mesh):
            yield ("electrodes", *key), cause
        for index, name in enumerate(self.lumens(mesh) if self.heartbeat else []):
            if name not in mesh.regions:
                cause = f"the body has no region {name!r}; {suggest(name, mesh.regions)}"
                yield ("heartbeat", "stagnant" if index else "lumen"), cause

    def _mesh_to_check(self) -> NamedMesh:
        """Every rank checks a case, so a thorax's is coarse. All its meshes have the same names."""
        size = self.named_levels[self.level_names()[0]].size
        if size and self.body.thorax:
            size = max(size, self.body.thorax.size[0] / _CELLS_ACROSS["coarse"])
        return self._mesh_of_size(size)

    def _mesh_of_size(self, size: float | None) -> NamedMesh:
        if self.body.mesh:
            return mesh_in(self.body.mesh)
        from mechanobio.models.impedance.thorax_mesh import mesh_thorax  # loads gmsh

        assert self.body.thorax
        return mesh_thorax(self.body.thorax, size, self.electrodes.driving())

    def _faults_of_levels(self) -> Iterator[Fault]:
        thorax = self.body.thorax
        for name, level in self.levels.items():
            key = ("levels", name, "size")
            if not thorax:
                if level.size:
                    yield key, "is for the thorax; the levels of a mesh file differ in degree"
            elif not level.size:
                yield key, "missing; the thorax needs it"
            elif (cells := 4.2 * np.prod(np.divide(thorax.size, level.size))) > MOST_CELLS:
                yield key, f"gives about {cells:.1e} cells, and the limit is {MOST_CELLS:,}"
