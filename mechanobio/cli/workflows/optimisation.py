"""`mechanobio optimise`: the search, the run of its best case, and what is printed of it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from mpi4py import MPI

from mechanobio.core.case import Case
from mechanobio.core.files import write_whole
from mechanobio.core.goals import Goal
from mechanobio.core.output import OutputFolder
from mechanobio.core.parallel import join_ranks, on_root
from mechanobio.core.results import RESULT, stored_attributes, write_stored
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.studies.campaign import store
from mechanobio.studies.optimisation import optimum
from mechanobio.studies.optimisation.confirmation import CONFIDENCE

OPTIMUM, BEST_RUN, SEARCH, CONFIRMATION = "optimum.toml", "best", "search", "confirmation.nc"
_NEXT_SEARCH = "next-search"


def optimise(
    case: Case, out: Path, overwrite: bool, progress: bool, comm: MPI.Intracomm
) -> optimum.Optimum:
    join_ranks(comm)
    of_its_run = [f"{BEST_RUN}/{pattern}" for pattern in (*case.settings.files, RESULT)]
    with OutputFolder(out, [*of_its_run, CONFIRMATION, OPTIMUM], overwrite, comm) as output:
        best, searched = _search(case, output.path, overwrite, progress, comm)
        assert best.case
        level = best.confirmation.attrs["level"] if best.confirmation else None
        best.case.run(level, out=output.draft / BEST_RUN, comm=comm)
        text = best.case.to_toml(output.path)

        def write() -> None:
            write_whole(text.encode(), output.draft / OPTIMUM)
            if best.confirmation:
                confirmation = best.confirmation.assign_attrs(stored_attributes())
                write_stored(confirmation, output.draft / CONFIRMATION)

        on_root(comm, write)
        output.publish()
        if searched.name == _NEXT_SEARCH:
            on_root(comm, lambda: store.replace(output.path / SEARCH, by=searched))
    return best


def _search(
    case: Case, out: Path, overwrite: bool, progress: bool, comm: MPI.Intracomm
) -> tuple[optimum.Optimum, Path]:
    """And its store. Another case's is kept until this one's optimum has been written."""
    search = partial(optimum.optimise, case, progress=progress, comm=comm)
    first, second = out / SEARCH, out / _NEXT_SEARCH
    if on_root(comm, lambda: (first / store.DESIGN).exists() or not second.exists()):
        try:
            return search(store=first), first
        except store.AnotherStudyError:
            if not overwrite:
                raise
    try:
        return search(store=second), second
    except store.AnotherStudyError:
        if not overwrite:
            raise
        on_root(comm, lambda: store.clear(second))
        return search(store=second), second


def summary_of_optimum(best: optimum.Optimum) -> str:
    assert best.case
    assert best.case.settings.optimise
    goal = best.case.settings.optimise
    lines = [
        f"{name} = {value:.5g} {goal.vary[name].in_numbers().unit}".rstrip()
        for name, value in best.inputs.items()
    ]
    lines += _of_the_confirmation(best, goal) if best.confirmation else _of_the_run(best, goal)
    if not best.converged:
        lines.append("A better one may exist: raise optimise.rounds, and repeat with --overwrite.")
    return "\n".join(dict.fromkeys(lines))


def _of_the_run(best: optimum.Optimum, goal: Goal) -> Iterator[str]:
    for quantity, values in zip(goal.quantities().values(), best.quantities, strict=True):
        if quantity.of not in best.inputs:
            figures = " to ".join(f"{each:.5g}" for each in np.unique([values.min(), values.max()]))
            yield f"gives {quantity.of} = {figures} {unit_of(values)}".rstrip()
    yield f"That is a run of the finest level, and the best of {best.runs:,} runs."
    if best.case and (best.case.settings.is_stochastic or best.case.settings.study.noise):
        yield "Runs are noisy: it is the best on average, and those figures are one random draw."


def _of_the_confirmation(best: optimum.Optimum, goal: Goal) -> Iterator[str]:
    found, objective = best.confirmation, goal.objective
    assert found
    assert goal.probability
    asked, interval = f"{100 * goal.probability:g}%", f"{CONFIDENCE:.0%} interval"
    yield (
        f"A surrogate of {best.runs:,} runs chose that. It was then run for {goal.confirmations:,} "
        f"random draws of [uncertain], on the level {found.attrs['level']}:"
    )
    if objective.of not in best.inputs:
        side, unit = "at least" if goal.maximise else "at most", unit_of(best.quantities[0])
        low, high = found["quantile_interval"].values
        yield (
            f"  {objective.of} was {side} {found['quantile'].item():.4g} {unit}".rstrip()
            + f" in {asked} of them ({interval} {low:.4g} to {high:.4g}; "
            f"the surrogate expected {found['forecast'].item():.4g})"
        )
    low, high = found["share_interval"].values
    outcome = "met every constraint" if goal.constraints else "finished"
    yield (
        f"  {found['met'].sum().item():,} {outcome}: {found['share'].item():.1%} "
        f"({interval} {low:.1%} to {high:.1%})"
    )
    if failed := found["failed"].sum().item():
        yield f"  {failed:,} failed to run, and count against the plan"
    if found["contradicted"]:
        yield f"That contradicts the {asked} asked for: do not rely on this plan."
    elif low >= goal.probability:
        yield f"That confirms the {asked} asked for."
    else:
        yield f"That agrees with the {asked} asked for, but does not rule out {low:.1%}."
