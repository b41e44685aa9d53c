"""What holds for every method."""

import GPy
import numpy as np
import pytest

from mechanobio import surrogates
from mechanobio.surrogates.gpy_model import GPyModel
from mechanobio.surrogates.kernels import Kernel, Term
from mechanobio.surrogates.posterior import HyperparameterPosterior
from mechanobio.surrogates.regression import DesignMatrices
from mechanobio.surrogates.structure import Structure, TrainingData
from tests.surrogates.support import (
    METHODS,
    POINTS,
    design,
    every_method,
    fitted,
    level,
    relative_error,
    three_levels,
)

both_designs = pytest.mark.parametrize("nested", [True, False])


@every_method
@both_designs
def test_every_level_interpolates_its_runs(name, nested):
    inputs, outputs = three_levels(nested)
    for index in [2] if name == "kriging" else range(3):
        mean, variance = fitted(name, nested).predict(inputs[index], level=index)
        assert mean == pytest.approx(outputs[index], abs=1e-3)
        assert (variance >= 0).all()
        assert np.sqrt(variance).max() < 1e-3


@pytest.mark.parametrize("name", ["auto", "linear", "nonlinear", "bayesian"])
@both_designs
def test_cheap_levels_help(name, nested):
    x = design(200, seed=9)
    errors = [relative_error(fitted(each, nested), x, level(2, x)) for each in (name, "kriging")]
    assert errors[0] < errors[1] / (2 if name in ("auto", "nonlinear") else 1.1)


@every_method
@both_designs
def test_gradients_match_finite_differences(name, nested):
    model = fitted(name, nested)
    for column, step in enumerate(1e-4 * np.eye(2)):
        differences = np.subtract(model.predict(POINTS + step), model.predict(POINTS - step)) / 2e-4
        for gradient, expected in zip(model.gradients(POINTS), differences, strict=True):
            assert gradient[:, column] == pytest.approx(expected, abs=2e-3 * np.abs(expected).max())


@every_method
@both_designs
def test_joint_samples_have_the_mean_and_covariance(name, nested):
    model, x = fitted(name, nested), np.vstack([POINTS[:3], POINTS[0] + 0.03])
    (mean, variance), covariance = model.predict(x), model.covariance(x)
    assert covariance == pytest.approx(covariance.T, abs=1e-6 * variance.max())
    assert np.linalg.eigvalsh(covariance).min() > -1e-6 * variance.max()
    assert covariance.diagonal() == pytest.approx(
        variance, rel=0.05 if name == "monte carlo" else 1e-9
    )
    draws = model.sample(x, 3000, seed=1)
    assert (np.abs(draws.mean(axis=0) - mean) < 0.08 * np.sqrt(variance)).all()
    assert (
        np.abs(np.cov(draws.T) - covariance) < 0.2 * np.sqrt(np.outer(variance, variance))
    ).all()


@every_method
def test_a_saved_model_is_the_same_model_and_holds_no_pickle(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "modèle 1.nc")
    assert (tmp_path / "modèle 1.nc").read_bytes().startswith(b"\x89HDF")
    again = surrogates.load(tmp_path / "modèle 1.nc")
    assert again.method == model.method
    assert np.array_equal(again.predict(POINTS), model.predict(POINTS))
    assert np.array_equal(again.sample(POINTS, 3), model.sample(POINTS, 3))


@every_method
def test_the_same_seed_gives_the_same_model_and_the_global_generator_is_left_alone(name):
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    again = surrogates.fit(*three_levels(), method=METHODS[name], bounds=(0, 1))
    assert np.array_equal(again.predict(POINTS), fitted(name).predict(POINTS))
    _, keys, position, *_ = np.random.get_state()  # noqa: NPY002
    assert (list(keys), position) == (list(before[0]), before[1])


def test_monte_carlo_agrees_with_moment_matching():
    (mean, variance), sampled = (
        fitted(name).predict(POINTS) for name in ("nonlinear", "monte carlo")
    )
    assert (np.abs(sampled[0] - mean) < 0.05 * np.sqrt(variance)).all()
    assert sampled[1] == pytest.approx(variance, rel=0.05)


def test_kriging_is_gpys_regression_with_a_vague_trend():
    (x, *_), (y, *_) = three_levels()
    model = surrogates.fit(x, y, method=surrogates.Kriging(degree=0), bounds=(0, 1))
    posterior = model.parameters()
    sigma2 = np.sum(np.square(posterior.moments()["sigma"]))
    kernel = GPy.kern.Matern52(
        2, sigma2, (2 * posterior.alpha[0]) ** -0.5, ARD=True
    ) + GPy.kern.Bias(2, 1e5)
    theirs = GPy.models.GPRegression(x, y[:, None], kernel, noise_var=1e-12).predict(POINTS)
    assert model.predict(POINTS)[0] == pytest.approx(theirs[0].ravel(), abs=1e-4)
    assert model.predict(POINTS)[1] == pytest.approx(theirs[1].ravel(), rel=1e-2)


@pytest.mark.parametrize("name", ["kriging", "linear"])
def test_leave_one_out_in_closed_form_is_that_of_leaving_each_out(name):
    inputs, outputs = three_levels()
    model = fitted(name)
    mean, variance = model.leave_one_out()
    for row in range(12):
        without = surrogates.Surrogate(model.fit)
        without.set_data(np.delete(inputs[2], row, axis=0), np.delete(outputs[2], row))
        found = np.ravel(without.predict(inputs[2][[row]]))
        assert found == pytest.approx([mean[row], variance[row]], rel=1e-3)
    assert model.leave_one_out_error() == pytest.approx(
        ((mean - outputs[2]) ** 2).mean() / outputs[2].var()
    )


@pytest.mark.parametrize("profile", ["rbf", "matern52", "matern32"])
@pytest.mark.parametrize(("outputs", "noisy"), [(1, False), (3, False), (3, True)])
def test_the_likelihood_passes_gpys_gradient_check(profile, outputs, noisy):
    random = np.random.default_rng(0)
    terms = (Term(profile, (0, 1, 2) if outputs == 1 else (0, 1)), Term(profile, (1,)))
    kernel = Kernel(2, terms, nugget=1e-7, warped=True, tilted=True, noisy=noisy)
    runs = TrainingData(design(15), *random.normal(size=(2, 15, outputs)))
    posterior = HyperparameterPosterior(DesignMatrices(Structure(kernel, "scaled", degree=1), runs))
    model = GPyModel(posterior.with_gradient, 0.1 * random.normal(size=posterior.mean.size) - 0.3)
    assert model.checkgrad(verbose=True, tolerance=1e-5)


def test_a_few_outputs_alone_are_predicted_as_among_all():
    random = np.random.default_rng(0)
    x, new, columns = random.random((16, 2)), random.random((5, 2)), np.array([1, 8, 9, 19])
    y = np.sin(x @ random.normal(size=(2, 20))).reshape(-1, 4, 5)
    whole = surrogates.fit([x, x[:7]], [y, y[:7] + y[:7] ** 2 / 9], method="linear", bounds=(0, 1))
    part = surrogates.Surrogate(whole.fit.of_outputs(columns))
    assert np.array(part.predict(new)) == pytest.approx(
        np.reshape(whole.predict(new), (2, 5, 20))[..., columns], rel=1e-6
    )
