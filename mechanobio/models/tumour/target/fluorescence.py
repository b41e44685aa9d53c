"""The cells of an image in which each channel stains one type of cell, or PD-L1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mechanobio.core.arrays import Mask
from mechanobio.core.reading import report_reading
from mechanobio.core.text import listing
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target import segmentation
from mechanobio.models.tumour.target.micrograph import Micrograph, read_micrograph
from mechanobio.models.tumour.target.phenotypes import conventional_types, markers
from mechanobio.models.tumour.target.questions import UNKNOWN, Questions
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
    are_distinct: bool
    diameter: float

    def near(self, other: "_Detections") -> NDArray[np.bool_]:
        """Which of these cells are also the other's."""
        reach = 0.4 * max(self.diameter, other.diameter)
        return KDTree(other.centres).query(self.centres)[0] < reach

    def only(self, kept: NDArray[np.bool_]) -> "_Detections":
        return replace(self, centres=self.centres[kept])


def cells_in_image(
    path: Path, target: Target, wanted: Sequence[CellType], with_pdl1: bool
) -> tuple[Cells, str]:
    image, questions = read_micrograph(path, target.field), Questions()
    if not image.has_channels and target.cell_type:
        image = Micrograph(image.planes.max(axis=0, keepdims=True), [""], image.pixel_size)
    titles = [name or str(at) for at, name in enumerate(image.names, 1)]
    channels = _channels(image, titles, target, wanted, questions)
    pixel_size = np.full(2, target.pixel_size) if target.pixel_size else image.pixel_size
    if not 0.01 <= pixel_size.min() <= pixel_size.max() <= _COARSEST:
        questions.ask(
            f"it states no size of a pixel from 0.01 to {_COARSEST:g} um", pixel_size="? um"
        )
    questions.settle()
    binning = np.maximum(max(_FINEST, *pixel_size) / pixel_size + 1e-6, 1).astype(int)
    _check_size(np.array(image.planes.shape[1:]) // binning)
    step = float(np.sqrt(np.prod(pixel_size * binning)))

    def plane(role: str) -> segmentation.Plane:
        return _binned(image.planes[channels[role]], binning)

    grain = float(image.planes.dtype.kind in "iub")
    found = {role: _find(plane(role), step, grain, target) for role in channels if role != "pdl1"}
    if crowded := [titles[channels[role]] for role in found if not found[role].are_distinct]:
        raise ValueError(
            f"the cells of channel {crowded[0]} are rings or lines, which we cannot count; "
            "segment it in QuPath, and give the table"
        )
    _count_each_cell_once(found)
    if not any(len(found[role].centres) for role in wanted if role in found):
        raise ValueError(
            f"no {' or '.join(wanted)} cell stands out from the background; cells should be bright "
            "on dark. Check target.channels, target.pixel_size and target.cell_diameter"
        )

    roles = [role for role in CELL_TYPES if role in found]
    centres = np.concatenate([found[role].centres for role in roles])
    types = np.array(
        [CELL_TYPES.index(role) for role in roles for _ in found[role].centres], np.int8
    )
    taken = [
        f"as {role}, {len(found[role].centres):,} cells of about {found[role].diameter * step:.0f} "
        f"um in channel {titles[channels[role if role in channels else _PD1]]}"
        for role in roles
    ]
    pdl1, living = np.zeros(len(types)), types == CELL_TYPES.index("tumour")
    if with_pdl1 and "pdl1" in channels and living.any():
        covered = np.any([cells.covered for cells in found.values()], axis=0)
        pdl1[living] = segmentation.mean_above_background(
            plane("pdl1"), centres[living], covered, found["tumour"].diameter
        )
        taken.append(f"PD-L1 from channel {titles[channels['pdl1']]}")
    left = listing(
        (name for at, name in enumerate(titles) if at not in channels.values()), "channels"
    )
    note = report_reading(path, [*taken, f"a pixel is {pixel_size[1]:.4g} um"], [left])
    return Cells(((centres + 0.5) * binning * pixel_size)[:, ::-1].copy(), types, pdl1), note


def _channels(
    image: Micrograph,
    titles: list[str],
    target: Target,
    wanted: Sequence[str],
    questions: Questions,
) -> dict[str, int]:
    """Which channel shows each type of cell, PD-L1 and PD-1."""
    given = {str(role): _channel(name, titles, role) for role, name in target.channels.items()}
    lit = [at for at, plane in enumerate(image.planes) if plane.max() != plane.min()] or [0]
    is_named = any(name not in ("", "red", "green", "blue") for name in image.names)
    if not given and len(lit) == 1 and (target.cell_type or (len(wanted) == 1 and not is_named)):
        return {target.cell_type or wanted[0]: lit[0]}

    channels, twice = dict(given), set()
    for at, (name, kind) in enumerate(zip(titles, conventional_types(titles), strict=True)):
        stain = markers(name)[0]
        role = kind if kind in CELL_TYPES else stain.pop() if stain in ({"pdl1"}, {_PD1}) else None
        if role and role not in given and at not in given.values():
            twice |= {role} & channels.keys()
            channels[role] = at
    if "active_t" not in channels or "suppressed_t" in channels or "suppressed_t" not in wanted:
        channels.pop(_PD1, None)
    if twice or not channels.keys() & {*wanted} or not (given or image.has_channels):
        known = {role: titles[at] for role, at in channels.items() if role not in {*twice, _PD1}}
        depths = ", or if they are depths of one stain give its cell_type" * (
            not image.has_channels
        )
        questions.ask(
            f"it does not say what its planes show, which are {listing(titles)}{depths}",
            channels=dict.fromkeys([wanted[0], *twice], UNKNOWN) | known,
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
