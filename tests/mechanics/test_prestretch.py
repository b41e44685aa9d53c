import numpy as np
import pytest
from scipy.optimize import brentq

from tests.mechanics import exact
from tests.mechanics.sheets import grow, held_sheet
from tests.mechanics.test_growth import HILL
from tests.mechanics.test_solid import LAMBDA, MATERIAL, MU


@pytest.mark.parametrize("prestretch", [0.9, 1.08, 2.5])
def test_a_prestretched_sheet_starts_in_equilibrium_with_the_exact_stress(prestretch):
    solid, system = held_sheet(MATERIAL, HILL, prestretch=prestretch)
    assert system.evaluate(system.at_rest()).residual == pytest.approx(0, abs=1e-11)
    thinning = brentq(lambda t: LAMBDA * np.log(prestretch * t) + MU * (t**2 - 1), 0.1, 2)
    tension = MU * (prestretch - thinning**2) / (prestretch * thinning)
    assert solid.cauchy_stress()[0] == pytest.approx(np.diag([tension, tension, 0]), abs=1e-10)
    assert solid.history.growth == pytest.approx(1)
    assert solid.history.stretch == pytest.approx(1)
    assert solid.history.elastic_stretch == pytest.approx(prestretch)


def test_the_law_sees_the_prestretch_and_each_cell_has_its_own_factors():
    rates = np.arange(8) / 4
    solid, system = held_sheet(MATERIAL, HILL, prestretch=1.5, factors=(np.full(8, 3.0), rates))
    plain, plain_system = held_sheet(MATERIAL, HILL, prestretch=1.5)
    for each in (system, plain_system):
        each.evaluate(each.at_rest())
    assert solid.cauchy_stress() == pytest.approx(3 * plain.cauchy_stress(), abs=1e-10)

    for _ in range(40):
        solid.history.commit()
        solid.history.begin_step(0.005, 0.005)
        system.evaluate(system.at_rest())
    expected = [exact.hill(HILL, 1.5, 0.4 * rate) for rate in rates]
    assert solid.history.growth[:, 0] == pytest.approx(expected, abs=2e-5)
    assert (solid.history.growth[0] == 1).all()


def test_a_prestretch_is_the_same_as_a_stretch_from_rest():
    stretched = held_sheet(MATERIAL, HILL, np.sqrt(1.5) * np.eye(2))
    prestretched = held_sheet(MATERIAL, HILL, np.sqrt(1.25) * np.eye(2), prestretch=1.2)
    for sheet in (stretched, prestretched):
        grow(*sheet, time=0.5, steps=3)
    assert prestretched[0].cauchy_stress() == pytest.approx(stretched[0].cauchy_stress(), abs=1e-8)
