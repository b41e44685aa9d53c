import numpy as np
import pytest

import mechanobio as mb
from mechanobio import surrogates
from tests.support import python
from tests.surrogates.support import (
    METHODS,
    POINTS,
    coverage,
    design,
    every_method,
    fitted,
    ignore_extrapolation,
    level,
    relative_error,
)

X = design(24)
Y = level(0, X)


def with_value(array, value):
    changed = array.copy()
    changed[3] = value
    return changed


@pytest.mark.parametrize(
    ("inputs", "outputs", "options", "message"),
    [
        ([X, X[:8]], [Y, with_value(Y[:8], np.nan)], {}, "level 1: outputs has NaN in row 3"),
        (
            [with_value(X, np.inf), X[:8]],
            [Y, Y[:8]],
            {},
            "level 0: inputs has an infinity in row 3",
        ),
        ([X, X[:8]], [Y, Y[:7]], {}, "level 1: inputs has 8 rows but outputs has 7"),
        ([X, X[:8, :1]], [Y, Y[:8]], {}, "level 1: inputs has 1 columns but level 0 has 2"),
        ([X, X[:8]], [Y, X[:8]], {}, r"level 1: each run's outputs have shape \(2,\)"),
        ([X, X[:8]], [Y], {}, "inputs has 2 levels and outputs has 1"),
        ([X], [["a"] * 24], {}, "level 0: outputs is not an array of real numbers"),
        ([X], [Y * 1j], {}, "level 0: outputs is not an array of real numbers"),
        ([X, X[:0]], [Y, Y[:0]], {}, "level 1: too few points"),
        ([X, X[:2]], [Y, Y[:2]], {}, "level 1: too few points: 2 distinct runs.* needs 3"),
        ([X, X[[0, 1] * 4]], [Y, Y[[0, 1] * 4]], {}, "level 1: too few points: 2 distinct runs"),
        ([X, X[:4]], [Y, Y[:4]], {"method": "bayesian"}, "level 1: too few points.* needs 5"),
        ([X[:8]], [Y[:8]], {"method": surrogates.Kriging(degree=3)}, "level 0: .*degree 3 needs 9"),
        ([np.c_[X[:, 0], X[:, 0]]], [Y], {"method": "kriging"}, "level 0: .*vary too little"),
        (
            [X[[*range(9), 2]]],
            [Y[:10]],
            {"noise": False},
            "level 0: rows 2 and 9 have the same inputs",
        ),
        ([np.zeros((6000, 1))], [np.zeros(6000)], {}, "level 0: the limit is 5,000 runs"),
        ([X], [Y], {"method": "baysian"}, "did you mean 'bayesian'"),
        ([X], [Y], {"noise": 0.1}, "noise should be True, False or None"),
        ([X], [Y], {"bounds": (1, 0)}, "bounds should be a rising"),
    ],
)
def test_bad_data_names_the_level_and_the_cause(inputs, outputs, options, message):
    with pytest.raises(mb.InputError, match=message):
        surrogates.fit(inputs, outputs, **options)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((4, 3)), {}, "has 2 inputs"),
        ([[0.5, np.nan]], {}, "NaN in row 0"),
        (POINTS, {"level": 3}, "no level 3"),
    ],
)
def test_a_bad_question_says_why(x, options, message):
    with pytest.raises(mb.InputError, match=message):
        fitted("linear").predict(x, **options)


@every_method
@ignore_extrapolation
class TestItFits:
    @pytest.mark.parametrize("apart", [0, 1e-13, 1e-9, 1e-6])
    def test_repeated_and_nearly_equal_points(self, name, apart):
        inputs = [np.vstack([x, x[:4] + apart]) for x in (X, X[:12])]
        outputs = [level(index, x) for index, x in enumerate(inputs)]
        mean, variance = surrogates.fit(inputs, outputs, method=METHODS[name]).predict(inputs[1])
        assert mean == pytest.approx(outputs[1], abs=3e-3)
        assert (variance >= 0).all()

    @pytest.mark.parametrize(("below", "above"), [(0.0, 0.0), (2.0, 1e9), (Y, 0.1)])
    def test_constant_outputs(self, name, below, above):
        model = surrogates.fit([X, X[:9]], [below + 0 * Y, np.full(9, above)], method=METHODS[name])
        mean, variance = model.predict(POINTS)
        assert mean == pytest.approx(above, rel=1e-12)
        assert (np.sqrt(variance) <= 1e-9 * above + 1e-100).all()
        assert np.isfinite(model.sample(POINTS, 2)).all()
        assert model.leave_one_out_error() == 0

    def test_a_constant_level_below(self, name):
        model = surrogates.fit([X, X], [np.ones(24), Y], method=METHODS[name])
        assert relative_error(model, POINTS, level(0, POINTS)) < 0.3

    def test_an_exact_multiple_of_the_level_below(self, name):
        model = surrogates.fit([X, X[:12]], [Y, -3 * Y[:12]], method=METHODS[name])
        mean, variance = model.predict(POINTS)
        assert np.isfinite([mean, variance]).all()
        if name != "kriging":
            below = model.predict(POINTS, level=0)
            assert mean == pytest.approx(-3 * below[0], abs=1e-2)
            assert variance == pytest.approx(9 * below[1], rel=0.1)

    def test_any_units(self, name):
        inputs, outputs = [X, X[:12]], [Y, level(1, X[:12])]
        scale, shift = np.array([1e-17, 1e9]), np.array([0, 5e9])
        plain = surrogates.fit(inputs, outputs, method=METHODS[name]).predict(POINTS)
        model = surrogates.fit(
            [x * scale + shift for x in inputs], [1e-12 * y for y in outputs], method=METHODS[name]
        )
        mean, variance = model.predict(POINTS * scale + shift)
        assert (np.abs(1e12 * mean - plain[0]) < 1e-3 * np.sqrt(plain[1])).all()
        assert 1e24 * variance == pytest.approx(plain[1], rel=0.01)

    def test_an_input_that_never_varies(self, name):
        padded, x = (np.column_stack([np.full(len(x), 7.0), x]) for x in (X, POINTS))
        with_it, without = (surrogates.fit(each, Y, method=METHODS[name]) for each in (padded, X))
        assert np.array_equal(with_it.predict(x), without.predict(POINTS))
        assert not with_it.gradients(x)[0][:, 0].any()


@pytest.mark.parametrize("runs", [3, 4, 5])
def test_very_few_fine_runs_give_honest_intervals(runs):
    x = design(200, seed=3)
    model = surrogates.fit([X, X[:runs]], [Y, level(1, X[:runs])], bounds=(0, 1))
    assert coverage(model, x, level(1, x)) > 0.88


@every_method
def test_extrapolation_is_flagged_and_finite(name):
    model, x = fitted(name), np.array([[0.5, 0.5], [0.5, 1.2], [0.5, -1e4]])
    assert list(model.outside(x)) == [False, True, True]
    with pytest.warns(surrogates.ExtrapolationWarning, match="input 1") as caught:
        mean, variance = model.predict(x)
    assert caught[0].filename == __file__
    assert np.isfinite([mean, variance]).all()
    assert variance[0] < variance[1] < variance[2]


def test_flat_arrays_and_empty_questions_keep_their_shape():
    x = np.linspace(0, 1, 9)
    for y, shape in [(np.sin(x), ()), (np.sin(x)[:, None], (1,))]:
        model = surrogates.fit([x], [y], method="linear")
        assert [model.predict(at)[1].shape for at in (x, 0.5, x[:0])] == [
            (9, *shape),
            (1, *shape),
            (0, *shape),
        ]
    assert fitted("linear").predict([0.5, 0.5])[0].shape == (1,)


def test_surrogates_load_neither_mpi_nor_dolfinx():
    script = "import sys, mechanobio.surrogates; print({'mpi4py', 'dolfinx'} & set(sys.modules))"
    assert python("-c", script).stdout == "set()\n"
