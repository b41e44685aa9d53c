"""The degradation paper's Kriging study, on synthetic measurements.

    ./run mpirun -n 2 python surrogates/implant_degradation.py [--out DIR] [--level NAME]

It resumes when repeated. The figure, and the numbers behind docs/degradation-paper.md, go to DIR.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from mpi4py import MPI

import mechanobio as mb
from mechanobio import surrogates

CASE = Path(__file__).parents[1] / "solvers" / "degradation" / "screw.toml"
SOLID, LIQUID = "kinetics.solid_diffusivity", "kinetics.liquid_diffusivity"
LAYER_DEPTHS = {"Mg-5Gd": 1 / 4.25, "Mg-10Gd": 1 / 15.53}
MEASURED_ON = {"in vitro": [7, 14, 21, 28, 56], "in vivo": [28, 56, 84]}
DAYS = [1, 2, 4, 7, 10, 14, 21, 28, 42, 56, 70, 84, 100]
TRUTHS = {  # the paper's Table 1: the solid's and the liquid's diffusivity, in m²/s
    ("Mg-5Gd", "in vitro"): (2.9e-15, 8.7e-9),
    ("Mg-5Gd", "in vivo"): (7.8e-14, 5.4e-8),
    ("Mg-10Gd", "in vitro"): (1.78e-15, 1.44e-9),
    ("Mg-10Gd", "in vivo"): (9.6e-14, 8.4e-8),
}
NOISE = 0.03  # of each synthetic measurement, as a share of it
DRAWS = 4000
SPREAD_BETWEEN_ALLOYS = np.log(2)  # assumed, of the logarithm of in vivo over in vitro
COLOURS = {"in vitro": "#2a6f97", "in vivo": "#c1440e"}


@dataclass(frozen=True)
class Experiment:
    """One alloy in one setting."""

    truth: xr.Dataset
    data: dict[str, Any]
    samples: int
    runs: Any
    """Those first samples, and any that were added where the surrogate was least sure."""


def experiment(case: mb.Case, alloy: str, setting: str, options: argparse.Namespace) -> Experiment:
    level = options.level
    days = {"output.times": [f"{day} day" for day in DAYS]}
    case = case.with_values(days | {"kinetics.layer_depth": LAYER_DEPTHS[alloy]})
    solid, liquid = TRUTHS[alloy, setting]
    truth = case.with_values({SOLID: f"{solid} m^2/s", LIQUID: f"{liquid} m^2/s"}).run(level)

    exact = truth["volume_loss"].sel(time=MEASURED_ON[setting]).values
    random = np.random.default_rng(list(TRUTHS).index((alloy, setting)))
    data = {
        "time": MEASURED_ON[setting],
        "volume_loss": random.normal(exact, NOISE * exact),
        "sd": NOISE * exact,
    }
    # The two settings share a store, because only the diffusivities tell them apart.
    plan, store = {level: options.samples}, options.out / f"{alloy}-{level}"
    runs = mb.sample_sequentially(
        case, "volume_loss", plan, store, measurements=data, progress=True
    )
    return Experiment(truth, data, options.samples, runs)


def kriging_error(each: Experiment) -> float:
    """The paper's equation 6, on the first samples, for the worst of the measured days."""
    (batch,) = each.runs.levels.values()
    outputs = batch["volume_loss"].sel(time=each.data["time"])
    inputs = np.log(batch.points[: each.samples])
    kriging = surrogates.fit(
        [inputs], [outputs.values[: each.samples]], method="kriging", noise=False
    )
    return float(kriging.leave_one_out_error().max())


def findings_of(each: Experiment, posterior: xr.Dataset) -> dict[str, object]:
    misfit = posterior["fitted"].sel(probability=0.5) - posterior["measured"]
    return {
        "leave-one-out error": kriging_error(each),
        "runs": sum(map(len, each.runs.levels.values())),
        "MAE, in percentage points": 100 * abs(misfit).mean().item(),
        "solid diffusivity: 5, 50, 95%": posterior["quantiles"].sel(input=SOLID).values.tolist(),
        "liquid diffusivity: 5, 50, 95%": posterior["quantiles"].sel(input=LIQUID).values.tolist(),
        "findings": posterior.attrs["findings"],
    }


def forecast_in_vivo(alloy: str, emulator: Any, posteriors: dict[Any, xr.Dataset]) -> xr.DataArray:
    """From this alloy's data in vitro alone, and how much faster the other alloy is in vivo."""
    (other,) = set(LAYER_DEPTHS) - {alloy}
    random = np.random.default_rng(0)

    def drawn(name: str, *key: str) -> np.ndarray:
        return random.choice(posteriors[key]["draws"].sel(input=name).values, DRAWS)

    faster = drawn(SOLID, other, "in vivo") / drawn(SOLID, other, "in vitro")
    faster *= random.lognormal(0, SPREAD_BETWEEN_ALLOYS, DRAWS)
    draws = {
        SOLID: faster * drawn(SOLID, alloy, "in vitro"),
        LIQUID: drawn(LIQUID, other, "in vivo"),
    }
    return emulator.propagate(DRAWS, draws)["quantiles_with_surrogate"]


def conclude(experiments: dict[tuple[str, str], Experiment], out: Path) -> None:
    emulators = {key: mb.fit(each.runs, "volume_loss") for key, each in experiments.items()}
    posteriors = {key: emulators[key].calibrate(each.data) for key, each in experiments.items()}
    findings = {
        " ".join(key): findings_of(experiments[key], posteriors[key]) for key in experiments
    }

    figure = Figure(figsize=(10, 7), dpi=120, layout="constrained")
    columns = figure.subplots(2, 2, sharex=True).T
    for alloy, (above, below) in zip(LAYER_DEPTHS, columns, strict=True):
        for setting, colour in COLOURS.items():
            each, (low, median, high) = (
                experiments[alloy, setting],
                posteriors[alloy, setting]["forecast"],
            )
            rate = each.truth["degradation_rate"] / each.truth["volume_loss"]  # equation 2
            at_data = rate.sel(time=each.data["time"]).values
            for axes, scale, data_scale in ((above, 100, 100), (below, rate, at_data)):
                axes.fill_between(DAYS, scale * low, scale * high, color=colour, alpha=0.25, lw=0)
                axes.plot(DAYS, scale * median, color=colour, label=f"{setting}, calibrated")
                measured, sd = (data_scale * each.data[name] for name in ("volume_loss", "sd"))
                axes.errorbar(each.data["time"], measured, sd, fmt="o", color=colour, ms=4)
        forecast = forecast_in_vivo(alloy, emulators[alloy, "in vivo"], posteriors)
        low, high = 100 * forecast.isel(probability=[0, -1])
        share = float(np.ptp(forecast["probability"].values))
        above.plot(DAYS, low, "k--", DAYS, high, "k--", lw=0.8)
        above.plot([], "k--", lw=0.8, label=f"in vivo, forecast from in vitro ({share:.0%})")
        above.set(title=alloy, ylabel="volume loss (%)", ylim=(0, None))
        below.set(xlabel="time (day)", ylabel="degradation rate (mm/year)", yscale="log")
        truth = experiments[alloy, "in vivo"].truth["volume_loss"]
        findings[f"{alloy} forecast in vivo, day 84"] = {
            "interval, in %": [low.sel(time=84).item(), high.sel(time=84).item()],
            "truth, in %": 100 * truth.sel(time=84).item(),
        }
    columns[0, 0].legend(frameon=False)
    figure.suptitle("Synthetic measurements, with the 90% bands of their calibrations")
    figure.savefig(out / "figure-4.png")
    (out / "findings.json").write_text(json.dumps(findings, indent=1))
    print(f"figure-4.png and findings.json are in {out}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/implant-degradation"))
    parser.add_argument("--level", default="coarse", help="fine is the paper's spacing")
    parser.add_argument("--samples", type=int, default=30, help="that each study starts from")
    parser.add_argument("--case", type=Path, default=CASE, help="for another implant")
    arguments = parser.parse_args()
    case = mb.load(arguments.case)
    experiments = {key: experiment(case, *key, arguments) for key in TRUTHS}
    if MPI.COMM_WORLD.rank == 0:
        conclude(experiments, arguments.out)


if __name__ == "__main__":
    main()
