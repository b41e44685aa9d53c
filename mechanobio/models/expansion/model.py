"""A whole tissue-expansion case."""

from collections.abc import Iterator
from math import log2
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from mechanobio.core.model import Job, LevelSummary, Model
from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.tables import Fault
from mechanobio.geometry.grid import Grid
from mechanobio.models.expansion.layout import Layout, Site
from mechanobio.models.expansion.settings import Expander, Level, Output, Skin, Solver

if TYPE_CHECKING:
    import xarray as xr

MOST_STEPS = 1_000_000


class Expansion(Model):
    outputs = ("growth", "area_stretch", "pressure", "volume", "area_gain")
    files = (
        PICTURE,
        FIELDS,
        f"{FIELD_FRAMES}/balloon.pvd",
        *(
            f"{FIELD_FRAMES}/{body}-{frame}.vtu"
            for body in ("skin", "balloon")
            for frame in ("[0-9]" * 4, "stopped")
        ),
    )

    skin: Skin
    expander: Expander
    levels: Annotated[dict[str, Level], Field(min_length=1, max_length=100)]
    output: Output
    solver: Solver = Solver()

    @property
    def site(self) -> Site:
        return Site(self.skin, self.expander, self.output.probes)

    def layout(self, level: str) -> Layout:
        return Layout(self.site, self.levels[level], self.solver.symmetry)

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: self.levels[name].cell_count)

    def summarise(self, level: str) -> LevelSummary:
        layout = self.layout(level)
        solved = layout.grid.part(layout.symmetry)
        facts = {
            "cells": f"{layout.grid.cell_count:,} hexahedra, {solved.cell_count:,} of them solved",
            "unknowns": f"about {3 * solved.node_count:,}",
            "expander": "{:.0f} x {:.0f} cells lie over it".format(*layout.cells_over_expander),
            "symmetry": str(layout.symmetry),
            "quality": f"right angles, aspect ratio up to {layout.grid.worst_aspect_ratio:.1f}",
        }
        return LevelSummary(facts, _memory(solved, self.expander))

    def solve(self, level: str, job: Job) -> "xr.Dataset":
        job.report(0.0, "preparing (a first run compiles its kernels)")
        from mechanobio.models.expansion.simulation import simulate  # loads DOLFINx

        return simulate(self.layout(level), self.output.times, self.solver, job)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.solver.time_step and self.output.times[-1] > MOST_STEPS * self.solver.time_step:
            yield ("solver", "time_step"), f"gives more than the limit of {MOST_STEPS:,} steps"
        yield from self.site.faults()


def _memory(solved: Grid, expander: Expander) -> float:
    """In bytes, fitted to measured runs. The factorisation fills in as n log n over the plan."""
    layers = solved.lines[2].size
    columns = solved.node_count / layers
    per_node = 7200 + 400 * layers * max(log2(columns) - 7, 1)
    for_contact = 30_000 * columns if expander.kind == "balloon" else 0
    return 3e8 + per_node * solved.node_count + for_contact
