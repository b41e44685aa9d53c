"""How well a surrogate predicts runs that it has not seen."""

from dataclasses import replace

import numpy as np
import xarray as xr

from mechanobio import surrogates
from mechanobio.studies.labelled import Labelled
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.data import Data

ALL_LEVELS, FINE_ONLY, COARSE_ONLY = "multi-fidelity", "fine only", "coarse only"


def validate(model: Labelled, points: Array, truth: Array) -> xr.Dataset:
    data, held_out = model.surrogate.fit.data, len(points) > 0
    rivals = {ALL_LEVELS: model.surrogate}
    if len(data.levels) > 1:
        rivals |= {FINE_ONLY: _alone(model.surrogate, -1), COARSE_ONLY: _alone(model.surrogate, 0)}

    if held_out:
        moments = [replace(model, surrogate=rival).moments(points) for rival in rivals.values()]
    else:
        truth = data.outputs[-1]
        moments = [
            rival.predict(data.inputs[-1]) if name == COARSE_ONLY else rival.leave_one_out()
            for name, rival in rivals.items()
        ]
    mean, variance = np.moveaxis(np.array(moments), 1, 0)
    errors = mean - truth

    # An output that is the same in every run is trivially right, and would flatter the coverage.
    varies = np.ptp(np.concatenate([truth, data.outputs[-1]]), axis=0) > 0
    residuals = np.where(varies, errors / np.sqrt(variance + np.finfo(float).tiny), np.nan)
    relative = np.abs(errors) / np.where(truth != 0, np.abs(truth), np.nan)

    def by_model(values: Array, counted: Array) -> Array:
        axes = tuple(range(1, values.ndim))
        counts = counted.sum(axis=axes)
        return np.where(counted, values, 0).sum(axis=axes) / np.where(counts, counts, np.nan)

    return xr.Dataset(
        {
            "truth": model.label(truth, "run"),
            "error": model.label(errors, "model", "run"),
            "standardised_residual": model.label(residuals, "model", "run").assign_attrs(units="1"),
            "mean_relative_error": ("model", by_model(relative, np.isfinite(relative))),
            "rms_error": ("model", np.sqrt(by_model(errors**2, np.isfinite(errors)))),
            "coverage": ("model", by_model(np.abs(residuals) <= 1.96, np.isfinite(residuals))),
        },
        coords={"model": list(rivals)},
        attrs={"against": "held-out runs" if held_out else "each finest run, left out in turn"},
    )


def _alone(surrogate: surrogates.Surrogate, level: int) -> surrogates.Surrogate:
    """The default method on the runs of one level."""
    fit = surrogate.fit
    runs = [fit.data.inputs[level]], [fit.data.outputs[level]]
    if level == 0 and surrogate.method == "auto":  # which has fitted that level alone already
        return surrogates.Surrogate(fit.with_data(Data(*runs, fit.data.given_bounds)))
    return surrogates.fit(
        *runs, fit.recipe.seed, noise=fit.recipe.noise[level], bounds=fit.data.given_bounds
    )
