"""The default method, on functions that it was not developed on and on noisy data."""

import numpy as np
import pytest

from benchmarks.functions import APEX, HILL_FIELD, STANDARD, Problem
from mechanobio import surrogates
from tests.surrogates.support import coverage, design, ignore_extrapolation, level, relative_error

pytestmark = ignore_extrapolation


def ishigami(a, b):
    def function(x):
        x1, x2, x3 = (np.pi * (2 * x - 1)).T
        return np.sin(x1) + a * np.sin(x2) ** 2 + b * x3**4 * np.sin(x1)

    return function


def kinked(offset):
    return lambda x: np.maximum(x[:, 0] + 0.5 * x[:, 1] - 0.7 + offset, 0) + offset * x[:, 1] ** 2


def decay(steps):
    return lambda x: (1 - (0.5 + 3 * x[:, 0]) / steps) ** steps * (1 + x[:, 1]) + x[:, 2] ** 2


OTHERS = {
    "ishigami": (Problem([ishigami(5, 0.04), ishigami(7, 0.1)], 3, (120, 40)), 0.3),
    "kinked": (Problem([kinked(0.05), kinked(0)], 2, (60, 12)), 0.1),
    "four levels": (Problem([decay(steps) for steps in (4, 8, 16, 64)], 3, (50, 25, 12, 7)), 0.015),
}


@pytest.mark.parametrize("name", OTHERS)
def test_small_errors_and_honest_intervals(name):
    problem, largest_error = OTHERS[name]
    trials = [
        (surrogates.fit(*problem.training(seed)), *problem.test(seed, 300)) for seed in range(5)
    ]
    assert np.median([relative_error(*trial) for trial in trials]) < largest_error
    assert np.mean([coverage(*trial) for trial in trials]) >= 0.88
    assert not any(model.noise_variance(0) for model, *_ in trials)


def test_a_design_that_is_not_nested_keeps_honest_intervals():
    problem, held = STANDARD["forrester"], []
    for seed in range(20, 26):
        inputs = [design(count, seed=seed * count, inputs=1) for count in problem.sizes]
        model = surrogates.fit(inputs, [f(x) for f, x in zip(problem.levels, inputs, strict=True)])
        held.append(coverage(model, *problem.test(seed, 200)))
    assert np.mean(held) >= 0.88


def test_it_finds_a_nonlinear_relation_between_levels():
    problem = STANDARD["nonlinear sine"]
    assert relative_error(surrogates.fit(*problem.training(50)), *problem.test(50, 300)) < 0.03


def with_experiments(seed, **options):
    inputs = [design(50), design(40, seed=1)]
    noise = 0.1 * np.random.default_rng(seed).normal(size=40)
    return surrogates.fit(inputs, [level(0, inputs[0]), level(1, inputs[1]) + noise], **options)


@pytest.mark.parametrize("method", ["auto", "linear", "bayesian"])
def test_noisy_experiments_as_the_top_level(method):
    model, x = with_experiments(1, method=method, noise=[False, True]), design(300, seed=4)
    assert model.noise_variance(0) == 0
    assert np.sqrt(model.noise_variance()) == pytest.approx(0.1, rel=0.35)
    assert relative_error(model, x, level(1, x)) * level(1, x).std() < 0.06
    assert coverage(model, x, level(1, x)) >= 0.88


def test_noise_that_is_not_declared_is_usually_found_and_never_spoils_the_intervals():
    models, x = [with_experiments(seed) for seed in range(5)], design(300, seed=4)
    assert sum(model.noise_variance() > 0 for model in models) >= 3
    assert not any(model.noise_variance(0) for model in models)
    assert min(coverage(model, x, level(1, x)) for model in models) >= 0.88


@pytest.mark.parametrize("method", ["auto", "kriging", "bayesian"])
def test_replicates_that_differ_are_taken_as_noise(method):
    x = np.linspace(0, 1, 8).repeat(4)
    y = np.sin(3 * x) + 0.05 * np.random.default_rng(0).normal(size=32)
    assert np.sqrt(surrogates.fit(x, y, method=method).noise_variance()) == pytest.approx(
        0.05, rel=0.35
    )


def test_a_thousand_runs_on_a_grid():
    x = np.column_stack([design(150).repeat(7, axis=0), np.tile(np.linspace(0, 1, 7), 150)])

    def function(x):
        return level(0, x) * -np.expm1(-3 * x[:, 2])

    model, others = surrogates.fit(x, function(x), noise=False), design(300, seed=2, inputs=3)
    assert relative_error(model, others, function(others)) < 0.005


@pytest.fixture(scope="module")
def field():
    return surrogates.fit(*HILL_FIELD.training(30)), *HILL_FIELD.test(30, 40)


def test_a_field_in_time_and_space_is_fitted_at_once(field):
    model, x, truth = field
    mean, variance = model.predict(x)
    assert mean.shape == variance.shape == (40, 7, 100)
    assert np.sqrt(((mean - truth)[..., APEX] ** 2).mean()) < 0.08 * truth[..., APEX].std()
    grows = np.ptp(truth, axis=0) > 0
    assert 0.9 <= (np.abs(mean - truth) <= 1.96 * np.sqrt(variance))[:, grows].mean() <= 0.99
    assert np.sqrt(variance).mean() < 4 * np.abs(mean - truth).mean()
    assert model.predict(model.X)[0] == pytest.approx(model.Y.reshape(-1, 7, 100), abs=1e-4)
    assert model.gradients(x[:2])[0].shape == (2, 7, 100, 4)
    assert model.covariance(x[:2], x[:3]).shape == (2, 3, 7, 100)


def test_samples_of_a_field_are_correlated_in_time_and_space(field):
    model, x, _ = field
    draws = model.sample(x[:1], 2000)[:, 0]
    assert draws[:, 6, APEX].var() == pytest.approx(model.predict(x[:1])[1][0, 6, APEX], rel=0.2)
    neighbours = np.corrcoef([draws[:, 6, APEX], draws[:, 5, APEX], draws[:, 6, APEX + 1]])[0, 1:]
    assert (neighbours > [0.4, 0.9]).all()


def test_a_saved_field_is_whole(field, tmp_path):
    model, x, _ = field
    model.save(tmp_path / "field.nc")
    assert np.array_equal(surrogates.load(tmp_path / "field.nc").predict(x), model.predict(x))


def test_noise_is_found_in_a_field_too():
    x, times = design(60), np.linspace(1, 2, 10)
    y = level(0, x)[:, None] * times + 0.2 * np.random.default_rng(0).normal(size=(60, 10))
    assert np.sqrt(surrogates.fit(x, y).noise_variance()).mean() == pytest.approx(0.2, rel=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_six_fine_runs_leave_no_time_of_a_curve_too_sure(seed):
    days = np.arange(1, 13) / 2

    def curves(x, fine):
        height, decay = 1 + x[:, :1], 0.4 * np.exp(2 * x[:, 1:] - 1) * days
        return height * (1 - (np.exp(-decay) if fine else (1 + decay / 3) ** -3))

    x, others = design(14, seed=seed), design(200, seed=9)
    model = surrogates.fit([x, x[:6]], [curves(x, False), curves(x[:6], True)], bounds=[[0, 1]] * 2)
    mean, variance = model.predict(others)
    assert (np.abs(mean - curves(others, True)) <= 1.96 * np.sqrt(variance)).mean(0).min() > 0.7
