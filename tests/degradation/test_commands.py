"""Files, ranks and refusals."""

import json
import re

import numpy as np
import pytest
import pyvista
import tifffile
import trimesh
import xarray as xr

import mechanobio as mb
from mechanobio.core.stepping import StepFailed
from mechanobio.models import template
from mechanobio.models.degradation.transport import Transport
from tests.degradation.support import ACTIVATION, DISC, SCREW, case_of, days
from tests.support import ROOT, assert_same_on_ranks, command, python, saved

SMALL_SCREW = {"shape": "screw", "diameter": "0.6 mm", "length": "0.9 mm", "pitch": "0.2 mm"}


@pytest.mark.parametrize("values", [{}, {"solver__fast_path": False}, {"kinetics": ACTIVATION}])
@pytest.mark.parametrize("implant", [SMALL_SCREW | {"axis": "y"}, DISC])
def test_the_fields_show_the_volume_that_is_left(implant, values, tmp_path):
    case = case_of(implant, "40 um", output__times=days(0, 7, 28), **values)
    result = case.run(out=tmp_path)
    xr.testing.assert_identical(result, case.run())
    assert (tmp_path / "picture.png").stat().st_size > 10_000
    reader = pyvista.get_reader(tmp_path / "fields.pvd")
    assert reader.time_values == [0, 7, 28]
    for time in reader.time_values:
        reader.set_active_time_value(time)
        (image,) = reader.read()
        left = result.attrs["initial_volume"] * (1 - result["volume_loss"].sel(time=time).item())
        assert image["metal"].sum() * np.prod(image.spacing) == pytest.approx(left, rel=1e-3)
        metal = image.cell_centers().points[image["metal"] > 0]
        bounds = case.settings.implant.body.bounds
        reach = np.abs(metal).max(axis=0)[: len(bounds[1])]
        assert (reach < bounds[1] + 1e-9).all()
        if time == 0:
            np.testing.assert_allclose(reach, bounds[1], atol=0.045)
            np.testing.assert_allclose(image["concentration"], 66082.4 * image["metal"], rtol=1e-6)


@pytest.mark.parametrize("ranks", [2, 5])
def test_any_number_of_ranks_gives_the_same_result(ranks, tmp_path, monkeypatch):
    monkeypatch.setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1")  # a rank that waits frees its core
    porous = np.ones((16, 12), np.uint8)
    porous[3:13, 3:5] = 0
    tifffile.imwrite(tmp_path / "porous.tif", np.pad(porous, 2))
    scan = {"image": {"file": tmp_path / "porous.tif", "voxel": "30 um"}}
    flake = {"shape": "box", "size": ["0.3 mm", "0.3 mm", "0.09 mm"], "axis": "z"}
    stiffness = {"youngs_modulus": "45 GPa", "poisson_ratio": 0.3, "cells": 300}
    cases = [
        # Fewer planes than ranks, and fewer elastic solves, which are the first use of PETSc.
        case_of(flake, kinetics=ACTIVATION, output__times=days(1), stiffness=stiffness),
        case_of(scan, kinetics=ACTIVATION, output__times=days(3)),  # a pore across ranks
    ]
    if ranks == 2:  # thousands of small messages are slow on more ranks than cores
        cases += [
            case_of(scan, kinetics=ACTIVATION),
            case_of(SMALL_SCREW, stiffness=stiffness),
            case_of(SMALL_SCREW, "40 um", kinetics__liquid_diffusivity="1e-13 m^2/s"),
        ]
    assert_same_on_ranks(cases, ranks, tmp_path)


def test_the_template_is_valid_and_the_solver_script_runs(tmp_path):
    (tmp_path / "new.toml").write_text(template("degradation"))
    assert "3,887,000" in command("check", tmp_path / "new.toml").stdout
    finished = python(SCREW.with_name("solve.py"), saved(case_of(), tmp_path), ranks=2)
    faster, slower = map(float, re.findall(r"loses ([\d.]+)%", finished.stdout))
    assert faster > slower > 0


@pytest.mark.shared
def test_the_reference_case_is_ours(shared):
    assert mb.load(shared / "cases" / "degradation-screw.toml").settings == mb.load(SCREW).settings


@pytest.fixture
def bad_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    box = trimesh.creation.box([2, 2, 4])
    box.export("box.stl")
    trimesh.Trimesh(box.vertices, box.faces[1:]).export("open.stl")
    tifffile.imwrite("empty.tif", np.zeros((5, 9, 9), np.uint8))
    return tmp_path


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"surface": {"file": "open.stl", "unit": "mm"}},
            r"implant.surface.file: .*open.stl.*open",
        ),
        ({"surface": {"file": "no.stl", "unit": "mm"}}, r"surface.file: .*no.stl.*No such file"),
        ({"surface": {"file": "box.stl", "unit": "m"}}, r"memory.*2000 x 2000 x 4000 mm.*unit"),
        ({"surface": {"file": "box.stl", "unit": "um"}}, r"thick.*0.002 x 0.002 x 0.004 mm.*unit"),
        ({"surface": {"file": "box.stl", "unit": "kg"}}, r"surface.unit: 'kg' does not convert"),
        ({"surface": {"file": "box.stl"}}, r"surface.unit: missing"),
        (
            {"image": {"file": "empty.tif", "voxel": "5 um"}},
            r"image.file: .*empty.tif.*shows nothing",
        ),
        ({"shape": "sphere", "surface": {}}, r"implant: give exactly one"),
        ({"shape": "scew"}, r"did you mean 'screw'"),
        (SMALL_SCREW | {"pitch": "1 mm"}, r"implant.pitch: .*deeper"),
        (DISC | {"axis": "z"}, r"implant.axis: should be x or y"),
    ],
)
def test_a_bad_implant_is_refused_with_the_cause(values, message, bad_files):
    path = saved(case_of(), bad_files)
    with pytest.raises(mb.InputError, match=message):
        mb.load(path, {"implant": values})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"spacing": "61 um"}, r"levels.only.spacing: 0.061 mm is larger than kinetics.horizon"),
        ({"spacing": "1 nm"}, r"bonds"),
        ({"spacing": ["20 um", "20 um", "30 um"]}, r"same along every axis"),
        ({"alloy__saturation": "70000 mol/m^3"}, r"alloy.saturation: should be less"),
        ({"kinetics__margin": "10 um"}, r"kinetics.margin: should be at least the horizon"),
        ({"kinetics__kernel_exponent": -1}, r"kernel_exponent: should be greater than -1"),
        ({"kinetics__law": "activation"}, r"kinetics.current_density: missing"),
        ({"study": {"outputs": ["residual_stiffness"]}}, r"needs a \[stiffness\] table"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(values, message):
    with pytest.raises(mb.InputError, match=message):
        case_of(**values)


def test_a_grid_that_is_too_big_for_this_machine_is_refused_on_every_rank(tmp_path):
    path = saved(case_of({"shape": "sphere", "diameter": "75 mm"}), tmp_path)
    finished = command("run", path, "--out", tmp_path / "out", ranks=2)
    assert finished.returncode == 2
    assert re.fullmatch(r"error: .*GB of memory.*75 x 75 x 75 mm.*unit\n", finished.stderr)


def test_a_solver_that_fails_keeps_the_times_that_it_reached(monkeypatch):
    case = case_of(DISC, solver__fast_path=False, output__times=days(0, 7))

    def fail(*_):
        raise StepFailed("the linear solver did not converge")

    monkeypatch.setattr(Transport, "solve", fail)
    with pytest.raises(mb.ComputationError, match="day 0: the linear solver") as caught:
        case.run()
    assert list(caught.value.partial["time"]) == [0]


def test_the_papers_study_recovers_the_solid_and_not_the_liquid(tmp_path):
    uncertain = {
        "kinetics.solid_diffusivity": {"loguniform": ["1e-16 m^2/s", "1e-12 m^2/s"]},
        "kinetics.liquid_diffusivity": {"loguniform": ["1e-8 m^2/s", "1e-7 m^2/s"]},
    }
    case = saved(case_of(DISC | {"diameter": "2 mm"}, uncertain=uncertain), tmp_path)
    options = ["--case", case, "--level", "only", "--samples", 12, "--out", tmp_path]
    finished = python(ROOT / "surrogates" / "implant_degradation.py", *options)
    assert finished.returncode == 0, finished.stderr
    found = json.loads((tmp_path / "findings.json").read_text())["Mg-5Gd in vitro"]
    low, _, high = found["solid diffusivity: 5, 50, 95%"]
    assert 2.5e-15 < low < 2.9e-15 < high < 3.4e-15
    assert "cannot identify kinetics.liquid_diffusivity" in found["findings"]
