"""Wedges, pyramids and mixed cells, split into cells of one kind that fill the same body."""

from dataclasses import replace
from functools import cache
from itertools import combinations, pairwise

import numpy as np

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.rows import ABSENT, distinct_rows, find_rows
from mechanobio.core.text import coordinates
from mechanobio.geometry.formats.contents import Block, Contents, Kind, check_count, joined
from mechanobio.geometry.reference_cells import QUADRATIC_NODES, RINGS, lagrange_basis

_PARTS = 192  # each new node is a whole number of these parts of each corner of its parent


def subdivided(contents: Contents) -> Contents:
    """Into a hexahedron at each corner, or into tetrahedra if there are pyramids.

    The new cells are quadratic if any old one is, and follow its curves.
    """
    solids = [block for block in contents.blocks if block.kind.dimension == 3]
    _check_faces_match(contents.points, solids)
    into = "tetrahedron" if any(b.kind.shape == "pyramid" for b in solids) else "hexahedron"
    quadratic = any(block.kind.size > block.kind.corners for block in solids)
    patterns = [_pattern(block.kind, into, quadratic) for block in contents.blocks]
    pairs = list(zip(contents.blocks, patterns, strict=True))
    children = np.repeat([len(p[2]) for p in patterns], [len(b.labels) for b in contents.blocks])
    check_count(children[contents.dimensions == 3].sum())

    def blend(values: Indices) -> Indices:
        return joined([(values[b.nodes[:, : w.shape[1]]] @ w.T).ravel() for b, (_, w, _) in pairs])

    # Neighbours blend their corners alike, so a blend of random numbers identifies a shared node.
    identities = blend(np.random.default_rng(0).integers(2**62, size=len(contents.points)))
    first, number = distinct_rows(identities[:, None])
    numbers = np.split(number, np.cumsum([len(b.labels) * len(w) for b, (_, w, _) in pairs]))
    points, blocks = np.full((len(first), 3), np.nan), []
    for (block, (kind, weights, cells)), listed in zip(pairs, numbers, strict=False):
        nodes, labels = (
            listed.reshape(len(block.labels), len(weights)),
            block.labels.repeat(len(cells)),
        )
        placed = np.isnan(points[nodes, 0]) | (block.kind.dimension == 3)
        shares = _interpolation(block.kind, weights)
        points[nodes[placed]] = (shares @ contents.points[block.nodes[:, : len(shares.T)]])[placed]
        blocks.append(Block(kind, nodes[:, cells].reshape(len(labels), kind.size), labels))

    def surrounded(nodes: Indices) -> Indices:
        inside = np.bincount(nodes, minlength=len(contents.points)).clip(max=1)
        return np.flatnonzero(blend(inside)[first] == _PARTS)

    parent = np.arange(len(children)).repeat(children)
    groups = {k: np.flatnonzero(np.isin(parent, rows)) for k, rows in contents.groups.items()}
    node_sets = {name: surrounded(nodes) for name, nodes in contents.node_sets.items()}
    return replace(contents, points=points, blocks=blocks, groups=groups, node_sets=node_sets)


@cache
def _pattern(kind: Kind, into: str, quadratic: bool) -> tuple[Kind, Indices, Indices]:
    """The children's kind, the new nodes as parts of the parent's corners, and the children."""
    corners = np.eye(min(kind.corners, kind.size))
    if kind.dimension < 2:  # only its nodes matter
        steps = (1 + quadratic) * (1 + (into == "hexahedron"))
        blends = (
            np.linspace(corners[0], corners[-1], steps + 1)[None] if kind.size else corners[None]
        )
    else:
        split = _hexahedra if into == "hexahedron" else _tetrahedra
        blends = np.array([[corners[c].mean(axis=0) for c in child] for child in split(kind)])
    shape = {3: into, 2: "quadrilateral" if into == "hexahedron" else "triangle"}
    if quadratic and kind.dimension == 3:
        blends = lagrange_basis(into, blends.shape[1], QUADRATIC_NODES[into]) @ blends
    parts = np.rint(_PARTS * np.vstack([*blends])).astype(np.int64)
    first, number = distinct_rows(parts)
    child = Kind(shape.get(kind.dimension, kind.shape), blends.shape[1])
    return child, parts[first], number.reshape(blends.shape[:2])


def _hexahedra(kind: Kind) -> list[list[list[int]]]:
    """For each corner of each child, the parent's corners that it is the middle of."""
    whole = list(range(kind.corners))
    rings = RINGS.get(kind.shape, [whole])
    edges = [[a, b] for ring in rings for a, b in pairwise([*ring, ring[0]])]
    entities = [*([corner] for corner in whole), *edges, *rings, whole]
    steps = QUADRATIC_NODES["hexahedron"][: 2**kind.dimension, : kind.dimension] > 0
    children = []
    for corner in whole:
        ends = [b for a, b in edges if a == corner] + [a for a, b in edges if b == corner]
        neighbours = np.array(ends[: kind.dimension])
        spans = ({corner, *neighbours[step]} for step in steps)
        children.append([next(each for each in entities if span <= {*each}) for span in spans])
    return children


def _tetrahedra(kind: Kind) -> list[list[list[int]]]:
    """Likewise. Each quadrilateral is cut in four, so that neighbours cut it alike."""
    whole = list(range(kind.corners))
    apex = whole[-1:] if kind.shape in ("tetrahedron", "pyramid") else whole
    children = []
    for ring in RINGS.get(kind.shape, [whole]):
        if kind.dimension == 2 or not {*apex} <= {*ring}:
            cut = [[[a], [b], ring] for a, b in pairwise([*ring, ring[0]])]
            triangles = cut if len(ring) == 4 else [[[corner] for corner in ring]]
            children += [[*triangle, apex][: kind.dimension + 1] for triangle in triangles]
    return children


def _interpolation(kind: Kind, weights: Indices) -> Array:
    if kind.size == kind.corners or kind.dimension < 3:
        return weights / _PARTS
    places = weights / _PARTS @ QUADRATIC_NODES[kind.shape][: kind.corners]
    return lagrange_basis(kind.shape, kind.size, places)


def _check_faces_match(points: Array, solids: list[Block]) -> None:
    """A quadrilateral against two triangles would open as a crack."""
    faces = [block.nodes[:, ring] for block in solids for ring in RINGS[block.kind.shape]]
    triangles = [face for face in faces if face.shape[1] == 3]
    halves = [f[:, three] for f in faces if f.shape[1] == 4 for three in combinations(range(4), 3)]
    if triangles and halves:
        ours, theirs = (np.sort(np.vstack(each), axis=1) for each in (triangles, halves))
        if (loose := ours[find_rows(ours, theirs) != ABSENT]).size:
            place = coordinates(points[loose[0]].mean(axis=0))
            raise ValueError(f"a triangle meets a quadrilateral near {place}; put a pyramid there")
