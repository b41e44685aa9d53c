import re

import meshio
import numpy as np
import pytest

import mechanobio as mb
from mechanobio.models import template
from tests.growth.support import SHELL, case, cubes


def test_the_template_runs_and_its_files_hold_its_result(tmp_path):
    assert template("tissue-growth") == SHELL.read_text()
    result = mb.load(SHELL).run("coarse", out=tmp_path)
    assert result["growth"].values[:, 0] == pytest.approx(1 + 0.02 * result["time"].values)
    assert (np.diff(result["growth"].values[:, 1]) > 0).all()
    assert mb.open_result(tmp_path).equals(result)
    frame = meshio.read(tmp_path / "fields" / "body-0004.vtu")
    node = np.linalg.norm(frame.points - [15, 0, 0], axis=1).argmin()
    assert frame.point_data["displacement"][node] == pytest.approx(result["displacement"][-1, 1])
    assert (tmp_path / "picture.png").stat().st_size > 10_000


def test_a_body_that_nothing_loads_stays_as_it_is():
    result = case(pressures=None, regions=None, output__probes=None).run()
    assert result["mean_growth"].values == pytest.approx([1])
    assert result["displacement"].shape == (1, 0, 3)


def test_a_pressure_that_the_shell_cannot_bear_stops_the_run(tmp_path):
    bursting = case(body__shell__cells=[1, 1], pressures=[{"on": "inner", "value": "1 MPa"}])
    with pytest.raises(mb.ComputationError, match=r"stopped at \d\.\d% of the pressures"):
        bursting.run(out=tmp_path)
    assert (tmp_path / "fields" / "body-stopped.vtu").exists()


def slides(*names):
    return [{"on": name, "slides": True} for name in names]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"supports": slides("x0", "z0")}, "supports: leave the body free to move along (0, 1, 0)"),
        ({"supports": slides("iner")}, "no surface or node set 'iner'; did you mean 'inner'?"),
        ({"supports": slides("outer")}, "supports[0].on: 'outer' is not flat"),
        ({"supports": [{"on": "x0"}]}, "supports[0].fixed: missing"),
        ({"pressures": [{"on": "top", "value": "1 Pa"}]}, "pressures[0].on: the body has no"),
        ({"regions": {"layer-3": {}}}, "regions.layer-3: the body has no such region"),
        ({"regions.layer-1.prescribed_rate": "-1 / day"}, "leaves nothing by day 1"),
        ({"body.box": {"size": ["1 mm"] * 3}}, "body.box: give it or shell, not both"),
        ({"body.shell.radii": ["2 mm", "1 mm"]}, "body.shell.radii[1]: should be more"),
        ({"levels.coarse.refinements": 7}, "levels.coarse: gives more than the limit"),
        ({"output.probes": [["1 mm"] * 3]}, "output.probes: the probe at [1. 1. 1.] mm is outside"),
    ],
)
def test_bad_input_names_its_key(values, message):
    with pytest.raises(mb.InputError, match=re.escape(message)):
        case(**values).run()


def test_a_hinge_and_a_loose_piece_are_found(tmp_path):
    bare = {"regions": None, "pressures": None}
    hinge = [{"on": "edge", "fixed": ["x", "y", "z"]}]
    with pytest.raises(mb.InputError, match=re.escape("body free to turn about (1, 0, 0)")):
        case(body=cubes(tmp_path, np.eye(3)), supports=hinge, **bare)
    with pytest.raises(mb.InputError, match=re.escape("piece around (3.5, 0.5, 0.5) mm free")):
        case(body=cubes(tmp_path, np.eye(3), [(0, 0, 0), (3, 0, 0)]), **bare)


@pytest.mark.parametrize("offset", [(1, 0, 0), (0.6, 0.2, 0.1)])
def test_pieces_that_touch_or_overlap_are_refused(tmp_path, offset):
    with pytest.raises(mb.InputError, match="two pieces of it touch or overlap"):
        case(body=cubes(tmp_path, np.eye(3), [(0, 0, 0), offset]))
