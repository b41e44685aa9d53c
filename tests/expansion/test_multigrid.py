"""Multigrid against the factorisation, and which of them a run takes by itself."""

import pytest
import xarray as xr

from mechanobio.fem import tangent_solver
from tests.expansion.test_anatomy import on_a_sphere
from tests.support import assert_same_result, python, small_case

BRIEF = {"output__times": ["0.05 day"]}
ON_RANKS = """
import sys, mechanobio as mb
for name in sys.argv[1:]:
    mb.load(name, {"solver.linear_solver": "multigrid"}).run(out=name + ".out")
"""


def test_on_two_ranks_it_gives_what_a_factorisation_does_on_one(tmp_path):
    flat = small_case("pocket", levels={"only": {"cells": [11, 9, 2]}}, **BRIEF)
    cases = {"flat": flat, "scanned": on_a_sphere(tmp_path, **BRIEF)}
    for name, case in cases.items():
        (tmp_path / name).write_text(case.to_toml())
    finished = python("-c", ON_RANKS, *cases, ranks=2, cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (0, "")
    assert [line[:5] for line in finished.stderr.splitlines()] == ["read "]
    for name, case in cases.items():
        assert_same_result(xr.load_dataset(tmp_path / f"{name}.out" / "result.nc"), case.run())


@pytest.mark.parametrize(("poisson_ratio", "kept"), [(0.4, True), (0.499, False)])
def test_it_gives_way_to_a_factorisation_where_it_needs_many_cycles(
    poisson_ratio, kept, monkeypatch
):
    values = {"skin__material__poisson_ratio": poisson_ratio, "levels__coarse__cells": [32, 32, 2]}
    case = small_case("pocket", **values | BRIEF)
    expected, updates, update = case.run(), [], tangent_solver.Multigrid.update
    monkeypatch.setattr(tangent_solver, "affordable_cycles", lambda *_: 2.4)  # as on a large mesh
    monkeypatch.setattr(
        tangent_solver.Multigrid, "update", lambda *given: updates.append(1) or update(*given)
    )
    result = case.run()
    assert_same_result(result, expected)
    assert updates
    assert (len(updates) == result.attrs["factorisations"]) == kept
