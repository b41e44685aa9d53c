"""How well a surrogate predicts runs that it has not seen."""

from dataclasses import replace

import numpy as np
import xarray as xr

from mechanobio import surrogates
from mechanobio.studies.labelled import Labelled
from mechanobio.surrogates.arrays import Array

ALL_LEVELS, FINE_ONLY, COARSE_ONLY = "multi-fidelity", "fine only", "coarse only"


def validate(model: Labelled, points: Array, truth: Array) -> xr.Dataset:
    data, recipe = model.surrogate.fit.data, model.surrogate.fit.recipe
    rivals = {ALL_LEVELS: model.surrogate}
    for name, level in {FINE_ONLY: -1, COARSE_ONLY: 0}.items() if len(data.levels) > 1 else ():
        rivals[name] = surrogates.fit(
            [data.inputs[level]],
            [data.outputs[level]],
            recipe.seed,
            noise=recipe.noise[level],
            bounds=data.given_bounds,
        )

    held_out = len(points) > 0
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
