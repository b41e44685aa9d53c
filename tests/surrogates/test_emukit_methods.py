"""The methods that are Emukit's own models, against Emukit itself and in every study."""

import numpy as np
import pytest
import xarray as xr
from emukit.multi_fidelity.models import GPyLinearMultiFidelityModel
from emukit.multi_fidelity.models.non_linear_multi_fidelity_model import NonLinearMultiFidelityModel
from mpi4py import MPI

import mechanobio as mb
from mechanobio import surrogates
from mechanobio.cli.workflows.study import study
from tests.framework.support import decay_case

METHODS = {
    "emukit-linear": GPyLinearMultiFidelityModel,
    "emukit-nonlinear": NonLinearMultiFidelityModel,
}
GRID = np.linspace(0, 1, 41)[:, None]


def forrester(x, fine):
    high = (6 * x - 2) ** 2 * np.sin(12 * x - 4)
    return high if fine else high / 2 + 10 * (x - 0.5) + 5


def fitted(method, low, high, counts=(21, 6)):
    inputs = [np.linspace(0, 1, count)[:, None] for count in counts]
    return surrogates.fit(inputs, [low(inputs[0]), high(inputs[1])], method=method)


def test_each_learns_the_relation_that_its_paper_shows():
    linear = fitted("emukit-linear", lambda x: forrester(x, False), lambda x: forrester(x, True))
    assert np.abs(linear.predict(GRID)[0] - forrester(GRID, True)).max() < 0.2  # of a range of 22

    def high(x):
        return (x - np.sqrt(2)) * np.sin(8 * np.pi * x) ** 2

    nonlinear = fitted("emukit-nonlinear", lambda x: np.sin(8 * np.pi * x), high, (57, 15))
    assert np.abs(nonlinear.predict(GRID)[0] - high(GRID)).max() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_predictions_are_emukits_own_and_a_file_repeats_them(method, tmp_path):
    state = np.random.get_state()[1]  # noqa: NPY002
    model = fitted(method, lambda x: np.sin(9 * x), lambda x: np.sin(9 * x) + x * x, (9, 5))
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    ((gp,), basis), (mean, variance) = (
        (model.fit.chain.gps, model.fit.chain.basis),
        model.predict(GRID),
    )
    assert type(gp.model) is METHODS[method]
    X = np.column_stack([GRID, np.ones(len(GRID))])
    options = (
        {"Y_metadata": {"output_index": np.ones(len(X), int)}} if method == "emukit-linear" else {}
    )
    theirs = gp.model.predict(X, **options)
    assert mean == pytest.approx(basis.outputs(theirs[0], 1), abs=1e-5)
    assert variance == pytest.approx(theirs[1] * basis.loadings**2, abs=1e-6)

    model.save(tmp_path / "model.nc")
    again = surrogates.load(tmp_path / "model.nc")
    assert (again.method, *again.predict(GRID)) == (
        method,
        pytest.approx(mean, abs=1e-6),
        pytest.approx(variance, abs=1e-6),
    )
    slopes = np.gradient(model.predict(fine := np.linspace(0, 1, 2001))[0][:, 0], fine)[100::400]
    assert model.gradients(fine[100::400, None])[0].ravel() == pytest.approx(slopes, abs=0.01)
    spread = model.sample(GRID[2::10], 4000).var(axis=0)
    assert spread == pytest.approx(variance[2::10], rel=0.2, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_field_on_three_levels_goes_through_its_principal_components(method):
    places, random = np.linspace(0, 1, 30), np.random.default_rng(0)

    def field(x, level):
        return np.maximum(x[:, :1] * places + x[:, 1:] ** 2 * places**2 * (0.8 + level / 10), 0)

    x, new = random.random((20, 2)), random.uniform(0.1, 0.9, (50, 2))
    inputs = [x, x[:10], x[:6]]
    model = surrogates.fit(
        inputs,
        [field(each, level) for level, each in enumerate(inputs)],
        method=method,
        bounds=(0, 1),
        output_bounds=(0, None),
    )
    assert len(model.fit.chain.gps) == 2
    assert model.predict(new)[0] == pytest.approx(field(new, 2), abs=0.03)
    assert model.sample(new[:4], 20).min() >= 0
    assert model.cross_validate()[0] == pytest.approx(field(x[:6], 2), abs=0.15)


def test_constant_outputs_and_noise_are_fitted_and_too_few_runs_refused(tmp_path):
    x, random = np.linspace(0, 1, 60)[:, None], np.random.default_rng(0)
    surrogates.fit([x], [np.full(60, 3.0)], method="emukit-linear").save(tmp_path / "flat.nc")
    assert surrogates.load(tmp_path / "flat.nc").predict(GRID)[0] == pytest.approx(3)
    noisy = surrogates.fit(
        [x], [x[:, 0] + random.normal(0, 0.1, 60)], method="emukit-linear", noise=True
    )
    assert np.sqrt(noisy.noise_variance()) == pytest.approx(0.1, rel=0.3)
    with pytest.raises(mb.InputError, match="at least 3 distinct runs"):
        surrogates.fit([x, x[:2]], [x, x[:2]], method="emukit-nonlinear")


@pytest.mark.parametrize("method", [*METHODS, "kriging"])
def test_a_case_names_the_method_and_every_study_uses_it(method, tmp_path):
    case = mb.load(decay_case(tmp_path), {"study.method": method, "study.target_error": 1e-3})
    runs, _ = study(case, tmp_path / "study", False, False, MPI.COMM_SELF)
    emulator = mb.open_surrogate(tmp_path / "study")
    assert emulator.surrogate.method == mb.fit(runs, "amount").surrogate.method == method
    days = np.array([1.0, 2, 4])
    mean = (np.exp(-0.2 * days) - np.exp(-0.8 * days)) / (0.6 * days)
    assert emulator.propagate()["mean"].values == pytest.approx(mean, rel=0.02)
    table = {"time": days, "amount": np.exp(-0.4 * days), "sd": [0.01] * 3}
    assert emulator.calibrate(table)["quantiles"].values.ravel() == pytest.approx(0.4, abs=0.02)
    limit = {"of": "amount", "at": {"time": 4}, "at_least": 0.2}
    best = mb.optimise(
        case, maximise="rate", vary={"rate": ["0.1 / day", "1 / day"]}, constraints=[limit]
    )
    assert best.inputs["rate"] == pytest.approx(np.log(5) / 4, rel=0.02)


def test_runs_give_emukits_arrays():
    def two(a, b, level):
        return xr.DataArray([a + b, a * (level == "fine")], dims="entry", name="y")

    uncertain = {"a": {"uniform": [1, 2]}, "b": {"loguniform": [1, 100]}}
    runs = mb.sample(mb.Function(two, uncertain, ["coarse", "fine"]), {"coarse": 5, "fine": 3})
    x, y = runs.to_emukit("y")
    assert x[:, -1].tolist() == [0] * 5 + [1] * 3
    assert y == pytest.approx(np.column_stack([x[:, 0] + x[:, 1], x[:, 0] * x[:, 2]]))
