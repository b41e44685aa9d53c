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

from mechanobio.core.arrays import Array
from mechanobio.core.reading import decoding
from mechanobio.geometry.images.tiff import SUFFIXES, open_tiff, stated_sizes
from mechanobio.models.tumour.target.questions import UNKNOWN, Questions

LARGEST_IMAGE = 2**31  # bytes, once decoded
_PALE = 100  # of 255, in every colour
_COLOURS = ["red", "green", "blue"]


@dataclass(frozen=True)
class Micrograph:
    planes: NDArray[Any]
    """By channel, row and column."""
    names: list[str]
    """Empty for a channel that has none."""
    pixel_size: Array
    """Its height and width in µm, or NaN."""
    has_channels: bool = True
    """If not, the file calls its planes slices, though they may be stains."""


def read_micrograph(path: Path, field: str | None) -> Micrograph:
    if path.suffix.lower() in SUFFIXES:
        with open_tiff(path) as tiff:
            return _tiff(tiff, field)
    with decoding("the picture"), PIL.Image.open(path) as picture:  # which limits its size
        if picture.mode == "CMYK":
            raise ValueError("it is CMYK; save it as RGB")
        pixels = np.asarray(picture)
        if picture.format == "PNG":  # Pillow cuts 16-bit colours short, and leaves palettes be
            pixels = imagecodecs.png_decode(path.read_bytes())
    return _in_colour(np.moveaxis(np.atleast_3d(pixels), -1, 0), np.full(2, np.nan))


def _in_colour(samples: NDArray[Any], pixel_size: Array) -> Micrograph:
    """Without transparency, and as one channel if it is grey."""
    frame = np.concatenate([samples[:3, [0, -1]], samples[:3, :, [0, -1]].swapaxes(1, 2)], axis=2)
    colours = frame if len(samples) >= 3 else frame[:1]
    if samples.dtype == np.uint8 and np.median(colours.min(axis=0)) > _PALE:
        raise ValueError("has a pale background; cells should be bright on dark")
    if len(samples) < 3 or (samples[1:3] == samples[0]).all():
        return Micrograph(samples[:1], [""], pixel_size)
    return Micrograph(samples[:3], _COLOURS, pixel_size)


def _tiff(tiff: tifffile.TiffFile, field: str | None) -> Micrograph:
    # Other series are thumbnails and labels, unless they are like the first.
    scenes = [one for one in tiff.series if tiff.is_ome or one.shape == tiff.series[0].shape]
    fields = [
        (at, time)
        for at, one in enumerate(scenes)
        for time in range(dict(zip(one.axes, one.shape, strict=True)).get("T", 1))
    ]
    numbers, questions = [str(number + 1) for number in range(len(fields))], Questions()
    if field not in numbers and (field or len(fields) > 1):
        questions.ask(f"its images or times are numbered 1 to {len(fields)}", field=UNKNOWN)
    questions.settle()
    scene, time = fields[numbers.index(field or "1")]
    if (series := scenes[scene]).nbytes > LARGEST_IMAGE:
        raise ValueError(f"may have at most {LARGEST_IMAGE >> 30} GiB of pixels; crop or bin it")
    with decoding("the TIFF data"):
        names, axes = _names(tiff, scene), series.axes
        pixels = series.asarray(maxworkers=1).reshape(series.shape)
    if "T" in axes:
        pixels, axes = pixels.take(time, axes.index("T")), axes.replace("T", "")
    if "Z" in axes and len(axes) > 3:
        pixels, axes = pixels.max(axes.index("Z")), axes.replace("Z", "")
    planes = np.moveaxis(pixels, [axes.index("Y"), axes.index("X")], [-2, -1])
    if planes.ndim > 3 or np.iscomplexobj(planes):
        raise ValueError(f"has axes {axes} of {pixels.dtype}; save it as a real OME-TIFF")
    planes, size = planes.reshape(-1, *planes.shape[-2:]), 1000 * stated_sizes(series)[1::-1]
    if "Z" in axes and len(names) == 1:  # one stain, at several depths
        planes, axes = planes.max(axis=0, keepdims=True), "YX"
    if len(names) == len(planes) and any(names):
        return Micrograph(planes, names, size, "Z" not in axes)
    coloured = series.keyframe.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    if coloured and (planes[3:] == planes[3:, :1, :1]).all():  # else the fourth is a stain
        return _in_colour(planes, size)
    return Micrograph(planes, [""] * len(planes), size, "Z" not in axes)


def _names(tiff: tifffile.TiffFile, scene: int) -> list[str]:
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")[scene]
        return [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    if imagej := tiff.imagej_metadata:
        labels = np.atleast_1d(imagej.get("Labels", []))[: imagej.get("channels")]
        return [label.partition("\n")[0] for label in labels]
    descriptions = (page.aspage().description for page in tiff.series[scene].pages if page)
    akoya = [dict(re.findall(r"<(Biomarker|Name)>([^<]+)</", each)[::-1]) for each in descriptions]
    return [tags.get("Biomarker") or tags.get("Name", "") for tags in akoya]
