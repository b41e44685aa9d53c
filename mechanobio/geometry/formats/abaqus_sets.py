"""The sets and surfaces of an Abaqus deck, which name labels, other sets and instances."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import ABSENT, first_equal
from mechanobio.geometry.formats.abaqus_cards import Card, spelt_out
from mechanobio.geometry.formats.contents import NOTHING, Block, Labels, joined
from mechanobio.geometry.reference_cells import RINGS

# For S1, S2 and so on, the number in RINGS.
_FACE_NUMBERS = {
    "tetrahedron": [3, 2, 0, 1],
    "hexahedron": [0, 5, 1, 3, 4, 2],
    "wedge": [0, 1, 2, 3, 4],
    "pyramid": [0, 1, 2, 3, 4],
}
_COMBINATIONS: dict[str, Callable[[Indices, Indices], Indices]] = {
    "union": np.union1d,
    "intersection": np.intersect1d,
    "difference": np.setdiff1d,
}
_STRIDE = 8
"""A surface's member is one number: its element times this, plus its face's number."""


class Sets:
    """Names match in any case, and keep their first spelling. A name used again adds members."""

    def __init__(self) -> None:
        self._sets: dict[str, tuple[str, list[Indices]]] = {}

    def add(self, name: str, members: Indices) -> None:
        self._sets.setdefault(name.casefold(), (name, []))[1].append(members)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._sets

    def __getitem__(self, name: str) -> Indices:
        return joined(self._sets[name.casefold()][1]) if name in self else NOTHING

    def items(self) -> list[tuple[str, Indices]]:
        return [(name, joined(members)) for name, members in self._sets.values()]


@dataclass
class Scope:
    """The labels and names of one body. Members count nodes and elements through all bodies."""

    blocks: list[Block]
    """Of all bodies."""
    labels: dict[str, tuple[Labels, int]] = field(default_factory=dict)
    """Of "node" and "element", with the count of those before this body's."""
    sets: dict[str, Sets] = field(default_factory=lambda: defaultdict(Sets))
    """Of "node", "element", "surface" and "surface nodes"."""
    instances: "dict[str, Scope | None]" = field(default_factory=dict)
    """Those that it can name. One that is not read has no members."""

    def read_set(self, card: Card) -> None:
        what, option = ("node", "nset") if card.keyword == "nset" else ("element", "elset")
        owner = self._instance(card["instance"]) if "instance" in card.options else self
        self.sets[what].add(card[option], owner._listed(what, card) if owner else NOTHING)

    def read_surface(self, card: Card) -> None:
        """One that is analytical or cropped stays empty, for other cards may name it."""
        rows = card.rows()
        made_of = spelt_out(card.options.get("type", "element"), ["element", "node"])
        found = {"surface": NOTHING, "surface nodes": NOTHING}
        if "combine" in card.options:
            if (combine := _COMBINATIONS.get(spelt_out(card["combine"], _COMBINATIONS))) is None:
                raise ValueError(f"combine={card['combine']} is not known")
            for what in found:
                parts = (self.members(what, [word]) for row in rows for word in row)
                found[what] = reduce(combine, parts)
        elif made_of == "node":
            found["surface nodes"] = self.members("node", [row[0] for row in rows])
        elif made_of == "element" and "crop" not in card.options:
            on_face: dict[str, list[str]] = {}
            for word, *face in rows:
                on_face.setdefault(face[0].upper() if face else "", []).append(word)
            sides = [self.sides(self.members("element", words), f) for f, words in on_face.items()]
            found["surface"] = joined(sides)
        for what, members in found.items():
            self.sets[what].add(card["name"], members)

    def members(self, what: str, words: list[str]) -> Indices:
        """Each word is a label or a name, perhaps after an instance's name and a dot."""
        labels = {word for word in words if word.isdecimal() and what in self.labels}
        found = [self._labelled(what, np.array(sorted(map(int, labels))))] if labels else []
        for word in (word for word in words if word not in labels):
            prefix, _, rest = word.partition(".")
            if word in self.sets[what]:
                found.append(self.sets[what][word])
            elif rest and prefix.casefold() in self.instances:
                owner = self._instance(prefix)
                found.append(owner.members(what, [rest]) if owner else NOTHING)
            else:
                kind = "surface" if what.startswith("surface") else f"{what} set"
                raise ValueError(f"the {kind} {word!r} is not defined")
        return joined(found)

    def nodes_of(self, elements: Indices) -> Indices:
        return joined([block.nodes[rows].ravel() for block, _, rows in self.by_block(elements)])

    def by_block(self, elements: Indices) -> list[tuple[Block, int, Indices]]:
        """Each block that has some of them, the count of elements before it, and their rows."""
        starts = np.cumsum([0, *(len(block.labels) for block in self.blocks)])
        block_of = np.searchsorted(starts, elements, side="right") - 1
        return [
            (self.blocks[k], starts[k], elements[block_of == k] - starts[k])
            for k in np.flatnonzero(np.bincount(block_of))
        ]

    def by_face(self, sides: Indices) -> list[tuple[Block, Indices, int]]:
        """Those of solids, as rows of a block and the number of their face."""
        elements, faces = np.divmod(sides, _STRIDE)
        return [
            (block, rows, face)
            for face in np.unique(faces)
            for block, _, rows in self.by_block(elements[faces == face])
            if block.kind.dimension == 3
        ]

    def faces(self, sides: Indices) -> Indices:
        """Their corners, in the order of `by_face`. A triangle's fourth is `ABSENT`."""
        rings = (b.nodes[rows][:, RINGS[b.kind.shape][f]] for b, rows, f in self.by_face(sides))
        padded = (np.pad(r, [(0, 0), (0, 4 - len(r.T))], constant_values=ABSENT) for r in rings)
        return np.vstack([np.empty((0, 4), np.int64), *padded])

    def _instance(self, name: str) -> "Scope | None":
        if name.casefold() not in self.instances:
            raise ValueError(f"the instance {name!r} is not defined")
        return self.instances[name.casefold()]

    def _listed(self, what: str, card: Card) -> Indices:
        if what == "node" and "elset" in card.options:
            return self.nodes_of(self.members("element", [card["elset"]]))
        if "generate" in card.options:
            return joined([self._generated(what, *map(int, row[:3])) for row in card.rows()])
        if card.has_words():
            return self.members(what, [word for row in card.rows() for word in row])
        return self._labelled(what, card.numbers(np.int64)[0])

    def _labelled(self, what: str, numbers: Indices) -> Indices:
        labels, before = self.labels[what]
        return before + labels.rows(numbers, "it")

    def _generated(self, what: str, first: int, last: int = 0, step: int = 1) -> Indices:
        """A range may span labels that are not used."""
        if last < first or step < 1:
            raise ValueError(f"{first}, {last}, {step} is not a first label, a last and a step")
        labels, before = self.labels[what]
        rows = np.flatnonzero((first <= labels.numbers) & (labels.numbers <= last))
        return before + rows[(labels.numbers[rows] - first) % step == 0]

    def sides(self, elements: Indices, face: str) -> Indices:
        """With no face named, those that are free. A shell is its own face."""
        sides = []
        for block, before, rows in self.by_block(elements):
            numbers = _FACE_NUMBERS.get(block.kind.shape, [])
            known = {f"S{k}": number for k, number in enumerate(numbers, 1)}
            if numbers and not face:
                sides.append(self._free_sides[np.isin(self._free_sides // _STRIDE, before + rows)])
            elif numbers and face not in known:
                raise ValueError(f"a {block.kind.shape} has no face {face}")
            else:
                sides.append((before + rows) * _STRIDE + known.get(face, 0))
        return joined(sides)

    @cached_property
    def _free_sides(self) -> Indices:
        counts = joined(
            [np.full(len(b.labels), len(RINGS.get(b.kind.shape, []))) for b in self.blocks]
        )
        sides = joined([np.flatnonzero(counts > face) * _STRIDE + face for face in range(6)])
        return sides[
            np.bincount(first_equal(np.sort(self.faces(sides))), minlength=len(sides)) == 1
        ]


def elements_of(sides: Indices) -> Indices:
    return sides // _STRIDE
