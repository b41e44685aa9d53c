"""An image file's channels, with their names and the size of a pixel."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import PIL.Image
import tifffile
from numpy.typing import NDArray

from mechanobio.core.units import Unit
from mechanobio.geometry.files import decoding
from mechanobio.geometry.stack import quiet_tifffile

LARGEST_IMAGE = 2**31  # bytes, once decoded
_MOST_CHANNELS = 100
_RESOLUTION_UNITS: dict[int, float] = {
    tifffile.RESUNIT.INCH: 25400,
    tifffile.RESUNIT.CENTIMETER: 1e4,
}
_PALE = 100  # of 255, in every colour
_COLOURS = ["red", "green", "blue"]
_COARSEST_UNTAGGED = 10.0  # µm; a coarser resolution is meant for a screen or a printer

type PixelSize = tuple[float, float]
"""Its height and width, in µm."""


@dataclass(frozen=True)
class Micrograph:
    planes: NDArray[Any]
    """By channel, row and column."""
    names: list[str]
    """Empty for a channel that has none."""
    pixel_size: PixelSize | None = None


def read_micrograph(path: Path, field: str | None, notes: list[str]) -> Micrograph:
    if path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        return _picture(path)
    with quiet_tifffile():
        with decoding("the TIFF data"):
            tiff = tifffile.TiffFile(path)
        with tiff:
            return _tiff(tiff, field, notes)


def _picture(path: Path) -> Micrograph:
    with decoding("the picture"), PIL.Image.open(path) as picture:  # which limits its size
        if picture.mode == "CMYK":
            raise ValueError("it is CMYK; save it as RGB")
        pixels = np.asarray(picture)
        if picture.format == "PNG":  # Pillow cuts 16-bit colours short, and leaves palettes be
            pixels = imagecodecs.png_decode(path.read_bytes())
    return _in_colour(np.moveaxis(np.atleast_3d(pixels), -1, 0), None)


def _in_colour(samples: NDArray[Any], pixel_size: PixelSize | None) -> Micrograph:
    """Without transparency, and as one channel if it is grey."""
    frame = np.concatenate([samples[:3, [0, -1]], samples[:3, :, [0, -1]].swapaxes(1, 2)], axis=2)
    colours = frame if len(samples) >= 3 else frame[:1]
    if samples.dtype == np.uint8 and np.median(colours.min(axis=0)) > _PALE:
        raise ValueError(
            "has a pale background; cells should be bright on dark, as in fluorescence"
        )
    if len(samples) < 3 or (samples[1:3] == samples[0]).all():
        return Micrograph(samples[:1], [""], pixel_size)
    return Micrograph(samples[:3], _COLOURS, pixel_size)


def _tiff(tiff: tifffile.TiffFile, field: str | None, notes: list[str]) -> Micrograph:
    with decoding("the TIFF data"):
        first = tiff.series[0]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        if any(tiff.filehandle.read(tiff.tiff.offsetsize)):  # the last page points to another
            raise ValueError("the file is cut short")
        # Other series are thumbnails and labels, unless they are like the first.
        scenes = [one for one in tiff.series if tiff.is_ome or one.shape == first.shape]
    times = [one.shape[one.axes.index("T")] if "T" in one.axes else 1 for one in scenes]
    fields = [(scene, time) for scene, count in enumerate(times) for time in range(count)]
    numbers = [str(number + 1) for number in range(len(fields))]
    if field not in numbers and (field or len(fields) > 1):
        raise ValueError(
            f"has {len(fields)} images or times; "
            f"set target.field to a number from 1 to {len(fields)}"
        )
    scene, time = fields[numbers.index(field or "1")]
    series = scenes[scene]
    if series.nbytes > LARGEST_IMAGE:
        raise ValueError(f"may have at most {LARGEST_IMAGE >> 30} GiB of pixels; crop or bin it")
    with decoding("the TIFF data"):
        names, pixel_size = _metadata(tiff, scene)
        pixels, axes = series.asarray(maxworkers=1), series.axes
    if pixels.shape != series.shape or pixels.size < _stated_planes(tiff) * series.keyframe.size:
        raise ValueError("the file is cut short")
    if np.iscomplexobj(pixels):
        raise ValueError("has complex numbers for pixels")

    if "T" in axes:
        pixels, axes = pixels.take(time, axes.index("T")), axes.replace("T", "")
    return _flattened(pixels, axes, series.keyframe, names, pixel_size, notes)


def _stated_planes(tiff: tifffile.TiffFile) -> int:
    return int((tiff.imagej_metadata or {}).get("images", 0))


def _flattened(
    pixels: NDArray[Any],
    axes: str,
    page: tifffile.TiffPage,
    names: list[str],
    pixel_size: PixelSize | None,
    notes: list[str],
) -> Micrograph:
    if "Z" in axes:
        notes.append(f"The {pixels.shape[axes.index('Z')]} slices are projected by their maximum.")
        pixels, axes = pixels.max(axes.index("Z")), axes.replace("Z", "")
    planes = np.moveaxis(pixels, [axes.index("Y"), axes.index("X")], [-2, -1])
    if planes.ndim > 3 or (planes.ndim == 3 and len(planes) > _MOST_CHANNELS):
        raise ValueError(
            f"has axes {axes} of sizes {pixels.shape}, and which has the channels is unclear; "
            "save it as OME-TIFF or as an ImageJ hyperstack"
        )
    planes = planes.reshape(-1, *planes.shape[-2:])
    if len(names) == len(planes) and any(names):
        return Micrograph(planes, names, pixel_size)
    coloured = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    if coloured and (planes[3:] == planes[3:, :1, :1]).all():  # else the fourth is a stain
        return _in_colour(planes, pixel_size)
    return Micrograph(planes, [""] * len(planes), pixel_size)


def _metadata(tiff: tifffile.TiffFile, scene: int) -> tuple[list[str], PixelSize | None]:
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")[scene]
        names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
        height, width = (
            _micrometres(pixels.get(size), pixels.get(f"{size}Unit", "um"))
            for size in ("PhysicalSizeY", "PhysicalSizeX")
        )
        return names, (height or width, width) if width else None

    page = tiff.pages.first
    across, down = page.get_resolution()
    if imagej := tiff.imagej_metadata:
        labels = imagej.get("Labels", [])
        labels = [labels] if isinstance(labels, str) else labels[: imagej.get("channels", 1)]
        names = [label.partition("\n")[0] for label in labels]
        unit = _micrometres(1, imagej.get("unit", "").replace(r"\u00B5", "u"))
    else:  # Akoya's scanners describe each page
        descriptions = [one.aspage().description for one in tiff.series[scene].pages if one]
        names = [_akoya_name(description) for description in descriptions]
        unit = None
    if unit and unit / across < 5 * _COARSEST_UNTAGGED:
        return names, (unit / down, unit / across)
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if unit and unit <= _COARSEST_UNTAGGED * across:
        return names, (unit / down, unit / across)
    return names, None


def _akoya_name(description: str) -> str:
    tags = dict(re.findall(r"<(Biomarker|Name)>([^<]+)</", description)[::-1])
    return tags.get("Biomarker") or tags.get("Name", "")


def _micrometres(size: object, unit: str) -> float | None:
    """None unless it is a length: uncalibrated images have "pixel" for their unit."""
    try:
        return Unit("um").convert(f"{size} {unit}")
    except ValueError:
        return None
