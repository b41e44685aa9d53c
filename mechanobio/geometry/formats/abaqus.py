"""Abaqus input decks. meshio knows nothing of parts, instances or surfaces."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.text import listing
from mechanobio.geometry.connectivity import connected_components
from mechanobio.geometry.formats import abaqus_mesh
from mechanobio.geometry.formats.abaqus_bodies import Deck, Instance, ambiguous
from mechanobio.geometry.formats.abaqus_cards import COUPLINGS, READ, Card, read_cards
from mechanobio.geometry.formats.abaqus_sets import Scope, Sets, elements_of
from mechanobio.geometry.formats.abaqus_ties import tied_nodes
from mechanobio.geometry.formats.contents import (
    TOUCHING,
    Block,
    Contents,
    Kind,
    Labels,
    check_count,
    dimensions_in,
    joined,
)
from mechanobio.geometry.polygons import vector_areas
from mechanobio.geometry.reference_cells import RINGS


def read_inp(path: Path, part: str | None) -> Contents:
    cards, missing = read_cards(path)
    deck = Deck(cards)
    model = _Model(deck, deck.choose(part))
    model.join_tied_nodes()
    contents = model.contents()
    others = [body.name for body in deck.placed if body not in model.scopes]
    unread = {c.title.rpartition(" at ")[0] for c in cards if c.keyword not in READ and not c.tied}
    unread |= {card["type"] for card in cards if abaqus_mesh.is_passed_over(card)}
    cropped = [card["name"] for card in cards if "crop" in card.options]
    contents.left += [
        listing(cropped, "cropped surfaces"),
        listing(others, "parts"),
        listing(missing, "missing"),
        listing(sorted(unread)),
    ]
    return contents


class _Model:
    """The chosen solids in their places, with their nodes and elements counted through."""

    def __init__(self, deck: Deck, solids: list[Instance]) -> None:
        self.solids = solids
        self.points: NDArray[np.float64] = np.empty((0, 3))
        self.blocks: list[Block] = []
        self.elements: dict[Instance, Indices] = {}
        self.scopes = {body: self._read(body, {}) for body in solids if body is not deck.root}
        bodies = deck.instances or deck.parts
        instances = {name: self.scopes.get(body) for name, body in bodies.items()}
        self.root = self.scopes[deck.root] = self._read(deck.root, instances)
        self.same_as = np.arange(len(self.points))

    def join_tied_nodes(self) -> None:
        """Any other coupling of the solids is refused, as it would be read as a crack."""
        cards = [(s, c) for b, s in self.scopes.items() for c in b.having("tie", *COUPLINGS)]
        if not cards and len(self.solids) == 1:
            return
        nodes = [self.root.nodes_of(self.elements[body]) for body in self.solids]
        bounds = np.array([[self.points[n].min(axis=0), self.points[n].max(axis=0)] for n in nodes])
        tolerance = TOUCHING * np.nan_to_num(np.ptp(bounds, axis=(0, 1)).max())
        cells = [block.nodes for block in self.blocks if block.kind.dimension == 3]
        in_solid = np.isin(np.arange(len(self.points)), joined([each.ravel() for each in cells]))
        pairs = [np.empty((2, 0), np.int64)]
        for scope, card in cards:
            with card.blamed():
                pairs.append(tied_nodes(scope, card, self.points, in_solid, tolerance))
            card.tied = bool(pairs[-1].size)
        links = np.hstack(pairs)
        if loose := [card for _, card in cards if card.keyword != "tie" and not card.tied]:
            edges = np.hstack([links, *([c[:, :-1].ravel(), c[:, 1:].ravel()] for c in cells)])
            if np.ptp(connected_components(len(self.points), *edges)[in_solid]):
                raise loose[0].unsupported("the solids are in several pieces, which it may join")
        labels = connected_components(len(self.points), *links)
        self.same_as = np.unique(labels, return_index=True)[1][labels]

        body_of = np.zeros(len(self.points), np.int64)
        for number, own in enumerate(nodes):
            body_of[own] = number
        tied = connected_components(len(nodes), *body_of[links])
        for i, j in combinations(range(len(nodes)), 2):
            gap = np.maximum(bounds[i, 0] - bounds[j, 1], bounds[j, 0] - bounds[i, 1]).max()
            if gap <= tolerance and tied[i] != tied[j]:
                pair = f"{self.solids[i].name} and {self.solids[j].name}"
                raise ambiguous(self.solids, f"{pair} may touch or overlap, and no *Tie joins them")

    def contents(self) -> Contents:
        blocks = [replace(block, nodes=self.same_as[block.nodes]) for block in self.blocks]
        in_solid = np.zeros(len(self.points), bool)
        for block in blocks:
            in_solid[block.nodes] |= block.kind.dimension == 3
        # Shells that share no node with a solid are bodies of their own, such as tools.
        attached = np.concatenate([in_solid[block.nodes].any(axis=1) for block in blocks])
        dimension = dimensions_in(blocks)

        element_sets = {name: rows[attached[rows]] for name, rows in self._named("element").items()}
        if len(self.solids) > 1:
            for body in self.solids:
                own = self.elements[body]
                element_sets.setdefault(body.name, own[dimension[own] == 3])
        for name, sides in self._named("surface").items():
            own, on = element_sets.get(name, sides[:0]), elements_of(sides)
            faces, start = self._faces(sides), sum(len(block.labels) for block in blocks)
            blocks += faces
            added = start + np.arange(sum(len(block.labels) for block in faces))
            shells = on[(dimension[on] == 2) & attached[on]]
            element_sets[name] = joined([own[dimension[own] == 3], added, shells])
        listed = self._named("node") | self._named("surface nodes")
        node_sets = {name: self.same_as[rows] for name, rows in listed.items()}
        return Contents(self.points, blocks, element_sets, node_sets)

    def _faces(self, sides: Indices) -> list[Block]:
        """Each faces out of its element, even if that is numbered inside out."""
        faces = []
        for block, rows, face in self.root.by_face(sides):
            cells = self.same_as[block.nodes[rows, : block.kind.corners]]
            rings = cells[:, RINGS[block.kind.shape][face]]
            outwards = self.points[rings].mean(axis=1) - self.points[cells].mean(axis=1)
            inverted = np.vecdot(vector_areas(self.points[rings]), outwards) < 0
            rings[inverted] = rings[inverted, ::-1]
            kind = Kind("triangle", 3) if len(rings.T) == 3 else Kind("quadrilateral", 4)
            faces.append(Block(kind, rings, block.labels[rows]))
        return faces

    def _read(self, body: Instance, instances: dict[str, Scope | None]) -> Scope:
        scope = Scope(self.blocks, instances=instances)
        self._read_nodes(body, scope)
        self._read_elements(body, scope)
        for card in body.having("nset", "elset"):
            with card.blamed():
                scope.read_set(card)
        for card in body.having("surface"):
            with card.blamed():
                scope.read_surface(card)
        return scope

    def _read_nodes(self, body: Instance, scope: Scope) -> None:
        labels, points, count = [], [np.empty((0, 3))], len(self.points)
        system = Card("system", {}, "")
        for card in body.having("node", "system"):
            if card.keyword == "system":
                system = card
                continue
            with card.blamed():
                numbers, local = abaqus_mesh.read_nodes(card)
            with system.blamed():
                points.append(abaqus_mesh.in_system(local, system))
            if "nset" in card.options:
                scope.sets["node"].add(card["nset"], count + np.arange(len(numbers)))
            labels.append(numbers)
            count += len(numbers)
        placed = np.vstack(points)
        if body.instance:
            with body.instance.blamed():
                placed = abaqus_mesh.as_instance(placed, body.instance)
        scope.labels["node"] = Labels(joined(labels), "node"), len(self.points)
        self.points = np.vstack([self.points, placed])

    def _read_elements(self, body: Instance, scope: Scope) -> None:
        labels = []
        count = before = sum(len(block.labels) for block in self.blocks)
        for card in body.having("element"):
            with card.blamed():
                block = abaqus_mesh.read_elements(card, body in self.solids, *scope.labels["node"])
            if "elset" in card.options:
                scope.sets["element"].add(card["elset"], count + np.arange(len(block.labels)))
            self.blocks.append(block)
            labels.append(block.labels)
            count += len(block.labels)
            check_count(count)
        scope.labels["element"] = Labels(joined(labels), "element"), before
        self.elements[body] = np.arange(before, count)

    def _named(self, what: str) -> dict[str, Indices]:
        """A part's names stand alone, unless the assembly or another part has them too."""
        named = {name: rows for name, rows in self.root.sets[what].items() if rows.size}
        taken = {name.casefold(): rows for name, rows in named.items()}
        owned = [
            (body, name, rows)
            for body, scope in self.scopes.items()
            if scope is not self.root
            for name, rows in scope.sets[what].items()
        ]
        parts_with = defaultdict(set)
        for body, name, _ in owned:
            parts_with[name.casefold()].add(body.part)
        alone = Sets()
        for body, name, rows in owned:
            key = name.casefold()
            if key not in taken and len(parts_with[key]) == 1:
                alone.add(name, rows)
            if len(self.solids) > 1 or (key in taken and np.setxor1d(rows, taken[key]).size):
                named[f"{body.name}.{name}"] = rows
        return dict(alone.items()) | named
