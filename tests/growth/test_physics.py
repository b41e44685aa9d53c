import runpy

import numpy as np
import pytest
from mpi4py import MPI
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

import mechanobio as mb
from mechanobio.models.growth.solve import set_up
from tests.growth.support import RADII, case, cubes, exact_inner_radius, two_layers
from tests.mechanics import exact
from tests.mechanics.sheets import assert_consistent_tangent
from tests.support import ROOT, assert_same_on_ranks

TURN = Rotation.from_rotvec([0.3, -0.5, 0.4]).as_matrix()
BOX = {"box": {"size": ["1 mm", "2 mm", "3 mm"], "cells": [2, 2, 2]}}
FAR = [{"on": f"{axis}1", "value": "-20 kPa"} for axis in "xyz"]


def shell_errors(body, levels):
    moved = [two_layers(body, each).run()["displacement"].values[-1] for each in levels]
    return np.abs(np.diagonal(moved, axis1=1, axis2=2) / (exact_inner_radius() - 10) - 1).max(
        axis=1
    )


def test_a_shell_of_hexahedra_converges_to_the_closed_form():
    body = {"shell": {"radii": [f"{radius} mm" for radius in RADII], "cells": [2, 1]}}
    errors = shell_errors(body, (0, 1, 2))
    assert -np.diff(np.log2(errors)) == pytest.approx([2, 2], abs=0.25)
    assert errors[-1] < 0.003


def test_a_shell_of_tetrahedra_converges_to_the_closed_form(tmp_path):
    path = runpy.run_path(ROOT / "meshes" / "shell.py")["shell"](tmp_path / "shell.msh", RADII, 9)
    coarse, fine = shell_errors({"mesh": {"file": str(path), "unit": "mm"}}, (0, 1))
    assert fine < min(coarse / 3, 0.01)


def pulled_cube(folder):
    return case(
        body=cubes(folder, TURN),
        regions=None,
        pressures=[{"on": "far", "value": "-20 kPa"}],
        levels__coarse={"refinements": 1},
        output__probes=[[f"{x} mm" for x in TURN @ [0.9, 0.7, 0.2]]],
    )


def test_a_cube_on_oblique_planes_grows_steadily_under_a_held_tension(tmp_path):
    result = pulled_cube(tmp_path).run().isel(time=-1, probe=0)
    Je = brentq(lambda J: (0.075 * np.log(J) + 0.05 * (J ** (2 / 3) - 1)) / J - 0.02, 1, 2)
    growth = 1 + 2 * 0.1 * (Je - 1.02) / (0.04 + Je - 1.02)
    assert [result["growth"], result["mean_growth"]] == pytest.approx([growth] * 2, rel=1e-5)
    assert result["volume"] == pytest.approx(Je * growth / 1000, rel=1e-5)
    moved = (np.cbrt(Je * growth) - 1) * TURN @ [0.9, 0.7, 0.2]
    assert result["displacement"].values == pytest.approx(moved, abs=1e-5)


def test_growth_under_a_held_volume_follows_the_exact_curve():
    settings = case(body=BOX, regions=None, pressures=[], output__probes=[]).settings
    tissue = set_up(settings, "coarse", MPI.COMM_SELF)
    x = (np.cbrt(1.3) - 1) * tissue.solid.field.reference.ravel()[tissue.solid.field.free]
    tissue.system.evaluate(x)
    for _ in range(40):
        tissue.solid.history.commit()
        tissue.solid.history.begin_step(0.025, 0.025)
        tissue.system.evaluate(x)
    assert tissue.solid.history.growth == pytest.approx(
        exact.hill(settings.growth, 1.3, 2), abs=1e-5
    )


def test_the_consistent_tangent_matches_finite_differences():
    """The pressures have free rims, and so an unsymmetric stiffness."""
    values = {"growth__rate": "3 / day", "output__probes": []}
    settings = case(body=BOX, regions=None, pressures=FAR[:2], **values).settings
    tissue = set_up(settings, "coarse", MPI.COMM_SELF)
    tissue.advance(0, on_step=lambda: None)
    x = 0.03 * tissue.solid.field.reference.ravel()[tissue.solid.field.free]
    assert_consistent_tangent(tissue.solid, tissue.system, x)


def test_two_ranks_agree_with_one_even_on_one_cell(tmp_path):
    cases = [
        case(body__shell__cells=[2, 1]),
        pulled_cube(tmp_path).with_values({"levels.coarse.refinements": 0}),
    ]
    assert_same_on_ranks(cases, 2, tmp_path)


@pytest.mark.shared
def test_the_papers_energy_softens_where_the_convex_one_bears_the_load(shared):
    case = mb.load(shared / "faults" / "mechanics" / "softening.toml")
    with pytest.raises(
        mb.ComputationError, match=r'softens.*Je = e.*volumetric = "convex"'
    ) as stop:
        case.run()
    assert "more than the body can bear" not in str(stop.value)

    def tension(J, mu=10, lam=90):
        return mu * (J ** (-1 / 3) - 1 / J) + lam / 2 * (J - 1 / J)

    swelling = brentq(lambda J: tension(J) - 40, 1, 3)
    volume = case.with_values({"material.volumetric": "convex"}).run()["volume"]
    assert volume.values == pytest.approx(swelling, rel=1e-4)
