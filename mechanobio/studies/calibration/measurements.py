"""Rows of a table, matched to entries of a model's output."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.surrogates.arrays import Array

MOST_MEASUREMENTS = 100_000
_ABOUT_ONE, _FAR_BEYOND = 1.05, 1.25


@dataclass(frozen=True)
class Measurements:
    entries: Array
    """Flat indices into the output."""
    values: Array
    sd: Array | None

    @classmethod
    def read(
        cls, sheet: Spreadsheet, output: xr.DataArray, reach: tuple[float, float]
    ) -> "Measurements":
        """`reach` is the range of the output over the runs."""
        if len(sheet.rows) > MOST_MEASUREMENTS:
            raise InputError(f"{sheet.source}: the limit is {MOST_MEASUREMENTS:,} measurements")
        name, unit = str(output.name), unit_of(output)
        values = sheet.numbers(name, unit)
        if output.attrs.get("units") == "1" and not sheet.written_unit(name):
            _refuse_percentages(sheet, name, values, reach)
        indices = [_indices_along(sheet, output, str(dimension)) for dimension in output.dims]
        entries = (
            np.ravel_multi_index(indices, output.shape)
            if indices
            else np.zeros(values.size, dtype=int)
        )
        sd = None
        if column := next(filter(sheet.has, (f"{name} sd", "sd")), None):
            sd = sheet.numbers(column, unit, like=name)
            if (sd <= 0).any():
                raise sheet.fault(list(sheet.rows)[sd.argmin()], column, "should be positive")
        return cls(np.asarray(entries), values, sd)


def looks_like_a_percentage(value: float, reach: tuple[float, float]) -> bool:
    """Of a fraction, a value above 1 that no run comes near is a percentage without its sign."""
    largest = max(map(abs, reach))
    return largest < _ABOUT_ONE and abs(value) > max(1, _FAR_BEYOND * largest)


def _refuse_percentages(
    sheet: Spreadsheet, name: str, values: Array, reach: tuple[float, float]
) -> None:
    row = np.abs(values).argmax()
    if looks_like_a_percentage(values[row], reach):
        raise sheet.fault(
            list(sheet.rows)[row],
            name,
            f"{values[row]:g} looks like a percentage, as the runs gave {reach[0]:.3g} to "
            f"{reach[1]:.3g}; head the column '{name} (%)', or '{name} (1)' if it is not",
        )


def _indices_along(sheet: Spreadsheet, output: xr.DataArray, dimension: str) -> Array:
    """From the dimension's own column, or those of other coordinates along it, such as x and y."""
    along = {dimension: output[dimension]} | {
        str(name): each for name, each in output.coords.items() if each.dims == (dimension,)
    }
    given = [name for name in along if sheet.has(name)]
    if not given and output.sizes[dimension] > 1:
        raise InputError(
            f"{sheet.source}: needs a column {' or '.join(map(repr, along))}, "
            f"to say which {dimension} each row is of"
        )
    columns = [_comparable(sheet, name, along[name]) for name in given]
    indices, known = [], {}
    for row, line in enumerate(sheet.rows):
        key = tuple(cells[row] for cells, _, _ in columns)
        if key not in known:
            agree = np.ones(output.sizes[dimension], dtype=bool)
            for cell, (_, own, slack) in zip(key, columns, strict=True):
                agree &= own == cell if slack is None else np.abs(own - cell) <= slack
            known[key] = np.flatnonzero(agree)
        if known[key].size != 1:
            cause = (
                f"could be any of {known[key].size}"
                if known[key].size
                else "is not one that the model gives"
            )
            choices = ", ".join(map(str, along[given[0]].values[:12])) + ", ..." * (
                output.sizes[dimension] > 12
            )
            raise sheet.fault(
                line, ", ".join(given), f"this {dimension} {cause} ({given[0]}: {choices})"
            )
        indices.append(known[key][0])
    return np.array(indices)


def _comparable(
    sheet: Spreadsheet, name: str, coordinate: xr.DataArray
) -> tuple[Array, Array, float | None]:
    """The column, the coordinate, and how far apart they may be, which allows for typed digits."""
    if coordinate.dtype.kind not in "iuf":
        return (
            np.strings.lower(sheet.words(name)),
            np.strings.lower(coordinate.values.astype(str)),
            None,
        )
    gaps = np.diff(np.unique(coordinate.values))
    slack = 0.005 * (gaps.min() if gaps.size else np.abs(coordinate.values).max())
    return sheet.numbers(name, unit_of(coordinate)), coordinate.values, slack
