"""The cells of a table that has a row for each."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.spreadsheets.files import TableFile
from mechanobio.core.text import listing
from mechanobio.core.units import Unit
from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target import columns
from mechanobio.models.tumour.target.phenotypes import assigned_types, conventional_types, markers
from mechanobio.models.tumour.target.questions import UNKNOWN, Questions
from mechanobio.models.tumour.target.settings import Target

MOST_CELLS = 10_000_000
LARGEST_FILE = 16 * 2**30  # bytes
_MOST_PHENOTYPES, _FIRST_ROWS = 500, 2000
_WIDEST = 1e6  # µm
_QUPATH = ("Cell", "Detection", "Tile", "Annotation", "TMA core", "Root")
_SIGNS = {"1": "+", "1.0": "+", "true": "+", "0": "-", "0.0": "-", "false": "-"}


def cells_in_table(
    path: Path, target: Target, wanted: Sequence[CellType], with_pdl1: bool
) -> tuple[Cells, str]:
    def is_header(row: list[str]) -> int:
        given = {columns.words_of(name) for name in (target.x_column, target.y_column) if name}
        found = all(columns.coordinates(row, axis) for axis in "xy")
        return found or bool(given & set(map(columns.words_of, row)))

    file, open_ = TableFile(path, is_header, LARGEST_FILE), Questions()
    headings = file.headings
    axes = [columns.of_axis(headings, a, getattr(target, f"{a}_column"), open_) for a in "xy"]
    open_.settle()
    top = Spreadsheet.of_file(str(path), file, file.cells(rows=_FIRST_ROWS))
    depths, kinds = (
        columns.coordinates(headings, "z")[:1],
        columns.matching(headings, "object type"),
    )
    levels = _pdl1_column(headings, target, open_) if with_pdl1 else []
    phenotyping = _phenotype_columns(top, target, open_)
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

    sheet = Spreadsheet.of_file(str(path), file, cells)
    for column in labels:
        sheet = sheet.without_summaries(column)
    for column in kinds:  # QuPath's tiles and annotations have centroids too
        objects = sheet.words_at(column)
        kept = "Cell" if (objects == "Cell").any() else "Detection"
        sheet = sheet.without(
            (objects != kept) & objects.isin(_QUPATH), "objects that are not cells"
        )
    sheet = sheet.without(np.isnan(_places(sheet, axes)).any(axis=1), "rows with no coordinates")
    names = _phenotypes(sheet, phenotyping)
    sheet = _one_field(sheet, fields, target, open_)
    scales = [_micrometres_in_unit(headings, axis[0], target, open_) for axis in axes]
    for column in depths:
        sheet = _one_slab(sheet, column, target, open_, scales[0])
    names = names.loc[sheet.cells.index]
    types, tally = _types(names, target, wanted, top, open_)
    open_.settle()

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
    headings: list[str], column: int, target: Target, open_: Questions
) -> float:
    if target.length_unit:
        return 1000 * target.length_unit
    if (unit := columns.stated_unit(headings, column)) not in (None, columns.PIXELS):
        return Unit("um").convert(f"1 {unit}")
    if not target.pixel_size and "pixel_size" not in open_.keys:
        lengths = 'have no unit: give a pixel\'s size, or for lengths a length_unit such as "um"'
        open_.ask(f"the coordinates {'are pixels' if unit else lengths}", pixel_size="? um")
    return target.pixel_size or np.nan


def _one_slab(
    sheet: Spreadsheet, column: int, target: Target, open_: Questions, scale: float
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
        open_.ask(f"the cells lie {span}, and the model is one layer", depth=["? um", "? um"])
    return sheet


def _one_field(
    sheet: Spreadsheet, fields: list[int], target: Target, open_: Questions
) -> Spreadsheet:
    telling: dict[str, pd.Series] = {}
    for column in fields if target.field != "all" else []:
        names = sheet.words_at(column)
        if sheet.headings[column].lower() == "label" and not target.field_column:
            names = names.str.extract(r"^([^:]*\.[A-Za-z]\w+)")[0].fillna("")  # ImageJ's title
        if len(pd.DataFrame({**telling, "": names}).drop_duplicates()) > max(
            len(pd.DataFrame(telling).drop_duplicates()), 1
        ) or (not telling and (names == target.field).all()):
            telling[sheet.headings[column]] = names
    names = _joined(list(telling.values()), "/") if telling else pd.Series([], dtype="category")
    if (names == target.field).any():
        return sheet.without(names != target.field, "other fields")
    if telling or target.field not in (None, "all"):
        options = f'{listing(names.cat.categories)}; "all" joins them' if telling else "not named"
        open_.ask(f"its images or fields are {options}", field=UNKNOWN)
    return sheet


def _joined(columns: list[pd.Series], separator: str) -> pd.Series:
    """Each row's words, as categories."""
    table = pd.concat(columns, axis=1, ignore_index=True)
    groups = table.groupby(list(table), observed=True, sort=False)
    names = [separator.join(filter(None, row)) for row in groups.head(1).to_numpy()]
    return groups.ngroup().map(dict(enumerate(names))).astype("category")


def _phenotype_columns(top: Spreadsheet, target: Target, open_: Questions) -> list[int]:
    """One of classes, or one for each marker."""
    if target.cell_type or target.phenotype_column:
        given = target.phenotype_column or ()
        return [columns.named(top.headings, name, "phenotype_column") for name in given]
    signed = [
        at
        for at, heading in enumerate(top.headings)
        if re.fullmatch(columns.MARKERS, columns.words_of(heading))
        or (UNKNOWN not in (meant := markers(heading)[0]) and meant and _is_signed(top, at))
    ]
    telling = conventional_types([_marker(top.headings[at]) for at in signed])
    options = [[at] for at in columns.matching(top.headings, columns.PHENOTYPES)]
    options = [each for each in options if top.cells[each[0]].nunique() > 1] or options[:1]
    options += [signed] * any(kind in CELL_TYPES for kind in telling)
    if len(options) > 1:
        listed = " or from ".join(listing(top.headings[at] for at in each) for each in options)
        open_.ask(f"phenotypes could come from {listed}", phenotype_column=[UNKNOWN])
    return options[0] if len(options) == 1 else []


def _is_signed(sheet: Spreadsheet, column: int) -> bool:
    return {word.strip().lower() for word in sheet.cells[column].dropna().unique()} <= {*_SIGNS}


def _marker(heading: str) -> str:
    return re.sub(r"(?i)^phenotype\W*|\W*positive classification$|\+$", "", heading)


def _phenotypes(sheet: Spreadsheet, phenotyping: list[int]) -> pd.Series:
    """A column of 0 and 1 for the marker CD8 gives "CD8-" and "CD8+"."""
    parts = [pd.Series("", sheet.cells.index, "category")]
    for column in phenotyping:
        marker, words = _marker(sheet.headings[column]), sheet.words_at(column)
        named = {word: re.sub(r":\d{4,}(-\d+)+$", "", word) for word in words.cat.categories}
        if not re.fullmatch(columns.PHENOTYPES, columns.words_of(marker)):
            signs = _SIGNS | ({"other": "-"} if len(phenotyping) > 1 else {})
            named |= {w: marker + signs[w.lower()] for w in named if w.lower() in signs}
        parts.append(words.map(named).astype("category"))
    return _joined(parts, ": ")


def _types(
    phenotypes: pd.Series, target: Target, wanted: Sequence[str], top: Spreadsheet, open_: Questions
) -> tuple[NDArray[np.int8], list[str]]:
    """Of every row, with -1 for a cell that is ignored, and their counts in words."""
    names, codes = (
        [name or "unclassified" for name in phenotypes.cat.categories],
        phenotypes.cat.codes,
    )
    if len(names) > _MOST_PHENOTYPES:
        raise ValueError(f"has over {_MOST_PHENOTYPES} phenotypes, such as {listing(names)}")
    kinds = assigned_types(names, target.phenotypes)
    is_one_class = len(names) == 1 and (names[0] == "unclassified" or names[0].isdecimal())
    if target.cell_type or (is_one_class and not target.phenotypes):
        names, kinds = ["all"], [target.cell_type or wanted[0]]
        others = [h for at, h in enumerate(top.headings) if _has_classes(top.cells[at])]
        if (
            not target.cell_type
            and (others or len(wanted) > 1)
            and "phenotype_column" not in open_.keys
        ):
            instead = f", or name a phenotype_column from {listing(others)}" * bool(others)
            open_.ask(
                f"no column gives phenotypes: give the type of all{instead}", cell_type=UNKNOWN
            )
    elif UNKNOWN in kinds or not {*kinds} & {*wanted}:
        cause = "some phenotypes are unclear" if UNKNOWN in kinds else f"no cell is {wanted[0]}"
        choices = f'each is {", ".join(CELL_TYPES)} or "ignore"'
        open_.ask(f"{cause}; {choices}", phenotypes=dict(zip(names, kinds, strict=True)))
    counts = sorted(zip(-np.bincount(codes, minlength=len(names)), names, kinds, strict=True))
    tally = [
        listing((f"{name} ({-n:,})" for n, name, its in counts if n and its == kind), f"as {kind},")
        for kind in (*CELL_TYPES, "ignore")
    ]
    indices = np.array([CELL_TYPES.index(k) if k in CELL_TYPES else -1 for k in kinds], np.int8)
    return indices[codes], [each.replace("as ignore,", "ignoring") for each in tally if each]


def _has_classes(cells: pd.Series) -> bool:
    return 1 < cells.nunique() <= len(cells) / 2 and cells.nunique() <= 20


def _pdl1_column(headings: list[str], target: Target, open_: Questions) -> list[int]:
    if target.pdl1_column:
        return [columns.named(headings, target.pdl1_column, "pdl1_column")]
    found = columns.matching(headings, columns.PDL1)
    found = [at for at in found if at in columns.matching(headings, columns.WHOLE_CELL)] or found
    if len(found) > 1:
        open_.ask(f"PD-L1 could be {listing(headings[at] for at in found)}", pdl1_column=UNKNOWN)
    return found[:1]


def _filled(levels: Array, tally: list[str]) -> Array:
    if (missing := np.isnan(levels)).any():
        tally.append(f"the median PD-L1 for {missing.sum():,} that have none")
    return np.where(missing, 0 if missing.all() else np.nanmedian(levels), levels).clip(min=0)
