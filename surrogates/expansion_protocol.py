"""The fills that gain skin soonest in 95% of tissues, beside the best weekly ones.

    ./run mpirun -n 2 python surrogates/expansion_protocol.py [--out DIR] [--case FILE]

It resumes when repeated. The figure, and the numbers behind docs/planning-an-expansion.md,
go to DIR.
"""

import argparse
import json
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from mpi4py import MPI

import mechanobio as mb

CASE = Path(__file__).parents[1] / "solvers" / "tissue_expansion" / "protocol.toml"
MILLILITRE = 1000.0  # mm³
WEEKLY_VOLUMES = {"first": {"uniform": [20, 45]}, "volume": {"uniform": [8, 25]}}  # mL
BASELINES = {"equal weekly": ["volume"], "weekly, first fill free": ["first", "volume"]}
COLOURS = ["#c1440e", "#6c757d", "#2a6f97"]

type Protocol = tuple[mb.Case, xr.Dataset]
"""A case with its fills, and their confirmation."""


def with_weekly_fills(case: mb.Case, volume: float, first: float | None = None) -> mb.Case:
    """For as long as the case runs. `first` is a total, in place of the first equal fill."""
    settings: Any = case.settings
    weeks = range(ceil(settings.output.times[-1] / 7))
    fills = [{"at": f"{week} week", "add": f"{volume} mL"} for week in weeks]
    if first:
        fills[0] = {"at": "0 day", "to": f"{first} mL"}
    return case.with_values({"optimise": None, "expander.fills": fills})


def best_weekly(case: mb.Case, vary: list[str], store: Path) -> Protocol:
    """Under the case's goal. One volume sets many keys, so the case is wrapped in a function."""
    goal, study = case.settings.optimise, case.settings.study
    assert goal
    skin = {name: each.in_numbers() for name, each in case.settings.uncertain.items()}
    level = [name for name in case.levels if name in study.runs][-1]

    def weekly(**inputs: float) -> xr.Dataset:
        tissue = {name: each.written(inputs.pop(name)) for name, each in skin.items()}
        return with_weekly_fills(case, **inputs).with_values(tissue).run(level, comm=MPI.COMM_SELF)

    uncertain = {name: each.model_dump() for name, each in case.settings.uncertain.items()}
    model = mb.Function(weekly, {name: WEEKLY_VOLUMES[name] for name in vary} | uncertain)
    model.study = model.study.model_copy(update={"seed": study.seed})  # for the same tissues
    keys: dict[str, Any] = goal.model_dump(exclude_none=True) | {"vary": vary}
    best = mb.optimise(model, store=store, progress=True, **keys)
    assert best.confirmation
    return with_weekly_fills(case, **best.inputs), best.confirmation


def fills_of(case: mb.Case) -> tuple[np.ndarray, np.ndarray]:
    """Their days, and their total volumes in mL."""
    settings: Any = case.settings
    days, volumes = np.array(settings.expander.schedule()).T
    return days, volumes / MILLILITRE


def findings_of(case: mb.Case, found: xr.Dataset) -> dict[str, object]:
    days, volumes = fills_of(case)
    needed = days < found["quantile"].item()
    return {
        "days of the fills": days[needed].round(2).tolist(),
        "total volumes, in mL": volumes[needed].round(2).tolist(),
        "median days to the gain": found["objective"].median().item(),
        "failed runs": found["failed"].sum().item(),
        **{
            name: found[name].values.tolist()
            for name in ("quantile", "quantile_interval", "forecast", "share", "share_interval")
        },
    }


def draw(protocols: dict[str, Protocol], path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), dpi=100, layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    end = 1.15 * max(found["quantile"].item() for _, found in protocols.values())
    for (name, (case, found)), colour in zip(protocols.items(), COLOURS, strict=True):
        days, volumes = fills_of(case)
        left.stairs(volumes, [*days, max(end, days[-1])], baseline=None, color=colour, label=name)
        right.ecdf(found["objective"].values, color=colour)
        right.plot(found["quantile"], found.attrs["probability"], "o", color=colour)
    left.set(xlabel="day", ylabel="volume (mL)", xlim=(0, end), ylim=(0, None))
    right.set(xlabel="day", ylabel="share of tissues that have the gain")
    left.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("out/expansion-protocol"))
    parser.add_argument("--case", type=Path, default=CASE, help="with a goal like the default's")
    arguments = parser.parse_args()

    case, out = mb.load(arguments.case), arguments.out
    best = mb.optimise(case, store=out / "optimised", progress=True)
    assert best.case
    assert best.confirmation
    protocols = {"optimised": (best.case, best.confirmation)} | {
        name: best_weekly(case, vary, out / "-".join(["weekly", *vary]))
        for name, vary in BASELINES.items()
    }
    if MPI.COMM_WORLD.rank == 0:
        findings = json.dumps(
            {name: findings_of(*each) for name, each in protocols.items()}, indent=1
        )
        (out / "findings.json").write_text(findings)
        draw(protocols, out / "protocols.png")
        print(f"{findings}\nprotocols.png and findings.json are in {out}")


if __name__ == "__main__":
    main()
