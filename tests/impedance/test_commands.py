"""Files, ranks and refusals."""

import re

import meshio
import numpy as np
import pytest
import pyvista

import mechanobio as mb
from mechanobio.geometry.jacobians import quality
from mechanobio.models import template
from tests.impedance.support import (
    BAR,
    BLOOD,
    HEART,
    PADS,
    THORAX,
    bar_case,
    impedance,
    thorax_case,
)
from tests.support import assert_same_on_ranks, command, python, saved


def test_the_fields_of_a_bar_are_exact(tmp_path):
    bar_case().run(out=tmp_path)
    (grid,) = pyvista.read(tmp_path / "fields.pvd")
    z = grid.points[:, 2] / 1000
    expected = 4 / 0.01 * (np.minimum(z, 0.1) / BLOOD + np.maximum(z - 0.1, 0) / HEART)
    np.testing.assert_allclose(
        grid["potential"] + 1j * grid["potential_imaginary"], expected, atol=0.02
    )
    np.testing.assert_allclose(grid["current_density"] - [0, 0, -0.4], 0, atol=1e-3)
    assert (tmp_path / "picture.png").stat().st_size > 10_000


def test_the_fields_of_a_heartbeat_show_the_lumen_swell(tmp_path):
    result = thorax_case(output__times=["0 s", "0.2 s"]).run(out=tmp_path)
    reader, volumes = pyvista.get_reader(tmp_path / "fields.pvd"), []
    aorta = result.attrs["regions"].split("\n").index("aorta")
    for time in reader.time_values:
        reader.set_active_time_value(time)
        moved = reader.read()[0].warp_by_vector("displacement")
        volumes.append(moved.extract_cells(moved["region"] == aorta).volume)
    assert volumes[0] == pytest.approx(np.pi * 12**2 * 300, rel=0.02)
    assert volumes[1] / volumes[0] == pytest.approx(1.08**2, rel=1e-5)


def test_two_ranks_give_the_same_result(tmp_path):
    sensed = thorax_case(
        body__thorax__pads=PADS, electrodes__sense=["a", "band"], output__times=["0.1 s"]
    )
    cases = [bar_case(BAR.parent / "../../meshes/bar.msh"), sensed, thorax_case()]
    assert_same_on_ranks(cases, 2, tmp_path)


def test_more_ranks_than_cells_give_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1")  # a rank that waits frees its core
    points = [(x, y, z) for z in (0, 9, 20) for x, y in ((0, 0), (9, 0), (9, 9), (0, 9))]
    cells = [("hexahedron", [range(8), range(4, 12)]), ("quad", [range(4), range(8, 12)])]
    tags = dict.fromkeys(["gmsh:physical", "gmsh:geometrical"], np.array([[1, 2], [3, 4]]))
    names = {"blood": [1, 3], "heart": [2, 3], "bottom": [3, 2], "top": [4, 2]}
    mesh = meshio.Mesh(points, cells, {}, {key: list(each) for key, each in tags.items()}, names)
    meshio.gmsh.write(tmp_path / "two.msh", mesh, "2.2", binary=False)
    beat = {"heartbeat": {"lumen": "blood", "axis": "z"}, "output__times": ["0 s", "0.1 s"]}
    assert_same_on_ranks([bar_case(tmp_path / "two.msh", **beat)], 3, tmp_path)


def test_a_thorax_is_summarised_as_it_is_later_meshed():
    case = thorax_case("30 mm")
    facts, mesh = case.summarise("only").facts, case.settings.mesh("only")
    assert facts["cells"].startswith(f"{len(mesh.cells):,} ")
    assert facts["unknowns"] == f"about {len(mesh.points):,}, complex"
    assert facts["quality"].endswith(f" {quality(mesh).min():.2g}")


def test_the_template_is_valid_and_the_solver_script_runs(tmp_path):
    (tmp_path / "new.toml").write_text(template("impedance"))
    coarse, fine = re.findall(
        r"about ([\d,]+), complex", command("check", tmp_path / "new.toml").stdout
    )
    assert 8000 < int(coarse.replace(",", "")) < 15_000
    assert 100_000 < int(fine.replace(",", "")) < 550_000
    finished = python(THORAX.with_name("solve.py"), "coarse")
    healthy, dissected = map(float, re.findall(r"is ([\d.]+) m", finished.stdout))
    assert dissected > healthy > 0


def test_a_region_takes_the_default_of_its_name_and_any_part_of_it_can_change():
    assert impedance(bar_case(tissues=None)) == pytest.approx(impedance(bar_case()), rel=1e-4)
    changed = bar_case(tissues={"blood": {"like": "Heart", "relative_permittivity": 0}})
    assert impedance(changed) == pytest.approx(10 / HEART.real + 20 / HEART, rel=1e-4)


def edited_bar(folder, edit):
    mesh = meshio.read(BAR.parent / "../../meshes/bar.msh")
    edit(mesh)
    meshio.gmsh.write(folder / "edited.msh", mesh, "2.2", binary=False)
    return folder / "edited.msh"


def test_a_region_with_no_tissue_is_named(tmp_path):
    mesh = edited_bar(
        tmp_path, lambda mesh: mesh.field_data.update(liver=mesh.field_data.pop("heart"))
    )
    with pytest.raises(mb.InputError, match=r"tissues.liver: the region 'liver' has no tissue"):
        bar_case(mesh, tissues__heart=None)


def test_a_disconnected_body_is_named(tmp_path):
    def part_the_blood(mesh):
        tag = mesh.field_data["blood"][0]
        for block, tags in zip(mesh.cells, mesh.cell_data["gmsh:physical"], strict=True):
            if tags[0] in (tag, mesh.field_data["bottom"][0]):
                block.data += len(mesh.points)
        mesh.points, mesh.point_data = np.vstack([mesh.points, mesh.points]), {}

    with pytest.raises(mb.InputError, match=r"edited.msh: the body is disconnected.*'blood'.* mm"):
        bar_case(edited_bar(tmp_path, part_the_blood))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"electrodes__source": "Top"},
            r"electrodes.source: .*no surface 'Top'; did you mean 'top'",
        ),
        ({"electrodes__sense": ["a", "d"]}, r"electrodes.sense\[1\]: .*no surface 'd'"),
        ({"electrodes__sink": "top"}, r"electrodes.sink: 'top' is the source too"),
        ({"electrodes__sink": None}, r"electrodes.sink: missing"),
        (
            {"body__thorax__pads__a__span": ["280 mm", "300 mm"], "electrodes__idle": ["a"]},
            r"electrodes.idle\[0\]: the electrodes 'top' and 'a' touch, at \(.*, 300\) mm",
        ),
        ({"tissues__lungs": "fat"}, r"tissues.lungs: .*no such region; did you mean 'lung'"),
        ({"tissues__lung": "fatt"}, r"tissues.lung: 'fatt' is no known tissue; did you mean 'fat'"),
        (
            {"tissues__lung": {"conductivity": "0 S/m", "relative_permittivity": 0}},
            r"conducts nothing",
        ),
        ({"electrodes__frequency": "1 Hz"}, r"defaults hold from 10 Hz"),
        ({"body__thorax__false_lumen_radius": "30 mm"}, r"false_lumen_radius: .*does not fit"),
        ({"body__thorax__size": ["0.32 mm", "0.22 mm", "0.3 mm"]}, r"aorta does not fit"),
        ({"body__thorax__pads__a__span": ["9 mm", "2 mm"]}, r"pads.a.span: should rise"),
        ({"heartbeat__lumen": "aorat"}, r"heartbeat.lumen: .*did you mean 'aorta'"),
        ({"levels__only__size": "0.1 mm"}, r"levels.only.size: .*the limit is"),
        ({"heartbeat": None, "output__times": ["1 s"]}, r"output.times: needs a \[heartbeat\]"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(values, message):
    with pytest.raises(mb.InputError, match=message):
        thorax_case(**{"body__thorax__pads": PADS} | values)


def test_a_lumen_with_no_room_to_swell_is_refused_on_every_rank(tmp_path):
    case = thorax_case(body__thorax__false_lumen_radius="24 mm", heartbeat__distension=0.3)
    finished = command("run", saved(case, tmp_path), "--out", tmp_path / "out", "--quiet", ranks=2)
    assert finished.returncode == 2
    assert re.fullmatch(r"error: .*case.toml: heartbeat.distension: crushes.*\n", finished.stderr)
