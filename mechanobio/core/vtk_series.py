"""Frames through time, as the files that ParaView opens."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol
from xml.etree import ElementTree

FIELDS = "fields.pvd"
FIELD_FRAMES = "fields"


class VtkFrame(Protocol):
    """One body's fields at one time."""

    @property
    def suffix(self) -> str: ...

    def write(self, path: Path) -> None: ...


def frame_patterns(body: str, *labels: str, suffix: str = ".vtu") -> tuple[str, ...]:
    """Glob patterns for a body's numbered frames, and for those with these labels."""
    return tuple(f"{FIELD_FRAMES}/{body}-{label}{suffix}" for label in ("[0-9]" * 4, *labels))


def write_frames(folder: Path, label: str, frames: Mapping[str, VtkFrame]) -> dict[str, Path]:
    paths = {}
    for body, frame in frames.items():
        paths[body] = folder / FIELD_FRAMES / f"{body}-{label}{frame.suffix}"
        paths[body].parent.mkdir(exist_ok=True)
        frame.write(paths[body])
    return paths


class VtkSeries:
    """The first body's index is `fields.pvd`. Any other's lies among the frames."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0
        self._listed: dict[str, dict[float, Path]] = {}

    def add(self, time: float, frames: Mapping[str, VtkFrame]) -> None:
        for body, path in write_frames(self._folder, f"{self._count:04}", frames).items():
            self._listed.setdefault(body, {})[float(time)] = path
        self._count += 1

    def finish(self) -> None:
        for rank, (body, paths) in enumerate(self._listed.items()):
            _write_index(self._folder / (f"{FIELD_FRAMES}/{body}.pvd" if rank else FIELDS), paths)


def _write_index(index: Path, paths: Mapping[float, Path]) -> None:
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for time, path in paths.items():
        file = path.relative_to(index.parent).as_posix()
        ElementTree.SubElement(collection, "DataSet", timestep=repr(time), part="0", file=file)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(index, encoding="utf-8", xml_declaration=True)
