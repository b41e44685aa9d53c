"""The nodes and elements of an Abaqus deck, and where they are put."""

import re

import numpy as np

from mechanobio.core.arrays import Array, Indices
from mechanobio.geometry.formats.abaqus_cards import Card, spelt_out
from mechanobio.geometry.formats.contents import Block, Kind, Labels

_SOLID = re.compile(r"(?:C|DC|DCC|AC|EC|Q)3D(\d+)[A-Z]*")
_FACE = re.compile(r"(?:CPS|CPE|CPEG|CAX|DC2D|DCAX|AC2D|S|DS|STRI|M3D|SFM3D|R3D|F3D)(\d)[A-Z]*5?")
_LINE_OR_POINT = re.compile(
    r"(?:T[23]D|B[23]\d|PIPE|R2D|RB[23]D|DC1D|CONN[23]D|SPRING|DASHPOT|DCOUP|MASS|ROTARYI).*"
)
_SOLID_SHAPES = {
    **dict.fromkeys((4, 10), "tetrahedron"),
    **dict.fromkeys((5, 13), "pyramid"),
    **dict.fromkeys((6, 15), "wedge"),
    **dict.fromkeys((8, 20, 27), "hexahedron"),
}
_FACE_SHAPES = {**dict.fromkeys((3, 6), "triangle"), **dict.fromkeys((4, 8, 9), "quadrilateral")}
# Abaqus has the centre first, and then the faces in the order of their numbers.
_C3D27_TO_VTK = [*range(20), 26, 24, 23, 25, 21, 22, 20]

_PASSED_OVER = Kind("line", 0)
"""Beams, springs and the like, of which only the labels are read."""


def kind_of(card: Card) -> Kind | None:
    """None for an element that is not known."""
    code = card["type"].upper()
    for pattern, shapes in ((_SOLID, _SOLID_SHAPES), (_FACE, _FACE_SHAPES)):
        if (found := pattern.fullmatch(code)) and int(found[1]) in shapes:
            return Kind(shapes[int(found[1])], int(found[1]))
    return _PASSED_OVER if _LINE_OR_POINT.fullmatch(code) else None


def is_passed_over(card: Card) -> bool:
    return card.keyword == "element" and "type" in card.options and kind_of(card) == _PASSED_OVER


def read_nodes(card: Card) -> tuple[Indices, Array]:
    if spelt_out(card.options.get("system", "r"), ["rectangular"]) != "rectangular":
        raise ValueError("only rectangular coordinates are supported")
    values, counts = card.numbers(np.float64)
    starts = np.cumsum(counts) - counts
    labels = values[starts].astype(np.int64)
    # Coordinates that are left out are zero, and a normal may follow them.
    if (wrong := (labels != values[starts]) | (counts > 7)).any():
        raise ValueError(
            f"the line of node {values[starts][wrong][0]:g} is not a label and a point"
        )
    columns = np.arange(1, 4)
    points = (
        values.take(starts[:, None] + columns, mode="clip") if len(starts) else np.empty((0, 3))
    )
    return labels, np.where(columns < counts[:, None], points, 0.0)


def read_elements(card: Card, wanted: bool, nodes: Labels, first_point: int) -> Block:
    """Of those that are not wanted, only the labels, which sets may list."""
    code, kind = card["type"].upper(), kind_of(card) or _PASSED_OVER
    if kind == _PASSED_OVER or (kind.dimension < 3 and not wanted):
        return _passed_over(np.array([int(row[0]) for row in card.rows()], np.int64))
    if not card.data:
        raise ValueError("it has no elements, as if the file were cut short")
    values, counts = card.numbers(np.int64)
    width = kind.size + 1
    starts = np.arange(0, len(values), width)
    if not (ends_a_line := np.isin(starts + width, np.cumsum(counts), kind="table")).all():
        label = values[starts[ends_a_line.argmin()]]
        raise ValueError(f"element {label} does not have the {kind.size} nodes of a {code}")
    rows = values.reshape(-1, width)
    if not wanted:
        return _passed_over(rows[:, 0])
    cells = first_point + nodes.rows(rows[:, 1:], f"a {code}")
    return Block(kind, cells[:, _C3D27_TO_VTK] if kind.size == 27 else cells, rows[:, 0])


def _passed_over(labels: Indices) -> Block:
    return Block(_PASSED_OVER, np.empty((len(labels), 0), np.int64), labels)


def in_system(points: Array, system: Card) -> Array:
    """A *System gives an origin, a point on its x axis and a point in its xy plane."""
    given = system.numbers(np.float64)[0]
    if len(given) not in (0, 3, 6, 9):
        raise ValueError("it should have up to three points of three coordinates")
    if len(given) <= 3:
        return points + given if len(given) else points
    origin, *others = given.reshape(-1, 3)
    x = others[0] - origin
    if len(others) == 2:
        z = np.cross(x, others[1] - origin)
    else:
        x, z = x * [1, 1, 0], np.array([0.0, 0.0, 1.0])
    return origin + points @ np.array([_direction(axis) for axis in (x, np.cross(z, x), z)])


def as_instance(points: Array, instance: Card) -> Array:
    """Moved by the first data line, and then turned about the axis of the second."""
    given, counts = instance.numbers(np.float64)
    if counts.tolist() not in ([], [3], [3, 7]):
        raise ValueError("it should have a translation of 3 numbers, and then a rotation of 7")
    if len(given):
        points = points + given[:3]
    if len(given) > 3 and given[9]:
        from scipy.spatial.transform import Rotation

        start, end, degrees = given[3:6], given[6:9], given[9]
        turn = Rotation.from_rotvec(degrees * _direction(end - start), degrees=True)
        points = start + turn.apply(points - start)
    return points


def _direction(vector: Array) -> Array:
    if not vector.any():
        raise ValueError("its points do not define an axis")
    return vector / np.linalg.norm(vector)
