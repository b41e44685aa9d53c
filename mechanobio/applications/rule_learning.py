"""Learns a fuzzy model from experiments, and gives its error on those that are left out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from warnings import catch_warnings

import numpy as np
import xarray as xr

from mechanobio import surrogates
from mechanobio.core.case import Case
from mechanobio.core.errors import InputError
from mechanobio.core.spreadsheets import Columns, Spreadsheet
from mechanobio.core.threads import one_thread
from mechanobio.models.fuzzy import Fuzzy
from mechanobio.models.fuzzy.memberships import Variable
from mechanobio.surrogates.arrays import Array

FEWEST_EXPERIMENTS, MOST_EXPERIMENTS = 6, 2000
_MOST_LEFT_OUT_SINGLY, _FOLDS = 60, 10
_FARTHEST = 0.25  # that a value may lie outside its range, as a share of that


@dataclass(frozen=True)
class Learned:
    case: Case
    comparison: xr.Dataset
    """Each method's `held_out` predictions and their `rms_error`, beside what was `measured`."""


def learn(case: Case, experiments: Columns, afresh: bool = False) -> Learned:
    """Fit a fuzzy case to a table with a column for each of its inputs and outputs.

    Its memberships are tuned, and its rules learned if it has none or with `afresh`.
    """
    model = case.settings
    if not isinstance(model, Fuzzy):
        raise InputError(f"{case.path}: a {model.model} case is calibrated, not learned")
    inputs, outputs = model.inputs, model.responses
    sheet = Spreadsheet.given(experiments, [*inputs, *outputs])
    x, y = _experiments(sheet, inputs, outputs)
    if not FEWEST_EXPERIMENTS <= len(x) <= MOST_EXPERIMENTS:
        raise InputError(
            f"{sheet.source}: has {len(x):,} experiments, "
            f"and should have from {FEWEST_EXPERIMENTS} to {MOST_EXPERIMENTS:,}"
        )

    def learned(kept: Array) -> Case:
        return case.with_values(model.learn(x[kept], y[kept], afresh))

    def by_model(kept: Array) -> Array:
        fitted = learned(kept).settings
        assert isinstance(fitted, Fuzzy)
        return fitted.system().respond(x[~kept])

    def by_gaussian_process(kept: Array) -> Array:
        kriging = surrogates.Kriging(degree=int(kept.sum() > 2 * len(inputs) + 3))
        return surrogates.fit([x[kept]], [y[kept]], method=kriging, noise=True).predict(x[~kept])[0]

    methods: dict[str, Callable[[Array], Array]] = {
        f"{model.model} model": by_model,
        "Gaussian process": by_gaussian_process,
        "mean": lambda kept: y[kept].mean(axis=0),
    }
    folds, held_out = _folds(x), np.empty((len(methods), *y.shape))
    with one_thread(), catch_warnings(action="ignore", category=surrogates.ExtrapolationWarning):
        try:
            values = model.learn(x, y, afresh)
        except InputError as error:
            raise InputError(f"{case.path}: {error}") from None
        final = case.with_values(values)
        if folds.max() + 1 < FEWEST_EXPERIMENTS:
            raise InputError(f"{sheet.source}: needs {FEWEST_EXPERIMENTS} different sets of inputs")
        for predictions, method in zip(held_out, methods.values(), strict=True):
            for fold in np.unique(folds):
                predictions[folds == fold] = method(folds != fold)
    comparison = xr.Dataset(
        {
            "measured": (("experiment", "output"), y),
            "held_out": (("method", "experiment", "output"), held_out),
            "rms_error": (("method", "output"), np.sqrt(np.mean((held_out - y) ** 2, axis=1))),
        },
        {
            "method": list(methods),
            "output": list(outputs),
            "unit": ("output", [each.unit for each in outputs.values()]),
        },
        {"folds": int(folds.max() + 1), "kept_rules": int(bool(model.rules) and not afresh)},
    )
    return Learned(final, comparison)


def _experiments(
    sheet: Spreadsheet, inputs: Mapping[str, Variable], outputs: Mapping[str, Variable]
) -> tuple[Array, Array]:
    """Each replicate that has all the outputs is one."""
    sheet = sheet.without_summaries(sheet.cells)
    wide = [sheet.replicates(name, each.unit) for name, each in outputs.items()]
    if len({tuple(each.columns) for each in wide}) > 1:
        raise InputError(f"{sheet.source}: each output should have columns for the same specimens")
    y = np.stack(wide, axis=-1)
    whole = np.isfinite(y).all(axis=2)
    sheet = sheet.without(~whole.any(axis=1), "rows that lack an output")
    y, whole = y[whole.any(axis=1)], whole[whole.any(axis=1)]
    rows = np.nonzero(whole)[0]
    x = np.column_stack([sheet.numbers(name, each.unit) for name, each in inputs.items()])[rows]
    for values, (name, variable) in zip(
        [*x.T, *y[whole].T], {**inputs, **outputs}.items(), strict=True
    ):
        low, high = variable.range
        beyond = np.maximum(low - values, values - high)
        if beyond.max() > _FARTHEST * (high - low):
            cause = (
                f"{values[beyond.argmax()]:g} is far outside the case's range, {low:g} to {high:g}"
            )
            raise sheet.fault(rows[beyond.argmax()], name, cause)
    sheet.report(f"{len(x):,} experiments")
    return x, y[whole]


def _folds(x: Array) -> Array:
    """Replicates are left out together, or each would give the other away."""
    distinct, which = np.unique(x, axis=0, return_inverse=True)
    if len(distinct) <= _MOST_LEFT_OUT_SINGLY:
        return which
    return np.random.default_rng(0).permutation(len(distinct))[which] % _FOLDS
