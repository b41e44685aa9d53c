"""Frames through time, as the files that ParaView opens."""

from pathlib import Path
from typing import Protocol
from xml.etree import ElementTree


class Frame(Protocol):
    @property
    def suffix(self) -> str: ...

    def write(self, path: Path) -> None: ...


class VtkSeries:
    """`index` is the `.pvd` file. Frames are named `frames` with a number added."""

    def __init__(self, index: Path, frames: Path) -> None:
        self._index = index
        self._frames = frames
        self._listed: list[tuple[float, Path]] = []

    def add(self, time: float, frame: Frame) -> None:
        self._listed.append((float(time), self.write_apart(f"{len(self._listed):04}", frame)))

    def write_apart(self, label: str, frame: Frame) -> Path:
        """Write a frame that the index does not list."""
        path = self._frames.with_name(f"{self._frames.name}-{label}{frame.suffix}")
        path.parent.mkdir(exist_ok=True)
        frame.write(path)
        return path

    def finish(self) -> None:
        root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        collection = ElementTree.SubElement(root, "Collection")
        for time, path in self._listed:
            file = path.relative_to(self._index.parent).as_posix()
            ElementTree.SubElement(collection, "DataSet", timestep=repr(time), part="0", file=file)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(self._index, encoding="utf-8", xml_declaration=True)
