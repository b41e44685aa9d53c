import numpy as np
import pytest
from scipy.optimize import brentq

from mechanobio.mechanics.growth.history import GrowthHistory
from mechanobio.mechanics.growth.laws import HillGrowth, LinearGrowth
from mechanobio.mechanics.growth.update import GrowthUpdate
from tests.mechanics import exact

HILL = HillGrowth(rate="0.55 / day", half_saturation=0.04, exponent=1, threshold=1.1)
LINEAR = LinearGrowth(rate="1.0835 / day", threshold=1.1982)


def grown(law, stretch, time, steps, explicit_share):
    history = GrowthHistory(law, (1,))
    history.update_trial(np.array([stretch]))
    for _ in range(steps):
        history.commit()
        history.begin_step(explicit_share * time / steps, (1 - explicit_share) * time / steps)
        history.update_trial(np.array([stretch]))
    return history.growth[0]


@pytest.mark.parametrize(("law", "curve"), [(HILL, exact.hill), (LINEAR, exact.linear)])
@pytest.mark.parametrize(("explicit_share", "order"), [(0, 1), (0.5, 2)])
def test_growth_under_held_stretch_converges_to_the_exact_curve(law, curve, explicit_share, order):
    errors = [
        grown(law, 1.6, 0.6, steps, explicit_share) - curve(law, 1.6, 0.6) for steps in (40, 80)
    ]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.03)
    assert abs(errors[1]) < {1: 3e-3, 2: 1e-5}[order]


@pytest.mark.parametrize("law", [HILL, LINEAR])
@pytest.mark.parametrize("explicit_share", [0, 0.5])
def test_long_steps_never_overshoot_the_threshold(law, explicit_share):
    for steps in (1, 2, 7):
        growth = grown(law, 1.6, 1000, steps, explicit_share)
        assert 1.6 / law.threshold - 1e-3 < growth <= 1.6 / law.threshold


@pytest.mark.parametrize("seed", range(12))
def test_the_bracketed_solve_finds_scipys_root_and_its_slope(seed):
    """Exponents below 1 have an unbounded slope at the threshold, and defeat plain Newton."""
    random = np.random.default_rng(seed)
    k, K, n, dt = np.exp(random.uniform(np.log([0.1, 0.01, 0.3, 0.01]), np.log([5, 0.2, 3, 3])))
    update = GrowthUpdate(
        HillGrowth(rate=f"{k} / day", half_saturation=K, exponent=n, threshold=1.1)
    )
    old = random.uniform(1, 2, 100)
    stretch = old * (1.1 + 10 ** random.uniform(-6, 0, 100))

    def root(theta, start):
        def residual(g):
            power = max(theta / g - 1.1, 0) ** n
            return g - start - dt * k * power / (K**n + power)

        return brentq(residual, start, theta / 1.1 + 1e-15, xtol=1e-15, rtol=1e-15)

    growth, slope = random.uniform(0, 3, 100), np.empty(100)
    update.solve(stretch, old, old, dt, growth, slope)
    assert growth == pytest.approx(np.vectorize(root)(stretch, old), abs=1e-10)
    ahead, behind = (np.vectorize(root)(stretch + h, old) for h in (1e-8, -1e-8))
    assert slope == pytest.approx((ahead - behind) / 2e-8, abs=1e-3)


def test_nothing_grows_or_shrinks_at_or_below_the_threshold():
    assert grown(LINEAR, 1.1982, 1, 1, 0.5) == pytest.approx(1, abs=1e-13)
    assert grown(HILL, 0.9, 1, 1, 0.5) == 1
