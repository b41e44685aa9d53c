"""Bounds, plateaus and tails, against closed forms and against draws."""

import numpy as np
import pytest
from scipy import stats

import mechanobio as mb
from benchmarks.awkward_functions import ramp
from mechanobio import surrogates
from tests.surrogates.support import METHODS, coverage, design, every_method, relative_error

X, NEW = design(40, inputs=3), design(300, seed=7, inputs=3)


def fitted(function, **options):
    return surrogates.fit(
        [X, X[:14]], [function(X, 1), function(X[:14], 0)], bounds=(0, 1), **options
    )


def saturating(x, bias):
    return np.clip(2 * x[:, 0] + np.sin(2 * x[:, 1]) - 1 - 0.1 * bias * x[:, 2], 0, 1)


def heavy(x, bias):
    return np.exp((5 - 0.3 * bias) * x[:, 0] + 3 * np.sin(3 * x[:, 1]) * x[:, 2])


def flat_then_quadratic(x, bias):
    return 1 + ramp(x, bias) ** 2


@every_method
def test_every_method_keeps_to_declared_bounds(name):
    model = fitted(saturating, method=METHODS[name], output_bounds=(0, 1))
    for values in (model.predict(NEW)[0], model.sample(NEW[:30], 10), model.leave_one_out()[0]):
        assert values.min() >= 0
        assert values.max() <= 1


def test_the_moments_at_a_bound_are_those_of_a_censored_normal():
    y = ramp(X, 0)
    free, bounded = (
        surrogates.fit(X, y, method="kriging", bounds=(0, 1), output_bounds=(low, None))
        for low in (None, 0)
    )
    mean, variance = free.predict(NEW)
    sd, z = np.sqrt(variance), mean / np.sqrt(variance)
    first = mean * stats.norm.cdf(z) + sd * stats.norm.pdf(z)
    second = (mean**2 + variance) * stats.norm.cdf(z) + mean * sd * stats.norm.pdf(z)
    found, spread = bounded.predict(NEW)
    assert (np.abs(found - first) < 0.01 * sd).all()
    assert (np.abs(spread - (second - first**2)) < 0.02 * variance).all()


@pytest.mark.parametrize("function", [ramp, saturating, heavy, flat_then_quadratic])
def test_a_warped_model_is_accurate_and_agrees_with_itself(function, tmp_path):
    model, truth = fitted(function), function(NEW, 0)
    assert (
        relative_error(model, NEW, truth)
        < relative_error(fitted(function, method="linear"), NEW, truth) / 2
    )
    assert coverage(model, NEW, truth) >= 0.88
    assert model.predict(X[:14])[0] == pytest.approx(function(X[:14], 0), abs=1e-3 * np.ptp(truth))

    model.save(tmp_path / "model.nc")
    assert np.array_equal(surrogates.load(tmp_path / "model.nc").predict(NEW), model.predict(NEW))

    x = NEW[np.argsort(np.abs(truth - truth.mean()))[:4]]  # clear of the bounds
    (mean, variance), draws = model.predict(x), model.sample(x, 1000)
    assert (np.abs(draws.mean(axis=0) - mean) < 0.2 * np.sqrt(variance)).all()
    # Student's tails leave a sample's variance too noisy to compare.
    assert 0.9 < (np.abs(draws - mean) < 1.96 * np.sqrt(variance)).mean() < 0.99
    assert model.covariance(x).diagonal() == pytest.approx(variance, rel=1e-6)
    step = np.array([1e-3, 0, 0])
    differences = (model.predict(x + step)[0] - model.predict(x - step)[0]) / 2e-3
    assert model.gradients(x)[0][:, 0] == pytest.approx(differences, rel=0.01)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (-3, 7)])
def test_a_threshold_is_found_in_any_unit_and_either_way_up(scale, shift):
    model = fitted(lambda x, bias: scale * ramp(x, bias) + shift)
    assert relative_error(model, NEW, scale * ramp(NEW, 0) + shift) < 0.01


def test_times_that_share_a_threshold():
    def curve(x, bias):
        return np.outer(ramp(x, bias), np.arange(1, 13))

    assert relative_error(fitted(curve), NEW, curve(NEW, 0)) < 0.02


def test_ties_on_a_grid_are_no_plateau():
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, 8)] * 2), axis=-1).reshape(-1, 2)
    model = surrogates.fit(x, np.sin(np.pi * x[:, 0]))
    assert model.predict([0.5, 0.5])[0] > model.Y.max()
    assert model.output_range() == (-np.inf, np.inf)


def test_fine_runs_that_all_lie_on_the_plateau_follow_the_coarse_level():
    flat = X[ramp(X, 0) == 0][:8]
    model = surrogates.fit([X, flat], [ramp(X, 0), np.zeros(8)], bounds=(0, 1))
    assert relative_error(model, NEW, ramp(NEW, 0)) < 0.05


def test_cross_validation_sees_the_error_of_the_level_below():
    x = design(14)
    y = np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1])
    model = surrogates.fit([x, x[:8]], [y, 2 * y[:8]], method="linear", bounds=(0, 1))
    assert model.leave_one_out()[0] == pytest.approx(2 * y[:8])
    assert model.cross_validate()[0] == pytest.approx(2 * model.leave_one_out(0)[0][:8])


@pytest.mark.parametrize(
    ("bounds", "message"), [((0.1, None), "an output is 0, beyond its bounds"), ((1, 0), "rising")]
)
def test_bounds_that_cannot_be_are_refused(bounds, message):
    with pytest.raises(mb.InputError, match=message):
        fitted(ramp, output_bounds=bounds)
