"""The tumour paper's two calibrations, on synthetic targets.

    ./run --encoder mpirun -n 2 python surrogates/tumour_calibration.py [--out DIR] [--full]

It resumes when repeated. The figures, and the tables of docs/tumour-paper.md, go to DIR.
"""

import argparse
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from mpi4py import MPI

import mechanobio as mb

CASES = Path(__file__).parents[1] / "solvers" / "tumour"
CHIP_PRIORS = tomllib.loads((CASES / "chip.toml").read_text(encoding="utf-8"))["uncertain"]
HELD_OUT = 200
FEATURES = {
    "posterior": mb.Training().features,
    "radial summaries alone": ("radial",),
    "texture alone": ("texture",),
    "embeddings alone": ("embedding",),
}

type Row = tuple[str, list[str]]


@dataclass(frozen=True)
class Example:
    file: str
    runs: int
    population: int
    generations: int
    searched: int
    """How many of the held-out targets get a search."""
    larger: dict[str, object]
    """Changes that give a larger tumour than the runs', by the same rules."""
    older: dict[int, int] = field(default_factory=dict)
    """How many more targets there are of each later day."""
    changes: dict[str, object] = field(default_factory=dict)
    training: mb.Training = field(default_factory=mb.Training)


REDUCED = [
    Example(
        "immune.toml", 3000, 30, 5, 5, larger={"output.times": ["25 day"]}, older={14: 40, 25: 20}
    ),
    # The paper's target is 1.8 times as wide as its runs.
    Example("chip.toml", 2000, 30, 5, 0, larger={"tumour.rings": 27, "hypoxia.radius": "231 um"}),
]
FULL = [
    Example(
        "immune.toml",
        10_000,
        300,
        10,
        5,
        larger={"output.times": ["60 day"]},
        changes={"output.times": ["40 day"]},
        training=mb.Training.paper(),
    ),
    Example(
        "chip.toml",
        10_000,
        400,
        10,
        0,
        larger={"tumour.rings": 135, "hypoxia.radius": "1154 um"},
        changes={
            "tumour.rings": 75,
            "hypoxia.radius": "641 um",
            "uncertain": CHIP_PRIORS | {"hypoxia.radius": {"uniform": ["100 um", "1000 um"]}},
        },
        training=mb.Training.paper(),
    ),
]


def percent(values: Any, digits: int = 0) -> list[str]:
    return [f"{100 * value:.{digits}f}%" for value in np.asarray(values)]


def numbers(values: Any) -> list[str]:
    return [f"{value:.3g}" for value in np.asarray(values)]


def table(title: str, inputs: list[str], rows: list[Row]) -> str:
    lines = [[title, *(f"`{name}`" for name in inputs)], ["---"] * (len(inputs) + 1)]
    lines += [[name, *cells] for name, cells in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def recovery(judged: dict[str, xr.Dataset]) -> list[Row]:
    rows = [(f"error: {name}", percent(each["error"], 1)) for name, each in judged.items()]
    rows += [(f"coverage: {name}", percent(each["coverage"], 1)) for name, each in judged.items()]
    return [
        *rows,
        ("targets that identify it", percent(judged["posterior"]["identified"].mean("run"))),
    ]


def searches(calibrator: Any, judged: xr.Dataset, example: Example, folder: Path) -> list[Row]:
    first, space = judged.isel(run=slice(example.searched)), calibrator.library.space
    found = [
        calibrator.search(image, example.population, example.generations, folder / "search")
        for image in calibrator.library.runs["image"].sel(run=first["run"])
    ]
    estimates = {
        "posterior's median": first["quantiles"].sel(probability=0.5).values,
        "search's best": np.array([each["best"] for each in found]),
        "mean of its ten best": np.array([each["fittest"].mean("rank") for each in found]),
    }
    truth, widths = space.scaled(first["truth"].values), np.ptp(space.scaled_bounds, axis=1)
    return [
        (f"error: {name}", percent(np.abs(space.scaled(points) - truth).mean(axis=0) / widths, 1))
        for name, points in estimates.items()
    ]


def one_target(
    calibrator: Any, case: mb.Case, name: str, example: Example, folder: Path
) -> list[Row]:
    image = case.run()["image"]
    posterior = calibrator.calibrate(image)
    found = calibrator.search(image, example.population, example.generations, folder / "search")
    low, median, high = map(numbers, posterior["quantiles"].values)
    truth = [
        case.settings.model_dump()[key.split(".")[0]][key.split(".")[1]]
        for key in posterior["input"].values
    ]
    verdict = "" if posterior.attrs["familiar"] else ", not trusted"
    return [
        (f"{name}: truth", numbers(truth)),
        (
            f"posterior (novelty {posterior.attrs['novelty']:.2f}{verdict})",
            [f"{b} ({a} to {c})" for a, b, c in zip(low, median, high, strict=True)],
        ),
        ("search's best", numbers(found["best"])),
    ]


def older_targets(calibrator: Any, case: mb.Case, day: int, count: int, folder: Path) -> list[Row]:
    """Larger tumours than the runs', from all over the prior."""
    older = case.with_values({"output.times": [f"{day} day"]})
    targets = mb.sample(older, {"coarse": count}, folder / f"day-{day}").levels["coarse"]
    rows = []
    for name, features in FEATURES.items():
        posteriors = list(
            map(calibrator.with_training(features=features).calibrate, targets["image"])
        )
        low, _, high = np.stack([each["quantiles"] for each in posteriors], axis=1)
        covered = (low <= targets.points) & (targets.points <= high)
        rows.append((f"coverage: {name}", percent(covered.mean(axis=0))))
    alarms = sum(not each.attrs["familiar"] for each in posteriors)
    return [(f"**Day {day}**: {alarms} of {count} not trusted", [""] * len(covered.T)), *rows]


def draw_recovery(judged: xr.Dataset, space: Any, file: Path) -> None:
    figure = Figure(figsize=(3 * len(space), 3.3), layout="constrained")
    for axes, (name, prior) in zip(
        figure.subplots(1, len(space)), space.inputs.items(), strict=True
    ):
        one, scale = judged.sel(input=name), "log" if prior.logarithmic else "linear"
        low, median, high = one["quantiles"].values
        axes.vlines(one["truth"], low, high, color="0.8", linewidth=0.7)
        axes.plot(one["truth"], median, ".", markersize=4)
        axes.plot(*[[prior.first, prior.second]] * 2, color="black", linewidth=0.7)
        unit = f"\n({prior.unit})" if prior.unit else ""
        axes.set(xlabel=f"true {name}{unit}", xscale=scale, yscale=scale)
        if scale == "linear":
            axes.ticklabel_format(scilimits=(-2, 4))
    figure.supylabel("median and 90% interval", fontsize="medium")
    figure.suptitle(f"{HELD_OUT} held-out synthetic targets")
    figure.savefig(file, dpi=120)


def repeat(example: Example, folder: Path) -> str:
    case = mb.load(CASES / example.file, example.changes)
    calibrator = mb.image_calibrator(
        case,
        folder,
        {"coarse": example.runs},
        validation_runs=HELD_OUT,
        training=example.training,
        progress=True,
    )
    space = calibrator.library.space
    judged = {
        name: calibrator.with_training(features=features).validate()
        for name, features in FEATURES.items()
    }
    posterior = judged["posterior"]
    if MPI.COMM_WORLD.rank == 0:
        draw_recovery(posterior, space, folder / "recovery.png")

    parts = [f"## {folder.name}\n", table(f"{HELD_OUT} targets", space.names, recovery(judged))]
    parts.append(f"False alarms: {(posterior['novelty'] > 1).sum().item()} of {HELD_OUT}.\n")
    if example.searched:
        rows = searches(calibrator, posterior, example, folder)
        parts.append(table(f"{example.searched} targets", space.names, rows))
    rows = one_target(calibrator, case, "The paper's values", example, folder)
    rows += one_target(calibrator, case.with_values(example.larger), "Larger", example, folder)
    parts.append(table("One target", space.names, rows))
    for day, count in example.older.items():
        rows = older_targets(calibrator, case, day, count, folder)
        parts.append(table("Older targets", space.names, rows))
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/tumour-calibration"))
    parser.add_argument("--full", action="store_true", help="the paper's size, for a cluster")
    arguments = parser.parse_args()
    try:
        tables = [
            repeat(example, arguments.out / f"example-{number}")
            for number, example in enumerate(FULL if arguments.full else REDUCED, start=1)
        ]
    except mb.InputError as error:
        parser.error(str(error))
    if MPI.COMM_WORLD.rank == 0:
        (arguments.out / "tables.md").write_text("\n".join(tables), encoding="utf-8")
        print(f"tables.md, and each example's recovery.png, are in {arguments.out}")


if __name__ == "__main__":
    main()
