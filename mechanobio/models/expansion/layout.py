"""Where things are, on one level: the skin's mesh and supports, the expanders and the probes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from math import ceil, sqrt

import numpy as np

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.keys import Key
from mechanobio.core.tables import Fault
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.polygons import encloses
from mechanobio.geometry.symmetry import Symmetry
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.geometry.balloon_mesh import BalloonMesh
from mechanobio.models.expansion.geometry.grid import Grid
from mechanobio.models.expansion.settings import Level, ProbeLayout
from mechanobio.models.expansion.skin import Skin


@dataclass(frozen=True)
class Layout(ABC):
    """Places *in plan* are the x and y of `frame`."""

    skin: Skin
    by_key: dict[Key, Expander]
    probes: ProbeLayout
    level: Level
    use_symmetry: bool

    @property
    def expanders(self) -> list[Expander]:
        """They are all of one kind."""
        return list(self.by_key.values())

    @property
    def has_pockets(self) -> bool:
        return self.expanders[0].kind == "pocket"

    @property
    def thickness(self) -> float:
        assert self.skin.thickness
        return self.skin.thickness

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry()

    @property
    @abstractmethod
    def frame(self) -> CoordinateFrame: ...

    @property
    @abstractmethod
    def description(self) -> str:
        """Of the skin, in a few words."""

    @abstractmethod
    def centre(self, expander: Expander) -> Array:
        """In plan."""

    @abstractmethod
    def in_plan(self, expander: Expander, offsets: Array) -> Array:
        """The places that are so far from an expander's centre."""

    @abstractmethod
    def under_skin(self, plan: Array, depths: Array | float) -> Array:
        """The points that far below the underside."""

    @abstractmethod
    def in_skin(self, plan: Array, depth: float) -> Array:
        """The points that far below the top."""

    @abstractmethod
    def cell_width(self, expander: Expander) -> float:
        """Of the skin over it."""

    @abstractmethod
    def share_of_mesh(self, share: Callable[[int], Indices]) -> tuple[Array, Indices]:
        """Points and cells of the solved part. `share` picks this rank's from so many."""

    @abstractmethod
    def supports(self, points: Array, numbers: Indices) -> tuple[Mask, Mask]:
        """Which of these nodes are fixed, and which are on the part of the underside that lifts."""

    @abstractmethod
    def lattice(self, points: Array, numbers: Indices) -> tuple[Array, Array]:
        """Where these nodes lie among the lines of a grid like the mesh, and its spacing."""

    @abstractmethod
    def facts(self) -> dict[str, str]: ...

    @abstractmethod
    def solved_nodes(self) -> tuple[float, int]:
        """About how many columns of them there are, and how many in each."""

    def factors(self, cells: Indices) -> tuple[Array, Array]:
        """On the stiffness and the growth rate of these cells."""
        return np.ones(len(cells)), np.ones(len(cells))

    def fault_of_level(self) -> str | None:
        """What is wrong with the mesh's size, if that depends on the skin."""
        return None

    def faults(self) -> Iterator[Fault]:
        if (self.probes.depth or 0) > self.thickness * (1 + 1e-9):
            cause = f"is below the skin, which is {self.thickness:g} mm thick"
            yield ("output", "probes", "depth"), cause
        plan = np.array(list(map(self.centre, self.expanders)))
        normals = self.under_skin(plan, 0) - self.under_skin(plan, 1)
        for key, cause in self.skin.material.faults_on(normals):
            yield ("skin", "material", *key), cause
        for (key, one), (other_key, other) in permutations(self.by_key.items(), 2):
            inner = np.vstack([self.outline(one), self.centre(one)])
            if encloses(self.outline(other), inner).any():
                yield key, f"overlaps the expander {other_key[-1]!r}"
                return

    def outline(self, expander: Expander) -> Array:
        return self.in_plan(expander, expander.footprint.outline())

    @property
    def probe_points(self) -> Array:
        """By default there is one over each expander's centre, half way through the skin."""
        plan, depth = self.probes.in_plan(), self.probes.depth
        plan = np.array(list(map(self.centre, self.expanders))) if plan is None else plan
        return self.in_skin(plan, self.thickness / 2 if depth is None else depth)

    def balloon_spacing(self, expander: Expander) -> float:
        """The width of its cells. It is smooth, so they shrink more slowly than the skin's."""
        return sqrt(self.cell_width(expander) * expander.footprint.width / 9)

    def balloon_mesh(self, expander: Expander) -> BalloonMesh:
        """A balloon: a box that is shaped to its footprint, and bent to the skin."""
        assert expander.height is not None
        centre, halves = self.centre(expander), np.divide(expander.footprint.size, 2)
        spacing = self.balloon_spacing(expander)
        plan = [
            np.linspace(middle - half, middle + half, 2 * max(round(half / spacing), 2) + 1)
            for middle, half in zip(centre, halves, strict=True)
        ]
        levels = np.linspace(-expander.height, 0, ceil(expander.height / spacing) + 1)

        def place(points: Array) -> Array:
            offsets = expander.footprint.at((points[:, :2] - centre) / halves)
            return self.under_skin(self.in_plan(expander, offsets), -points[:, 2])

        return BalloonMesh(Grid((*plan, levels)), self.symmetry, place)
