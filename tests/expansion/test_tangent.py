import numpy as np
import pytest
from mpi4py import MPI
from scipy import sparse

from mechanobio.fem.equilibrium import Convergence
from mechanobio.fem.stiffness import Tangent
from mechanobio.models.expansion.setup import set_up
from tests.support import KINDS, small_case

LINEAR = {"law": "linear", "rate": "1 / day", "threshold": 1.2}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("values", [{}, {"skin__growth": LINEAR}], ids=["hill", "linear"])
def test_the_consistent_tangent_matches_finite_differences(kind, values):
    """It covers growth, the mean dilatation, the pressure, the membrane and the contact."""
    model = small_case(kind, expander__centre=["50 mm", "46 mm"], **values).settings
    body, _ = set_up(model.layout("coarse"), model.solver, 1.0, MPI.COMM_SELF)
    body.advance(1e-9, on_step=lambda: None)
    system, x, history = body.system, body.x, body.solid.history
    history.begin_step(0.1, 0.1)

    state = system.evaluate(x)
    assert history.slope.max() > 0.1
    matrix = sparse.csr_array(system.tangent(state, Tangent(exact=True)).getValuesCSR()[::-1])
    direction = np.append(np.random.default_rng(0).normal(size=system.size), 0)
    ahead, behind = (system.evaluate(x + h * direction) for h in (1e-6, -1e-6))
    assert (ahead.residual - behind.residual) / 2e-6 == pytest.approx(
        matrix @ direction[:-1], abs=1e-5
    )
    assert (ahead.values - behind.values) / 2e-6 == pytest.approx(
        state.gradients @ direction[:-1], rel=1e-6
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_fallback_to_newtons_method_finds_the_same_equilibrium(kind):
    model = small_case(kind).settings
    body, _ = set_up(model.layout("coarse"), model.solver, 1.0, MPI.COMM_SELF)
    body.advance(1e-9, on_step=lambda: None)
    body.solid.history.begin_step(0.005, 0.005)
    start = body.system.evaluate(body.x)
    convergence = Convergence(start.values, tolerance=1e-7)
    by_newton = body.equilibrium.newton(start, convergence).x
    assert np.abs(by_newton - body.x).max() > 1e-3
    assert by_newton == pytest.approx(body.equilibrium.solve(body.x, convergence).x, abs=1e-5)
