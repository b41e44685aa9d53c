"""The length of a unit of a table's coordinates."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mechanobio.core.units import Unit
from mechanobio.models.tumour.target.columns import PIXELS, name_and_unit, words_of
from mechanobio.models.tumour.target.export import LargeTable
from mechanobio.models.tumour.target.settings import Target

_CLOSEST, _FARTHEST = 2.0, 30.0  # µm between the centres of cells that touch
_ENOUGH, _PLENTY = 20, 20_000  # cells to judge a spacing by


def micrometres_in_unit(
    export: LargeTable, column: int, points: NDArray[np.float64], target: Target, notes: list[str]
) -> float:
    heading = export.headings[column]
    if target.length_unit:
        return 1000 * target.length_unit
    unit, evidence = _stated_unit(export, column)
    if unit and unit != PIXELS:
        if target.pixel_size:
            notes.append(f"target.pixel_size is not used, as {evidence}.")
        return Unit("um").convert(f"1 {unit}")
    if target.pixel_size:
        notes.append(f"Coordinates are pixels of {target.pixel_size:g} µm.")
        return target.pixel_size
    remedy = 'set target.pixel_size, as in "0.5 um", or target.length_unit if they are lengths'
    if unit:
        raise ValueError(f"column {heading}: the coordinates are pixels, as {evidence}; {remedy}")

    note = "The coordinates have no unit and are taken as µm"
    if len(gaps := _gaps(points)) >= _ENOUGH:
        close, usual = np.quantile(gaps, [0.1, 0.5])
        if usual < _CLOSEST or close > _FARTHEST:
            raise ValueError(
                f"column {heading}: has no unit, and cells that are {usual:.3g} from their nearest "
                f"neighbours are unlikely to be in µm; for pixels {remedy}"
            )
        note += f", which puts neighbours {usual:.3g} µm apart"
    notes.append(f"{note}. If they are pixels, set target.pixel_size.")
    return 1.0


def _stated_unit(export: LargeTable, column: int) -> tuple[str | None, str]:
    """The unit, and how the table tells it."""
    name, unit = name_and_unit(export.headings[column])
    if unit:
        return unit, f"a heading is {export.headings[column]!r}"
    if name.startswith("cell") and name.endswith("position"):  # inForm states it for cells' sizes
        for heading in export.headings:
            size, unit = name_and_unit(heading)
            if unit in (PIXELS, "um") and size.endswith(("area", "axis", "edge")):
                return unit, f"a heading is {heading!r}"
    names = list(map(words_of, export.headings))
    if {"type", "slice", "value"} <= set(names):
        return PIXELS, "Cell Counter writes them"
    if "area" in names:  # ImageJ counts pixels unless the image has a scale
        areas = set(export.first_values(names.index("area")))
        if len(areas) >= _ENOUGH and all(map(str.isdecimal, areas)):
            return PIXELS, "every area is a whole number"
    return None, ""


def _gaps(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """From each distinct place to the nearest other, in the middle of a large sample."""
    if len(points) > _PLENTY:
        distances = np.abs(points - np.median(points, axis=0)).max(axis=1)
        points = points[np.argpartition(distances, _PLENTY)[:_PLENTY]]
    places = np.unique(points, axis=0)
    return KDTree(places).query(places, k=2)[0][:, 1]
