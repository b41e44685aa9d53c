"""Finite-element models of one's own, against closed forms."""

import contextlib
import gc
import weakref

import basix.ufl
import meshio
import numpy as np
import pytest
import pyvista
import ufl
import xarray as xr
from dolfinx import fem, mesh
from mpi4py import MPI

import mechanobio as mb
from mechanobio.geometry.jacobians import quality
from tests.framework.support import case_of
from tests.support import ROOT, interrupt_after, python

BAR = {"mesh": {"file": str(ROOT / "meshes" / "bar.msh"), "unit": "mm"}}


def on_a_line(job, cells=40, degree=2, **options):
    line = mesh.create_unit_interval(job.comm, cells)
    u = fem.Function(fem.functionspace(line, ("Lagrange", degree)), name="u")
    ends = mesh.locate_entities_boundary(line, 0, lambda x: np.ones(x.shape[1], bool))
    problem = mb.fem.Problem(u, **options)
    problem.probe("u", u, [[0.5]])
    return problem, u, ufl.TestFunction(u.function_space), ends


def slab(job, **options):
    """Diffusion into a slab whose faces jump to 1."""
    problem, u, v, ends = on_a_line(job, **options)
    problem.residual = (problem.rate * v + u.dx(0) * v.dx(0)) * ufl.dx
    problem.prescribe(ends, 1.0)
    return job.run(problem, [0, 0.02, 0.1, 1])


def in_the_slabs_middle(times):
    n = np.arange(1, 200, 2)[:, None]
    return 1 - 4 / np.pi * (np.sin(n * np.pi / 2) / n * np.exp(-((n * np.pi) ** 2) * times)).sum(0)


def test_time_steps_keep_their_tolerance_and_are_of_second_order():
    errors, steps = [], []
    for tolerance in (1e-3, 1e-4):
        result = case_of(lambda job, t=tolerance: slab(job, step_tolerance=t)).run()
        exact = in_the_slabs_middle(result["time"].values[1:])
        errors.append(np.abs(result["u"].values[1:, 0] - exact).max())
        steps.append(result.attrs["steps"])
        assert errors[-1] < tolerance
        assert result["u"][0] == 0
    assert np.log(errors[0] / errors[1]) / np.log(steps[1] / steps[0]) > 1.7


def test_a_load_whose_period_is_that_of_the_outputs_is_not_stepped_over():
    def solve(job):
        problem, _, v, _ = on_a_line(job, cells=2)
        problem.residual = (problem.rate - ufl.sin(2 * np.pi * problem.t) ** 2) * v * ufl.dx
        return job.run(problem, [2, 4, 6])

    assert case_of(solve).run()["u"].values[:, 0] == pytest.approx([1, 2, 3], rel=0.01)


def bratu(job, times):
    """It has no solution once t is beyond 3.5138."""
    problem, u, v, ends = on_a_line(job)
    problem.residual = (u.dx(0) * v.dx(0) - problem.t * ufl.exp(u) * v) * ufl.dx
    problem.prescribe(ends, 0)
    return job.run(problem, times)


def test_a_step_is_cut_back_up_to_the_limit_point_and_what_was_solved_is_kept(tmp_path):
    with pytest.raises(mb.ComputationError, match=r"stopped on day 3\.51\d*: Newton") as failure:
        case_of(lambda job: bratu(job, [0, 1, 4])).run(out=tmp_path)
    assert failure.value.partial["u"].values[:, 0] == pytest.approx([0, 0.1405392], abs=1e-6)
    stopped = meshio.read(tmp_path / "fields" / "body-stopped.vtu")
    assert stopped.point_data["u"].max() == pytest.approx(1.187, abs=0.06)


@pytest.mark.parametrize("scale", [1e-20, 1e12])
def test_the_answer_does_not_depend_on_the_residuals_units(scale):
    def solve(job):
        problem, u, v, ends = on_a_line(job)
        k = mb.fem.Parameters(problem.mesh, {"k": scale})["k"]
        problem.residual = k * ((1 + u) * u.dx(0) * v.dx(0) - 8 * v) * ufl.dx
        problem.prescribe(ends, problem.t)
        return job.run(problem)

    assert case_of(solve).run()["u"].item() == pytest.approx(np.sqrt(6) - 1, abs=1e-6)


def test_mistakes_are_refused_and_not_solved():
    def unheld(job):
        problem, u, v, _ = on_a_line(job)
        problem.residual = (u.dx(0) * v.dx(0) - v) * ufl.dx
        return job.run(problem)

    def with_no_times(job):
        problem, _, v, _ = on_a_line(job)
        problem.residual = (problem.rate - 1) * v * ufl.dx
        return job.run(problem)

    def probed_outside(job):
        problem, u, *_ = on_a_line(job)
        problem.probe("beyond", u, [[1.01]])

    with pytest.raises(mb.ComputationError, match=r"singular|did not converge"):
        case_of(unheld).run()
    with pytest.raises(mb.InputError, match="needs output times"):
        case_of(with_no_times).run()
    with pytest.raises(mb.InputError, match="outside the body"):
        case_of(probed_outside).run()


def poiseuille(job):
    """Taylor and Hood's elements hold it exactly."""
    square = mesh.create_unit_square(job.comm, 4, 3)
    elements = [
        basix.ufl.element("P", "triangle", 2, shape=(2,)),
        basix.ufl.element("P", "triangle", 1),
    ]
    space = fem.functionspace(square, basix.ufl.mixed_element(elements))
    w, (v, q) = fem.Function(space, name="w"), ufl.TestFunctions(space)
    (u, p), y = ufl.split(w), ufl.SpatialCoordinate(square)[1]
    problem = mb.fem.Problem(w)
    problem.residual = (
        ufl.inner(ufl.grad(u), ufl.grad(v)) - p * ufl.div(v) - q * ufl.div(u)
    ) * ufl.dx
    walls = mesh.locate_entities_boundary(
        square, 1, lambda x: np.isclose(x[0] * x[1] * (1 - x[1]), 0)
    )
    problem.prescribe(walls, [y * (1 - y), 0], space.sub(0))
    problem.probe("u", u, [[0.3, 0.5], [0.5, 1 / 3]])
    problem.probe("p", w.sub(1), [[0.3, 0.5], [0.5, 1 / 3]])
    problem.integrate("flow", u[0] * ufl.dx)
    points = basix.ufl.quadrature_element("triangle", degree=2)
    problem.fields["stored"] = stored = fem.Function(fem.functionspace(square, points))
    stored.x.array[:] = 7
    problem.fields["gradient"] = ufl.grad(p)
    return job.run(problem)


def test_a_mixed_space_is_solved_probed_and_written(tmp_path):
    result = case_of(poiseuille).run(out=tmp_path)
    assert result["u"].values == pytest.approx(np.array([[1 / 4, 0], [2 / 9, 0]]), abs=1e-9)
    assert [*result["p"].values, result["flow"].item()] == pytest.approx([1.4, 1, 1 / 6])
    (written,) = pyvista.read(tmp_path / "fields.pvd")
    x, y, _ = written.points.T
    assert written["w_0"][:, 0] == pytest.approx(y * (1 - y), abs=1e-9)
    assert written["w_1"] == pytest.approx(2 - 2 * x, abs=1e-9)
    assert written["stored"] == pytest.approx(7)
    assert written["gradient"] == pytest.approx(np.tile([-2, 0, 0], (24, 1)), abs=1e-9)
    assert written.compute_cell_sizes()["Area"] == pytest.approx(1 / 24)


class Named(mb.Model):
    """A linear potential along a body, from a flux through one end."""

    outputs = ("u",)
    body: mb.Body
    held: str
    loaded: str
    refinements: int | None = None

    def level_names(self):
        return ["only"]

    def solve(self, level, job):
        domain = mb.fem.Domain(lambda: self.body.meshed(self.refinements), job.comm)
        u = fem.Function(fem.functionspace(domain.mesh, ("Lagrange", 2)), name="u")
        v, problem = ufl.TestFunction(u.function_space), mb.fem.Problem(u)
        conduction = ufl.dot(ufl.grad(u), ufl.grad(v))
        problem.residual = sum(conduction * domain.dx(name) for name in domain.regions)
        problem.residual -= v * domain.ds(self.loaded)
        problem.prescribe(domain.facets(self.held), 0)
        problem.integrate("u", u * domain.ds(self.loaded))
        problem.integrate("volume", 1 * domain.dx())
        return job.run(problem)


def test_a_box_has_its_names_and_is_written_in_quadratic_hexahedra(tmp_path):
    box = {"box": {"size": ["3 mm", "2 mm", "1 mm"], "cells": [2, 1, 1]}}
    case = mb.Case(Named, {"body": box, "held": "x0", "loaded": "x1", "refinements": 1})
    assert case.run(out=tmp_path)["u"].item() == pytest.approx(3 * 2)
    (written,) = pyvista.read(tmp_path / "fields.pvd")
    inside = pyvista.PolyData(np.random.default_rng(0).random((9, 3)) * [3, 2, 1])
    assert inside.sample(written)["u"] == pytest.approx(inside.points[:, 0], abs=1e-3)
    with pytest.raises(mb.InputError, match="no surface 'x2'; choose from x0, x1"):
        case.with_values({"loaded": "x2"}).run()


def test_tetrahedra_keep_their_names_and_their_quality_when_refined():
    body = mb.Case(Named, {"body": BAR, "held": "", "loaded": ""}).settings.body
    given, *finer = (body.meshed(each) for each in (None, 1, 2, 3))
    assert [len(each.cells) // len(given.cells) for each in finer] == [8, 64, 512]
    assert quality(finer[2]).min() == pytest.approx(quality(finer[1]).min())
    assert quality(finer[1]).min() > 0.25 * quality(given).min()
    held, loaded = list(given.surfaces)[:2]
    results = [
        mb.Case(Named, {"body": BAR, "held": held, "loaded": loaded, "refinements": each}).run()
        for each in (None, 1)
    ]
    assert results[0]["u"].item() == pytest.approx(results[0]["volume"].item())
    xr.testing.assert_allclose(*results)


_ON_RANKS = """
import sys
from tests.framework.support import case_of
from tests.framework import test_problems
for name in ("slab", "poiseuille"):
    case_of(getattr(test_problems, name)).run(out=f"{sys.argv[1]}/{name}")
"""


def test_a_killed_run_resumes_on_other_ranks_with_the_same_results_and_fields(tmp_path):
    interrupt_after(0.05, case_of(slab), tmp_path / "slab")
    assert list(tmp_path.glob("slab/.checkpoints-*/output-1.nc"))
    finished = python("-c", _ON_RANKS, tmp_path, ranks=2, cwd=ROOT)
    assert finished.returncode == 0, finished.stderr
    for solve in (slab, poiseuille):
        alone = case_of(solve).run(out=tmp_path / "alone", overwrite=True, comm=MPI.COMM_SELF)
        xr.testing.assert_allclose(mb.open_result(tmp_path / solve.__name__), alone, atol=1e-8)
        frames = [
            meshio.read(tmp_path / name / "fields" / "body-0000.vtu")
            for name in ("alone", solve.__name__)
        ]
        one, other = (each.points[each.cells[0].data] for each in frames)
        assert one == pytest.approx(other)


def test_many_runs_do_not_pile_up_meshes_as_mpich_allows_only_511():
    meshes = weakref.WeakSet()
    case = case_of(lambda job: bratu(job, [1])).with_callback(lambda step: meshes.add(step.mesh))
    gc.disable()
    try:
        for _ in range(81):
            case.run()
        assert len(meshes) <= 41
    finally:
        gc.enable()


HOUR = 1 / 24


def during(problem, start, stop):
    return ufl.conditional(ufl.And(ufl.ge(problem.t, start), ufl.lt(problem.t, stop)), 1, 0)


@pytest.mark.parametrize("day", [7.3, 9])
@pytest.mark.parametrize(
    "infusion",
    [
        lambda problem, day: during(problem, day, day + HOUR),
        lambda problem, day: problem.curve(np.repeat([day, day + HOUR], 2), [0, 1, 1, 0]),
        lambda problem, day: ufl.conditional(
            ufl.lt(abs(problem.t - day - HOUR / 2), HOUR / 2), 1, 0
        ),
    ],
    ids=["comparisons", "curve", "modulus"],
)
def test_an_hours_infusion_is_never_stepped_over(infusion, day):
    def solve(job):
        problem, u, v, _ = on_a_line(job, cells=1, degree=1)
        dose = infusion(problem, day)
        problem.residual = (problem.rate + u / 2 - dose / HOUR) * v * ufl.dx
        return job.run(problem, [9, 10])

    exact = 2 / HOUR * (np.exp(HOUR / 2) - 1) * np.exp((day - 10) / 2)
    assert case_of(solve).run()["u"][-1].item() == pytest.approx(exact, abs=2e-3)


def test_a_load_that_repeats_in_short_pulses_is_followed():
    def solve(job):
        problem, _, v, _ = on_a_line(job, cells=1, degree=1)
        on = ufl.conditional(ufl.gt(ufl.cos(2 * np.pi * problem.t), np.cos(np.pi / 50)), 1, 0)
        problem.residual = (problem.rate - on) * v * ufl.dx
        return job.run(problem, [20])

    assert case_of(solve).run()["u"].item() == pytest.approx(20 / 50, rel=1e-6)


def test_one_problems_options_do_not_reach_the_next():
    def cube_root(job, **options):
        problem, u, v, _ = on_a_line(job, cells=2, **options)
        problem.residual = (u**3 - 8) * v * ufl.dx
        problem.start_from(1.9)
        return job.run(problem)

    one_step = {"snes_type": "ksponly"}
    with contextlib.suppress(mb.ComputationError):
        case_of(lambda job: cube_root(job, petsc_options=one_step)).run()
    assert case_of(cube_root).run()["u"].item() == pytest.approx(2, rel=1e-7)


def test_a_schedule_is_converted_to_the_problems_unit_and_options_reach_petsc():
    def solve(job):
        options = {"snes_type": "ksponly", "ksp_type": "preonly", "pc_type": "lu"}
        problem, u, v, _ = on_a_line(job, cells=2, time_unit="s", petsc_options=options)
        problem.residual = (problem.rate - 1) * v * ufl.dx
        problem.start_from(lambda x: x[0])
        problem.probe("ends", u, [[0], [1]])
        return job.run(problem, mb.Schedule(times=["1 min"]))

    result = case_of(solve).run()
    assert (result["time"].item(), result["time"].attrs["units"]) == (pytest.approx(60), "s")
    assert result["ends"].sel(ends_probe=[0, 1]).values[0] == pytest.approx([60, 61])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda problem, u, v: problem.integrate("r", problem.rate * ufl.dx), "only within a step"),
        (lambda problem, u, v: problem.integrate("r", u * v * ufl.dx), "no test or trial function"),
        (lambda problem, u, v: problem.prescribe("x0", 0), "give the facets themselves"),
        (lambda problem, u, v: problem.start_from([1, 2]), r"a value of shape \(2,\)"),
        (lambda problem, u, v: setattr(problem, "residual", u * v), "should be a form"),
    ],
)
def test_a_mistake_in_setting_a_problem_up_is_named(mistake, message):
    def solve(job):
        problem, u, v, _ = on_a_line(job)
        mistake(problem, u, v)
        return job.run(problem)

    with pytest.raises(mb.InputError, match=message):
        case_of(solve).run()
