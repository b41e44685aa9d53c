"""Checks of the files that several commands take."""

from collections.abc import Sequence
from pathlib import Path

from mechanobio.core.errors import InputError
from mechanobio.core.spreadsheets import Spreadsheet


def measured_outputs(table: Path, outputs: Sequence[str]) -> list[str]:
    """Those that it has a column for, of which there has to be one."""
    return list(filter(Spreadsheet.read(table, outputs).has, outputs))


def make_room(files: list[Path], overwrite: bool, remedy: str) -> None:
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder, and should be a file")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: is already there; {remedy}")
