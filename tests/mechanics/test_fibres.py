import numpy as np
import pytest
from mpi4py import MPI

import mechanobio as mb
from mechanobio.fem.system import System
from mechanobio.mechanics.growth.laws import TwoStretches
from mechanobio.mechanics.materials.energies import FibreReinforced
from mechanobio.mechanics.solid import GrowingSolid
from tests.mechanics import exact
from tests.mechanics.sheets import assert_consistent_tangent, grow, held_sheet
from tests.mechanics.test_growth import HILL
from tests.mechanics.test_solid import UP, cube
from tests.support import small_case

MU, K, K1, K2, KAPPA = 0.05, 0.24, 4.97, 2.88, 0.0498
PIG = {
    "shear_modulus": f"{MU} MPa",
    "bulk_modulus": f"{K} MPa",
    "k1": f"{K1} MPa",
    "k2": K2,
    "dispersion": KAPPA,
    "direction": [1, 0, 0],
}
BOTH = TwoStretches(along=HILL, across=HILL)
PIG_GROWTH = {
    "along": {"law": "linear", "rate": "1 / day", "threshold": 1.1254},
    "across": {"law": "linear", "rate": "1 / day", "threshold": 1.1175},
}


def pig(**changes):
    return FibreReinforced(**PIG | changes)


def pig_case(**values):
    material = {"law": "fibre-reinforced", **PIG}
    return small_case(skin__material=material, skin__growth=PIG_GROWTH, **values)


@pytest.mark.parametrize(("k1", "sign"), [(0, 1), (K1, 1), (K1, -1)], ids=["0", "taut", "slack"])
def test_the_stress_is_the_isochoric_neo_hookeans_and_that_of_taut_fibres(k1, sign):
    F = np.eye(3) + sign * np.array([[0.2, 0.1, 0.03], [0.05, 0.1, -0.04], [0.02, 0, -0.1]])
    field = cube(1)
    solid = GrowingSolid(field, pig(k1=f"{k1} MPa", direction=[4, 3, 7]), BOTH, UP)
    system = System(MPI.COMM_SELF, [field], [solid])
    system.evaluate((field.reference @ (F.T - np.eye(3))).ravel())

    J = np.linalg.det(F)
    b, fibre = F @ F.T / J ** (2 / 3), F @ [0.8, 0.6, 0] / J ** (1 / 3)
    structure = KAPPA * b + (1 - 3 * KAPPA) * np.outer(fibre, fibre)
    E = np.trace(structure) - 1
    assert sign * E > 0.1
    stress = MU * b + 2 * k1 * max(E, 0) * np.exp(K2 * E**2) * structure
    expected = (stress - np.trace(stress) / 3 * np.eye(3)) / J + K / 2 * (J - 1 / J) * np.eye(3)
    assert solid.cauchy_stress()[0] == pytest.approx(expected, abs=1e-10)


def test_equal_laws_under_equibiaxial_stretch_follow_the_exact_curve():
    solid, system = held_sheet(pig(direction=[2, 1, 0]), BOTH, 1.2 * np.eye(2), prestretch=1.1**2)
    x = grow(solid, system, time=0.3, steps=20)
    history, expected = solid.history, exact.hill(HILL, 1.32, 0.3)
    assert history.directional["growth_along"] == pytest.approx(expected, abs=1e-5)
    assert history.directional["growth_across"] == pytest.approx(expected, abs=1e-5)
    assert history.stretch == pytest.approx(1.44)
    assert history.elastic_stretch == pytest.approx((1.32 / expected) ** 2, rel=2e-5)
    ahead, behind = (exact.hill(HILL, 1.32, 0.3 + h) ** 2 for h in (1e-5, -1e-5))
    assert history.rate == pytest.approx((ahead - behind) / 2e-5, rel=1e-4)
    assert history.growth + history.expected_within(1e3) == pytest.approx(1.2**2)

    again, its_system = held_sheet(pig(direction=[2, 1, 0]), BOTH, 1.2 * np.eye(2), prestretch=1.21)
    again.history.restore(history.committed())
    assert its_system.evaluate(x).residual == pytest.approx(0, abs=1e-8)


def test_skin_grows_only_in_the_direction_that_is_stretched():
    solid, system = held_sheet(pig(direction=[0, 1, 0]), BOTH, np.diag([1.3, 1.05]))
    grow(solid, system, time=0.2, steps=10)
    assert (solid.history.directional["growth_along"] == 1).all()
    assert solid.history.growth == pytest.approx(exact.hill(HILL, 1.3, 0.2), abs=2e-5)


def test_the_consistent_tangent_matches_finite_differences():
    field, random = cube(2), np.random.default_rng(1)
    factors = tuple(random.uniform(0.5, 2, (2, 8)))
    solid = GrowingSolid(field, pig(direction=[2, 1, 1]), BOTH, UP, prestretch=1.1, factors=factors)
    system = System(MPI.COMM_SELF, [field], [solid])
    assert_consistent_tangent(solid, system, (field.reference * [0.12, 0.15, -0.1]).ravel())


@pytest.mark.parametrize(
    ("direction", "axes"), [([1, 0, 0], {0, 1}), ([0, -2, 1], {0, 1}), ([1, 1, 0], set())]
)
def test_oblique_fibres_break_the_symmetry_even_if_only_growth_follows_them(direction, axes):
    assert pig(direction=direction).mirror_axes == axes
    assert pig(direction=direction, k1="0 MPa").mirror_axes == axes


def test_pig_skin_over_a_balloon_grows_less_along_its_stiff_fibres():
    def most_growth(step):
        return {
            way: step.functions[f"growth_{way}"].x.array.max() - 1 for way in ("along", "across")
        }

    result = pig_case(expander__size=["50 mm", "50 mm"]).with_callback(most_growth).run()
    assert result["across"][-1] > 2 * result["along"][-1] >= 0
    assert (np.diff(result["area_gain"], prepend=0) > 0).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"skin.material.direction": [0, 0, 0]}, "skin.material.direction: should not be zero"),
        ({"skin.material.direction": [0, 0.01, -1]}, "material.direction: comes within 5 degrees"),
        ({"skin.growth.across": None}, "skin.growth.across: missing"),
        ({"skin.growth.along.rate": "1 mm"}, "skin.growth.along.rate: 'mm' does not convert"),
        ({"skin.growth.threshold": 1.1}, "skin.growth.threshold: unknown key"),
        (
            {"skin.material": {"law": "neo-hookean", "shear_modulus": "1 MPa", "poisson_ratio": 0}},
            "skin.growth.along: needs a material with a direction",
        ),
    ],
)
def test_bad_input_names_its_key(values, message):
    with pytest.raises(mb.InputError, match=message):
        pig_case().with_values(values).run()
