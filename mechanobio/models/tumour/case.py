"""A whole tumour case."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StrictInt

from mechanobio.core.bounds import NOT_NEGATIVE
from mechanobio.core.job import STOPPED
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.output import PICTURE
from mechanobio.core.tables import Fault, NotNegative
from mechanobio.core.vtk_series import FIELDS, frame_patterns
from mechanobio.models.tumour.agents import STEP, Rules
from mechanobio.models.tumour.cells import stored_cells
from mechanobio.models.tumour.settings import (
    Channel,
    Hypoxia,
    Image,
    Level,
    Output,
    PdL1,
    TCells,
    Tumour,
)
from mechanobio.models.tumour.target import Target

if TYPE_CHECKING:
    import xarray as xr


def _in_a_step(hourly: float) -> float:
    return 1 - (1 - hourly) ** STEP


class TumourCase(Model):
    outputs = ("count", "mean_pdl1", "radius")
    bounds = dict.fromkeys(outputs, NOT_NEGATIVE)
    files = (PICTURE, FIELDS, *frame_patterns("cells", STOPPED))
    is_stochastic = True
    ignored_by_runs = ("target",)

    seed: Annotated[StrictInt, NotNegative] = 0
    tumour: Tumour
    t_cells: TCells | None = None
    pdl1: PdL1 | None = None
    hypoxia: Hypoxia | None = None
    image: Image = Image()
    target: Target = Field(default_factory=lambda: Target.model_validate({}))
    levels: Annotated[dict[str, Level], Field(min_length=1, max_length=100)] = Field(
        default_factory=lambda: {"coarse": Level()}
    )
    output: Output

    @property
    def keeps_dead(self) -> bool:
        return bool(self.hypoxia) if self.tumour.keep_dead is None else self.tumour.keep_dead

    @property
    def channels(self) -> tuple[Channel, ...]:
        """By default, all that the case's rules can fill."""
        filled: dict[Channel, object] = {
            "tumour": True,
            "dead_tumour": self.keeps_dead,
            "active_t": self.t_cells,
            "suppressed_t": self.pdl1,
            "pdl1": self.pdl1,
        }
        return self.image.channels or tuple(name for name in filled if filled[name])

    def rules(self, level: str) -> Rules:
        t_cells, hypoxia, pdl1 = self.t_cells, self.hypoxia, self.pdl1
        recruitment = t_cells.recruitment if t_cells else None
        return Rules(
            division=_in_a_step(self.tumour.division_probability),
            tumour_death=_in_a_step(self.tumour.death_probability),
            keeps_dead=self.keeps_dead,
            hypoxic_radius=hypoxia.radius if hypoxia else 0.0,
            hypoxic_death=_in_a_step(hypoxia.death_probability if hypoxia else 0),
            kill=_in_a_step(t_cells.kill_probability if t_cells else 0),
            t_death=_in_a_step(t_cells.death_probability if t_cells else 0),
            depth_spread=t_cells.infiltration / 3 if t_cells else 0.0,
            recruitment=STEP * recruitment.rate if recruitment else 0.0,
            most_t_ratio=recruitment.ratio if recruitment else 0.0,
            influence_radius=(t_cells.influence_radius if t_cells else None) or 0.0,
            pdl1_increment=pdl1.increment if pdl1 else 0.0,
            pdl1_maximum=pdl1.maximum if pdl1 else 0.0,
            substeps_a_force=self.levels[level].substeps_a_force,
        )

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: -self.levels[name].substeps_a_force)

    def summarise(self, level: str) -> LevelSummary:
        rings, days = self.tumour.rings, self.output.times[-1]
        at_first = round(3.1415 * rings * (rings - 1) + rings / 2)
        facts = {
            "cells": f"about {at_first:,} tumour cells at first",
            "steps": f"{round(days * 24 / STEP):,} of {STEP:g} hours",
            "image": ", ".join(self.channels),
        }
        return LevelSummary(facts, 3e8 + 600 * at_first)

    def for_study(self, result: "xr.Dataset") -> "xr.Dataset":
        return result.drop_vars(set(result.data_vars) - {*self.outputs, "image"})

    def observe(self, path: Path) -> "xr.DataArray":
        from mechanobio.models.tumour.image import simplified
        from mechanobio.models.tumour.target import read_cells

        if path.is_dir() or path.suffix.lower() == ".nc":
            cells, notes = stored_cells(path), "The target is a simulation."
        else:
            cells, notes = read_cells(path, self.target, self.channels)
        return simplified(cells, self.image, self.channels).assign_attrs(notes=notes)

    def faults(self) -> Iterator[Fault]:
        if self.pdl1 and not self.t_cells:
            yield ("pdl1",), "needs a [t_cells] table, whose cells bring it about"
        elif self.pdl1 and self.t_cells and not self.t_cells.influence_radius:
            yield ("t_cells", "influence_radius"), "missing; [pdl1] needs it"
