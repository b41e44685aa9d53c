"""The commands of a study: `study`, `calibrate` and `predict`. Each imports what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from mechanobio.cli.options import (
    CaseFile,
    Changes,
    Folder,
    OutputName,
    Overwrite,
    Quiet,
    SurrogateFile,
    app,
    load_case,
    on_one_rank,
)
from mechanobio.cli.printing import say
from mechanobio.core.errors import ComputationError, InputError


@app.command()
def study(
    case_file: CaseFile,
    out: Folder,
    changes: Changes = None,
    measurements: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Add runs where the model fits these.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run failed runs again.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Sample a case, fit a surrogate and write a report. Repeat it to resume."""
    case = load_case(case_file, changes)
    from mpi4py import MPI

    from mechanobio.cli.workflows import study as workflow

    runs, doubts = workflow.study(case, out, retry_failed, not quiet, MPI.COMM_WORLD, measurements)
    if runs.failures:
        say(f"warning: {runs.summary_of_failures()}", err=True)
    for doubt in doubts:
        say(f"warning: {doubt}", err=True)
    say(f"surrogate  {out / 'surrogate.nc'}\nreport     {out / workflow.REPORT}")


@app.command()
def calibrate(
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="A study's folder, or its surrogate.nc.")
    ],
    target: Annotated[
        Path,
        typer.Argument(
            metavar="TARGET",
            help="A table of measurements. For a tumour: a cell table, an image or a result.nc.",
        ),
    ],
    out: Folder,
    output: OutputName = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="target.KEY=VALUE", help="How to read a tumour's target."),
    ] = None,
    search: Annotated[
        bool, typer.Option("--search", help="Also fit a tumour by evolution, with new runs.")
    ] = False,
    population: Annotated[int, typer.Option(metavar="N", help="Of that search.")] = 50,
    generations: Annotated[int, typer.Option(metavar="N", help="Of that search.")] = 10,
    paper_encoders: Annotated[
        bool, typer.Option("--paper-encoders", help="Search with 50 long-trained networks.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of the sampler.")] = 0,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Find the posterior of a study's inputs, from measurements or from a tumour's image."""
    from mpi4py import MPI

    from mechanobio.applications.images.library import STUDIED_CASE
    from mechanobio.applications.images.training import Training
    from mechanobio.cli.workflows import calibration as workflow

    if (study / STUDIED_CASE).is_file() and output is None:
        posterior = workflow.calibrate_to_image(
            load_case(study / STUDIED_CASE, changes),
            study,
            target,
            out,
            training=Training.paper() if paper_encoders else Training(),
            search=(population, generations) if search else None,
            seed=seed,
            overwrite=overwrite,
            progress=not quiet,
            comm=MPI.COMM_WORLD,
        )
    elif changes or search or paper_encoders:
        raise InputError(
            f"{study}: --set, --search and --paper-encoders need the folder of a finished study "
            "with images, and no --output"
        )
    else:
        posterior = on_one_rank(workflow.calibrate, study, target, out, output, seed, overwrite)
    rows = zip(
        posterior["input"].values,
        posterior["unit"].values,
        *posterior["quantiles"].values,
        strict=True,
    )
    for name, unit, low, median, high in rows:
        say(f"{name} = {median:.4g} {unit}".rstrip() + f", with 90% from {low:.4g} to {high:.4g}")
    if search:
        for name, unit, best in zip(
            *(posterior[key].values for key in ("input", "unit", "best")), strict=True
        ):
            say(f"the search's best {name} = {best:.4g} {unit}".rstrip())
    say(posterior.attrs["findings"])
    say(f"posterior  {out / workflow.POSTERIOR}\nreport     {out / workflow.CALIBRATION_REPORT}")
    if not posterior.attrs.get("converged", True):
        raise ComputationError("the chains have not converged")
    if not posterior.attrs.get("familiar", True):
        raise ComputationError("the target looks like none of the simulations")


@app.command()
def predict(
    surrogate: SurrogateFile,
    inputs: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A CSV or .xlsx with a column for each input.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .nc file.")],
    output: OutputName = None,
    overwrite: Overwrite = False,
) -> None:
    """Evaluate a study's surrogate on a table of inputs."""
    from mechanobio.cli.workflows import prediction as workflow

    if beyond := on_one_rank(workflow.predict, surrogate, inputs, out, output, overwrite):
        where = "beyond the range of the runs, or where they failed"
        say(f"warning: {beyond} rows are {where}, and are marked", err=True)
    say(f"prediction  {out}")
