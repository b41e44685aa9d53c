import numpy as np
import pytest
from scipy import special

from mechanobio.studies.calibration.ensemble import McmcSample, draw


def test_one_input_a_thousand_times_narrower_than_its_prior_and_one_untouched():
    walk = draw(lambda x: -(((x[:, 0] - 2) / 1e-3) ** 2) / 2, 2, np.random.default_rng(0))
    standard = (walk.draws - [2, 0]) / [1e-3, 1]
    assert walk.converged
    assert standard.mean(axis=0) == pytest.approx([0, 0], abs=0.1)
    assert standard.std(axis=0) == pytest.approx([1, 1], abs=0.07)


def test_two_sharp_modes_get_the_shares_that_the_prior_gives_them():
    walk = draw(
        lambda x: -(((np.abs(x[:, 0] - 0.5) - 1) / 0.01) ** 2) / 2, 2, np.random.default_rng(0)
    )
    assert walk.converged
    assert (walk.draws[:, 0] > 0.5).mean() == pytest.approx(special.expit(-1), abs=0.05)


def test_effective_draws_are_those_of_an_autoregression_and_stuck_walkers_have_not_converged():
    random = np.random.default_rng(0)
    chain = random.normal(size=(90, 800, 1))
    assert not McmcSample.of(np.repeat(chain[:1], 90, axis=0)).converged
    for step in range(1, 90):
        chain[step] += 0.5 * chain[step - 1]
    assert McmcSample.of(chain).effective == pytest.approx(60 * 800 / 3, rel=0.15)
