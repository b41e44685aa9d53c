"""From files to files: what the commands `optimise` and `learn` do."""

from pathlib import Path

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.case import Case
from mechanobio.core.parallel import on_root
from mechanobio.core.results import stored_attributes, write_stored, write_whole
from mechanobio.studies import learning, optimisation
from mechanobio.studies.folders import make_room, writing
from mechanobio.studies.labelled import unit_of

OPTIMUM, BEST_RUN, SEARCH = "optimum.toml", "best", "search"
LEARNED, COMPARISON = "learned.toml", "comparison.nc"


def optimise(
    case: Case, out: Path, overwrite: bool, progress: bool, comm: MPI.Intracomm
) -> optimisation.Optimum:
    on_root(comm, lambda: make_room([out / OPTIMUM, out / BEST_RUN / "result.nc"], overwrite))
    best = optimisation.optimise(case, store=out / SEARCH, progress=progress, comm=comm)
    assert best.case
    best.case.run(out=out / BEST_RUN, overwrite=overwrite, comm=comm)
    text = best.case.to_toml(out)

    def write() -> None:
        with writing(out):
            write_whole(text.encode(), out / OPTIMUM)

    on_root(comm, write)
    return best


def summary_of_optimum(best: optimisation.Optimum) -> str:
    assert best.case
    assert best.case.settings.optimise
    goal = best.case.settings.optimise
    lines = [
        f"{name} = {value:.5g} {goal.vary[name].in_numbers().unit}".rstrip()
        for name, value in best.inputs.items()
    ]
    for quantity, values in zip(goal.quantities().values(), best.quantities, strict=True):
        if quantity.of not in best.inputs:
            figures = " to ".join(f"{each:.5g}" for each in np.unique([values.min(), values.max()]))
            lines.append(f"gives {quantity.of} = {figures} {unit_of(values)}".rstrip())
    lines.append(f"That is a run of the finest level, and the best of {best.runs:,} runs.")
    if not best.converged:
        lines.append("A better one may exist: raise optimise.rounds, and repeat with --overwrite.")
    return "\n".join(dict.fromkeys(lines))


def learn(case: Case, experiments: Path, out: Path, afresh: bool, overwrite: bool) -> xr.Dataset:
    make_room([out / LEARNED, out / COMPARISON], overwrite)
    learned = learning.learn(case, experiments, afresh)
    with writing(out):
        write_whole(learned.case.to_toml(out).encode(), out / LEARNED)
        write_stored(learned.comparison.assign_attrs(stored_attributes()), out / COMPARISON)
    return learned.comparison


def summary_of_learning(comparison: xr.Dataset) -> str:
    lines = [f"RMS error on experiments that were left out, in {comparison.attrs['folds']} folds:"]
    for output, unit in zip(comparison["output"].values, comparison["unit"].values, strict=True):
        lines.append(f"{output} ({unit})" if unit else str(output))
        for error in comparison["rms_error"].sel(output=output):
            figure = f"{error:.3g}" if np.isfinite(error) else "none: no rule fires at some of them"
            lines.append(f"  {error['method'].item():<18}{figure}")
    if comparison.attrs["kept_rules"]:
        lines.append(
            "If the case's rules and terms were written from these experiments, its error is "
            "flattered. --afresh learns the rules in each fold."
        )
    return "\n".join(lines)
