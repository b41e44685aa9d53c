"""Files that a case names, such as meshes and scans."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, PlainValidator, ValidationInfo

from mechanobio.core.units import Unit


@dataclass(frozen=True)
class InputFile:
    """Equal to another only while it is unchanged, so what was read from it can be cached."""

    path: Path
    versions: tuple[tuple[int, int], ...]
    """Its size and time of change, or those of each file in it if it is a folder."""

    def digest(self) -> str:
        """Of the content, which a copy on another machine shares."""
        whole = hashlib.sha256()
        for part in _parts_of(self.path):
            with part.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()


def files_in(value: object) -> Iterator[InputFile]:
    """All that a table names, at any depth."""
    if isinstance(value, InputFile):
        yield value
    elif isinstance(value, BaseModel | dict):
        for entry in dict(value).values():
            yield from files_in(entry)


def _parts_of(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]


def _find(name: object, info: ValidationInfo) -> InputFile:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"should be the name of a file, not {name!r}")
    path = (info.context or {})["folder"] / Path(name).expanduser()
    try:
        states = [file.stat() for file in _parts_of(path)]
    except OSError as error:
        raise ValueError(f"{path}: cannot be read: {error.strerror}") from None
    return InputFile(path, tuple((state.st_size, state.st_mtime_ns) for state in states))


def _millimetres_in(unit: object) -> float:
    if not isinstance(unit, str) or not unit.strip():
        raise ValueError(f'should be a unit of length, such as "mm", not {unit!r}')
    return Unit("mm").convert(f"1 {unit}")


File = Annotated[InputFile, PlainValidator(_find)]
LengthUnit = Annotated[float, PlainValidator(_millimetres_in)]
"""The unit of a file's coordinates, which becomes its length in mm."""
