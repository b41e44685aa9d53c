"""A whole degradation case."""

from collections.abc import Iterator
from math import prod
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from mechanobio.core.bounds import FRACTION, NOT_NEGATIVE
from mechanobio.core.job import STOPPED
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.output import PICTURE
from mechanobio.core.tables import Fault
from mechanobio.core.vtk_series import FIELDS, frame_patterns
from mechanobio.models.degradation.implant import Implant
from mechanobio.models.degradation.lattice import Lattice
from mechanobio.models.degradation.settings import (
    Activation,
    Alloy,
    Diffusion,
    Kinetics,
    Level,
    Output,
    Solver,
    Stiffness,
)
from mechanobio.models.degradation.stencil import Stencil, diffusion_stencil, dissolution_stencil

MOST_NODES = 20e9
MOST_BONDS = 100_000
MOST_STEPS = 10_000_000
STIFFNESSES = ("residual_stiffness", "tension_stiffness", "bending_stiffness", "torsion_stiffness")


class DegradationCase(Model):
    outputs = (
        "volume_loss",
        "degradation_rate",
        "smallest_cross_section",
        "mean_depth",
        "deepest_attack",
        "pitting_factor",
        "solid_nodes",
        *STIFFNESSES,
    )
    bounds = dict.fromkeys(outputs, NOT_NEGATIVE) | {
        "volume_loss": FRACTION,
        "residual_stiffness": FRACTION,
        "pitting_factor": (1.0, None),
    }
    files = (PICTURE, FIELDS, *frame_patterns("implant", STOPPED, suffix=".vti"))

    implant: Annotated[Implant, BeforeValidator(Implant.from_table)]
    alloy: Alloy
    kinetics: Annotated[Kinetics, BeforeValidator(Kinetics.from_table)]
    stiffness: Stiffness | None = None
    levels: Annotated[dict[str, Level], Field(min_length=1, max_length=100)]
    output: Output
    solver: Solver = Solver()

    def lattice(self, level: str) -> Lattice:
        margin = self.kinetics.liquid_thickness if isinstance(self.kinetics, Diffusion) else 0
        implant = self.implant
        return Lattice(implant.body.bounds, implant.axis, self.levels[level].spacing, margin)

    def stencil(self, level: str) -> Stencil:
        kinetics, spacing = self.kinetics, self.lattice(level).spacing
        if isinstance(kinetics, Diffusion):
            return diffusion_stencil(spacing, kinetics.horizon, kinetics.kernel_exponent)
        assert isinstance(kinetics, Activation)
        return dissolution_stencil(spacing, kinetics.horizon, kinetics.quadrature == "plain")

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: -np.log(self.levels[name].spacing).mean())

    def summarise(self, level: str) -> LevelSummary:
        lattice = self.lattice(level)
        counts = " x ".join(map(str, lattice.as_given(lattice.shape)))
        facts = {
            "implant": f"{_size_of(lattice)}, along {'xyz'[lattice.order[0]]}",
            "nodes": f"{lattice.node_count:,} ({counts}), with the liquid",
            "bonds": f"{len(self.stencil(level).weights):,} for each node",
        }
        return LevelSummary(facts, self._memory(lattice), _advice(lattice))

    def faults(self) -> Iterator[Fault]:
        dimensions = len(self.implant.body.bounds[0])
        if self.implant.axis == "z" and dimensions == 2:
            yield ("implant", "axis"), "should be x or y, for an implant in two dimensions"
            return
        for name in self.levels:
            if cause := self._fault_of_spacing(name, dimensions):
                yield ("levels", name, "spacing"), cause
        for index, name in enumerate(self.study.outputs):
            if name in STIFFNESSES and not self.stiffness:
                yield ("study", "outputs", index), f"{name} needs a [stiffness] table"
            elif name == "torsion_stiffness" and dimensions == 2:
                yield ("study", "outputs", index), "there is no torsion in two dimensions"
        step = self.kinetics.time_step if isinstance(self.kinetics, Activation) else None
        if step and self.output.times[-1] > MOST_STEPS * step:
            yield ("kinetics", "time_step"), f"gives more than the limit of {MOST_STEPS:,} steps"

    def _fault_of_spacing(self, level: str, dimensions: int) -> str | None:
        spacing, horizon = self.levels[level].spacing, self.kinetics.horizon
        if len(spacing) not in (1, dimensions):
            return f"should be one length, or {dimensions} of them"
        if len(set(spacing)) > 1 and isinstance(self.kinetics, Diffusion):
            return "has to be the same along every axis, for the diffusion law"
        if max(spacing) > horizon:
            return (
                f"{max(spacing):g} mm is larger than kinetics.horizon, {horizon:g} mm, "
                "so no node would have a neighbour"
            )
        lattice = self.lattice(level)
        cell = lattice.as_given(lattice.cell)
        if prod(2 * horizon / cell) > 2 * MOST_BONDS:
            return f"is so far below kinetics.horizon that a node has over {MOST_BONDS:,} bonds"
        if (lattice.size < cell).any():
            return f"is more than the implant is thick{_advice(lattice)}"
        if (nodes := prod((lattice.size + 2 * lattice.margin) / cell)) > MOST_NODES:
            return (
                f"gives {nodes:.1e} nodes, too many for memory (the limit is {MOST_NODES:.0e})"
                + _advice(lattice)
            )
        return None

    def _memory(self, lattice: Lattice) -> float:
        """In bytes, fitted to measured runs. Diffusion may need the two-phase solver."""
        wet = isinstance(self.kinetics, Diffusion) and self.kinetics.liquid_diffusivity
        for_stiffness = 2e8 + 8000 * self.stiffness.cells if self.stiffness else 0
        return 3e8 + (220 if wet else 110) * lattice.node_count + for_stiffness


def _size_of(lattice: Lattice) -> str:
    return " x ".join(f"{side:.4g}" for side in lattice.size) + " mm"


def _advice(lattice: Lattice) -> str:
    return f"; the implant measures {_size_of(lattice)}: if that is wrong, check its unit"
