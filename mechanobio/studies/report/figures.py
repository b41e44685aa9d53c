"""The reports' figures, each as a data URI."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mechanobio.core.figures import save
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.studies.campaign.space import Space

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}
_MOST_PAIRED, _MOST_CURVES = 8, 3
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def embedded[**P](draw: Callable[P, Figure | None]) -> Callable[P, str | None]:
    @wraps(draw)
    def as_uri(*args: P.args, **kwargs: P.kwargs) -> str | None:
        with matplotlib.rc_context(_STYLE):
            if (figure := draw(*args, **kwargs)) is None:
                return None
            figure.set_dpi(130)
            save(figure, buffer := io.BytesIO())  # type: ignore[arg-type]
        return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

    return as_uri


def row_of_axes(count: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, 3), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def plain_text(words: object) -> str:
    """Users' names are not mathematics."""
    return str(words).replace("$", r"\$")


def typeset(unit: object) -> str:
    """With its whole exponents raised."""
    exponent = r"(?:\^|\*\*)(-?\d+)(?![.\d])"
    return re.sub(exponent, lambda match: match[1].translate(_RAISED), str(unit))


def _label(name: object, unit: str) -> str:
    return plain_text(f"{name} ({typeset(unit)})" if unit else name)


def _abscissa(axes: Axes, data: xr.DataArray) -> Any:
    """The coordinate of the one dimension that is left, if there is one."""
    if not data.ndim:
        axes.set_xticks([])
        return np.zeros(1)
    axes.set_xlabel(_label(data.dims[0], unit_of(data[data.dims[0]])))
    values = data[data.dims[0]].values
    return values if values.dtype.kind in "iuf" else list(map(plain_text, values))


def _maps(fields: dict[str, xr.DataArray]) -> Figure | None:
    """Values at places that have an x and a y. Nothing if they have not."""
    figure, row = row_of_axes(len(fields))
    for axes, (title, field) in zip(row, fields.items(), strict=True):
        if not (
            {"x", "y"} <= set(field.coords)
            and field["x"].dims == field["y"].dims == field.dims[-1:]
            and field["x"].size > 3
        ):
            return None
        points = axes.scatter(
            field["x"], field["y"], c=field, marker="s", s=12_000 / max(field.size, 40)
        )
        figure.colorbar(points, shrink=0.8)
        axes.set(
            title=plain_text(title),
            aspect="equal",
            xlabel=_label("x", unit_of(field["x"])),
            ylabel=_label("y", unit_of(field["y"])),
        )
        axes.margins(0.07)
    return figure


@embedded
def errors(validation: xr.Dataset) -> Figure:
    figure, (parity, sizes, residuals) = row_of_axes(3)
    truth, unit = validation["truth"].values.ravel(), unit_of(validation["truth"])
    shown = slice(None, None, max(truth.size // 4000, 1))
    magnitudes = np.abs(validation["error"].values)
    largest = magnitudes.max() or 1
    bins = np.geomspace(largest * 1e-5, largest, 40)
    for order, model in enumerate(validation["model"].values):
        one, style = validation.sel(model=model), {"color": f"C{order}", "zorder": 9 - order}
        parity.plot(
            truth[shown],
            (truth + one["error"].values.ravel())[shown],
            ".",
            markersize=3,
            label=model,
            **style,
        )
        sizes.hist(magnitudes[order].ravel(), bins, histtype="step", **style)
        scores = one["standardised_residual"].values
        if np.isfinite(scores).any():
            residuals.hist(
                scores[np.isfinite(scores)].clip(-5, 5),
                np.linspace(-5, 5, 31),
                density=True,
                histtype="step",
                **style,
            )
    line = np.linspace(-5, 5, 101)
    residuals.plot(line, np.exp(-(line**2) / 2) / np.sqrt(2 * np.pi), "k:", linewidth=1)
    parity.axline((truth[0], truth[0]), slope=1, color="black", linewidth=0.5)
    parity.set(xlabel=_label("run", unit), ylabel=_label("prediction", unit))
    parity.legend(markerscale=3)
    sizes.set(xscale="log", xlabel=_label("size of error", unit), ylabel="count")
    residuals.set(xlabel="standardised residual, cut off at ±5", ylabel="density")
    return figure


@embedded
def error_maps(validation: xr.Dataset) -> Figure | None:
    sizes = abs(validation["error"])
    return _maps({str(each["model"].item()): each.mean(each.dims[:-1]) for each in sizes})


@embedded
def distribution(spread: xr.Dataset, name: str) -> Figure:
    figure, (band, parts) = row_of_axes(2)
    low, median, high = (
        np.atleast_1d(spread["quantiles"].sel(probability=p)) for p in (0.025, 0.5, 0.975)
    )
    x, unit = _abscissa(band, spread["mean"]), unit_of(spread["mean"])
    band.fill_between(x, low, high, alpha=0.25)
    band.errorbar(
        x,
        median,
        [median - low, high - median],
        fmt="o-",
        markersize=3,
        linewidth=1,
        label="median and 95% of the inputs",
    )
    band.set_ylabel(_label(name, unit))
    band.legend(loc="lower left", bbox_to_anchor=(0, 1))
    _abscissa(parts, spread["mean"])
    for key, label in {"sd": "from the inputs", "surrogate_sd": "from the surrogate"}.items():
        parts.plot(x, np.atleast_1d(spread[key]), "o-", markersize=3, label=label)
    parts.set(ylabel=_label("standard deviation", unit), ylim=(0, None))
    parts.legend()
    return figure


@embedded
def distribution_maps(spread: xr.Dataset) -> Figure | None:
    last = spread.isel(dict.fromkeys(spread["mean"].dims[:-1], -1))
    titles = {"mean": "mean", "sd": "sd from the inputs", "surrogate_sd": "sd from the surrogate"}
    return _maps({title: last[key] for key, title in titles.items()})


@embedded
def sobol(indices: xr.Dataset, names: Sequence[str]) -> Figure:
    figure, row = row_of_axes(2)
    for axes, (key, title) in zip(
        row,
        {"first_order": "alone (first order)", "total": "with all interactions (total)"}.items(),
        strict=True,
    ):
        if indices[key].ndim == 1:
            axes.barh(list(map(plain_text, names)), indices[key], xerr=indices[f"{key}_interval"])
            axes.set(title=title, xlabel="share of the variance")
            continue
        for name, values, interval in zip(
            names, indices[key], indices[f"{key}_interval"], strict=True
        ):
            axes.errorbar(
                _abscissa(axes, values),
                values,
                interval,
                fmt="o-",
                markersize=3,
                label=plain_text(name),
            )
        axes.set(title=title, ylabel="share of the variance", ylim=(-0.05, 1.1))
    if indices["total"].ndim > 1:
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside right center")
    return figure


@embedded
def pairs(posterior: xr.Dataset, space: Space) -> Figure:
    count = min(len(space), _MOST_PAIRED)
    figure = Figure(figsize=(max(2.1 * count, 5), max(1.9 * count, 3)), layout="constrained")
    grid = figure.subplots(count, count, squeeze=False, sharex="col")
    draws = space.scaled(posterior["draws"].values).T
    prior = space.scaled(
        space.at_scores(np.random.default_rng(0).normal(size=(20_000, len(space))))
    ).T
    labels = [
        _label("ln " * each.logarithmic + name, each.unit)
        for name, each in zip(space.short_names, space.inputs.values(), strict=True)
    ]
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.set_visible(False)
        elif column == row:
            axes.hist(prior[row], 30, density=True, color="0.85", label="prior")
            axes.hist(draws[row], 30, density=True, alpha=0.8, label="posterior")
            axes.set_yticks([])
        else:
            axes.plot(draws[column], draws[row], ".", markersize=1, alpha=0.3)
            axes.set_ylabel(labels[row] if column == 0 else "")
        axes.set_xlabel(labels[column] if row == count - 1 else "")
    grid[0, 0].legend()
    return figure


@embedded
def fit_to_measurements(posterior: xr.Dataset) -> Figure:
    figure, (parity, residuals) = row_of_axes(2)
    (low, median, high), measured = posterior["fitted"].values, posterior["measured"].values
    unit = unit_of(posterior["measured"])
    parity.errorbar(median, measured, xerr=[median - low, high - median], fmt=".", linewidth=0.7)
    parity.axline((median[0], median[0]), slope=1, color="black", linewidth=0.5)
    parity.set(
        xlabel=_label("calibrated model, with 90% interval", unit), ylabel=_label("measured", unit)
    )
    residuals.plot(np.arange(measured.size) + 1, measured - median, ".")
    residuals.axhline(0, color="black", linewidth=0.5)
    residuals.set(xlabel="measurement", ylabel=_label("measured less model", unit))
    residuals.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@embedded
def forecast(name: str, quantiles: xr.DataArray, measurements: xr.Dataset | None) -> Figure:
    """Along time, or else the first dimension, at the few places that are most of interest."""
    along, *others = sorted(quantiles.dims[1:], key=lambda dimension: dimension != "time")
    entries = quantiles[0].copy(data=np.arange(quantiles[0].size).reshape(quantiles.shape[1:]))
    curves = entries.transpose(along, *others)
    columns = curves.values.reshape(len(curves), -1)  # of flat indices, one for each place
    low, median, high = quantiles.values.reshape(3, -1)
    interest = high - low
    if measurements is not None:
        interest = np.bincount(measurements["measured_entry"], minlength=median.size)
    places = np.sort(np.argsort(-interest[columns].sum(axis=0), kind="stable")[:_MOST_CURVES])

    figure, row = row_of_axes(places.size)
    for axes, place in zip(row, places, strict=True):
        at = dict(zip(others, np.unravel_index(place, curves.shape[1:]), strict=True))
        x, curve = np.asarray(_abscissa(axes, curves.isel(at))), columns[:, place]
        if along == "time" and curve.size > 1:
            axes.fill_between(x, low[curve], high[curve], alpha=0.25, label="90% interval")
            axes.plot(x, median[curve], label="median")
        else:
            reach = [(median - low)[curve], (high - median)[curve]]
            axes.errorbar(x, median[curve], reach, fmt="s", label="median and 90% interval")
        if measurements is not None:
            rows, steps = np.nonzero(measurements["measured_entry"].values[:, None] == curve)
            values, sd = (measurements[key].values[rows] for key in ("measured", "measured_sd"))
            axes.errorbar(x[steps], values, sd, fmt="k.", linewidth=1, label="measured ± sd")
        axes.set_title(plain_text(", ".join(f"{key} {curves[key].values[at[key]]}" for key in at)))
    row[0].set_ylabel(_label(name, unit_of(quantiles)))
    row[0].legend()
    return figure
