"""The one way to open a scan."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mechanobio.geometry.images.stack import Stack
from mechanobio.geometry.images.tiff import SUFFIXES
from mechanobio.geometry.images.tiff_stacks import pages_of, slices_in


@contextmanager
def open_scan(path: Path, series: int | None = None) -> Iterator[Stack]:
    """A file, or a folder of slices. `series` counts from 1, where it holds several."""
    path.stat()
    files = [f for f in path.iterdir() if not f.name.startswith(".")] if path.is_dir() else [path]
    tiffs = [file for file in files if file.suffix.lower() in SUFFIXES]
    if len(tiffs) > 1:
        yield slices_in(tiffs)
    elif tiffs:
        with pages_of(tiffs[0], series) as stack:
            yield stack
    else:
        from mechanobio.geometry.images.medical import read_medical  # slow to import

        yield read_medical(path, series)
