"""A whole tissue-expansion case."""

from collections.abc import Iterator
from math import log2
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from mechanobio.core.model import Job, LevelSummary, Model
from mechanobio.core.output import FIELD_FRAMES, FIELDS, PICTURE
from mechanobio.core.tables import Fault
from mechanobio.models.expansion.flat import FlatLayout
from mechanobio.models.expansion.layout import Layout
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

    def layout(self, level: str) -> Layout:
        chosen = (
            self.skin,
            self.expander,
            self.output.probes,
            self.levels[level],
            self.solver.symmetry,
        )
        if not self.skin.surface:
            return FlatLayout(*chosen)
        from mechanobio.models.expansion.scanned import ScannedLayout  # loads the splines

        return ScannedLayout(*chosen)

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: self.levels[name].cell_count)

    def summarise(self, level: str) -> LevelSummary:
        layout = self.layout(level)
        return LevelSummary(layout.facts(), _memory(*layout.solved_nodes(), self.expander))

    def solve(self, level: str, job: Job) -> "xr.Dataset":
        job.report(0.0, "preparing (a first run compiles its kernels)")
        from mechanobio.models.expansion.simulation import simulate  # loads DOLFINx

        return simulate(self.layout(level), self.output.times, self.solver, job)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.solver.time_step and self.output.times[-1] > MOST_STEPS * self.solver.time_step:
            yield ("solver", "time_step"), f"gives more than the limit of {MOST_STEPS:,} steps"
        needed, other = ("spacing", "cells") if self.skin.surface else ("cells", "spacing")
        faults: list[Fault] = [
            (("levels", name, needed), f"missing; this skin needs it, and no {other}")
            for name, level in self.levels.items()
            if getattr(level, other) or not getattr(level, needed)
        ]
        if faults := faults or list(self.layout(next(iter(self.levels))).faults()):
            yield from faults
            return
        for name in self.levels:
            if cause := self.layout(name).fault_of_level():
                yield ("levels", name, needed), cause


def _memory(columns: float, layers: int, expander: Expander) -> float:
    """In bytes, fitted to measured runs. The factorisation fills in as n log n over the plan."""
    per_node = 7200 + 400 * layers * max(log2(columns) - 7, 1)
    for_contact = 30_000 * columns if expander.kind == "balloon" else 0
    return 3e8 + per_node * columns * layers + for_contact
