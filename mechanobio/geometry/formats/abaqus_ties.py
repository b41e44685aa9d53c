"""The nodes that a deck's constraints make one. A mesh has no other way to hold bodies together."""

from collections.abc import Iterator

import numpy as np

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.rows import ABSENT, find_rows
from mechanobio.geometry.formats.abaqus_cards import Card
from mechanobio.geometry.formats.abaqus_sets import Scope
from mechanobio.geometry.formats.contents import joined
from mechanobio.geometry.reference_cells import nodes_on_face

_NO_PAIRS = np.empty((2, 0), np.int64)


def tied_nodes(
    scope: Scope, card: Card, points: Array, in_solid: Mask, tolerance: float
) -> Indices:
    """Pairs, as columns. A constraint within the solids that is no such tie is refused."""
    pairs = [_NO_PAIRS]
    if "tiednset" in card.options:
        raise card.unsupported("it ties only some nodes of a surface")
    if card.keyword == "tie" or "tied" in card.options:
        pairs += [_on_surfaces(scope, row, points, tolerance) for row in card.rows()]
    elif card.keyword == "rigidbody" and "elset" in card.options:
        if scope.faces(scope.sides(scope.members("element", [card["elset"]]), "S1")).size:
            raise card.unsupported("it makes solid elements rigid")
    elif card.keyword in ("mpc", "equation"):
        for kind, words in _terms(card):
            nodes = [scope.members("node", [word]) for word in words if word != "0"]
            nodes = [each for each in nodes if in_solid[each].any()]
            if len(nodes) < 2:  # a load or a support, by way of a reference node
                continue
            matched = kind in ("TIE", "PIN") and len(nodes[0]) == len(nodes[1])
            if not matched or np.abs(points[nodes[0]] - points[nodes[1]]).max() > tolerance:
                raise card.unsupported("it couples nodes other than by a tie of coincident ones")
            pairs.append(np.array(nodes[:2]))
    return np.hstack(pairs)


def _terms(card: Card) -> Iterator[tuple[str, list[str]]]:
    """The kind of each constraint, and the nodes or node sets in it."""
    if card.keyword == "mpc":
        yield from ((kind.upper(), nodes) for kind, *nodes in card.rows())
        return
    words = iter([word for row in card.rows() for word in row])
    for count in words:  # of terms, which are each a node, a component and a factor
        yield "", [next(words, "0") for _ in range(3 * min(int(count), 1000))][::3]


def _on_surfaces(scope: Scope, names: list[str], points: Array, tolerance: float) -> Indices:
    """One of the two has to lie wholly on the other."""
    from scipy.spatial import KDTree

    if len(names) < 2:
        raise ValueError("each line should name two surfaces")
    (ours, our_faces), (theirs, their_faces) = (_side(scope, name) for name in names[:2])
    if not (ours.size and theirs.size):  # a shell, or a part that is not read
        return _NO_PAIRS
    distance, nearest = KDTree(points[theirs]).query(points[ours])
    pairs = np.array([ours, theirs[nearest]])[:, distance <= tolerance]
    if our_faces.size and their_faces.size:
        partner = np.append(np.arange(len(points)), ABSENT)
        partner[pairs[0]] = pairs[1]
        found = find_rows(np.sort(partner[our_faces]), np.sort(their_faces))
        match = int(np.count_nonzero(found != ABSENT)) >= min(len(our_faces), len(their_faces))
    else:
        match = pairs.shape[1] == len(ours) == len(theirs)
    if not match:
        raise ValueError(
            f"the meshes of {names[0]!r} and {names[1]!r} do not match (their nodes are up to "
            f"{distance.max():.3g} apart); merge them, or choose one part"
        )
    return pairs


def _side(scope: Scope, name: str) -> tuple[Indices, Indices]:
    """A surface's nodes, and the corners of its faces. A surface of nodes has none."""
    sides = np.unique(scope.members("surface", [name]))
    nodes = [
        block.nodes[rows][:, nodes_on_face(*block.kind, face)].ravel()
        for block, rows, face in scope.by_face(sides)
    ]
    return np.unique(joined([*nodes, scope.members("surface nodes", [name])])), scope.faces(sides)
