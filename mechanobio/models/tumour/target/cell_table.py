"""The cells of a table that has a row for each."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mechanobio.core.arrays import Array
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.spreadsheets.files import TableFile
from mechanobio.core.text import listing
from mechanobio.core.units import Unit
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target import columns
from mechanobio.models.tumour.target.classes import (
    cell_types,
    joined,
    phenotype_columns,
    phenotypes_in,
)
from mechanobio.models.tumour.target.phenotypes import markers
from mechanobio.models.tumour.target.questions import UNKNOWN, Questions
from mechanobio.models.tumour.target.settings import Target

MOST_CELLS = 10_000_000
LARGEST_FILE = 16 * 2**30  # bytes
_FIRST_ROWS = 2000
_WIDEST = 1e6  # µm
_QUPATH = ("Cell", "Detection", "Tile", "Annotation", "TMA core", "Root")


def cells_in_table(
    path: Path, target: Target, wanted: Sequence[CellType], with_pdl1: bool
) -> tuple[Cells, str]:
    def is_header(row: list[str]) -> int:
        given = {columns.words_of(name) for name in (target.x_column, target.y_column) if name}
        found = all(columns.coordinates(row, axis) for axis in "xy")
        return found or bool(given & set(map(columns.words_of, row)))

    file, questions = TableFile(path, is_header, LARGEST_FILE), Questions()
    headings = file.headings
    axes = [columns.of_axis(headings, a, getattr(target, f"{a}_column"), questions) for a in "xy"]
    questions.settle()
    top = Spreadsheet.of_file(str(path), file, file.cells(rows=_FIRST_ROWS))
    depths = columns.coordinates(headings, "z")[:1]
    kinds = columns.matching(headings, "object type")
    levels = _pdl1_column(headings, target, questions) if with_pdl1 else []
    phenotyping = phenotype_columns(top, target, questions)
    labels = columns.matching(headings, "label")
    fields = [
        at for at in columns.matching(headings, columns.FIELDS) + labels if at not in phenotyping
    ]
    if target.field_column:
        fields = [columns.named(headings, target.field_column, "field_column")]
    words = {*phenotyping, *fields, *kinds, *labels}
    cells = file.cells({*axes[0], *axes[1], *depths, *levels} - words, words, MOST_CELLS + 1)
    if len(cells) > MOST_CELLS:
        raise ValueError(f"may have at most {MOST_CELLS:,} rows")

    sheet = Spreadsheet.of_file(str(path), file, cells).without_summaries(labels)
    for column in kinds:  # QuPath's tiles and annotations have centroids too
        objects = sheet.words_at(column)
        kept = "Cell" if (objects == "Cell").any() else "Detection"
        sheet = sheet.without(
            (objects != kept) & objects.isin(_QUPATH), "objects that are not cells"
        )
    sheet = sheet.without(np.isnan(_places(sheet, axes)).any(axis=1), "rows with no coordinates")
    names = phenotypes_in(sheet, phenotyping)
    sheet = _one_field(sheet, fields, target, questions)
    scales = [_micrometres_in_unit(headings, axis[0], target, questions) for axis in axes]
    for column in depths:
        sheet = _one_slab(sheet, column, target, questions, scales[0])
    names = names.loc[sheet.cells.index]
    types, tally = cell_types(names, target, wanted, top, questions)
    questions.settle()

    points = _places(sheet, axes) * scales
    if (width := np.ptp(points, axis=0).max()) > _WIDEST:
        raise ValueError(f"the cells span {width / 1e6:.3g} m; check the coordinates' unit")
    pdl1, living = np.zeros(len(types)), types == CELL_TYPES.index("tumour")
    if levels:
        pdl1[living] = _filled(sheet.numbers_at(levels[0], headings[levels[0]])[living], tally)
    elif with_pdl1:
        positive = [name for name in names.cat.categories if "pdl1" in markers(name)[0]]
        pdl1[living] = names.isin(positive)[living]
    note = sheet.report("; ".join([*tally, f"a unit of length is {scales[0]:g} um"]))
    return Cells(points[types >= 0], types[types >= 0], pdl1[types >= 0]), note


def _places(sheet: Spreadsheet, axes: list[list[int]]) -> Array:
    sides = ([sheet.numbers_at(at, sheet.headings[at]) for at in axis] for axis in axes)
    return np.column_stack([np.mean(each, axis=0) for each in sides])


def _micrometres_in_unit(
    headings: list[str], column: int, target: Target, questions: Questions
) -> float:
    if target.length_unit:
        return 1000 * target.length_unit
    if (unit := columns.stated_unit(headings, column)) not in (None, columns.PIXELS):
        return Unit("um").convert(f"1 {unit}")
    if not target.pixel_size and "pixel_size" not in questions.keys:
        lengths = 'have no unit: give a pixel\'s size, or for lengths a length_unit such as "um"'
        questions.ask(f"the coordinates {'are pixels' if unit else lengths}", pixel_size="? um")
    return target.pixel_size or np.nan


def _one_slab(
    sheet: Spreadsheet, column: int, target: Target, questions: Questions, scale: float
) -> Spreadsheet:
    if np.isnan(z := sheet.numbers_at(column, sheet.headings[column])).all():
        return sheet
    if (unit := columns.stated_unit(sheet.headings, column)) not in (None, columns.PIXELS):
        scale = Unit("um").convert(f"1 {unit}")
    if target.depth:
        low, high = sorted(target.depth)
        return sheet.without(~((low <= z * scale) & (z * scale <= high)), "cells at other depths")
    if np.nanmin(z) < np.nanmax(z):
        span = f"from {np.nanmin(z):g} to {np.nanmax(z):g} in {sheet.headings[column]}"
        questions.ask(f"the cells lie {span}, and the model is one layer", depth=["? um", "? um"])
    return sheet


def _one_field(
    sheet: Spreadsheet, fields: list[int], target: Target, questions: Questions
) -> Spreadsheet:
    """A field is named by the columns that each tell more of them apart."""
    if target.field == "all":
        return sheet
    names = pd.Series("", sheet.cells.index, "category")
    for column in fields:
        words = sheet.words_at(column)
        if sheet.headings[column].lower() == "label" and not target.field_column:
            words = words.str.extract(r"^([^:]*\.[A-Za-z]\w+)")[0].fillna("")  # ImageJ's title
        finer = joined([names, words], "/")
        if finer.nunique() > names.nunique() or (finer == target.field).all():
            names = finer
    if (names == target.field).any():
        return sheet.without(names != target.field, "other fields")
    if target.field or names.nunique() > 1:
        options = listing(filter(None, names.cat.categories)) or "not named"
        questions.ask(f'its images or fields are {options}; "all" joins them', field=UNKNOWN)
    return sheet


def _pdl1_column(headings: list[str], target: Target, questions: Questions) -> list[int]:
    if target.pdl1_column:
        return [columns.named(headings, target.pdl1_column, "pdl1_column")]
    found = columns.matching(headings, columns.PDL1)
    found = [at for at in found if at in columns.matching(headings, columns.WHOLE_CELL)] or found
    if len(found) > 1:
        questions.ask(
            f"PD-L1 could be {listing(headings[at] for at in found)}", pdl1_column=UNKNOWN
        )
    return found[:1]


def _filled(levels: Array, tally: list[str]) -> Array:
    if (missing := np.isnan(levels)).any():
        tally.append(f"the median PD-L1 for {missing.sum():,} that have none")
    return np.where(missing, 0 if missing.all() else np.nanmedian(levels), levels).clip(min=0)
