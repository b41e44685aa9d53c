import numpy as np
import pytest
from emukit.bayesian_optimization.acquisitions.entropy_search import EntropySearch
from emukit.bayesian_optimization.loops import BayesianOptimizationLoop
from emukit.core import ContinuousParameter, InformationSourceParameter, ParameterSpace
from emukit.core.loop import FixedIntervalUpdater, OuterLoop, SequentialPointCalculator
from emukit.core.loop.loop_state import create_loop_state
from emukit.core.optimization import GradientAcquisitionOptimizer, RandomSearchAcquisitionOptimizer
from emukit.core.optimization.multi_source_acquisition_optimizer import (
    MultiSourceAcquisitionOptimizer,
)
from emukit.experimental_design import ExperimentalDesignLoop
from emukit.experimental_design.acquisitions import IntegratedVarianceReduction, ModelVariance
from emukit.test_functions.forrester import forrester, forrester_low

import mechanobio as mb
from mechanobio import surrogates
from tests.surrogates.support import METHODS, POINTS, every_method, fitted

SPACE = ParameterSpace([ContinuousParameter("x", 0, 1)])
BOTH = ParameterSpace([ContinuousParameter("x", 0, 1), InformationSourceParameter(2)])
GRID = np.linspace(0, 1, 101)[:, None]


def model_of(name):
    np.random.seed(0)  # noqa: NPY002  Emukit draws from the global generator
    inputs = [np.linspace(0, 1, 11)[:, None], np.array([[0], [0.2], [0.4], [0.6], [0.9], [1]])]
    return surrogates.fit(
        inputs, [forrester_low(inputs[0]), forrester(inputs[1])], method=METHODS[name]
    )


@every_method
def test_bayesian_optimisation_finds_the_minimum(name):
    model = model_of(name)
    BayesianOptimizationLoop(SPACE, model).run_loop(forrester, 6 if name == "kriging" else 3)
    assert model.Y.min() == pytest.approx(-6.02074, abs=0.05)


@every_method
def test_experimental_design_runs_where_the_model_is_unsure(name):
    model = model_of(name)
    before = surrogates.Surrogate(model.fit)
    acquisition = IntegratedVarianceReduction(model, SPACE, x_monte_carlo=GRID[::5])
    optimiser = RandomSearchAcquisitionOptimizer(SPACE, 15)
    ExperimentalDesignLoop(SPACE, model, acquisition, acquisition_optimizer=optimiser).run_loop(
        forrester, 3
    )
    added = model.X[6:]
    assert len(added) == 3
    assert before.predict(added[:1])[1].item() > np.median(before.predict(GRID)[1])
    assert model.predict(added)[0] == pytest.approx(forrester(added), abs=5e-3)


@pytest.mark.parametrize("name", ["auto", "linear", "nonlinear", "bayesian"])
def test_a_loop_across_levels(name):
    model = surrogates.AcrossLevels(model_of(name))
    optimiser = MultiSourceAcquisitionOptimizer(GradientAcquisitionOptimizer(BOTH), BOTH)
    loop = OuterLoop(
        SequentialPointCalculator(ModelVariance(model), optimiser),
        FixedIntervalUpdater(model),
        create_loop_state(model.X, model.Y),
    )
    loop.run_loop(lambda X: np.where(X[:, 1:], forrester(X[:, :1]), forrester_low(X[:, :1])), 2)
    assert len(model.X) == 19
    assert model.predict(loop.loop_state.X)[0] == pytest.approx(loop.loop_state.Y, abs=0.01)


def test_entropy_search_prefers_the_neighbourhood_of_the_minimum():
    acquisition = EntropySearch(
        model_of("kriging"), SPACE, num_samples=20, num_representer_points=10, burn_in_steps=20
    )
    near, far = acquisition.evaluate(np.array([[0.75], [0.2]]))
    assert near > far


def test_covariance_across_levels_predicts_what_a_cheap_run_would_change():
    model, x = fitted("linear"), POINTS[:1]
    reduction = surrogates.AcrossLevels(model).calculate_variance_reduction(
        np.c_[x, 0], np.c_[x, 2]
    )
    rho = np.prod([model.parameters(index).moments()["rho"][0] for index in (1, 2)])
    assert reduction.item() == pytest.approx(rho**2 * model.predict(x, level=0)[1].item())


def test_improvement_is_over_the_best_run_of_the_finest_level():
    x = np.linspace(0, 1, 11)[:, None]
    model = surrogates.fit([x, x[::2]], [forrester(x) - 100, forrester(x[::2])], method="linear")
    improvement = surrogates.FinestImprovement(surrogates.AcrossLevels(model))
    assert improvement.evaluate(np.array([[0.757, 1]])).item() == pytest.approx(
        -4.949 + 6.021, abs=0.2
    )


def test_acquisitions_refuse_several_outputs():
    model = surrogates.fit(
        GRID[::10], np.hstack([GRID[::10] ** 2, GRID[::10] ** 3]), method="linear"
    )
    with pytest.raises(mb.InputError, match="one output"):
        model.get_prediction_gradients(GRID)
