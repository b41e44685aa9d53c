"""How well a surrogate predicts runs that it has not seen, at each time and place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import stats

from mechanobio import surrogates
from mechanobio.studies.analysis.labelled import LabelledSurrogate, unit_of
from mechanobio.surrogates.arrays import Array, matching_rows
from mechanobio.surrogates.fitting import Fit, Recipe

ALL_LEVELS, FINE_ONLY, COARSE_ONLY = "multi-fidelity", "fine only", "coarse only"
SWAMPING = 1 / 3  # of the output's standard deviation, so that it adds a tenth to the variance
_NEGLIGIBLE = 1e-3  # of an entry's size, or of the widest entry's standard deviation
_NEGLIGIBLE_IN_A_FIELD = 0.05  # of the standard deviation at its widest place, at that time
_SURVEYED, _COUNTED = 256, 4000  # draws of the inputs, for moments and for a share
_FALSE_ALARMS, _INDEPENDENT_ENTRIES = 0.01, 20
_LEAST_COVERAGE, _FEWEST_TO_POOL = 0.85, 20  # of 95% intervals, and runs


def validate(model: LabelledSurrogate, points: Array, truth: Array) -> xr.Dataset:
    data, held_out = model.surrogate.fit.data, len(points) > 0
    rivals = {ALL_LEVELS: model.surrogate}
    if len(data.levels) > 1:
        rivals |= {FINE_ONLY: _alone(model.surrogate, -1), COARSE_ONLY: _alone(model.surrogate, 0)}

    if held_out:
        moments = [
            _of_a_new_run(replace(model, surrogate=each), points) for each in rivals.values()
        ]
    else:
        truth = data.outputs[-1]
        moments = [_left_out(each, data.inputs[-1]) for each in rivals.values()]
    mean, variance = np.moveaxis(np.array(moments), 1, 0)
    errors = mean - truth

    # An output that is the same in every run is trivially right, and would flatter the coverage.
    varies = np.ptp(np.concatenate([truth, data.outputs[-1]]), axis=0) > 0
    residuals = np.where(varies, errors / np.sqrt(variance + np.finfo(float).tiny), np.nan)
    relative = np.abs(errors) / np.where(truth != 0, np.abs(truth), np.nan)
    covered = np.abs(residuals) <= 1.96

    def by_model(values: Array, counted: Array) -> Array:
        axes = tuple(range(1, values.ndim))
        counts = counted.sum(axis=axes)
        return np.where(counted, values, 0).sum(axis=axes) / np.where(counts, counts, np.nan)

    validation = xr.Dataset(
        {
            "truth": model.label(truth, "run"),
            "error": model.label(errors, "model", "run"),
            "standardised_residual": model.label(residuals, "model", "run").assign_attrs(units="1"),
            "mean_relative_error": ("model", by_model(relative, np.isfinite(relative))),
            "rms_error": ("model", np.sqrt(by_model(errors**2, np.isfinite(errors)))),
            "coverage": ("model", by_model(covered, np.isfinite(residuals))),
            **_by_entry(model, truth, errors[0], np.where(varies, covered[0].mean(axis=0), np.nan)),
        },
        coords={"model": list(rivals)},
        attrs={"against": "held-out runs" if held_out else "each finest run, left out in turn"},
    )
    return validation.assign_attrs(
        findings="\n".join([*_of_the_inputs(model), *_findings(model.name, validation)])
    )


def _written(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def _by_entry(
    model: LabelledSurrogate, truth: Array, errors: Array, coverage: Array
) -> dict[str, xr.DataArray]:
    """A few runs can miss where a surrogate is poor, so the error that it expects counts too."""
    mean, variance = model.moments(_draws(model, _SURVEYED))
    noise = model.surrogate.noise_variance().reshape(model.template.shape)
    found = np.maximum((errors**2).mean(axis=0) - noise, 0)
    error = np.sqrt(np.maximum(found, variance.mean(axis=0)))
    # The runs bound the spread, which a wild surrogate would overstate.
    runs = [each.std(axis=0) for each in (truth, *model.surrogate.fit.data.outputs)]
    spread = np.minimum(mean.std(axis=0), np.max(runs, axis=0))
    matters = error > np.maximum(
        _NEGLIGIBLE * np.maximum(spread.max(), np.abs(truth).mean(axis=0)),
        _NEGLIGIBLE_IN_A_FIELD * _widest_in_its_field(model.label(spread)),
    )

    chance = _FALSE_ALARMS / min(error.size, _INDEPENDENT_ENTRIES)
    misses = np.nan_to_num(len(truth) * (1 - coverage)).round()
    too_sure = stats.binom.sf(misses - 1, len(truth), 0.05) < chance
    judged = coverage[matters & np.isfinite(coverage)]
    if len(truth) >= _FEWEST_TO_POOL and judged.size > 1:
        too_sure |= judged.mean() < _LEAST_COVERAGE
    too_sure &= coverage < _LEAST_COVERAGE
    return {
        "entry_error": model.label(error),
        "entry_spread": model.label(spread),
        "entry_coverage": model.label(coverage).assign_attrs(units="1"),
        "swamped": model.label(matters & (error > SWAMPING * spread)).drop_attrs(deep=False),
        "too_sure": model.label(matters & too_sure).drop_attrs(deep=False),
    }


def _widest_in_its_field(spread: xr.DataArray) -> Array:
    """Places have numbers, where things of another kind and size have names."""
    places = [name for name in spread.dims[1:] if spread[name].dtype.kind in "iuf"]
    return spread.max(places).broadcast_like(spread).transpose(*spread.dims).values


def _of_the_inputs(model: LabelledSurrogate) -> Iterator[str]:
    """Where the runs gave no value."""
    if failed := sum(map(len, model.failures.failed)):
        share = model.failures.holds(model.space.scaled(_draws(model, _COUNTED))).mean()
        yield (
            f"{failed:,} runs failed, in a region that holds about {share:.0%} of the inputs. "
            "Every figure takes the surrogate's extrapolation there."
        )
    if model.horizon is not None:
        share = model.is_unreached(*model.moments(_draws(model, _COUNTED))).mean()
        last = f"{model.horizon:g} {unit_of(model.template)}".rstrip()
        yield (
            f"{model.name} is not reached by the end, at {last}, for about {share:.0%} of the "
            f"inputs. The report's figures count those as {last}. A later end would show more."
        )


def _draws(model: LabelledSurrogate, count: int) -> Array:
    return model.space.at_scores(np.random.default_rng(0).normal(size=(count, len(model.space))))


def _findings(name: str, validation: xr.Dataset) -> Iterator[str]:
    error, spread = validation["entry_error"], validation["entry_spread"]
    if (swamped := validation["swamped"]).any():
        worst, where = _worst(swamped, error / (spread + 1e-300))
        unit = f" {unit_of(error)}".rstrip()
        yield (
            f"The surrogate's own error swamps {name}{where}: "
            f"it is {error[worst].item():.2g}{unit}, where the inputs cause a spread of "
            f"{spread[worst].item():.2g}{unit}."
        )
    if (too_sure := validation["too_sure"]).any():
        worst, where = _worst(too_sure, -validation["entry_coverage"])
        yield (
            f"The surrogate is too sure of {name}{where}: its 95% intervals held "
            f"{validation['entry_coverage'][worst].item():.0%} of the runs."
        )


def _worst(flagged: xr.DataArray, badness: xr.DataArray) -> tuple[tuple[int, ...], str]:
    """Its index, and where it is in words."""
    flat = np.where(flagged, badness, -np.inf).argmax()
    index = tuple(map(int, np.unravel_index(flat, flagged.shape)))
    labels = [flagged[each][at] for each, at in zip(flagged.dims, index, strict=True)]
    place = ", ".join(
        f"{each.name} {_written(each.item())} {unit_of(each)}".rstrip() for each in labels
    )
    if (count := int(flagged.sum())) > 1:
        return index, f" in {count:,} of its {flagged.size:,} entries, and most at {place}"
    return index, f" at {place}" if place else ""


def _of_a_new_run(model: LabelledSurrogate, points: Array) -> tuple[Array, Array]:
    mean, variance = model.moments(points)
    return mean, variance + model.surrogate.noise_variance().reshape(model.template.shape)


def _left_out(surrogate: surrogates.Surrogate, x: Array) -> tuple[Array, Array]:
    """Its mean and variance at these points, without any run of its own that is there."""
    twins = matching_rows(x, surrogate.X)
    moments = np.array(surrogate.cross_validate())[:, twins]
    moments[:, twins < 0] = surrogate.predict(x[twins < 0])
    return moments[0], moments[1]


def _alone(surrogate: surrogates.Surrogate, level: int) -> surrogates.Surrogate:
    """The default method on the runs of one level."""
    fit = surrogate.fit
    data = fit.data.with_runs([fit.data.inputs[level]], [fit.data.outputs[level]])
    if level == 0 and surrogate.method == "auto":  # which has fitted that level alone already
        return surrogates.Surrogate(fit.with_data(data))
    recipe = Recipe(method=surrogates.Auto(), noise=[fit.recipe.noise[level]], seed=fit.recipe.seed)
    return surrogates.Surrogate(Fit.of(data, recipe))
