"""Checks of the files that several commands take."""

from collections.abc import Sequence
from pathlib import Path

from mechanobio.core.errors import InputError
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.text import listing


def measured_outputs(table: Path, outputs: Sequence[str]) -> list[str]:
    """Those that it has a column for, of which there has to be one."""
    sheet = Spreadsheet.given(table, outputs)
    if found := list(filter(sheet.has, outputs)):
        return found
    raise InputError(
        f"{table}: has no column {' or '.join(map(repr, outputs))}; "
        f"its columns are {listing(sheet.headings)}"
    )


def make_room(files: list[Path], overwrite: bool, remedy: str) -> None:
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder, and should be a file")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: is already there; {remedy}")
