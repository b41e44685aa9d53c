import numpy as np
import pytest
from mpi4py import MPI
from scipy import sparse

from mechanobio.fem import equilibrium
from mechanobio.fem.stiffness import Tangent
from mechanobio.models.expansion.bodies import build
from mechanobio.models.expansion.treatment import Treatment
from tests.support import KINDS, small_case

LINEAR = {"law": "linear", "rate": "1 / day", "threshold": 1.2}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("values", [{}, {"skin__growth": LINEAR}], ids=["hill", "linear"])
def test_the_consistent_tangent_matches_finite_differences(kind, values):
    """It covers growth, the mean dilatation, the pressure, the membrane and the contact."""
    model = small_case(kind, expander__centre=["50 mm", "46 mm"], **values).settings
    layout = model.layout("coarse")
    bodies = build(layout, MPI.COMM_SELF)
    treatment = Treatment(bodies, model.solver)
    treatment.fill(np.array([model.expander.fills[0].to]), on_step=lambda: None)
    system, x = bodies.system, treatment._x
    bodies.skin.history.begin_step(0.1, 0.1)

    state = system.evaluate(x)
    assert bodies.skin.history.slope.max() > 0.1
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
def test_the_fallback_to_newtons_method_gives_the_same_answer(kind, monkeypatch):
    usual = small_case(kind).run()
    monkeypatch.setattr(equilibrium, "_MOST_ITERATIONS", 3)
    fallback = small_case(kind).run()
    assert fallback.attrs["factorisations"] > 3 * usual.attrs["factorisations"]
    assert fallback["growth"].values == pytest.approx(usual["growth"].values, abs=1e-4)
