"""Groups from the arrays of cell data that most formats have in their place."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.text import listing
from mechanobio.geometry.formats.contents import Contents, Tags, joined, rows_by_value

MOST_VALUES = 10_000
"""An array with more numbers the cells, and does not group them."""

_BOOKKEEPING = re.compile(
    r"vtk.*|gmsh:(?!physical).*|.*(global|original|pedigree|object|source).*(id|side)s?", re.I
)
_UNTAGGED = 2**31 - 1  # legacy FEniCS writes 2⁶⁴ - 1, which VTK clips


def with_groups(contents: Contents, field_data: Mapping[str, Any]) -> Contents:
    """Field data of `[number, dimension]` give names. Of several arrays, each is "array=value"."""
    names = {(v[1], v[0]): name for name, v in field_data.items() if np.shape(v) == (2,)}
    dimensions, groups = contents.dimensions, defaultdict(list)
    tagging = [tags for tags in contents.tags if _are_labels(tags.array, tags.values)]
    used = set()
    for dimension in dict.fromkeys(block.kind.dimension for block in contents.blocks):
        here = [(tags, dimensions[tags.elements] == dimension) for tags in tagging]
        arrays = [Tags(t.array, t.elements[rows], t.values[rows]) for t, rows in here if rows.any()]
        # Whole numbers that are stored as floats may be a field, so they are the last resort.
        arrays = [tags for tags in arrays if tags.values.dtype.kind != "f"] or arrays
        compete = len({tags.array for tags in arrays}) > 1
        used |= {tags.array for tags in arrays}
        for array, elements, values in arrays:
            sets = _merged_sets(array, tagging)
            for value, rows in _rows_by_tag(array, values, bool(sets)).items():
                name = value if isinstance(value, str) else names.get((dimension, value))
                if name and (not compete or name is value):
                    called = [name]
                else:
                    called = [str(value), *filter(None, [sets[value] if sets else name])]
                    called = [f"{array}={each}" if compete else each for each in called]
                for each in called:
                    groups[each].append(elements[rows])
    contents.left.append(
        listing({t.array: 0 for t in contents.tags if t.array not in used}, "arrays")
    )
    contents.groups |= {name: joined(members) for name, members in groups.items()}
    contents.tags = []
    return contents


def _are_labels(array: str, values: NDArray[Any]) -> bool:
    if values.ndim != 1 or _BOOKKEEPING.fullmatch(array):
        return False
    distinct = pd.unique(values)
    numbers_the_cells = array.lower().endswith(("id", "ids")) and len(distinct) == len(values) > 3
    if len(distinct) > MOST_VALUES or numbers_the_cells:
        return False
    return values.dtype.kind != "f" or not np.nan_to_num(distinct % 1).any()


def _rows_by_tag(array: str, values: NDArray[Any], are_sets: bool) -> dict[Any, Indices]:
    found = rows_by_value(values)
    if values.dtype.kind == "U":
        return {str(word): rows for word, rows in found.items() if word}
    none = 0 if array == "gmsh:physical" else -1 if are_sets else None
    return {int(tag): rows for tag, rows in found.items() if tag != none and tag < _UNTAGGED}


def _merged_sets(array: str, tagging: list[Tags]) -> list[str]:
    """meshio writes named sets as one array called "a-b-c" of 0, 1 and 2, with -1 for none.

    Another array may look like that by chance, so its numbers stay as names too.
    """
    sets = array.split("-")
    values = (v for tags in tagging if tags.array == array for v in pd.unique(tags.values))
    return sets if len(sets) > 1 and set(values) - {-1} == set(range(len(sets))) else []
