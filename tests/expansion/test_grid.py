import numpy as np
import pytest

from mechanobio.models.expansion.geometry.grid import graded_lines, grid_lines, halves_evenly


@pytest.mark.parametrize("seed", range(30))
def test_lines_rise_and_pass_through_every_mark(seed):
    random = np.random.default_rng(seed)
    cells, marks = random.integers(3, 30), random.uniform(0, 70, 2)
    lines = grid_lines(70, cells, marks)
    assert (lines.size, lines[0], lines[-1]) == (cells + 1, 0, 70)
    assert (np.diff(lines) > 0).all()
    assert set(marks) <= set(lines)


@pytest.mark.parametrize("edge", [27.5, 25, 0.1, 2.5, 44])
def test_centred_marks_keep_the_symmetry(edge):
    assert halves_evenly(grid_lines(100, 20, [edge, 100 - edge]))
    assert not halves_evenly(grid_lines(100, 21, [edge, 100 - edge]))


@pytest.mark.parametrize("focus", [(45, 55), (0, 7), (90, 100), (0, 100), (10, 70)])
def test_a_narrow_focus_gets_its_share_of_cells(focus):
    lines = graded_lines(100, 20, focus, np.array(focus), least=8)
    assert (np.diff(lines) > 0).all()
    assert (lines[0], lines[-1]) == (0, 100)
    inside = np.isclose(np.clip(lines, *focus), lines).sum() - 1
    assert inside == max(8, (focus[1] - focus[0]) // 5)
