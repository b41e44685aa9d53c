"""The slices of a scan, from one TIFF file or a folder of them, read one at a time."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from mechanobio.geometry.files import decoding

type Slice = NDArray[Any]


@dataclass(frozen=True)
class _Slice:
    name: str
    layout: tifffile.TiffPage
    read: Callable[[], Slice]

    @property
    def size(self) -> str:
        layout = self.layout
        return f"{layout.imagewidth} by {layout.imagelength} pixels of {layout.dtype}"


class Stack:
    """Iterating over it decodes the slices anew, to one stored value a pixel."""

    def __init__(self, slices: list[_Slice]) -> None:
        first = slices[0]
        for other in slices:
            if other.size != first.size:
                raise ValueError(f"{other.name} has {other.size}, but {first.name} {first.size}")
        self._slices = slices
        self.shape = (len(slices), first.layout.imagelength, first.layout.imagewidth)

    def __iter__(self) -> Iterator[Slice]:
        return map(_grey, self._slices)


@contextmanager
def open_stack(path: Path) -> Iterator[Stack]:
    """Only the headers are read here."""
    with quiet_tifffile():
        files = _numbered_files(path) if path.is_dir() else [path]
        if len(files) > 1:
            yield Stack([_slice_in(file) for file in files])
            return
        with decoding("the TIFF data"):
            tiff = tifffile.TiffFile(files[0])
        with tiff:
            yield Stack(_pages(tiff))


@contextmanager
def quiet_tifffile() -> Iterator[None]:
    """It logs each odd tag of a scanner's. The damage that matters is checked for here."""
    logger = logging.getLogger("tifffile")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def _numbered_files(folder: Path) -> list[Path]:
    def natural(file: Path) -> list[Any]:
        parts = re.split(r"(\d+)", file.stem.lower())
        return [int(part) if n % 2 else part for n, part in enumerate(parts)]

    visible = (file for file in folder.iterdir() if not file.name.startswith("."))
    files = sorted((f for f in visible if f.suffix.lower() in (".tif", ".tiff")), key=natural)
    if not files:
        raise ValueError("the folder has no .tif or .tiff files")
    numbers = np.array([natural(file)[1::2] for file in files], object)
    if numbers.ndim == 2 and len(files) > 2:
        steps = np.diff(numbers, axis=0)
        if (uneven := (steps != steps.min(axis=0)).any(axis=1)).any():
            before, after = files[uneven.argmax() :][:2]
            raise ValueError(f"the slices' numbers skip between {before.name} and {after.name}")
    return files


def _slice_in(file: Path) -> _Slice:
    with decoding(file.name), tifffile.TiffFile(file) as tiff:
        layout, *others = (page.aspage() for page in tiff.pages)
    if not all(page.is_reduced for page in others):
        raise ValueError(f"{file.name} has several pages, so it is not one slice of the folder")
    return _Slice(file.name, layout, lambda: tifffile.imread(file, key=0, maxworkers=1))


def _pages(tiff: tifffile.TiffFile) -> list[_Slice]:
    with decoding("the TIFF data"):
        pages = [page.aspage() for page in tiff.pages]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        ends = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
        stated = (tiff.imagej_metadata or {}).get("images", 0)
        series = tiff.series[0]
    if not ends or (len(pages) < stated and not series.is_truncated):
        raise ValueError(f"the file is cut short after page {len(pages)}")
    across = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if size > 1}
    if len(across.keys() - set("YXS")) > 1:
        sizes = ", ".join(f"{axis} {size}" for axis, size in across.items())
        raise ValueError(f"it holds more than one stack ({sizes}); save one of them alone")

    layout = pages[0]
    if series.is_truncated:  # above 4 GB, ImageJ writes one header and then all the slices
        starts = layout.dataoffsets[0] + layout.nbytes * np.arange(series.size // layout.size)
        read = partial(np.fromfile, tiff.filehandle.path, tiff.byteorder + series.dtype.char)
        return [
            _Slice(f"page {n}", layout, partial(read, layout.size, offset=start))
            for n, start in enumerate(starts, 1)
        ]
    full_size = [page for page in pages if not page.is_reduced] or pages
    return [
        _Slice(f"page {n}", page, partial(page.asarray, maxworkers=1))
        for n, page in enumerate(full_size, 1)
    ]


def _grey(source: _Slice) -> Slice:
    layout = source.layout
    with decoding(source.name):
        planes = np.moveaxis(source.read().reshape(layout.shaped), -1, 0)
        samples = planes.reshape(layout.samplesperpixel, layout.imagelength, layout.imagewidth)
    image, *others = samples[: max(len(samples) - len(layout.extrasamples), 1)]
    if np.iscomplexobj(image) or not all(np.array_equal(image, o, equal_nan=True) for o in others):
        raise ValueError(f"{source.name} is in colour; save the scan in grey")
    if image.dtype == bool:
        image = image.view(np.uint8)

    # A lookup table only changes how values are shown, unless it lists greys in no order.
    table = layout.colormap if layout.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    if table is not None and (table == table[0]).all():
        steps = np.diff(table[0].astype(int))
        if steps.min() < 0 < steps.max():
            return (table[0] >> 8 if table.max() > 255 else table[0]).take(image, mode="clip")
    return image
