"""The one growing body: internal variables other than growth, both schemes, and checkpoints."""

import numpy as np
import pytest
import xarray as xr
from mpi4py import MPI

import mechanobio as mb
from mechanobio.mechanics.body import PRELOAD, GrowingBody, LoadStep
from mechanobio.mechanics.settings import Solver
from mechanobio.models.growth.solve import set_up
from tests.growth.support import case
from tests.support import command, interrupt_after, saved


class Relaxing:
    """An internal variable with dq/dt = 1 - q, from 0."""

    prescribed_rate = 0.0

    def __init__(self, shape):
        self.trial = np.zeros(shape)
        self.commit()

    def begin_step(self, explicit, implicit):
        self.trial = (self.old + explicit * self.rate + implicit) / (1 + implicit)
        self.euler = (self.old + explicit + implicit) / (1 + explicit + implicit)

    def step_error(self):
        return self.euler - self.trial

    def accumulated(self):
        return self.trial

    def expected_within(self, duration):
        return duration * self.rate

    def commit(self):
        self.old, self.rate = self.trial, 1 - self.trial


def error_on_day_one(**solver):
    settings = case(growth=None, regions=None, body__shell__cells=[1, 1]).settings
    solid = set_up(settings, "coarse", MPI.COMM_SELF).solid
    variable = Relaxing(solid.gauss.volumes.shape)
    steps, solver = [LoadStep(PRELOAD, np.zeros(0))], Solver.model_validate(solver)
    body = GrowingBody(MPI.COMM_SELF, solid, solver, 1, steps, internal_variables=[variable])
    body.advance(1.0, on_step=lambda: None)
    return abs(variable.old.mean() - (1 - np.exp(-1)))


@pytest.mark.parametrize(("scheme", "order"), [("trapezoidal", 2), ("backward-euler", 1)])
def test_any_internal_variable_is_integrated_at_the_schemes_order(scheme, order):
    coarse, fine = (error_on_day_one(scheme=scheme, time_step=f"{h} day") for h in (0.1, 0.05))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.05)


def test_its_error_controls_the_steps():
    assert error_on_day_one(step_tolerance=1e-4) < 1e-4 < error_on_day_one(step_tolerance=0.1)


def test_tissue_growth_resumes_on_other_ranks(tmp_path):
    growing = case(body__shell__cells=[2, 1], solver={"checkpoint_interval": "0 s"})
    expected, path = growing.run("coarse"), saved(growing, tmp_path)
    only = mb.load(path, {"levels": {"coarse": {"refinements": 0}}})
    interrupt_after(
        0.7 * growing.settings.output.times[-1], mb.load(saved(only, tmp_path)), tmp_path
    )
    finished = command("run", path, "--out", tmp_path, ranks=2)
    assert finished.returncode == 0, finished.stderr
    resumed = mb.open_result(tmp_path)
    xr.testing.assert_allclose(resumed, expected, rtol=1e-3, atol=1e-4)
    assert resumed.attrs["iterations"] < expected.attrs["iterations"] / 2
