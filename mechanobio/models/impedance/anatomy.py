"""What a case makes of its mesh's names: the tissue of each cell, and whether it all conducts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.errors import suggest
from mechanobio.core.tables import Fault
from mechanobio.core.text import plain_word, written
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.models.impedance.dielectrics import (
    DEFAULT_TISSUES,
    FREQUENCIES,
    default_admittivity,
    susceptance,
)
from mechanobio.models.impedance.settings import Electrodes, Tissue


class InRegions(Protocol):
    """A whole mesh, or one rank's share of it."""

    @property
    def cells(self) -> Indices: ...

    @property
    def regions(self) -> dict[str, Indices]: ...


class Tissues:
    """A name takes its own entry's values, then those of what it is like, then a default's."""

    def __init__(
        self, given: Mapping[str, Tissue], likenesses: Mapping[str, str], frequency: float
    ) -> None:
        self._given, self._likenesses, self._frequency = given, likenesses, frequency

    def admittivity(self, name: str) -> complex | None:
        """In S/m, or None if the case leaves any of it open."""
        chain = self._chain(name)
        entries = [self._given[link] for link in chain if link in self._given]
        real = [each.conductivity for each in entries]
        imaginary = [
            each.relative_permittivity and susceptance(each.relative_permittivity, self._frequency)
            for each in entries
        ]
        default = str(plain_word(chain[-1]))
        if default in DEFAULT_TISSUES and FREQUENCIES[0] <= self._frequency <= FREQUENCIES[1]:
            value = default_admittivity(default, self._frequency)
            real, imaginary = [*real, value.real], [*imaginary, value.imag]
        if not self._frequency:
            imaginary = [0.0]
        parts = [next((x for x in each if x is not None), None) for each in (real, imaginary)]
        return None if parts[0] is None or parts[1] is None else complex(parts[0], parts[1])

    def of_regions(self, mesh: InRegions) -> dict[str, complex]:
        """Those that the case names come last, and so win where regions overlap."""
        names = sorted(mesh.regions, key=lambda name: name in self._given)
        return {name: value for name in names if (value := self.admittivity(name)) is not None}

    def of_cells(self, mesh: InRegions) -> NDArray[np.complex128]:
        values = np.full(len(mesh.cells), np.nan, complex)
        for name, value in self.of_regions(mesh).items():
            values[mesh.regions[name]] = value
        return values

    def faults(self, mesh: NamedMesh, optional: Sequence[str]) -> Iterator[Fault]:
        """`optional` regions may be named though the mesh lacks them."""
        reached = {link for name in [*mesh.regions, *optional] for link in self._chain(name)}
        for name in self._given:
            if name not in reached:
                yield (name,), f"the mesh has no such region; {suggest(name, mesh.regions)}"
        known, cells = self.of_regions(mesh), self.of_cells(mesh)
        bare = np.isnan(cells)
        for name, rows in mesh.regions.items():
            if name not in known and (name in self._given or bare[rows].any()):
                yield (name,), self._why_unknown(name)
                bare[rows] = False
            elif known.get(name) == 0:
                yield (name,), "conducts nothing; leave such a region out of the mesh"
            elif name in known and (clash := cells[rows] != known[name]).any():
                row = rows[clash.argmax()]
                other = [each for each in known if row in mesh.regions[each]][-1]
                if (name in self._given) == (other in self._given):
                    yield (name,), f"overlaps the region {other!r}, which has another tissue"
        if bare.any():
            yield (), f"{bare.sum():,} cells are in no region, as at {_place(mesh, bare.argmax())}"

    def _why_unknown(self, name: str) -> str:
        last = self._chain(name)[-1]
        remedy = "give its conductivity and relative_permittivity"
        if plain_word(last) in DEFAULT_TISSUES:
            return f"the defaults hold from 10 Hz to 100 GHz; {remedy}"
        if last != name and last not in self._given:
            return f"{last!r} is no known tissue; {suggest(last, DEFAULT_TISSUES)}"
        defaults = ", ".join(DEFAULT_TISSUES)
        return f"the region {name!r} has no tissue; {remedy}, or name one of {defaults}"

    def _chain(self, name: str) -> list[str]:
        chain = [name]
        while True:
            entry = self._given.get(chain[-1])
            like = (entry and entry.like) or self._likenesses.get(chain[-1])
            if not like or like in chain:
                return chain
            chain.append(like)


def faults_of_electrodes(electrodes: Electrodes, mesh: NamedMesh) -> Iterator[Fault]:
    keys = {name: key for key, name in reversed(list(electrodes.mentions()))}
    points = {}
    for name, key in reversed(keys.items()):
        if name in mesh.surfaces:
            points[name] = set(mesh.corners_of(mesh.surfaces[name]).ravel().tolist())
        else:
            yield key, f"the body has no surface {name!r}; {suggest(name, mesh.surfaces)}"
    for one, other in combinations(points, 2):
        if shared := points[one] & points[other]:
            place = written(mesh.points[min(shared)])
            yield keys[other], f"the electrodes {one!r} and {other!r} touch, at {place}"


@lru_cache(maxsize=2)
def disconnection(mesh: NamedMesh) -> str | None:
    """Why the mesh is not one body, if it is not. Current cannot pass an edge or a point."""
    piece = FaceTable(mesh.cells, FACES[mesh.shape]).pieces()
    if (count := piece.max() + 1) == 1:
        return None
    stray = piece != np.bincount(piece).argmax()
    regions = ", ".join(repr(name) for name, rows in mesh.regions.items() if stray[rows].any())
    return (
        f"the body is disconnected, in {count} pieces: cells of {regions or 'no region'} share no "
        f"face with the largest, as at {_place(mesh, stray.argmax())}"
    )


def _place(mesh: NamedMesh, cell: int | np.intp) -> str:
    return written(mesh.points[mesh.cells[cell]].mean(axis=0))
