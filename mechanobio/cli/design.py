"""The commands that end in a new case: `optimise` and `learn`."""

from pathlib import Path
from typing import Annotated

import typer

from mechanobio.cli.commands import CaseFile, Changes, Folder, Overwrite, Quiet, _load, _once, app
from mechanobio.cli.printing import say
from mechanobio.core.errors import ComputationError


@app.command()
def optimise(
    case_file: CaseFile,
    out: Folder,
    changes: Changes = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Find the best inputs by the case's [optimise] table, and confirm them by real runs."""
    case = _load(case_file, changes)
    from mpi4py import MPI

    from mechanobio.studies import design

    best = design.optimise(case, out, overwrite, not quiet, MPI.COMM_WORLD)
    say(design.summary_of_optimum(best))
    say(f"case    {out / design.OPTIMUM}\nits run {out / design.BEST_RUN}")
    if best.confirmation:
        say(f"draws   {out / design.CONFIRMATION}")
        if best.confirmation["contradicted"]:
            raise ComputationError(
                f"{case.path}: too few draws met the goal; raise study.runs or optimise.rounds, "
                "and repeat with --overwrite"
            )


@app.command()
def learn(
    case_file: CaseFile,
    experiments: Annotated[
        Path, typer.Argument(metavar="CSV", help="A column for each input and output.")
    ],
    out: Folder,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Learn rules, though the case has some.")
    ] = False,
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a fuzzy case to experiments, and compare its held-out error with a Gaussian process's."""
    case = _load(case_file, changes)
    from mechanobio.studies import design

    learned = _once(design.learn, case, experiments, out, afresh, overwrite)
    say(design.summary_of_learning(learned))
    say(f"case        {out / design.LEARNED}\ncomparison  {out / design.COMPARISON}")
