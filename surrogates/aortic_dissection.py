"""The impedance paper's study, and the diagnosis that it leaves open, on synthetic signals.

    ./run mpirun -n 2 python surrogates/aortic_dissection.py [--out DIR]

It resumes when repeated. The figures, and the numbers behind docs/impedance-paper.md, go to DIR.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from mpi4py import MPI
from scipy import special, stats

import mechanobio as mb
from mechanobio import surrogates
from mechanobio.core.arrays import Array

CASE = Path(__file__).parents[1] / "solvers" / "impedance" / "thorax.toml"
RADIUS, DISTENSION = "body.thorax.false_lumen_radius", "heartbeat.distension"
COARSE_RADII, FINE_RADII = np.arange(1.0, 25), np.array([5.0, 11, 18])
HELD_OUT_RADII = np.array([1.5, 3, 6.5, 9, 13, 16.5, 20, 22.5])

PAD_HEIGHTS = (20, 60, 150, 240, 280)  # mm, up the back
PATIENTS = (0.0, 4.0, 8.0, 16.0)  # the radius of each synthetic patient's false lumen
TRUE_DISTENSION, DISTENSIONS, RADII = 0.087, (0.06, 0.10), (1.0, 24.0)
NOISE, REPEATS = 2e-4, 200  # ohm, on each sample of each channel


def solve(case: mb.Case, level: str, radii: Any, folder: Path) -> xr.Dataset:
    """Each rank takes some of the radii that have not been solved yet."""
    comm, files = MPI.COMM_WORLD, {radius: folder / f"{level}-{radius:g}.nc" for radius in radii}
    folder.mkdir(parents=True, exist_ok=True)
    missing = comm.bcast([radius for radius, file in files.items() if not file.exists()])
    for radius in missing[comm.rank :: comm.size]:
        result = case.with_values({RADIUS: f"{radius} mm"}).run(level, comm=MPI.COMM_SELF)
        result.to_netcdf(draft := files[radius].with_suffix(".unfinished"))
        draft.replace(files[radius])
    comm.barrier()
    results = list(map(mb.open_result, files.values()))
    return xr.concat(results, xr.DataArray(list(radii), dims="radius", name="radius"))


def rows_of(admittance: xr.DataArray) -> tuple[Array, Array]:
    """Pairs of a radius and a time, and the admittance at each in mS."""
    flat = admittance.stack(row=["radius", "time"])
    return np.column_stack([flat["radius"], flat["time"]]), 1000 * flat.values


def papers_study(
    coarse: xr.DataArray, fine: xr.DataArray, held_out: xr.DataArray, out: Path
) -> Any:
    inputs, outputs = zip(rows_of(coarse), rows_of(fine[:, ::2]), strict=True)
    bounds = np.array([RADII, (0, 1)])
    # With rho, a linear trend would fit the three fine radii exactly, and hide the error between.
    models = {
        "two levels": surrogates.fit(
            inputs, outputs, method=surrogates.Bayesian(degree=[7, 0]), noise=False, bounds=bounds
        ),
        "fine only": surrogates.fit(
            inputs[1:],
            outputs[1:],
            method=surrogates.Bayesian(degree=1),
            noise=False,
            bounds=bounds,
        ),
    }
    figure = Figure(figsize=(9, 6), dpi=120, layout="constrained")
    for level, row in enumerate(figure.subplots(2, 2)):
        posterior = models["two levels"].parameters(level=level)
        for axes, alpha, name in zip(row, posterior.alpha.T, ("radius", "time"), strict=True):
            nodes, which = np.unique(alpha, return_inverse=True)
            axes.stem(np.log10(nodes), np.bincount(which, posterior.weights), basefmt=" ")
            axes.set(xlabel=rf"$\log_{{10}} \alpha$ of the {name}", ylim=(0, None))
            axes.set(title=("coarse", "fine")[level], ylabel="probability of the quadrature's node")
    figure.savefig(out / "figure-4.png")

    figure = Figure(figsize=(13, 4), dpi=120, layout="constrained")
    for axes, radius in zip(figure.subplots(1, 3), (3, 13, 22.5), strict=True):
        points, truth = rows_of(held_out.sel(radius=[radius]))
        for (name, model), colour in zip(models.items(), ("#2a6f97", "#c1440e"), strict=True):
            mean, variance = model.predict(points)
            band = mean + np.outer([-1.96, 1.96], np.sqrt(variance))
            axes.fill_between(points[:, 1], *band, color=colour, alpha=0.2, lw=0)
            axes.plot(points[:, 1], mean, color=colour, label=f"{name}, with 95%")
        axes.plot(points[:, 1], truth, "k.", label="held-out fine run")
        axes.plot(points[:, 1], 1000 * coarse.interp(radius=radius), "k:", label="coarse runs")
        axes.set(title=f"false lumen of {radius} mm", xlabel="time (s)", ylabel="|admittance| (mS)")
    axes.legend(frameon=False)
    figure.savefig(out / "figure-5.png")

    points, truth = rows_of(held_out)
    findings = {}
    for name, model in models.items():
        mean, variance = model.predict(points)
        findings[name] = {
            "RMS error (mS)": np.sqrt(np.mean((mean - truth) ** 2)),
            "mean width of the 95% interval (mS)": 3.92 * np.sqrt(variance).mean(),
            "coverage": np.mean(np.abs(mean - truth) <= 1.96 * np.sqrt(variance)),
        }
    return findings


def with_pads(case: mb.Case) -> mb.Case:
    """One channel from the lowest pad to the highest, and one between each pad and the next."""
    pads = {
        f"at_{height}": {"angle": "180 deg", "span": [f"{height - 10} mm", f"{height + 10} mm"]}
        for height in PAD_HEIGHTS
    }
    names = list(pads)
    pairs = [(names[0], names[-1]), *pairwise(names)]
    channels = {f"{low} to {high}": {"sense": [high, low]} for low, high in pairs}
    values = {"body.thorax.pads": pads, "electrodes.measurements": channels}
    return case.with_values(
        values | {DISTENSION: TRUE_DISTENSION, "output.times": [f"{t / 20} s" for t in range(20)]}
    )


def hypotheses(case: mb.Case, out: Path) -> dict[str, Any]:
    """Runs of a dissected aorta and a healthy one, neither of whose distension is known."""
    nuisance = {DISTENSION: {"uniform": DISTENSIONS}}
    lumen = {RADIUS: {"uniform": [f"{radius} mm" for radius in RADII]}}
    plans: dict[str, Any] = {
        "dissected": ({"uncertain": lumen | nuisance}, {"coarse": 30, "fine": 6}),
        "healthy": ({"uncertain": nuisance, RADIUS: "0 mm"}, {"coarse": 6, "fine": 3}),
    }
    return {
        name: mb.sample(case.with_values(values), runs, out / name, progress=True)
        for name, (values, runs) in plans.items()
    }


def diagnosis(runs: dict[str, Any], patients: xr.DataArray, out: Path) -> Any:
    """By the midpoint rule over both inputs, which gives the evidence with the posterior."""
    radii, distensions = (
        low + (high - low) * (np.arange(n) + 0.5) / n
        for (low, high), n in ((RADII, 184), (DISTENSIONS, 120))
    )
    grids = {
        "dissected": {
            RADIUS: radii.repeat(distensions.size),
            DISTENSION: np.tile(distensions, radii.size),
        },
        "healthy": {DISTENSION: distensions},
    }
    signals = {name: mb.fit(runs[name], "impedance_change").predict(grids[name]) for name in runs}

    def log_likelihoods(name: str, data: Array, channels: slice) -> Array:
        """For each repeat of the data, at each point of the grid."""
        mean, sd = (
            signals[name][key][..., channels].values.reshape(len(grids[name][DISTENSION]), -1)
            for key in ("mean", "sd")
        )
        variance = NOISE**2 + np.mean(sd**2, axis=0)
        data, mean = (
            each / np.sqrt(variance) for each in (data[..., channels].reshape(len(data), -1), mean)
        )
        misfit = (data**2).sum(axis=1)[:, None] - 2 * data @ mean.T + (mean**2).sum(axis=1)
        return -(misfit + np.log(variance).sum()) / 2

    figure, findings = Figure(figsize=(13, 3.6), dpi=120, layout="constrained"), {}
    random = np.random.default_rng(0)
    for axes, patient in zip(figure.subplots(1, len(PATIENTS)), patients, strict=True):
        truth, data = (
            patient["radius"].item(),
            random.normal(patient, NOISE, (REPEATS, *patient.shape)),
        )
        for setting, channels in {"one channel": slice(1), "five channels": slice(None)}.items():
            dissected, healthy = (log_likelihoods(name, data, channels) for name in grids)
            odds = np.subtract(
                *(special.logsumexp(each, 1, 1 / each.shape[1]) for each in (dissected, healthy))
            )
            posterior = (
                special.softmax(dissected, axis=1).reshape(REPEATS, radii.size, -1).sum(axis=2)
            )
            edges = np.linspace(*RADII, radii.size + 1)
            intervals = np.array(
                [stats.rv_histogram((each, edges)).interval(0.9) for each in posterior]
            )
            findings[f"{truth:g} mm, {setting}"] = {
                "median log10 of the odds of dissection": np.median(odds) / np.log(10),
                "median 90% interval of the radius (mm)": np.median(intervals, axis=0).tolist(),
                "share of intervals that hold the truth": np.mean(
                    (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
                ),
            }
            label = f"{setting}: log odds {odds[0] / np.log(10):.3g}"
            axes.plot(radii, posterior[0] / (edges[1] - edges[0]), label=label)
        axes.axvline(truth, color="k", ls="--", lw=0.8)
        axes.set(
            title=f"false lumen of {truth:g} mm" if truth else "healthy",
            xlabel="radius, if dissected (mm)",
        )
        axes.set_ylim(0, 1.25 * axes.get_ylim()[1])
        axes.legend(fontsize=8, loc="upper center", framealpha=1)
    figure.suptitle(
        "Posteriors from one synthetic signal each, with the base-10 log odds of dissection"
    )
    figure.savefig(out / "diagnosis.png")
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/aortic-dissection"))
    out, case = parser.parse_args().out, mb.load(CASE)
    coarse, fine, held_out = (
        solve(case, level, radii, out / "plates")["admittance"]
        for level, radii in (
            ("coarse", COARSE_RADII),
            ("fine", FINE_RADII),
            ("fine", HELD_OUT_RADII),
        )
    )
    runs = hypotheses(with_pads(case), out)
    patients = solve(with_pads(case), "fine", PATIENTS, out / "patients")["impedance_change"]
    if MPI.COMM_WORLD.rank == 0:
        findings = {
            "held-out runs": papers_study(coarse, fine, held_out, out),
            "diagnosis": diagnosis(runs, patients, out),
        }
        (out / "findings.json").write_text(json.dumps(findings, indent=1))
        print(f"figures and findings.json are in {out}")


if __name__ == "__main__":
    main()
