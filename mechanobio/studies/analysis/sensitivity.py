"""Sobol indices of a surrogate's mean, by SALib."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from mechanobio.core.errors import InputError, suggest
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.studies.analysis.propagation import check_size

_INDICES = {
    "first_order": "S1",
    "first_order_interval": "S1_conf",
    "total": "ST",
    "total_interval": "ST_conf",
}


def sobol(
    model: LabelledSurrogate, count: int, at: Mapping[str, Any], over: str | None, seed: int
) -> xr.Dataset:
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as saltelli

    dimensions = list(map(str, model.template.dims))
    for dimension in [*at, *filter(None, [over])]:
        if dimension not in dimensions:
            raise InputError(
                f"{model.name} has no dimension {dimension!r}; {suggest(dimension, dimensions)}"
            )
    names = model.space.names + ([over] if over else [])
    model = model.at(at) if at else model
    check_size(count * (len(names) + 2), model)
    problem = {"num_vars": len(names), "names": names, "bounds": [[0, 1]] * len(names)}
    # Sobol's sequence is balanced only at powers of two.
    quantiles = saltelli.sample(
        problem, 1 << (count - 1).bit_length(), calc_second_order=False, seed=seed
    )
    points = model.space.at_scores(ndtri(quantiles[:, : len(model.space)].clip(1e-12, 1 - 1e-12)))
    values = model.label(model.moments(points)[0], "draw")
    if over:
        entries = xr.DataArray((quantiles[:, -1] * values.sizes[over]).astype(int), dims="draw")
        values = values.isel({over: entries}).transpose("draw", ...)

    columns = values.values.reshape(len(points), -1).T
    indices = np.zeros((len(_INDICES), len(names), len(columns)))
    for entry in np.flatnonzero(np.ptp(columns, axis=1) > 1e-12 * np.abs(columns).max(axis=1)):
        # SALib takes a seed of 0 for none.
        found = analysis.analyze(problem, columns[entry], calc_second_order=False, seed=seed + 1)
        indices[..., entry] = [found[key] for key in _INDICES.values()]
    one = values.isel(draw=0, drop=True).drop_vars(over or [], errors="ignore")
    variables = {
        name: (("input", *one.dims), each.reshape(-1, *one.shape))
        for name, each in zip(_INDICES, indices, strict=True)
    }
    return xr.Dataset(variables, coords={**one.coords, "input": names})
