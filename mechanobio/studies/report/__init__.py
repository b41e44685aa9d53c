"""Self-contained HTML reports. Every value passes through the templates' escaping."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import xarray as xr

from mechanobio import __version__
from mechanobio.core.files import write_whole
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.studies.calibration.findings import ALL_CLEAR
from mechanobio.studies.campaign.runs import Runs
from mechanobio.studies.campaign.space import Space
from mechanobio.studies.emulator import Emulator
from mechanobio.studies.report import figures
from mechanobio.studies.report.verdict import verdict

_LONGEST_TABLE = 30


def write_study_report(
    path: Path, title: str, runs: Runs, emulators: Sequence[Emulator]
) -> list[str]:
    """Returns the doubts that head it."""
    validations = [each.validate() for each in emulators]
    verdicts = map(partial(verdict, runs=runs), emulators, validations)
    doubts = list(dict.fromkeys(doubt for each in verdicts for doubt in each))
    sections = list(map(_section, emulators, validations))
    write_page(path, "study.html", title=title, runs=runs, doubts=doubts, sections=sections)
    return doubts


def write_calibration_report(path: Path, title: str, posterior: xr.Dataset) -> None:
    write_page(
        path,
        "calibration.html",
        title=title,
        **calibration_context(posterior),
        fit=figures.fit_to_measurements(posterior),
        forecasts=[
            _forecast(posterior, key) for key in map(str, posterior) if key.startswith("forecast")
        ],
    )


def calibration_context(posterior: xr.Dataset) -> dict[str, Any]:
    """What the report of any calibration shows."""
    space = Space.from_json(posterior.attrs["space"])
    return {
        "posterior": posterior,
        "space": space,
        "all_clear": posterior.attrs["findings"] == ALL_CLEAR,
        "pairs": figures.pairs(posterior, space),
    }


def _forecast(posterior: xr.Dataset, key: str) -> dict[str, object]:
    quantiles, is_measured = posterior[key], key == "forecast"
    name = posterior.attrs["output"] if is_measured else key.removeprefix("forecast_")
    along = quantiles[quantiles.dims[1]] if quantiles.ndim == 2 else None
    fits_a_table = quantiles.ndim <= 2 and quantiles[0].size <= _LONGEST_TABLE
    return {
        "name": name,
        "unit": unit_of(quantiles),
        "figure": quantiles.ndim > 1
        and figures.forecast(name, quantiles, posterior if is_measured else None),
        "along": along,
        "along_unit": "" if along is None else unit_of(along),
        "rows": quantiles.values.reshape(3, -1).T.tolist() if fits_a_table else [],
    }


def _section(emulator: Emulator, validation: xr.Dataset) -> dict[str, object]:
    # The figures count an event that is not reached at the horizon, as the verdict says.
    unmarked = emulator.template.drop_attrs(deep=False).assign_attrs(
        units=unit_of(emulator.template)
    )
    spread = replace(emulator, template=unmarked).propagate(4000)
    if validation.sizes["model"] == 1:
        validation["model"] = ["single-fidelity"]
    # Curves run along the first dimension, at the place where the inputs matter most.
    widest = spread["sd"].argmax(...) if spread["sd"].ndim else {}
    assert isinstance(widest, dict)
    others = emulator.template.dims[1:]
    place = {str(name): emulator.template[name].values[widest[name].item()] for name in others}
    indices = emulator.sobol(1024, at=place)
    along = emulator.template[emulator.template.dims[0]] if emulator.template.ndim else None
    # A curve's table is of its last entry, or of where it varies most if it is not in time.
    entry = (
        {} if along is None else {along.name: -1 if along.name == "time" else widest[along.name]}
    )
    return {
        "name": emulator.name,
        "unit": unit_of(emulator.template),
        "place": ", ".join(f"{name} {value}" for name, value in place.items()),
        "validation": validation,
        "fitted_runs": sum(map(len, emulator.surrogate.fit.data.inputs)),
        "dimensions": {
            str(name): unit_of(emulator.template[name]) for name in emulator.template.dims
        },
        "entries": _entries(validation),
        "errors": figures.errors(validation),
        "error_maps": figures.error_maps(validation),
        "distribution": figures.distribution(spread.sel(place), emulator.name),
        "distribution_maps": figures.distribution_maps(spread),
        "sobol": figures.sobol(indices, emulator.space.short_names),
        "indices": indices.isel(entry),
        "indices_at": ""
        if along is None
        else f"{along.name} {along.isel(entry).item()} {unit_of(along)}".rstrip(),
    }


def _entries(validation: xr.Dataset) -> list[xr.Dataset]:
    """The worst entry at each step along the output's first dimension, or at the worst steps."""
    judged = validation[["entry_error", "entry_spread", "entry_coverage", "swamped", "too_sure"]]
    if not judged["swamped"].ndim:
        return [judged]
    share = judged["entry_error"] / (
        judged["entry_spread"].max() * 1e-3 + judged["entry_spread"] + 1e-300
    )
    badness = share + 1e3 * (judged["swamped"] | judged["too_sure"])
    steps = badness.values.reshape(len(badness), -1)
    shown = np.sort(np.argsort(-steps.max(axis=1))[:_LONGEST_TABLE])
    indices = (
        np.unravel_index(step * steps.shape[1] + steps[step].argmax(), badness.shape)
        for step in shown
    )
    judged = judged.assign_coords({name: judged[name] for name in badness.dims})
    return [judged.isel(dict(zip(badness.dims, index, strict=True))) for index in indices]


def write_page(path: Path, template: str, package: str = __name__, **values: object) -> None:
    """From a template in `package`, which can extend ours."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(each, "") for each in (package, __name__)])
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["typeset"] = figures.typeset
    page = templates.get_template(template).render(version=__version__, **values)
    write_whole(page.encode(), path)
