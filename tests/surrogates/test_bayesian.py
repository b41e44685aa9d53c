"""The files in data/ are synthetic, with answers from an independent implementation."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mechanobio as mb
from mechanobio import surrogates
from tests.support import ROOT, python
from tests.surrogates.support import POINTS, design, ignore_extrapolation, level, three_levels

DATA = Path(__file__).with_name("data")


@ignore_extrapolation
@pytest.mark.parametrize(
    ("case", "degrees", "of_mean", "of_variance", "of_evidence"),
    [
        ("A", [1, 0], 1e-9, 1e-8, 1e-9),
        ("B", [1, 1, 0], 1e-8, 1e-6, 1e-7),
        ("C", [9, 3], 1e-8, 1e-4, 1e-5),
    ],
)
def test_the_reference_cases(case, degrees, of_mean, of_variance, of_evidence):
    train, nodes, predictions, summaries = (
        [rows for _, rows in pd.read_csv(DATA / f"case{case}_{name}.csv").groupby("level")]
        for name in ("train", "nodes", "prediction", "summary")
    )
    method = surrogates.Bayesian(
        degree=degrees,
        nugget=1e-8,
        nodes=[rows.filter(like="alpha").to_numpy() for rows in nodes],
        prior_weights=[rows["prior_weight"].to_numpy() for rows in nodes],
    )
    inputs = [rows.filter(regex=r"^x\d") for rows in train]
    model = surrogates.fit(inputs, [rows["z"] for rows in train], method=method, bounds=(0, 1))

    for index in range(len(train)):
        expected, x = predictions[index], predictions[index].filter(regex=r"^x\d").to_numpy()
        mean, variance = model.predict(x, level=index)
        assert mean == pytest.approx(expected["mean"].to_numpy(), abs=of_mean, rel=0)
        assert variance == pytest.approx(expected["variance"].to_numpy(), rel=of_variance, abs=0)
        gap = model.covariance(x, level=index)[0] - expected["cov_with_first_point"].to_numpy()
        assert (np.abs(gap) <= of_variance * np.sqrt(variance[0] * variance)).all()

        summary = summaries[index].set_index("quantity")["value"]
        posterior = model.parameters(index)
        assert posterior.log_evidence == pytest.approx(
            summary["log_evidence"], abs=of_evidence, rel=0
        )
        for name, (means, deviations) in posterior.moments().items():
            if name == "sigma":
                found, keys = [means, means**2 + deviations**2], ["sigma_mean", "sigma2_mean"]
            else:
                found = [*np.ravel(means), *np.ravel(deviations)]
                keys = [
                    key
                    for end in ("mean", "sd")
                    for key in summary.filter(regex=f"^{name}.*_{end}").index
                ]
            assert found == pytest.approx(
                summary[keys].to_numpy(), rel=100 * of_mean, abs=100 * of_mean
            )


def random_problem(seed):
    random = np.random.default_rng(seed)
    x = design(20, seed)
    inputs = [x, x[:13], x[:9]]
    return inputs, [level(i, x) + 0.1 * random.normal(size=len(x)) for i, x in enumerate(inputs)]


def bayesian(inputs, outputs):
    method = surrogates.Bayesian(
        degree=1, nugget=1e-8, nodes=[[[8, 20], [20, 8], [15, 15], [40, 30]]] * len(inputs)
    )
    return surrogates.fit(inputs, outputs, method=method, bounds=(0, 1))


def assert_related(changed, model, scale=1, shift=0):
    assert changed.predict(POINTS)[0] == pytest.approx(
        scale * model.predict(POINTS)[0] + shift, rel=1e-8
    )
    assert changed.covariance(POINTS) == pytest.approx(
        scale**2 * model.covariance(POINTS), rel=1e-7, abs=0
    )
    assert changed.parameters().weights == pytest.approx(model.parameters().weights, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
class TestIdentities:
    def test_it_interpolates(self, seed):
        inputs, outputs = random_problem(seed)
        model = bayesian(inputs, outputs)
        for index in range(3):
            mean, variance = model.predict(inputs[index], level=index)
            assert mean == pytest.approx(outputs[index], abs=1e-4)
            assert variance.max() < 1e-6

    def test_order_and_company_change_nothing(self, seed):
        inputs, outputs = random_problem(seed)
        orders = [np.random.default_rng(seed).permutation(len(x)) for x in inputs]
        shuffled = (
            [each[order] for each, order in zip(data, orders, strict=True)]
            for data in (inputs, outputs)
        )
        model = bayesian(inputs, outputs)
        assert_related(bayesian(*shuffled), model)
        assert np.array(model.predict(POINTS[[4, 1]])) == pytest.approx(
            np.array(model.predict(POINTS))[:, [4, 1]]
        )

    def test_scaling_the_top_level_scales_its_prediction(self, seed):
        inputs, outputs = random_problem(seed)
        model, changed = (
            bayesian(inputs, outputs),
            bayesian(inputs, [*outputs[:2], -7 * outputs[2]]),
        )
        assert_related(changed, model, scale=-7)
        assert changed.log_evidence == pytest.approx(model.log_evidence - (9 - 4) * np.log(7))

    def test_scaling_the_first_level_changes_nothing_above(self, seed):
        inputs, outputs = random_problem(seed)
        assert_related(
            bayesian(inputs, [-1e6 * outputs[0], *outputs[1:]]), bayesian(inputs, outputs)
        )

    def test_adding_a_trend_adds_it_to_the_mean(self, seed):
        inputs, outputs = random_problem(seed)
        model = bayesian(inputs, outputs)
        changed = bayesian(inputs, [*outputs[:2], outputs[2] + 3 + inputs[2] @ [2, -5]])
        assert_related(changed, model, shift=3 + POINTS @ [2, -5])
        assert changed.log_evidence == pytest.approx(model.log_evidence)

    def test_one_level_and_one_node_are_universal_kriging(self, seed):
        (x, *_), (y, *_) = random_problem(seed)
        model = surrogates.fit(
            x,
            y,
            method=surrogates.Bayesian(degree=1, nugget=1e-8, nodes=[[[9, 14]]]),
            bounds=(0, 1),
        )
        K, k = (np.exp(-((x[:, None] - other) ** 2) @ [9, 14]) for other in (x, POINTS))
        H, h = (np.column_stack([np.ones(len(each)), each]) for each in (x, POINTS))
        bordered = np.block([[K + 1e-8 * np.eye(20), H], [H.T, np.zeros((3, 3))]])
        sides, padded = np.vstack([k, h.T]), np.append(y, np.zeros(3))
        weights, S = np.linalg.solve(bordered, sides), padded @ np.linalg.solve(bordered, padded)
        mean, variance = model.predict(POINTS)
        assert mean == pytest.approx(padded @ weights)
        assert variance == pytest.approx(S / (17 - 2) * (1 - (sides * weights).sum(axis=0)))


@pytest.mark.parametrize(
    ("inputs", "cells", "tolerance"), [(1, 2000, 0.01), (2, 90, 0.02), (3, 28, 0.2)]
)
def test_quadrature_and_sampling_agree_with_a_dense_grid(inputs, cells, tolerance):
    x = design(14, inputs=inputs)
    y = np.abs(x @ [3, 2, 1][:inputs] - 1.3) ** 1.5
    axis = np.exp(np.log(1e3) * ((np.arange(cells) + 0.5) * 2 / cells - 1))
    grid = np.stack(np.meshgrid(*[axis] * inputs), axis=-1).reshape(-1, inputs)
    dense, ours = (
        surrogates.fit(x, y, method=surrogates.Bayesian(nodes=nodes)) for nodes in ([grid], None)
    )
    assert ours.log_evidence == pytest.approx(dense.log_evidence, abs=tolerance)
    middle = np.full((1, inputs), 0.4)
    (mean, variance), (dense_mean, dense_variance) = ours.predict(middle), dense.predict(middle)
    assert mean == pytest.approx(dense_mean, abs=tolerance * np.sqrt(dense_variance[0]))
    assert variance == pytest.approx(dense_variance, rel=tolerance)


def test_draws_of_the_parameters_have_their_moments():
    posterior = bayesian(*random_problem(0)).parameters(1)
    draws = posterior.sample(100_000)
    for name, (mean, deviation) in posterior.moments().items():
        assert (np.abs(draws[name].mean(axis=0) - mean) < 0.02 * deviation).all()
        assert draws[name].std(axis=0) == pytest.approx(deviation, rel=0.03)


def test_only_the_bayesian_method_has_an_evidence():
    with pytest.raises(mb.InputError, match="bayesian"):
        _ = surrogates.fit(*three_levels(), method="linear").log_evidence


def test_intervals_hold_the_true_parameters_of_the_papers_mock_data():
    held = runpy.run_path(ROOT / "surrogates" / "bayesian_mock.py")["coverage"](50)
    assert len(held) == 19
    assert np.mean(list(held.values())) >= 0.88
    # Fewer than 42 of 50 would happen to a true 95% interval once in a thousand times.
    assert special.bdtr(41, 50, 0.95) < 1e-3
    assert min(held.values()) >= 42 / 50


def test_the_mock_script_writes_its_figures_and_table(tmp_path):
    finished = python(ROOT / "surrogates" / "bayesian_mock.py", "--out", tmp_path, "--draws", 1)
    assert finished.returncode == 0
    assert len(list(tmp_path.glob("figure-?.png"))) == 2
    table = pd.read_csv(tmp_path / "table-1.csv", index_col=0)
    assert table.loc["rho_2", "mean"] == pytest.approx(3, abs=0.05)
