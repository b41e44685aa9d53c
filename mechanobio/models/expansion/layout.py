"""Where things are, on one level: the skin's mesh and supports, the expander and the probes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.tables import Fault
from mechanobio.geometry.bag import Bag
from mechanobio.geometry.frame import Frame
from mechanobio.geometry.grid import Grid
from mechanobio.geometry.symmetry import Symmetry
from mechanobio.models.expansion.settings import Expander, Level, Probes, Skin

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Layout(ABC):
    """Places *in plan* are the x and y of `frame`."""

    skin: Skin
    expander: Expander
    probes: Probes
    level: Level
    use_symmetry: bool

    @property
    @abstractmethod
    def frame(self) -> Frame: ...

    @property
    @abstractmethod
    def centre(self) -> Array:
        """The middle of the expander, in plan."""

    @property
    @abstractmethod
    def symmetry(self) -> Symmetry: ...

    @property
    @abstractmethod
    def cell_width(self) -> float:
        """Of the skin, over the expander."""

    @property
    @abstractmethod
    def description(self) -> str:
        """Of the skin, in a few words."""

    @abstractmethod
    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        """Points and cells of the solved part. `share` picks this rank's from so many."""

    @abstractmethod
    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        """Which of these nodes are fixed, and which are on the part of the underside that lifts."""

    @abstractmethod
    def under_skin(self, offsets: Array, depths: Array) -> Array:
        """Points that far from the expander's centre, and that far below the underside."""

    @abstractmethod
    def in_skin(self, plan: Array, depth: float) -> Array:
        """Points that far below the top."""

    @abstractmethod
    def facts(self) -> dict[str, str]: ...

    @abstractmethod
    def solved_nodes(self) -> tuple[float, int]:
        """How many columns of them there are, and how many in each."""

    def faults(self) -> Iterator[Fault]:
        if (self.probes.depth or 0) > self.skin.thickness:
            cause = f"is below the skin, which is {self.skin.thickness:g} mm thick"
            yield ("output", "probes", "depth"), cause

    def fault_of_level(self) -> str | None:
        """What is wrong with the mesh's size, if that depends on the skin."""
        return None

    @property
    def probe_points(self) -> Array:
        """By default there is one, over the expander's centre and half way through the skin."""
        plan, depth = self.probes.in_plan(), self.probes.depth
        plan = self.centre[None] if plan is None else plan
        return self.in_skin(plan, self.skin.thickness / 2 if depth is None else depth)

    @property
    def balloon_spacing(self) -> float:
        """The width of its cells. It is smooth, so they shrink more slowly than the skin's."""
        return sqrt(self.cell_width * self.expander.footprint.width / 9)

    @cached_property
    def bag(self) -> Bag:
        """The balloon: a box that is shaped to its footprint, and bent to the skin."""
        assert self.expander.height is not None
        height, spacing, footprint = (
            self.expander.height,
            self.balloon_spacing,
            self.expander.footprint,
        )
        halves = np.divide(footprint.size, 2)
        plan = [
            np.linspace(middle - half, middle + half, 2 * max(round(half / spacing), 2) + 1)
            for middle, half in zip(self.centre, halves, strict=True)
        ]

        def place(points: Array) -> Array:
            return self.under_skin(
                footprint.at((points[:, :2] - self.centre) / halves), -points[:, 2]
            )

        box = Grid((*plan, np.linspace(-height, 0, ceil(height / spacing) + 1)))
        return Bag(box, self.symmetry, place)


class CurvedLayout(Layout):
    """Skin with a normal of its own at each place, which rests on bone."""

    @abstractmethod
    def normals(self, numbers: Indices) -> Array:
        """At these nodes."""

    @abstractmethod
    def above_bone(self, points: Array) -> tuple[Array, Array]:
        """The points' distances from it, and its normals there."""
