"""Rows of a table, matched to entries of a model's output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.spreadsheets.headings import SPECIMENS, columns_of
from mechanobio.core.text import listing
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.surrogates.arrays import Array

MOST_MEASUREMENTS = 100_000
_ABOUT_ONE, _FAR_BEYOND = 1.05, 1.25
_GROUPS = ("group", "treatment", "condition", "alloy", "material", "coating", "dose")
_A_TIME = re.compile(r"(?i)\b(day|week|hour) ?\d|\d ?(d|days?|weeks?|h)\b")
_SD = ("sd", "s d", "std", "stdev", "stddev", "st dev", "std dev", "standard deviation")
_SEM = ("sem", "s e m", "se", "stderr", "std err", "std error", "standard error")


@dataclass(frozen=True)
class Measurements:
    entries: Array
    """Flat indices into the output."""
    values: Array
    sd: Array | None
    specimens: Array
    """The name of each value's, which is empty if the table gives none."""
    note: str
    """What was taken from the table."""

    @classmethod
    def read(
        cls, sheet: Spreadsheet, output: xr.DataArray, reach: tuple[float, float]
    ) -> "Measurements":
        """`reach` is the range of the output over the runs."""
        name, unit = str(output.name), unit_of(output)
        if cause := next(_other_layouts(sheet, output), None):
            raise InputError(f"{sheet.source}: {cause}")
        labels = {each.at for key in output.coords for each in columns_of(str(key), sheet.headings)}
        sheet = sheet.without_summaries(set(sheet.cells) - labels)
        width = len(sheet.column(name, replicates=True))
        if len(sheet.cells) * width > MOST_MEASUREMENTS:
            raise InputError(f"{sheet.source}: the limit is {MOST_MEASUREMENTS:,} measurements")
        specimens = _specimens(sheet, output)
        # The standard error is the sd of a mean, and so is not that of its replicates.
        spreads = (*_SD, *_SEM) if width == 1 else _SD
        headings = [*(f"{name} {each}" for each in spreads), *spreads]
        spread = next((each for each in headings if _is_filled(sheet, each)), None)
        wide = sheet.replicates(name, unit)
        sheet = sheet.without(wide.isna().all(axis=1), f"rows with no {name}")
        sheet = _without_start(sheet, output, spread)
        wide = wide.loc[sheet.cells.index]
        rows, columns = np.nonzero(wide.notna())
        values = wide.to_numpy()[rows, columns]
        if output.attrs.get("units") == "1" and not sheet.states_unit(name):
            _refuse_percentages(sheet, name, values, rows, reach)
        indices = [_indices_along(sheet, output, str(dimension))[rows] for dimension in output.dims]
        entries = np.ravel_multi_index(indices, output.shape) if indices else 0 * rows
        sd = sheet.numbers(spread, unit, like=name) if spread else None
        if spread and sd is not None and (sd <= 0).any():
            raise sheet.fault(sd.argmin(), spread, "should be positive")
        names = np.strings.strip(
            specimens[wide.index].to_numpy(str)[rows] + " " + wide.columns.to_numpy(str)[columns]
        )
        of_specimens = f" of {len(set(names))} specimens" * (len(set(names)) > 1)
        note = sheet.report(f"{len(values):,} value{'s' * (len(values) > 1)}{of_specimens}")
        return cls(np.asarray(entries), values, None if sd is None else sd[rows], names, note)


def _is_filled(sheet: Spreadsheet, name: str) -> bool:
    return any(sheet.cells[column.at].notna().any() for column in columns_of(name, sheet.headings))


def _other_layouts(sheet: Spreadsheet, output: xr.DataArray) -> Iterator[str]:
    """Those whose meaning lies in a column that would be left out, in words."""
    name = str(output.name)
    top = " ".join(map(str, [*sheet.headings, *sheet.cells.iloc[0]]))
    if "time" in output.dims and not sheet.has("time") and len(_A_TIME.findall(top)) > 1:
        yield f"its times are across the columns; give a row to each, under time and {name}"
    for at, heading in enumerate(sheet.headings):
        cells = sheet.cells[at].dropna()
        if heading.lower() in {*_GROUPS} - {name, *output.coords} and cells.nunique() > 1:
            groups = listing(map(str, cells.unique()))
            yield f"column {heading} has {groups}; keep the rows of one of them"
        if (
            re.fullmatch(r"(?i)(.*[ _])?units?", heading)
            and cells.size
            and not all(sheet.states_unit(each) for each in (name, "time") if sheet.has(each))
        ):
            yield f"column {heading} has units; put them in the headings, as in 'time (d)'"


def _specimens(sheet: Spreadsheet, output: xr.DataArray) -> pd.Series:
    """Each row's, by its line."""
    names = [each + end for each in SPECIMENS.split() for end in ("", " id")]
    wanted = (name for name in [*names, "id"] if name not in (output.name, *output.dims))
    columns = sorted({each.at for name in wanted for each in columns_of(name, sheet.headings)})
    words = (" " + sheet.words_at(column).astype(str) for column in columns)
    return sum(words, pd.Series("", sheet.cells.index))


def _without_start(sheet: Spreadsheet, output: xr.DataArray, spread: str | None) -> Spreadsheet:
    """A row for time 0 is no measurement, unless the model gives that time and it has an sd."""
    if (
        "time" not in output.coords
        or output["time"].dtype.kind not in "iuf"
        or not sheet.has("time")
    ):
        return sheet
    start = sheet.numbers("time", unit_of(output["time"])) == 0
    if (output["time"] == 0).any():
        start &= spread is not None and ~(sheet.numbers_at(sheet.column(spread)[0].at, spread) > 0)
    return sheet.without(start, "time 0")


def looks_like_a_percentage(value: float, reach: tuple[float, float]) -> bool:
    """Of a fraction, a value above 1 that no run comes near is a percentage without its sign."""
    largest = max(map(abs, reach))
    return largest < _ABOUT_ONE and abs(value) > max(1, _FAR_BEYOND * largest)


def _refuse_percentages(
    sheet: Spreadsheet, name: str, values: Array, rows: Array, reach: tuple[float, float]
) -> None:
    """Small ones too, if the runs reach a hundredth of them but not the values as they stand."""
    row, (low, high) = np.abs(values).argmax(), reach
    small = high < _ABOUT_ONE and low <= values[row] / 100 <= _FAR_BEYOND * high < values[row]
    if small or looks_like_a_percentage(values[row], reach):
        raise sheet.fault(
            rows[row],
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
    for row in range(len(sheet.cells)):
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
                row, ", ".join(given), f"this {dimension} {cause} ({given[0]}: {choices})"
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
