"""TIFF files, through tifffile. ITK ignores ImageJ's and OME's sizes, scales and series."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tifffile

from mechanobio.core.arrays import Array
from mechanobio.core.reading import decoding
from mechanobio.core.units import Unit

SUFFIXES = (".tif", ".tiff", ".qptiff", ".btf")
_OF_SCREENS = 25.4 / np.array([1, 72, 96])  # mm; what programs write when they know no size


@contextmanager
def open_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    """In silence, as it logs each odd tag of a scanner's. The damage that matters is refused."""
    logger = logging.getLogger("tifffile")
    before, logger.disabled = logger.disabled, True
    try:
        with decoding("the TIFF data"):
            tiff = tifffile.TiffFile(path)
        with tiff:
            with decoding("the TIFF data"):
                series, stated = tiff.series[0], (tiff.imagej_metadata or {}).get("images", 0)
                tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
                ends = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
            if not ends or series.size < stated * series.keyframe.size:
                raise ValueError(f"the file is cut short after page {len(tiff.pages)}")
            yield tiff
    finally:
        logger.disabled = before


def stated_sizes(series: tifffile.TiffPageSeries) -> Array:
    """Of a pixel, in mm along x, y and z. NaN where there is none."""
    sizes = np.full(3, np.nan)
    for at, axis in enumerate("XYZ"):
        with suppress(KeyError, ValueError):  # an image with no scale has "pixel" for its unit
            unit = series.coord_units[axis].replace(r"\u00B5", "u")
            sizes[at] = Unit("mm").convert(f"{series.coord_scales[axis]:.7g} {unit}")
    return np.where(np.isclose(sizes[:, None], _OF_SCREENS, 1e-3).any(axis=1), np.nan, sizes)
