"""Figures 3 to 11 of the skin-growth paper, at its full size.

    ./run mpirun -n 2 python surrogates/skin_growth.py [--out DIR] [--method emukit-nonlinear]

It resumes when repeated. The figures, and the numbers behind docs/skin-growth-paper.md, go to DIR.
The paper's own surrogate is Emukit's nonlinear model.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpi4py import MPI

import mechanobio as mb
from mechanobio import surrogates

CASE = Path(__file__).parents[1] / "solvers" / "tissue_expansion" / "paper.toml"
VOLUMES = (40, 50, 60)
FINE_RUNS = (
    10,
    5,
    20,
)  # the paper's own first, so that the others are a part and an extension of it
PLACES = {"periphery": 42, "middle": 43, "apex": 44}  # probes at x = 30, 38 and 46 mm, y = 46 mm
AGES = {"young": (0.3, 0.051), "old": (0.75, 0.026)}  # the shear modulus's mean and sd, in MPa
MU, K_RATE, K_HALF, N = "shear_modulus", "rate", "half_saturation", "exponent"
RANGES = {K_HALF: (0.02, 0.06), K_RATE: (0.1, 1.0), N: (0.8, 1.2)}
MIDDLE = {name: sum(ends) / 2 for name, ends in RANGES.items()}


@dataclass(frozen=True)
class Volume:
    """Everything at one volume. Keys are numbers of fine runs."""

    emulators: dict[int, Any]
    validations: dict[int, xr.Dataset]


def sample(out: Path, method: str) -> dict[int, dict[int, Any]]:
    """The runs, by volume and number of fine runs."""
    case = mb.load(CASE, {"study.method": method})
    runs: dict[int, dict[int, Any]] = {}
    for volume in (30, *VOLUMES):
        filled = case.with_values({"expander.fills[0].to": f"{volume} mL"})
        runs[volume] = {
            fine: mb.sample(
                filled,
                {"coarse": 160, "medium": 60, "fine": fine},
                out / f"{volume}-mL",
                validation_runs=30 if volume in VOLUMES else 0,
                progress=True,
            )
            for fine in (FINE_RUNS if volume in VOLUMES else FINE_RUNS[:1])
        }
    return runs


def panels(path: Path, title: str, rows: int, columns: int, **shared: Any) -> Iterator[Any]:
    """Yields the axes of a figure, then saves it."""
    figure = Figure(figsize=(3.2 * columns, 2.6 * rows + 0.4), layout="constrained")
    figure.suptitle(title)
    yield figure.subplots(rows, columns, squeeze=False, **shared)
    figure.savefig(path, dpi=130)


def draw_map(axes: Axes, values: xr.DataArray, title: str, **limits: Any) -> None:
    image = axes.imshow(
        values.values.reshape(10, 10), origin="lower", extent=(10, 90, 10, 90), **limits
    )
    axes.set_title(title, size=10)
    axes.figure.colorbar(image)


def draw_errors(row: Any, validation: xr.Dataset, label: str) -> None:
    percent = 100 * abs(validation["error"] / validation["truth"])
    for axes, model in zip(row, percent["model"].values, strict=False):
        draw_map(axes, percent.sel(model=model).mean(["run", "time"]), f"{label}, {model} (%)")
        row[-1].hist(
            percent.sel(model=model).values.ravel(),
            np.logspace(-5, 1, 40),
            histtype="step",
            label=model,
        )
    row[-1].set(xscale="log", xlabel="relative error (%)")
    row[-1].legend(fontsize=7)


def draw_history(axes: Axes, validation: xr.Dataset, probe: int) -> None:
    """For the first held-out run."""
    one = validation.isel(run=0).sel(probe=probe)
    for model in one["model"].values:
        error = one["error"].sel(model=model)
        sd = (error / one["standardised_residual"].sel(model=model)).fillna(0)
        axes.plot(one["time"], one["truth"] + error, label=model)
        mean = one["truth"] + error
        axes.fill_between(one["time"], mean - 1.96 * sd, mean + 1.96 * sd, alpha=0.2)
    axes.plot(one["time"], one["truth"], "ko", markersize=3, label="fine run")
    axes.set(xlabel="day", ylabel="growth")


def draw_residuals(axes: Axes, residuals: xr.DataArray, title: str) -> None:
    axes.plot(
        residuals["probe"],
        residuals.values.reshape(-1, 100).T.clip(-8, 8),
        ".",
        color="C0",
        markersize=1,
    )
    axes.axhspan(-3, 3, color="grey", alpha=0.2)
    axes.set(title=title, xlabel="probe", ylabel="standardised residual, cut at ±8")


def validation_figures(out: Path, volumes: dict[int, Volume]) -> None:
    for grid in panels(out / "figure-3.png", "Relative error on held-out fine runs", 3, 4):
        for row, (volume, study) in zip(grid, volumes.items(), strict=True):
            draw_errors(row, study.validations[10], f"{volume} mL")
    for grid in panels(out / "figure-4.png", "A held-out run, with 95% intervals", 3, 3):
        for row, (volume, study) in zip(grid, volumes.items(), strict=True):
            for axes, (place, probe) in zip(row, PLACES.items(), strict=True):
                draw_history(axes, study.validations[10], probe)
                axes.set_title(f"{volume} mL, {place}")
        grid[0, 0].legend(fontsize=7)
    for grid in panels(out / "figure-5.png", "Standardised residuals of held-out runs", 3, 3):
        for row, (volume, study) in zip(grid, volumes.items(), strict=True):
            for axes, residuals in zip(
                row, study.validations[10]["standardised_residual"], strict=True
            ):
                draw_residuals(axes, residuals, f"{volume} mL, {residuals['model'].item()}")
    for grid in panels(out / "figure-6.png", "With 5 and 20 fine runs", 6, 3):
        for row, (fine, volume) in zip(
            grid, [(fine, volume) for fine in (5, 20) for volume in volumes], strict=True
        ):
            draw_errors(
                row,
                volumes[volume].validations[fine].isel(model=[0, 1]),
                f"{volume} mL, {fine} fine",
            )
    for grid in panels(out / "figure-7.png", "50 mL with 5 and 20 fine runs", 2, 5):
        for row, fine in zip(grid, (5, 20), strict=True):
            validation = volumes[50].validations[fine].isel(model=[0, 1])
            for axes, (place, probe) in zip(row, PLACES.items(), strict=False):
                draw_history(axes, validation, probe)
                axes.set_title(f"{fine} fine, {place}")
            for axes, residuals in zip(row[3:], validation["standardised_residual"], strict=True):
                draw_residuals(axes, residuals, f"{fine} fine, {residuals['model'].item()}")
        grid[0, 0].legend(fontsize=7)


def of_age(emulator: Any, age: str, **biology: float) -> xr.Dataset:
    inputs = {
        name: f"{value} / day" if name == K_RATE else value
        for name, value in (MIDDLE | biology).items()
    }
    return emulator.propagate(
        2000, {MU: {"normal": [f"{value} MPa" for value in AGES[age]]}, **inputs}
    )


def draw_band(axes: Axes, spread: xr.Dataset, probe: int, label: str) -> None:
    low, median, high = spread["quantiles_with_surrogate"].sel(
        probe=probe, probability=[0.025, 0.5, 0.975]
    )
    axes.plot(spread["time"], median, label=label)
    axes.fill_between(spread["time"], low, high, alpha=0.25)
    axes.set(xlabel="day", ylabel="growth")


def propagation_figures(out: Path, emulator: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for (row,) in panels(out / "figure-8.png", "Young and old skin at 50 mL, with 95% bands", 1, 3):
        for age in AGES:
            spread = of_age(emulator, age)
            for axes, (place, probe) in zip(row, PLACES.items(), strict=True):
                draw_band(axes, spread, probe, age)
                axes.set_title(place)
                at_place = spread.sel(probe=probe)
                found[f"{age} {place}"] = {
                    "mean by day": at_place["mean"].values.tolist(),
                    "sd on day 7": at_place["sd"][-1].item(),
                }
        row[0].legend()
    for grid in panels(
        out / "figure-9.png", "Biological parameters at their 10th and 90th percentiles", 6, 4
    ):
        settings = [
            (name, low + share * (high - low))
            for name, (low, high) in RANGES.items()
            for share in (0.1, 0.9)
        ]
        for row, (name, value) in zip(grid, settings, strict=True):
            for (history, contour), age in zip(row.reshape(2, 2), AGES, strict=True):
                spread = of_age(emulator, age, **{name: value})
                for place, probe in PLACES.items():
                    draw_band(history, spread, probe, place)
                history.set_title(f"{age}, {name} = {value:.3g}", size=10)
                draw_map(
                    contour,
                    spread["quantiles"].sel(time=7, probability=0.5),
                    "day 7",
                    vmin=1,
                    vmax=1.2,
                )
                found[f"{age} apex, {name} = {value:.3g}"] = (
                    spread["mean"].sel(probe=PLACES["apex"]).values.tolist()
                )
        grid[0, 0].legend(fontsize=7)
    return found


def volume_figure(out: Path, runs: dict[int, Any]) -> dict[str, Any]:
    """One surrogate of day 7 at the three places, with the volume as a fifth input."""
    inputs, outputs = [], []
    for level in runs[50].levels:
        batches = {volume: each.levels[level] for volume, each in runs.items()}
        inputs.append(
            np.vstack(
                [
                    np.column_stack([batch.points, np.full(len(batch), volume)])
                    for volume, batch in batches.items()
                ]
            )
        )
        outputs.append(
            np.vstack(
                [
                    batch["growth"].sel(time=7, probe=list(PLACES.values()))
                    for batch in batches.values()
                ]
            )
        )
    method = runs[VOLUMES[0]].method
    model, random = (
        surrogates.fit(inputs, outputs, method=method, noise=False),
        np.random.default_rng(0),
    )

    # Only where it was run: four volumes say little about those between them.
    found, fills = {}, np.array(sorted(runs))
    for (row,) in panels(
        out / "figure-10.png", "Growth on day 7 against the volume, with 95% bands", 1, 3
    ):
        for age, (mean, sd) in AGES.items():
            moduli = random.normal(mean, sd, 200)
            x = [
                [mu, MIDDLE[K_RATE], MIDDLE[K_HALF], MIDDLE[N], fill]
                for fill in fills
                for mu in moduli
            ]
            growth, variance = (
                each.reshape(fills.size, moduli.size, 3) for each in model.predict(x)
            )
            centre, spread = (
                growth.mean(axis=1),
                np.sqrt(growth.var(axis=1) + variance.mean(axis=1)),
            )
            for axes, place, line, width in zip(
                row, PLACES, centre.T, 1.96 * spread.T, strict=True
            ):
                axes.plot(fills, line, "o-", label=age)
                axes.fill_between(fills, line - width, line + width, alpha=0.25)
                axes.set(title=place, xlabel="volume (mL)", ylabel="growth")
            found[age] = {
                "mean at 30, 40, 50, 60 mL": centre.T.tolist(),
                "sd": growth.std(axis=1).T.tolist(),
            }
        row[0].legend()
    return found


def sobol_figure(out: Path, volumes: dict[int, Volume]) -> dict[str, Any]:
    found = {}
    for (row,) in panels(
        out / "figure-11.png", "Total Sobol indices, with 95% intervals", 1, 3, sharey=True
    ):
        for axes, (volume, study) in zip(row, volumes.items(), strict=True):
            indices = study.emulators[10].sobol(
                1024, at={"probe": list(PLACES.values())}, over="time"
            )
            for shift, (place, probe) in enumerate(PLACES.items()):
                one = indices.sel(probe=probe)
                axes.bar(
                    np.arange(5) + 0.27 * (shift - 1),
                    one["total"],
                    0.27,
                    yerr=one["total_interval"],
                    label=place,
                )
                found[f"{volume} mL {place}: mu, k, K, n, t"] = one["total"].values.tolist()
            axes.set(title=f"{volume} mL", xticks=range(5), xticklabels=["μ", "k", "K", "n", "t"])
        row[0].legend()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/skin-growth"))
    parser.add_argument("--method", default="auto", help="of the surrogates")
    arguments = parser.parse_args()
    out, runs = arguments.out, sample(arguments.out, arguments.method)
    if MPI.COMM_WORLD.rank:
        return

    volumes = {}
    for volume in VOLUMES:
        emulators = {
            fine: mb.fit(each, "growth", noise=False) for fine, each in runs[volume].items()
        }
        volumes[volume] = Volume(
            emulators, {fine: each.validate() for fine, each in emulators.items()}
        )
    validation_figures(out, volumes)
    findings = {
        "multi-fidelity, fine only, coarse only": {
            f"{volume} mL, {fine} fine": {
                name: validation[name].values.tolist()
                for name in ("mean_relative_error", "coverage")
            }
            for volume, study in volumes.items()
            for fine, validation in study.validations.items()
        },
        "propagation": propagation_figures(out, volumes[50].emulators[10]),
        "volume": volume_figure(out, {volume: each[10] for volume, each in runs.items()}),
        "sobol": sobol_figure(out, volumes),
    }
    (out / "findings.json").write_text(json.dumps(findings, indent=1))
    print(f"figures and findings.json are in {out}")


if __name__ == "__main__":
    main()
