"""The commands that end in a new case: `optimise` and `learn`."""

from pathlib import Path
from typing import Annotated

import typer

from mechanobio.cli.options import (
    CaseFile,
    Changes,
    Folder,
    Overwrite,
    Quiet,
    app,
    load_case,
    on_one_rank,
)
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
    case = load_case(case_file, changes)
    from mpi4py import MPI

    from mechanobio.cli.workflows import optimisation as workflow

    best = workflow.optimise(case, out, overwrite, not quiet, MPI.COMM_WORLD)
    say(workflow.summary_of_optimum(best))
    say(f"case    {out / workflow.OPTIMUM}\nits run {out / workflow.BEST_RUN}")
    if best.confirmation:
        say(f"draws   {out / workflow.CONFIRMATION}")
        if best.confirmation["contradicted"]:
            raise ComputationError(
                f"{case.path}: too few draws met the goal; raise study.runs or optimise.rounds, "
                "and repeat with --overwrite"
            )


@app.command()
def learn(
    case_file: CaseFile,
    experiments: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A column for each input and output.")
    ],
    out: Folder,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Learn rules, though the case has some.")
    ] = False,
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a fuzzy case to experiments, and compare its held-out error with a Gaussian process's."""
    case = load_case(case_file, changes)
    from mechanobio.cli.workflows import learning as workflow

    learned = on_one_rank(workflow.learn, case, experiments, out, afresh, overwrite)
    say(workflow.summary_of_learning(learned))
    say(f"case        {out / workflow.LEARNED}\ncomparison  {out / workflow.COMPARISON}")
