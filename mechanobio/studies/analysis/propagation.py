"""From distributions of the inputs to that of the output."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.units import Unit
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.surrogates.arrays import Array

QUANTILES = [0.025, 0.05, 0.5, 0.95, 0.975]
MEDIAN_AND_90 = [0.05, 0.5, 0.95]
MOST_VALUES = 200_000_000
_FORECASTS = (10, 1000)  # the fewest, for a huge output, and the most


def check_size(count: int, model: LabelledSurrogate) -> None:
    if not 2 <= count <= (most := MOST_VALUES // model.template.size):
        raise InputError(f"the count should give from 2 to {most:,} predictions, not {count:,}")


def propagate(
    model: LabelledSurrogate, count: int, inputs: Mapping[str, Any], seed: int
) -> xr.Dataset:
    check_size(count, model)
    random = np.random.default_rng(seed)
    tables = {name: value for name, value in inputs.items() if isinstance(value, Mapping)}
    space = model.space.with_distributions(tables)
    points = space.at_scores(random.normal(size=(count, len(space))))
    rows = random.random(count)  # shared, so that arrays of joint draws stay joint
    for given, value in inputs.items():
        name = space.named(given)
        if given not in tables:
            points[:, space.names.index(name)] = _draws(
                name, value, space.inputs[name].unit, rows, random
            )

    mean, variance = model.moments(points)
    errors = np.sqrt(variance) * random.normal(size=(count, *[1] * model.template.ndim))
    ends = np.reshape(model.surrogate.output_range(), (2, *model.template.shape))
    with_surrogate = np.clip(mean + errors, *ends)
    unreached = model.is_unreached(mean, variance)

    def quantiles(values: Array) -> xr.DataArray:
        found = np.quantile(values, QUANTILES, axis=0)
        is_beyond = np.greater.outer(QUANTILES, 1 - unreached.mean(axis=0))
        return model.label(np.where(is_beyond, np.inf, found), "probability")

    unbounded = np.where(unreached.any(axis=0), np.inf, 0)
    return xr.Dataset(
        {
            "mean": model.label(mean.mean(axis=0) + unbounded),
            "sd": model.label(mean.std(axis=0, ddof=1) + unbounded),
            "surrogate_sd": model.label(np.sqrt(variance.mean(axis=0))),
            "quantiles": quantiles(mean),
            "quantiles_with_surrogate": quantiles(with_surrogate),
        },
        coords={"probability": QUANTILES},
        attrs={
            "count": count,
            "extrapolated": float(model.extrapolates(points).mean()),
            "not_reached": float(unreached.mean()),
        },
    )


def forecast(model: LabelledSurrogate, posterior: xr.Dataset, seed: int) -> xr.DataArray:
    if not isinstance(posterior, xr.Dataset) or "draws" not in posterior:
        raise InputError("a forecast needs the posterior that `calibrate` gives")
    given = dict(zip(*(posterior[key].values.tolist() for key in ("input", "unit")), strict=True))
    wanted = {name: each.unit for name, each in model.space.inputs.items()}
    if given != wanted:
        raise InputError(
            f"the posterior has the inputs and units {given}, but {model.name} has {wanted}"
        )
    draws = {name: posterior["draws"].sel(input=name).values for name in wanted}
    count = int(np.clip(MOST_VALUES // (10 * model.template.size), *_FORECASTS))
    quantiles = propagate(model, count, draws, seed)["quantiles_with_surrogate"]
    return quantiles.sel(probability=MEDIAN_AND_90).rename(model.name)


def _draws(name: str, value: Any, unit: str, rows: Array, random: np.random.Generator) -> Array:
    if hasattr(value, "rvs"):
        return value.rvs(size=rows.size, random_state=random)
    if np.ndim(value):
        return np.asarray(value, dtype=float)[(rows * len(value)).astype(int)]
    try:
        return np.full(rows.size, Unit(unit).convert(value))
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
