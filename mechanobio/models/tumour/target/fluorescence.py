"""The cells of an image in which each channel stains one type of cell, or PD-L1."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mechanobio.core.arrays import Mask
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target import segmentation
from mechanobio.models.tumour.target.micrograph import Micrograph, PixelSize, read_micrograph
from mechanobio.models.tumour.target.phenotypes import conventional_types, listing, markers
from mechanobio.models.tumour.target.settings import Target

MOST_PIXELS = 6000**2  # of a channel, once binned
_DIAMETERS = np.geomspace(6, 24, 7)  # µm
_FINEST = 1.25  # µm; finer pixels are binned
_COARSEST = 8.0  # µm
_SMALLEST_SIDE = 16  # pixels, once binned
_PD1 = "pd1"  # stains suppressed T cells, but other cells too
_MORE_TELLING = {"tumour": "dead_tumour", "active_t": "suppressed_t"}


@dataclass(frozen=True)
class _Detections:
    centres: segmentation.Centres
    covered: Mask
    diameter: float

    def near(self, other: "_Detections") -> NDArray[np.bool_]:
        """Which of these cells are also the other's."""
        reach = 0.4 * max(self.diameter, other.diameter)
        return KDTree(other.centres).query(self.centres)[0] < reach

    def only(self, kept: NDArray[np.bool_]) -> "_Detections":
        return _Detections(self.centres[kept], self.covered, self.diameter)


def cells_in_image(
    path: Path, target: Target, wanted: Sequence[CellType], with_pdl1: bool, notes: list[str]
) -> Cells:
    image = read_micrograph(path, target.field, notes)
    channels = _channels(image, target, wanted)
    pixel_size = np.array(_pixel_size(image, target, notes))
    binning = np.maximum(max(_FINEST, *pixel_size) / pixel_size + 1e-6, 1).astype(int)
    _check_size(np.array(image.planes.shape[1:]) // binning)
    step = float(np.sqrt(np.prod(pixel_size * binning)))

    def plane(role: str) -> segmentation.Plane:
        return _binned(image.planes[channels[role]], binning)

    grain = float(image.planes.dtype.kind in "iub")
    found: dict[str, _Detections] = {}
    for role in (role for role in channels if role != "pdl1"):
        found[role] = _find(plane(role), step, grain, target)
    _count_each_cell_once(found)
    for role, cells in found.items():
        name = _title(image, channels.get(role, channels.get(_PD1, 0)))
        size = f", about {cells.diameter * step:.0f} µm across" * bool(len(cells.centres))
        notes.append(f"As {role}: channel {name} ({len(cells.centres):,} cells{size}).")
    if ignored := [at for at in range(len(image.planes)) if at not in channels.values()]:
        notes.append(f"Ignored channels: {listing(_title(image, at) for at in ignored)}.")
    if not any(len(found[role].centres) for role in wanted if role in found):
        raise ValueError(
            f"no {' or '.join(wanted)} cell stands out from the background; cells should be bright "
            "on dark. Check target.channels, target.pixel_size and target.cell_diameter"
        )

    types = np.concatenate(
        [np.full(len(found[role].centres), at, np.int8) for at, role in _in_order(found)]
    )
    centres = np.concatenate([found[role].centres for _, role in _in_order(found)])
    pdl1 = np.zeros(len(types))
    if with_pdl1 and "pdl1" not in channels:
        notes.append("No channel shows PD-L1, so it is empty (see target.channels).")
    elif with_pdl1 and (tumour := found.get("tumour")) and len(tumour.centres):
        covered = np.any([cells.covered for cells in found.values()], axis=0)
        pdl1[types == CELL_TYPES.index("tumour")] = segmentation.mean_above_background(
            plane("pdl1"), tumour.centres, covered, tumour.diameter
        )
        notes.append(f"PD-L1 is channel {_title(image, channels['pdl1'])}, less its background.")
    return Cells(((centres + 0.5) * binning * pixel_size)[:, ::-1].copy(), types, pdl1)


def _in_order(found: dict[str, _Detections]) -> list[tuple[int, str]]:
    return [(index, name) for index, name in enumerate(CELL_TYPES) if name in found]


def _title(image: Micrograph, channel: int) -> str:
    return image.names[channel] or str(channel + 1)


def _channels(image: Micrograph, target: Target, wanted: Sequence[CellType]) -> dict[str, int]:
    """Which channel shows each type of cell, PD-L1 and PD-1."""
    titles = [_title(image, at) for at in range(len(image.names))]
    given: dict[str, int] = {
        role: _channel(name, titles, role) for role, name in target.channels.items()
    }
    lit = [at for at, plane in enumerate(image.planes) if plane.max() != plane.min()]
    if target.cell_type and not given and len(lit) == 1:
        return {target.cell_type: lit[0]}

    channels = dict(given)
    for at, (name, kind) in enumerate(zip(titles, conventional_types(titles), strict=True)):
        stain = markers(name)[0]
        role = kind or (stain.pop() if stain in ({"pdl1"}, {_PD1}) else None)
        if not role or role in given or at in given.values():
            continue
        if role in channels:
            raise ValueError(
                f"channels {titles[channels[role]]} and {name} could both show {role}; "
                "choose in target.channels"
            )
        channels[role] = at
    if "active_t" not in channels or "suppressed_t" in channels or "suppressed_t" not in wanted:
        channels.pop(_PD1, None)
    if not channels and (len(lit) == 1 or len(titles) == 1):
        return {wanted[0]: lit[0] if lit else 0}
    if not channels.keys() & set(wanted):
        raise ValueError(
            f"no channel's name says that it shows {' or '.join(wanted)}; its channels are "
            f"{listing(titles)}. Set target.channels.{wanted[0]} to a name or a number"
        )
    return channels


def _channel(name: str, titles: list[str], role: str) -> int:
    matches = [at for at, title in enumerate(titles) if title.casefold() == name.casefold()]
    if len(matches) == 1:
        return matches[0]
    if name.isdecimal() and 1 <= int(name) <= len(titles):
        return int(name) - 1
    raise ValueError(
        f"target.channels.{role}: {name!r} is not one channel; they are {listing(titles)}, "
        f"or 1 to {len(titles)}"
    )


def _pixel_size(image: Micrograph, target: Target, notes: list[str]) -> PixelSize:
    size = (target.pixel_size, target.pixel_size) if target.pixel_size else image.pixel_size
    if not size:
        raise ValueError('does not give the size of a pixel; set target.pixel_size, as in "0.5 um"')
    if not 0.01 <= min(size) <= max(size) <= _COARSEST:
        raise ValueError(
            f"its pixels are {size[1]:.3g} µm, but cells are found in those of 0.01 to "
            f"{_COARSEST:g} µm; check target.pixel_size"
        )
    source = "target.pixel_size" if target.pixel_size else "the file"
    notes.append(f"A pixel is {size[1]:.4g} µm, as {source} says.")
    return size


def _check_size(shape: NDArray[np.intp]) -> None:
    if shape.prod() > MOST_PIXELS:
        raise ValueError(f"may have at most {MOST_PIXELS:,} pixels of about 1 µm; crop it")
    if shape.min() < _SMALLEST_SIDE:
        raise ValueError("is too narrow to show cells; check target.pixel_size")


def _binned(plane: NDArray[Any], binning: NDArray[np.intp]) -> segmentation.Plane:
    if plane.dtype.kind == "f" and not (finite := np.isfinite(plane)).all():
        plane = np.where(finite, plane, np.median(plane[finite]) if finite.any() else 0)
    rows, columns = np.array(plane.shape) // binning
    blocks = plane[: rows * binning[0], : columns * binning[1]].reshape(
        rows, binning[0], columns, -1
    )
    return blocks.sum(axis=1, dtype=np.float32).sum(axis=2) / np.float32(binning.prod())


def _find(plane: segmentation.Plane, step: float, grain: float, target: Target) -> _Detections:
    if step < _DIAMETERS[0] / 2:  # in coarser pixels, a single bright one can be a cell
        plane, speckle = segmentation.despeckled(plane)
        grain = max(grain, speckle / 2)
    choices = np.array([target.cell_diameter]) if target.cell_diameter else _DIAMETERS
    resolved = list(np.unique((choices / step).clip(min=2.5)))
    diameter = segmentation.likeliest_diameter(plane, resolved, grain)
    return _Detections(*segmentation.find_cells(plane, diameter, grain), diameter)


def _count_each_cell_once(found: dict[str, _Detections]) -> None:
    """A dead cell keeps its tumour marker, and a suppressed one its CD8."""
    if pd1 := found.pop(_PD1, None):
        found["suppressed_t"] = found["active_t"].only(found["active_t"].near(pd1))
    for role, other in _MORE_TELLING.items():
        if role in found and other in found:
            found[role] = found[role].only(~found[role].near(found[other]))
