"""The phenotype and the type of each row of a cell table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.text import listing
from mechanobio.models.tumour.cells import CELL_TYPES
from mechanobio.models.tumour.target import columns
from mechanobio.models.tumour.target.phenotypes import assigned_types, conventional_types, markers
from mechanobio.models.tumour.target.questions import UNKNOWN, Questions
from mechanobio.models.tumour.target.settings import Target

_MOST_PHENOTYPES = 500
_SIGNS = dict.fromkeys(["1", "1.0", "true", "yes", "pos", "positive"], "+")
_SIGNS |= dict.fromkeys(["0", "0.0", "false", "no", "neg", "negative"], "-")


def joined(columns: list[pd.Series], separator: str) -> pd.Series:
    """Each row's words, as categories."""
    table = pd.concat(columns, axis=1, ignore_index=True)
    groups = table.groupby(list(table), observed=True, sort=False)
    names = [separator.join(filter(None, row)) for row in groups.head(1).to_numpy()]
    return groups.ngroup().map(dict(enumerate(names))).astype("category")


def phenotype_columns(top: Spreadsheet, target: Target, questions: Questions) -> list[int]:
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
    signed = [at for at in signed if at not in columns.matching(top.headings, columns.FIELDS)]
    telling = conventional_types([_marker(top.headings[at]) for at in signed])
    options = [[at] for at in columns.matching(top.headings, columns.PHENOTYPES)]
    options = [each for each in options if top.cells[each[0]].nunique() > 1] or options[:1]
    options += [signed] * any(kind in CELL_TYPES for kind in telling)
    if len(options) > 1:
        listed = " or from ".join(listing(top.headings[at] for at in each) for each in options)
        questions.ask(f"phenotypes could come from {listed}", phenotype_column=[UNKNOWN])
    return options[0] if len(options) == 1 else []


def _is_signed(sheet: Spreadsheet, column: int) -> bool:
    return {word.strip().lower() for word in sheet.cells[column].dropna().unique()} <= {*_SIGNS}


def _marker(heading: str) -> str:
    return re.sub(r"(?i)^phenotype\W*|\s*positive classification$|\+$", "", heading)


def phenotypes_in(sheet: Spreadsheet, phenotyping: list[int]) -> pd.Series:
    """A column of 0 and 1 for the marker CD8 gives "CD8-" and "CD8+"."""
    parts = [pd.Series("", sheet.cells.index, "category")]
    for column in phenotyping:
        marker, words = _marker(sheet.headings[column]), sheet.words_at(column)
        named = {word: re.sub(r":\d{4,}(-\d+)+$", "", word) for word in words.cat.categories}
        if not re.fullmatch(columns.PHENOTYPES, columns.words_of(marker)):
            signs = _SIGNS | ({"other": "-"} if len(phenotyping) > 1 else {})
            named |= {w: marker + signs[w.lower()] for w in named if w.lower() in signs}
        parts.append(words.map(named).astype("category"))
    return joined(parts, ": ")


def cell_types(
    phenotypes: pd.Series,
    target: Target,
    wanted: Sequence[str],
    top: Spreadsheet,
    questions: Questions,
) -> tuple[NDArray[np.int8], list[str]]:
    """Of every row, with -1 for a cell that is ignored, and their counts in words."""
    names = [name or "unclassified" for name in phenotypes.cat.categories]
    codes = phenotypes.cat.codes
    if len(names) > _MOST_PHENOTYPES:
        raise ValueError(f"has over {_MOST_PHENOTYPES} phenotypes, such as {listing(names)}")
    kinds = assigned_types(names, target.phenotypes)
    is_one_class = len(names) == 1 and (names[0] == "unclassified" or names[0].isdecimal())
    if target.cell_type or (is_one_class and not target.phenotypes):
        names, kinds = ["all"], [target.cell_type or wanted[0]]
        others = [h for at, h in enumerate(top.headings) if _has_classes(top.cells[at])]
        if target.cell_type or "phenotype_column" in questions.keys:
            pass
        elif others:
            cause = f"name the phenotypes' columns from {listing(others)}, or give one cell_type"
            questions.ask(cause, phenotype_column=[UNKNOWN])
        elif len(wanted) > 1:
            questions.ask("no column gives phenotypes, so give the type of all", cell_type=UNKNOWN)
    elif UNKNOWN in kinds or not {*kinds} & {*wanted}:
        cause = "some phenotypes are unclear" if UNKNOWN in kinds else f"no cell is {wanted[0]}"
        choices = f'each is {", ".join(CELL_TYPES)} or "ignore"'
        questions.ask(f"{cause}; {choices}", phenotypes=dict(zip(names, kinds, strict=True)))
    counts = sorted(zip(-np.bincount(codes, minlength=len(names)), names, kinds, strict=True))
    tally = [
        listing((f"{name} ({-n:,})" for n, name, its in counts if n and its == kind), f"as {kind},")
        for kind in (*CELL_TYPES, "ignore")
    ]
    indices = np.array([CELL_TYPES.index(k) if k in CELL_TYPES else -1 for k in kinds], np.int8)
    return indices[codes], [each.replace("as ignore,", "ignoring") for each in tally if each]


def _has_classes(cells: pd.Series) -> bool:
    return 1 < cells.nunique() <= len(cells) / 2 and cells.nunique() <= 20
