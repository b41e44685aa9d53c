"""Groups from the arrays of cell data that VTU and XDMF files have in their place."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.geometry.formats.contents import Block, joined, rows_by_value

MOST_VALUES = 10_000
"""An array with more numbers the cells, and does not group them."""

_BOOKKEEPING = re.compile(r"vtk.*|gmsh:(?!physical).*|.*(global|original).*ids?", re.IGNORECASE)


class Tags(NamedTuple):
    array: str
    elements: Indices
    values: NDArray[Any]


def groups_from(
    arrays: Iterable[Tags], blocks: list[Block], names: dict[tuple[int, int], str]
) -> dict[str, Indices]:
    """`names` are by dimension and value. Where arrays compete, a number follows its array's."""
    dimension_of = joined([np.full(len(block.labels), block.kind.dimension) for block in blocks])
    by_dimension: dict[int, list[tuple[str, dict[int, Indices]]]] = defaultdict(list)
    for array, elements, values in arrays:
        if values.dtype.kind not in "iuU" or _BOOKKEEPING.fullmatch(array):
            continue
        for dimension, rows in rows_by_value(dimension_of[elements]).items():
            if len(np.unique(values[rows])) <= MOST_VALUES:
                found = {v: elements[rows[r]] for v, r in rows_by_value(values[rows]).items()}
                by_dimension[dimension].append((array, found))

    groups = defaultdict(list)
    for dimension, tagged in by_dimension.items():
        compete = len({array for array, _ in tagged}) > 1
        for array, found in tagged:
            sets = _merged_sets(array, by_dimension)
            for value, members in found.items():
                if not str(value) or (array, value) == ("gmsh:physical", 0) or (sets and value < 0):
                    continue
                if isinstance(value, str):
                    groups[value].append(members)
                elif (dimension, value) in names and not compete:
                    groups[names[dimension, value]].append(members)
                else:
                    groups[f"{array}={value}" if compete else str(value)].append(members)
                    if name := sets[value] if sets else names.get((dimension, value)):
                        groups[f"{array}={name}" if compete else name].append(members)
    return {name: joined(members) for name, members in groups.items()}


def _merged_sets(
    array: str, by_dimension: dict[int, list[tuple[str, dict[int, Indices]]]]
) -> list[str]:
    """meshio writes named sets as one array called "a-b-c" of 0, 1 and 2, with -1 for none.

    Another array may look like that by chance, so its numbers stay as names too.
    """
    sets = array.split("-")
    values = {
        value
        for tagged in by_dimension.values()
        for name, found in tagged
        if name == array
        for value in found
    }
    return sets if len(sets) > 1 and values - {-1} == set(range(len(sets))) else []
