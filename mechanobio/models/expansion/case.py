"""A whole tissue-expansion case."""

from collections.abc import Iterator
from math import log2
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from mechanobio.core.bounds import NOT_NEGATIVE
from mechanobio.core.horizons import HORIZON, time_of_event
from mechanobio.core.job import STOPPED
from mechanobio.core.keys import Key
from mechanobio.core.memory import memory_of_result
from mechanobio.core.model import LevelSummary, Model
from mechanobio.core.output import PICTURE
from mechanobio.core.tables import Fault
from mechanobio.core.vtk_series import FIELD_FRAMES, FIELDS, frame_patterns
from mechanobio.fem.settings import memory
from mechanobio.mechanics.growth.laws import TwoStretches
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.flat import FlatLayout
from mechanobio.models.expansion.layout import Layout
from mechanobio.models.expansion.settings import ANIMATION, DEFLATED, ExpansionSolver, Level, Output
from mechanobio.models.expansion.skin import Skin

if TYPE_CHECKING:
    import xarray as xr


class ExpansionCase(Model):
    outputs = (
        "growth",
        "area_stretch",
        "pressure",
        "volume",
        "area_gain",
        "area_increase",
        "peak_pressure",
        "peak_elastic_stretch",
        "time_to_gain",
        "retained_increase",
        "growth_along",
        "growth_across",
    )
    bounds = dict.fromkeys(
        ("growth", "growth_along", "growth_across"), (1.0, None)
    ) | dict.fromkeys(("area_gain", "volume", "peak_pressure", "time_to_gain"), NOT_NEGATIVE)
    files = (
        PICTURE,
        ANIMATION,
        FIELDS,
        f"{FIELD_FRAMES}/balloon.pvd",
        *frame_patterns("skin", STOPPED, DEFLATED),
        *frame_patterns("balloon", STOPPED),
    )
    for_callbacks = MappingProxyType({"solver.symmetry": False})  # or it would see only a part

    skin: Skin
    expander: Expander | None = None
    expanders: Annotated[dict[str, Expander], Field(max_length=20)] = Field(default_factory=dict)
    levels: Annotated[dict[str, Level], Field(min_length=1, max_length=100)]
    output: Output
    solver: ExpansionSolver = ExpansionSolver()

    def layout(self, level: str) -> Layout:
        kind: type[Layout] = FlatLayout
        if self.skin.surface:
            from mechanobio.models.expansion.scanned import ScannedLayout  # loads the splines

            kind = ScannedLayout
        elif self.skin.mesh:
            from mechanobio.models.expansion.meshed import MeshedLayout

            kind = MeshedLayout
        probes, symmetry = self.output.probes, self.solver.symmetry
        return kind(self.skin, self._by_key, probes, self.levels[level], symmetry)

    def level_names(self) -> list[str]:
        return sorted(self.levels, key=lambda name: self.levels[name].cell_count)

    def summarise(self, level: str) -> LevelSummary:
        layout = self.layout(level)
        probes, variables = (
            self.output.probes.in_plan(),
            2 + 2 * isinstance(self.skin.growth, TwoStretches),
        )
        values = variables * len(self.output.times) * (1 if probes is None else len(probes))
        return LevelSummary(layout.facts(), _memory(layout, self.solver) + memory_of_result(values))

    def for_study(self, result: "xr.Dataset") -> "xr.Dataset":
        """Up to 0.3.0, a stored run gave an unreached gain the last time over its progress."""
        if "time_to_gain" not in result or HORIZON in (time := result["time_to_gain"]).attrs:
            return result
        last = result["time"].values[-1]
        marked = time_of_event(time.item() if time <= last else None, last, last / time.item())
        return result.assign(time_to_gain=time.copy(data=marked.data).assign_attrs(marked.attrs))

    def faults(self) -> Iterator[Fault]:
        yield from self.solver.faults_until(self.output.times[-1])
        for name, key in {"time_to_gain": "wanted_gain", "retained_increase": "deflate"}.items():
            if name in self.study.outputs and not getattr(self.output, key):
                yield ("study", "outputs"), f"{name} needs output.{key}"
        # Each of these needs those before it to have passed.
        faults = [*self._faults_of_expanders(), *self._faults_of_levels()]
        yield from (
            faults
            or list(self.layout(next(iter(self.levels))).faults())
            or [
                (("levels", name, self._level_key), cause)
                for name in self.levels
                if (cause := self.layout(name).fault_of_level())
            ]
        )

    @property
    def _by_key(self) -> dict[Key, Expander]:
        if self.expander:
            return {("expander",): self.expander}
        return {("expanders", name): each for name, each in self.expanders.items()}

    @property
    def _level_key(self) -> str:
        return "spacing" if self.skin.surface else "refinements" if self.skin.mesh else "cells"

    def _faults_of_expanders(self) -> Iterator[Fault]:
        if bool(self.expander) == bool(self.expanders):
            yield ("expander",), "give it or expanders, not both" if self.expander else "missing"
            return
        first, *others = self._by_key.items()
        for key, expander in others:
            if expander.kind != first[1].kind:
                yield (*key, "kind"), "should be the same for all expanders"
            if expander.schedule()[0][0] != (start := first[1].schedule()[0][0]):
                yield (*key, "fills", 0), f"should be on day {start:g}, as the others' first fills"

    def _faults_of_levels(self) -> Iterator[Fault]:
        for name, level in self.levels.items():
            for key in ("cells", "spacing", "refinements"):
                if key == self._level_key and getattr(level, key) is None:
                    yield ("levels", name, key), "missing"
                elif key != self._level_key and getattr(level, key) is not None:
                    yield (
                        ("levels", name, key),
                        f"is not for this skin, which takes {self._level_key}",
                    )


def _memory(layout: Layout, solver: ExpansionSolver) -> float:
    """In bytes, fitted to measured runs. A factorisation fills in as n log n over the plan."""
    columns, planes = layout.solved_nodes()
    nodes, cells = columns * planes, columns * (planes - 1)
    factorised = nodes * (7200 + 400 * planes * max(log2(columns) - 7, 1))
    for_contact = 0 if layout.has_pockets else 30_000 * columns
    return memory(solver.linear_solver, 3 * nodes, cells, factorised) + for_contact
