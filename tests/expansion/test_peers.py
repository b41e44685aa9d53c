"""Against what other programs computed."""

import meshio
import numpy as np
import pytest

from benchmarks import felupe_fill, plain_dolfinx
from benchmarks.expansion import abaqus_errors
from benchmarks.pocket import Pocket
from tests.support import small_case


@pytest.mark.shared
def test_area_stretch_agrees_with_abaqus():
    typical, largest = abaqus_errors()
    assert typical <= 0.02
    assert largest <= 0.06


@pytest.mark.parametrize("poisson_ratio", [0.4, 0.499])
def test_the_fill_agrees_with_felupe(poisson_ratio, tmp_path):
    case = small_case(
        "pocket",
        skin__material__poisson_ratio=poisson_ratio,
        skin__growth__rate="0 / day",
        levels__coarse__cells=[10, 10, 2],
        solver__tolerance=1e-9,
    )
    pressure = float(case.run(out=tmp_path)["pressure"][0]) / 1000
    ours = meshio.read(tmp_path / "fields" / "skin-0000.vtu")
    points, theirs = felupe_fill.fill(Pocket.of(case, "coarse"), pressure, 10, mean_dilatation=True)
    our_order, their_order = (np.lexsort(nodes.round(6).T) for nodes in (ours.points, points))
    assert ours.point_data["displacement"][our_order] == pytest.approx(
        theirs[their_order], abs=1e-6
    )


def test_growth_agrees_with_the_plain_script_where_that_does_not_lock():
    case = small_case(
        "pocket",
        skin__material__poisson_ratio=0,
        levels__coarse__cells=[20, 20, 2],
        output__times=["0.5 day"],
        solver={"scheme": "backward-euler", "time_step": "0.1 day"},
    )
    growth = plain_dolfinx.solve(Pocket.of(case, "coarse"), [0.5], 0.1)
    assert float(case.run()["area_gain"][0]) == pytest.approx(
        (growth.mean() - 1) * 100**2, rel=0.02
    )
