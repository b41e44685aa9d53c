"""Meshes from Gmsh's API. meshio would lose physical groups that overlap."""

import codecs
import re
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import gmsh
import numpy as np

from mechanobio.core.arrays import Indices
from mechanobio.core.reading import decoding
from mechanobio.core.text import listing
from mechanobio.geometry.formats.contents import Block, Contents, Kind, Labels, check_count, joined
from mechanobio.geometry.reference_cells import QUADRATIC_NODES

# Their count, as text or in binary.
_ELEMENTS = re.compile(rb"\$Elements\r?\n(?:(?:\d+ )?(\d+)\s|.{8}(.{8}))", re.DOTALL)
_SOLID_CARDS = re.compile("CTETRA|CHEXA|CPENTA|CPYRA")
_CHANGING_CARDS = re.compile("CORD|GRDSET|INCLUDE|RB[AE]|RROD|MPC|BGSET|TIE")


def read_with_gmsh(path: Path) -> Contents:
    """For a process of its own, as it replaces any model that Gmsh holds."""
    if not gmsh.isInitialized():
        gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.clear()
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if stated := _ELEMENTS.search(data):
        check_count(int(stated[1]) if stated[1] else int.from_bytes(stated[2], "little"))
    with TemporaryDirectory() as folder, decoding("the mesh"):
        # Gmsh would run a script FILE.opt beside the file, and cannot skip a byte-order mark.
        copy = Path(folder, f"mesh{path.suffix.lower()}")
        copy.write_bytes(data)
        gmsh.logger.start()
        try:
            gmsh.merge(str(copy))
        except Exception as error:  # Gmsh has no class of its own
            raise ValueError(str(error).replace(str(copy), path.name)) from None
        if skipped := [line for line in gmsh.logger.get() if "duplicate" in line.lower()]:
            raise ValueError(skipped[0])
    if copy.suffix == ".unv" and not data.rstrip().endswith(b"   -1"):
        raise ValueError("it is cut short")
    return _nastran(data) if copy.suffix in (".bdf", ".nas") else current_model()


def _nastran(data: bytes) -> Contents:
    """Gmsh passes over the cards that it does not know, in silence."""
    for dimension, entity in gmsh.model.getEntities():  # which are the properties
        gmsh.model.addPhysicalGroup(dimension, [entity], entity)
    contents = current_model()
    cards = Counter(word.decode().upper() for word in re.findall(rb"(?m)^[A-Za-z]\w*", data))
    if changing := list(filter(_CHANGING_CARDS.match, cards)):
        raise ValueError(f"{listing(changing)} is not supported; export the mesh alone")
    stated = sum(count for card, count in cards.items() if _SOLID_CARDS.match(card))
    if stated != (found := np.count_nonzero(contents.dimensions == 3)):
        raise ValueError(
            f"Gmsh reads {found:,} of its {stated:,} solids; export it as Abaqus's .inp"
        )
    contents.left.append(
        listing((c for c in cards if not c.startswith(("C", "GRID", "END"))), "cards")
    )
    return contents


def current_model() -> Contents:
    """With nodes and elements in the order of their numbers."""
    model = gmsh.model
    numbers, coordinates, _ = model.mesh.getNodes(returnParametricCoord=False)
    order = np.argsort(numbers)
    nodes = Labels(numbers[order].view(np.int64), "node")
    by_type, by_entity = defaultdict(list), defaultdict(list)
    for entity in model.getEntities():
        for code, labels, listed in zip(*model.mesh.getElements(*entity), strict=True):
            by_type[code].append((labels.view(np.int64), listed.view(np.int64)))
            if model.getParent(*entity)[0] <= entity[0]:  # or it is a seam between partitions
                by_entity[entity].append(labels.view(np.int64))
    blocks = []
    for code, pieces in by_type.items():
        name, _, _, size, places, _ = model.mesh.getElementProperties(code)
        kind = Kind.named(name, size)
        labels, listed = map(np.concatenate, zip(*pieces, strict=True))
        rising = np.argsort(labels, kind="stable")
        cells = listed.reshape(-1, size).take(rising, axis=0)[:, _vtk_order(kind, places)]
        blocks.append(Block(kind, nodes.rows(cells, f"a {kind}"), labels[rising]))

    members: dict[str, list[Indices]] = defaultdict(list)
    for dimension, tag in model.getPhysicalGroups():
        name = model.getPhysicalName(dimension, tag).strip() or str(abs(tag))
        for entity in model.getEntitiesForPhysicalGroup(dimension, tag):
            members[name] += by_entity[dimension, entity]
    elements = Labels(joined([block.labels for block in blocks]), "element")
    groups = {name: elements.rows(joined(labels), name) for name, labels in members.items()}
    empty = [name for name, rows in groups.items() if not rows.size]
    left = [listing(empty, "groups with no elements, as after Mesh.SaveAll in format 2:")]
    return Contents(coordinates.reshape(-1, 3)[order], blocks, groups, left=left)


def _vtk_order(kind: Kind, places: Indices) -> Indices | slice:
    """By where each node lies in the reference cell."""
    wanted = QUADRATIC_NODES.get(kind.shape, places[:0])[: kind.size]
    if not kind.corners < kind.size == len(wanted):
        return slice(None)
    places = places.reshape(-1, 3)
    unit = (places - places.min(axis=0)) / np.ptp(places, axis=0)
    return np.abs(wanted[:, None] - unit).sum(axis=2).argmin(axis=1)
