"""A scan in one TIFF file or a folder of them, decoded a slice at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from mechanobio.core.arrays import Array
from mechanobio.core.reading import decoding, errors_named_after
from mechanobio.core.text import listing
from mechanobio.geometry.images.stack import Slice, Stack, choose_series
from mechanobio.geometry.images.tiff import open_tiff, stated_sizes

_WHITE_IS_ZERO = tifffile.PHOTOMETRIC.MINISWHITE


@contextmanager
def pages_of(path: Path, number: int | None) -> Iterator[Stack]:
    with open_tiff(path) as tiff:
        scans = tiff.series if tiff.is_ome else tiff.series[:1]
        series = choose_series(scans, [each.name for each in scans], number)
        across = {
            axis: size for axis, size in zip(series.axes, series.shape, strict=True) if size > 1
        }
        if len(across.keys() - set("YXS")) > 1 or (tiff.is_ome and across.keys() & set("CT")):
            sizes = ", ".join(f"{axis} {size}" for axis, size in across.items())
            raise ValueError(f"it holds more than one stack ({sizes}); save one of them alone")
        first = series.keyframe
        with decoding("the TIFF data"):
            pages = [page.aspage() for page in (series if tiff.is_ome else tiff.pages) if page]
        pages = [page for page in pages if not page.is_reduced] or pages
        if tiff.is_ome and len(pages) < len(series):
            raise ValueError("some of its planes are in files that are missing")
        # Above 4 GB, ImageJ writes one header and then all the slices.
        count = series.size // first.size if series.is_truncated else len(pages)

        def read(z: int) -> Slice:
            with decoding(f"page {z + 1}"):
                if series.is_truncated:
                    start, kind = first.dataoffsets[0] + z * first.nbytes, series.dtype.char
                    stored = np.fromfile(path, tiff.byteorder + kind, first.size, offset=start)
                    return _values(stored, first, first)
                return _values(pages[z].asarray(maxworkers=1), pages[z], first)

        yield _stack(count, first, read, stated_sizes(series))


def slices_in(files: list[Path]) -> Stack:
    """Those that are numbered alike. A preview among them has another kind of name."""
    alike = defaultdict(list)
    for file in files:
        alike[re.sub(r"\d+", "#", file.stem.lower())].append(file)
    runs = [run for run in alike.values() if len(run) > 1]
    if len(runs) != 1:
        raise ValueError(f"its slices should be numbered alike, but are named {listing(alike)}")
    slices = sorted(runs[0], key=_numbers)
    steps = np.diff(np.array(list(map(_numbers, slices)), object), axis=0)
    if (uneven := (steps != steps.min(axis=0)).any(axis=1)).any():
        before, after = slices[uneven.argmax() :][:2]
        counting = steps[:, np.any(steps != 0, axis=0).argmax()]
        missing = np.sum(counting // max(counting.min(), 1) - 1)
        cause = f"{missing:,} slices are missing" if missing > 1 else "a slice is missing or twice"
        raise ValueError(f"{cause}: the numbers skip between {before.name} and {after.name}")
    with errors_named_after(Path(slices[0].name)), open_tiff(slices[0]) as tiff:
        first, sizes = tiff.pages.first, stated_sizes(tiff.series[0])

    def read(z: int) -> Slice:
        with errors_named_after(Path(slices[z].name)), open_tiff(slices[z]) as tiff:
            page, *others = (page.aspage() for page in tiff.pages)
            if not all(other.is_reduced for other in others):
                raise ValueError("it has several pages, so it is not one slice of the folder")
            with decoding("the slice"):
                return _values(page.asarray(maxworkers=1), page, first)

    left = listing(file.name for file in sorted({*files} - {*slices}))
    return replace(_stack(len(slices), first, read, sizes), left=[left])


def _stack(
    count: int, page: tifffile.TiffPage, read: Callable[[int], Slice], voxel: Array
) -> Stack:
    has_polarity = page.bitspersample > 1 or page.photometric != _WHITE_IS_ZERO
    return Stack((count, page.imagelength, page.imagewidth), read, voxel, has_polarity=has_polarity)


def _numbers(file: Path) -> list[int]:
    return list(map(int, re.findall(r"\d+", file.stem)))


def _values(stored: Slice, page: tifffile.TiffPage, first: tifffile.TiffPage) -> Slice:
    """One for each pixel, as the file means it."""
    ours, theirs = (f"{p.imagewidth} by {p.imagelength} pixels of {p.dtype}" for p in (page, first))
    if ours != theirs:
        raise ValueError(f"it has {ours}, but the first {theirs}")
    planes = np.moveaxis(stored.reshape(page.shaped), -1, 0)
    samples = planes.reshape(page.samplesperpixel, page.imagelength, page.imagewidth)
    image, *others = samples[: max(len(samples) - len(page.extrasamples), 1)]
    if np.iscomplexobj(image) or not all(np.array_equal(image, o, equal_nan=True) for o in others):
        raise ValueError("it is in colour; save the scan in grey")
    image = image.view(np.uint8) if image.dtype == bool else image

    if imagej := page.parent.imagej_metadata:  # to which a lookup table is only a way of showing
        if imagej.get("cf", 0) not in (0, 20):  # its codes for a straight line, and for none
            raise ValueError("its calibration is not a straight line; convert it to 32 bits")
        if "c1" in imagej:
            return np.float32(imagej["c0"]) + np.float32(imagej["c1"]) * image
    elif page.photometric == _WHITE_IS_ZERO and page.bitspersample > 1:
        return 2**page.bitspersample - 1 - image if image.dtype.kind == "u" else -image
    table = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    if table is not None and (table == table[0]).all():
        steps = np.diff(table[0].astype(int))
        if steps.min() < 0 < steps.max():  # it lists greys in no order
            return (table[0] >> 8 if table.max() > 255 else table[0]).take(image, mode="clip")
    return image
