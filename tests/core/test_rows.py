"""Equal rows, against Python's own tuples."""

import numpy as np
import pytest

from mechanobio.core.rows import ABSENT, distinct_rows, find_rows


@pytest.mark.parametrize("seed", range(12))
def test_rows_are_numbered_and_found_as_a_dict_would(seed):
    random = np.random.default_rng(seed)
    values = [[0, 1, 2], [-3, 0, 2**62], [0, 2**30, 2**31 - 1], [-0.0, 0.0, 1e-300]][seed % 4]
    rows, others = np.array(values)[random.integers(3, size=(2, 10 * seed, 1 + seed % 5))]
    first = {}
    for index, row in enumerate(map(tuple, rows)):
        first.setdefault(row, index)
    distinct, numbers = distinct_rows(rows)
    assert distinct.tolist() == list(first.values())
    assert (rows[distinct][numbers] == rows).all()
    assert find_rows(others, rows).tolist() == [first.get(tuple(row), ABSENT) for row in others]
