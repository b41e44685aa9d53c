"""The cells of a table that has a row for each."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.models.tumour.cells import CELL_TYPES, Cells, CellType
from mechanobio.models.tumour.target.columns import ColumnRoles, has_coordinates, words_of
from mechanobio.models.tumour.target.export import LargeTable, joined, renamed
from mechanobio.models.tumour.target.phenotypes import (
    assigned_types,
    conventional_types,
    listing,
    markers,
)
from mechanobio.models.tumour.target.scale import micrometres_in_unit
from mechanobio.models.tumour.target.settings import Target

_MOST_PHENOTYPES = 5000
_WIDEST = 1e6  # µm
_SUMMARIES = ("Mean", "SD", "Min", "Max")  # the labels of the rows that ImageJ's Summarize adds
_OUTLINE_NAME = re.compile(r":\d{4,}(-\d+){1,2}")
_TITLE = re.compile(r"([^:]*\.\w{2,6})(?::(.*))?")
_BLANK = "(blank)"


def cells_in_table(
    path: Path, target: Target, wanted: Sequence[CellType], with_pdl1: bool, notes: list[str]
) -> Cells:
    export = LargeTable(path, partial(has_coordinates, target=target))
    layout = ColumnRoles.of(export, target, with_pdl1)
    rows = _rows_of_cells(export, layout, notes)
    phenotypes, titles = _phenotypes(rows, layout, target)
    fields = {export.headings[column]: rows[column] for column in layout.fields}
    if titles is not None and not target.field_column:
        fields["Label"] = titles
    chosen = _in_one_field(fields, phenotypes, target)
    if _unclassified(rows, layout, phenotypes) and len(wanted) > 1 and not target.cell_type:
        raise ValueError(
            f"column {export.headings[layout.phenotypes[0]]}: is empty; classify the cells, or "
            "set target.cell_type if all are of one type"
        )
    types = _types(phenotypes, chosen, target, wanted, notes)
    rows, types = rows[chosen], types[chosen]

    points = rows[[layout.x, layout.y]].to_numpy()
    said: list[str] = []
    points = points * [
        micrometres_in_unit(export, column, points, target, said) for column in (layout.x, layout.y)
    ]
    notes += dict.fromkeys(said)
    if (width := np.ptp(points, axis=0).max()) > _WIDEST:
        raise ValueError(
            f"the cells span {width / 1e6:.3g} m; check the coordinates and their unit"
        )

    pdl1, living = np.zeros(len(rows)), types == CELL_TYPES.index("tumour")
    if with_pdl1 and living.any():
        if layout.pdl1 is None:
            pdl1[living] = _pdl1_status(phenotypes[chosen][living], notes)
        else:
            levels = export.numbers(rows[living], layout.pdl1)
            pdl1[living] = _pdl1_levels(levels, export.headings[layout.pdl1], notes)
    known = types >= 0
    return Cells(points[known], types[known], pdl1[known])


def _rows_of_cells(export: LargeTable, layout: ColumnRoles, notes: list[str]) -> pd.DataFrame:
    """With coordinates that are numbers."""
    axes = [layout.x, layout.y]
    numbers = [column for column in (*axes, layout.pdl1) if column is not None]
    label = [] if layout.label is None else [layout.label]
    words = [*layout.phenotypes, *layout.markers, *layout.fields, *label]
    if both := set(numbers) & set(words):
        raise ValueError(f"column {export.headings[both.pop()]}: cannot have two meanings")
    rows = export.read(numbers, words)
    if layout.label is not None and set(_SUMMARIES) <= set(rows[layout.label].cat.categories):
        rows = rows[~rows[layout.label].isin(_SUMMARIES)].copy()
        notes.append("ImageJ's summary rows are left out.")
    for column in axes:
        rows[column] = export.numbers(rows, column)
    placed = rows[axes].notna().all(axis=1)
    if not placed.any():
        raise ValueError(f"no row has both {' and '.join(export.headings[at] for at in axes)}")
    unplaced = rows[~placed]
    if count := (unplaced.notna() & (unplaced != "")).any(axis=1).sum():
        notes.append(f"Left out for lack of coordinates: {count:,} of the rows.")
    return rows[placed]


def _phenotypes(
    rows: pd.DataFrame, layout: ColumnRoles, target: Target
) -> tuple[pd.Series, pd.Series | None]:
    """Each row's phenotype, which can be blank, and the title of its image, if ImageJ gave it."""
    options = [renamed(rows[column], _without_decimals) for column in layout.phenotypes]
    if layout.markers:
        parts = [renamed(rows[column], _without_other) for column in layout.markers]
        options.insert(0, renamed(joined(parts, ": "), lambda name: name or "other"))
    titles = None
    if layout.label is not None and not _numbers_rows(rows[layout.label]):
        labels = renamed(rows[layout.label], partial(_OUTLINE_NAME.sub, ""))
        titles = renamed(labels, lambda label: _title_and_rest(label)[0])
        if not target.phenotype_column:
            options.append(renamed(labels, lambda label: _title_and_rest(label)[1]))
            if _titles_are_types(titles, target) and all(part.nunique() == 1 for part in options):
                return titles, None

    def tells_types(option: pd.Series) -> bool:
        names = list(option.cat.categories)
        if len(names) > 1 or target.phenotype_column or target.phenotypes:
            return any(names)
        # One name for all says nothing if it is a number or an image's title.
        is_label = titles is not None and option is options[-1]
        return any(conventional_types(names) if is_label else map(str.isalpha, names[0]))

    blank = pd.Series(pd.Categorical.from_codes(np.zeros(len(rows), int), [""]), rows.index)
    return next(filter(tells_types, options), blank), titles


def _unclassified(rows: pd.DataFrame, layout: ColumnRoles, phenotypes: pd.Series) -> bool:
    columns = [phenotypes, *(rows[column] for column in layout.phenotypes)]
    return bool(layout.phenotypes) and all((column == "").all() for column in columns)


def _without_decimals(name: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", name)


def _without_other(name: str) -> str:
    return "" if name.casefold() in ("other", "others") else name


def _numbers_rows(labels: pd.Series) -> bool:
    """Other programs than ImageJ call a cell's own number its label."""
    names = labels.cat.categories
    return len(names) > len(labels) / 2 and all(map(str.isdecimal, names[:100]))


def _title_and_rest(label: str) -> tuple[str, str]:
    match = _TITLE.fullmatch(label)
    return (match[1], match[2] or "") if match else ("", label)


def _titles_are_types(titles: pd.Series, target: Target) -> bool:
    """As when the channels of one image were split, and measured one after another."""
    names = list(titles.cat.categories)
    if target.phenotypes:
        return bool(set(names) & set(target.phenotypes))
    types = conventional_types(names[:_MOST_PHENOTYPES])
    return all(types) and len(set(types)) == len(names)


def _in_one_field(
    columns: dict[str, pd.Series], phenotypes: pd.Series, target: Target
) -> NDArray[np.bool_]:
    everything = np.ones(len(phenotypes), bool)
    if target.field == "all":
        return everything
    telling: dict[str, pd.Series] = {}
    count = 1
    for heading, column in columns.items():
        if words_of(heading) == "slice" and _refines(phenotypes, column):
            continue  # a stack's slices can be its channels
        if (finer := joined([*telling.values(), column], "/").nunique()) > count:
            telling[heading], count = column, finer
    if not telling:
        if target.field and not any((column == target.field).any() for column in columns.values()):
            raise ValueError(f"target.field: the table has one field, and not {target.field!r}")
        return everything
    fields = joined(list(telling.values()), "/")
    if not (chosen := (fields == target.field).to_numpy()).any():
        wrong = f", and none is {target.field!r}" if target.field else ""
        raise ValueError(
            f"column {'/'.join(telling)}: has {count:,} images or fields{wrong}; set target.field "
            f'to one of {listing(fields.unique())}, or to "all" if they share their coordinates'
        )
    return chosen


def _refines(words: pd.Series, others: pd.Series) -> bool:
    return bool(joined([words, others], "/").nunique() == words.nunique())


def _types(
    phenotypes: pd.Series,
    chosen: NDArray[np.bool_],
    target: Target,
    wanted: Sequence[CellType],
    notes: list[str],
) -> NDArray[np.int8]:
    """Of every row, with -1 for a cell that is ignored."""
    names = [name or _BLANK for name in phenotypes.cat.categories]
    codes = phenotypes.cat.codes.to_numpy()
    counts = np.bincount(codes[chosen], minlength=len(names))
    kinds: Sequence[str | None]
    if target.cell_type or (names == [_BLANK] and not target.phenotypes):
        kinds = [target.cell_type or wanted[0]] * len(names)
        reason = (
            "" if target.cell_type else ", as no column gives phenotypes (see target.cell_type)"
        )
        notes.append(f"All {counts.sum():,} cells are taken as {kinds[0]}{reason}.")
    elif len(names) > _MOST_PHENOTYPES:
        raise ValueError(
            f"has more than {_MOST_PHENOTYPES:,} phenotypes ({listing(names)}); "
            "set target.phenotype_column or target.cell_type"
        )
    else:
        kinds = assigned_types(names, target.phenotypes)
        for kind in (*CELL_TYPES, None):
            if tally := _tally(names, counts * [other == kind for other in kinds]):
                notes.append(f"{f'As {kind}' if kind else 'Ignored'}: {tally}.")
    if not any(count and kind in wanted for count, kind in zip(counts, kinds, strict=True)):
        raise ValueError(
            f"no cell is {' or '.join(wanted)}; its phenotypes are {_tally(names, counts)}. Say "
            f"which are which in target.phenotypes, or set target.cell_type for all"
        )
    return np.array([CELL_TYPES.index(kind) if kind else -1 for kind in kinds], np.int8)[codes]


def _tally(names: list[str], counts: NDArray[np.intp]) -> str:
    commonest = sorted(zip(-counts, names, strict=True))
    return listing(f"{name} ({-count:,})" for count, name in commonest if count)


def _pdl1_levels(
    levels: NDArray[np.float64], heading: str, notes: list[str]
) -> NDArray[np.float64]:
    missing = np.isnan(levels)
    if missing.all():
        notes.append(f"Column {heading} has no value for a tumour cell, so PD-L1 is empty.")
        return np.zeros(len(levels))
    notes.append(f"PD-L1 is column {heading}.")
    if missing.any():
        notes.append(f"Tumour cells without a PD-L1 value ({missing.sum():,}) get the median.")
    if negative := (levels < 0).sum():
        notes.append(f"Negative PD-L1 values ({negative:,}) count as 0.")
    return np.where(missing, np.nanmedian(levels), levels).clip(min=0)


def _pdl1_status(phenotypes: pd.Series, notes: list[str]) -> NDArray[np.bool_]:
    names = phenotypes.cat.categories[:_MOST_PHENOTYPES]
    positive = phenotypes.isin([name for name in names if "pdl1" in markers(name)[0]]).to_numpy()
    notes.append(
        "PD-L1 is 1 where the phenotype is PD-L1+, and else 0."
        if positive.any()
        else "No column gives PD-L1, so that channel is empty (see target.pdl1_column)."
    )
    return positive
