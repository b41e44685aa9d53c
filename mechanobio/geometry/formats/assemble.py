"""A checked mesh with named parts, from what a file of any format holds."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import ABSENT, distinct_rows
from mechanobio.core.text import coordinates
from mechanobio.geometry.face_table import FaceTable, may_overlap
from mechanobio.geometry.formats.contents import (
    NOTHING,
    Block,
    Contents,
    Elements,
    Kind,
    check_count,
    joined,
    united,
)
from mechanobio.geometry.formats.serendipity import completed, with_centres
from mechanobio.geometry.formats.subdivision import subdivided
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import FACES, CellType, Meaning, NamedMesh
from mechanobio.geometry.reference_cells import mirror_order

FLAT = 1e-9
"""A scaled Jacobian that only rounding tells from zero."""

_SERENDIPITY = Kind("hexahedron", 20)
_CELL_TYPES: dict[Kind, CellType] = {
    Kind("tetrahedron", 4): "tetra",
    Kind("tetrahedron", 10): "tetra10",
    Kind("hexahedron", 8): "hexahedron",
    _SERENDIPITY: "hexahedron27",
    Kind("hexahedron", 27): "hexahedron27",
}
_SPLIT = {Kind("pyramid", 5), *(Kind("wedge", size) for size in (6, 15, 18))}


def assemble(contents: Contents) -> NamedMesh:
    """In the file's own unit."""
    kind, *others = _kinds_of_cells(contents.blocks)
    if others or kind in _SPLIT:
        return assemble(subdivided(contents))
    solids = Elements(contents.blocks, kind.shape)
    check_count(len(solids.labels))
    _check_coordinates(contents.points, solids.nodes, solids.labels)
    points, cells, cell_of = contents.points, solids.nodes, np.arange(len(solids.labels))
    node_sets = united(contents.node_sets, _nodes_of_groups(contents, "point"))
    if kind == _SERENDIPITY:
        points, cells = completed(points, cells)
        node_sets = {name: with_centres(nodes, cells) for name, nodes in node_sets.items()}
    mesh = NamedMesh(points, _CELL_TYPES[kind], cells, {}, {}, node_sets)
    _reorient_inverted(mesh, solids.labels)
    if may_overlap(cells, FACES[mesh.shape]):
        kept, cell_of = distinct_rows(np.sort(cells[:, : kind.corners], axis=1))
        mesh = replace(mesh, cells=cells[kept])
        _check_overlaps(mesh, solids.labels[kept])
    regions = {name: cell_of[solids.among(group)] for name, group in contents.groups.items()}
    mesh = replace(mesh, regions=_covering(regions, len(mesh.cells)))

    surfaces, stated = _surfaces(contents, mesh)
    # Only now, for a curve round a corner has all the nodes of a face without being a surface.
    node_sets = united(node_sets, _nodes_of_groups(contents, "line"))
    mesh = _without_unused_points(replace(mesh, surfaces=surfaces, node_sets=node_sets))
    return replace(mesh, meanings=_meanings(mesh, stated))


def _kinds_of_cells(blocks: list[Block]) -> list[Kind]:
    first = {block.kind: block.labels[0] for block in blocks[::-1] if block.labels.size}
    for kind, label in first.items():
        if (kind.dimension == 3 and kind not in {*_CELL_TYPES, *_SPLIT}) or (
            kind.dimension == 2 and kind.size < kind.corners
        ):
            raise ValueError(f"element {label} is a {kind}, which is not supported")
    if solids := [kind for kind in first if kind.dimension == 3]:
        return solids
    raise ValueError(f"it has no volume cells, only: {', '.join(map(str, first)) or 'nodes'}")


def _check_coordinates(points: NDArray[np.float64], cells: Indices, labels: Indices) -> None:
    broken = ~np.isfinite(points).all(axis=1)
    if broken.any() and (found := np.argwhere(broken[cells])).size:
        cell, node = found[0]
        place = coordinates(points[cells[cell, node]])
        raise ValueError(f"element {labels[cell]} has a node at {place}, which is not finite")


def _reorient_inverted(mesh: NamedMesh, labels: Indices) -> None:
    """Renumber the cells that are inverted throughout."""
    suspects = np.flatnonzero(quality(mesh) <= FLAT)
    before = replace(mesh, cells=mesh.cells.take(suspects, axis=0))
    after = replace(mesh, cells=before.cells.take(mirror_order(mesh.cell_type), axis=1))
    if (beyond_repair := np.flatnonzero(quality(after) <= FLAT)).size:
        first = beyond_repair[:1]
        best = max(quality(replace(m, cells=m.cells[first]))[0] for m in (before, after))
        cell, others = suspects[first[0]], len(beyond_repair) - 1
        raise ValueError(
            f"element {labels[cell]}, near {_centre(mesh, cell)}, is "
            f"{'flat' if best >= -FLAT else 'tangled'} (scaled Jacobian {best + 0.0:.2g})"
            + (f", and {others:,} more are flat or tangled" if others else "")
        )
    mesh.cells[suspects] = after.cells


def _check_overlaps(mesh: NamedMesh, labels: Indices) -> None:
    """A cell inverted by a stray node looks valid once reoriented, but overlaps a neighbour."""
    if (pairs := FaceTable(mesh.cells, FACES[mesh.shape]).overlapping_cells()).size:
        one, other = pairs[0]
        raise ValueError(
            f"the mesh is tangled near {_centre(mesh, one)}, "
            f"where elements {labels[one]} and {labels[other]} overlap"
        )


def _covering(regions: dict[str, Indices], count: int) -> dict[str, Indices]:
    """With one more for the cells that are in none."""
    regions = {name: _distinct(cells) for name, cells in regions.items() if cells.size}
    left = np.flatnonzero(np.bincount(joined(list(regions.values())), minlength=count) == 0)
    if left.size:
        name = "ungrouped" if regions else "body"
        regions[name] = _distinct(joined([regions.get(name, NOTHING), left]))
    return regions


def _nodes_of_groups(contents: Contents, shape: str) -> dict[str, Indices]:
    elements = Elements(contents.blocks, shape)
    found = {name: elements.nodes[elements.among(group)] for name, group in contents.groups.items()}
    return {name: nodes.ravel() for name, nodes in found.items() if nodes.size}


def _surfaces(contents: Contents, mesh: NamedMesh) -> tuple[dict[str, Indices], Container[str]]:
    """And which of them the file states. Only the cells at a named node are searched."""
    faces = [block.nodes.ravel() for block in contents.blocks if block.kind.dimension == 2]
    if not (named := joined([*faces, *mesh.node_sets.values()])).size:
        return {}, ()
    near = np.flatnonzero(np.isin(mesh.cells, named, kind="table").any(axis=1))
    table = FaceTable(mesh.cells[near], FACES[mesh.shape])
    stated = _tagged_sides(contents, mesh, table)
    sides = _covered_sides(replace(mesh, cells=mesh.cells[near]), table) | stated
    found = {name: table.as_surface(each) for name, each in sides.items() if each.size}
    return {k: np.column_stack([near[rows[:, 0]], rows[:, 1]]) for k, rows in found.items()}, stated


def _covered_sides(mesh: NamedMesh, table: FaceTable) -> dict[str, Indices]:
    """The outer faces whose corners are all in each node set."""
    if not mesh.node_sets:
        return {}
    outer, corners = table.outer_sides(), mesh.corners_of(table.outer_faces())
    return {
        name: outer[np.isin(corners, nodes, kind="table").all(axis=1)]
        for name, nodes in mesh.node_sets.items()
    }


def _tagged_sides(contents: Contents, mesh: NamedMesh, table: FaceTable) -> dict[str, Indices]:
    sides: dict[str, Indices] = {}
    for shape, corners in (("triangle", 3), ("quadrilateral", 4)):
        faces = Elements(contents.blocks, shape)
        found = np.full(len(faces.labels), ABSENT)
        if found.size and corners == FACES[mesh.shape].shape[1]:
            found = table.find(faces.nodes[:, :corners])
        for name, group in contents.groups.items():
            rows = faces.among(group)
            if (loose := rows[found[rows] == ABSENT]).size:
                place = coordinates(mesh.points[faces.nodes[loose[0]]].mean(axis=0))
                raise ValueError(
                    f"the group {name!r} has a {shape} near {place}, "
                    f"element {faces.labels[loose[0]]}, that is a face of no cell"
                )
            if rows.size:
                sides[name] = found[rows]
    return sides


def _meanings(mesh: NamedMesh, stated: Container[str]) -> dict[str, Meaning]:
    """A surface that the file has not `stated` was made from its node set, and may lack nodes."""
    is_corner = np.zeros(len(mesh.points), bool)
    is_corner[mesh.cells[:, : FACES[mesh.shape].max() + 1]] = True
    meanings: dict[str, Meaning] = {}
    for name in filter(mesh.node_sets.__contains__, mesh.surfaces):
        nodes, corners = mesh.node_sets[name], mesh.corners_of(mesh.surfaces[name])
        if np.array_equal(nodes[is_corner[nodes]], _distinct(corners.ravel())):
            meanings[name] = "surface"
        else:
            meanings[name] = "unclear" if name in stated else "node set"
    return meanings


def _without_unused_points(mesh: NamedMesh) -> NamedMesh:
    used = np.zeros(len(mesh.points), bool)
    used[mesh.cells] = True
    new = np.cumsum(used) - 1
    cells = mesh.cells if used.all() else new[mesh.cells]
    node_sets = {
        name: _distinct(new[nodes[used[nodes]]])
        for name, nodes in mesh.node_sets.items()
        if used[nodes].any()
    }
    return replace(mesh, points=mesh.points[used], cells=cells, node_sets=node_sets)


def _distinct(values: Indices) -> Indices:
    """The distinct values, faster than by `np.unique`."""
    ranked = np.sort(values, kind="stable")  # which is quick on runs that are in order
    return ranked[np.diff(ranked, prepend=ABSENT) != 0]


def _centre(mesh: NamedMesh, cell: int) -> str:
    return coordinates(mesh.points[mesh.cells[cell]].mean(axis=0))
