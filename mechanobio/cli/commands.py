"""The commands. Each imports what it needs, so that `--help` answers at once."""

import tomllib
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mechanobio as mb
from mechanobio.cli.printing import say
from mechanobio.core.errors import ComputationError, InputError

if TYPE_CHECKING:
    from mechanobio.core.case import Case

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

CaseFile = Annotated[Path, typer.Argument(metavar="CASE", help="A case file, in TOML.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help='Change a key, as in "skin.thickness=2 mm".'),
]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")]
SurrogateFile = Annotated[
    Path, typer.Argument(metavar="SURROGATE", help="A study's folder, or its surrogate.nc.")
]
OutputName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of the study's outputs.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mechanobio {mb.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Simulate living tissue and implants.

    Exit status: 0 done, 1 the computation failed, 2 bad input.
    """


@app.command()
def new(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="tissue-expansion, tissue-growth, degradation, impedance, tumour or fuzzy",
        ),
    ],
) -> None:
    """Print a commented case that runs."""
    from mechanobio.models import template

    say(template(model).rstrip())


@app.command()
def check(case_file: CaseFile, changes: Changes = None) -> None:
    """Validate a case, and report each level's mesh and memory."""
    case = _load(case_file, changes)
    say(f"{case_file}: a valid {case.settings.model} case")
    for level in case.levels:
        summary = case.summarise(level)
        say(f"\nlevel {level}")
        for name, fact in {
            **summary.facts,
            "memory": f"about {summary.memory / 1e9:.1f} GB",
        }.items():
            say(f"  {name:<10}{fact}")


@app.command()
def run(
    case_file: CaseFile,
    out: Folder,
    level: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the finest.")
    ] = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Solve a case, and write result.nc, fields for ParaView and a picture."""
    from mpi4py import MPI

    from mechanobio.core.horizons import HORIZON
    from mechanobio.core.output import FIELDS, PICTURE
    from mechanobio.core.results import RESULT

    case = mb.load(case_file, _values(changes), comm=MPI.COMM_WORLD)
    result = case.run(level, out=out, overwrite=overwrite, progress=not quiet)
    for key, value in result.data_vars.items():
        if not value.ndim:
            unit = "" if (written := value.attrs.get("units", "1")) == "1" else written
            if value.item() == inf:
                say(f"{key}: not reached by {value.attrs[HORIZON]:g} {unit}".rstrip())
            else:
                say(f"{key} = {value.item():.5g} {unit}".rstrip())
    for name, file in {"result": RESULT, "fields": FIELDS, "picture": PICTURE}.items():
        if (out / file).exists():
            say(f"{name:<9}{out / file}")


@app.command()
def study(
    case_file: CaseFile,
    out: Folder,
    changes: Changes = None,
    measurements: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Add runs where the model fits these.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run failed runs again.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Sample a case, fit a surrogate and write a report. Repeat it to resume."""
    case = _load(case_file, changes)
    from mpi4py import MPI

    from mechanobio.studies import workflows

    runs, doubts = workflows.study(case, out, retry_failed, not quiet, MPI.COMM_WORLD, measurements)
    if runs.failures:
        say(f"warning: {len(runs.failures)} runs failed, first the {runs.failures[0]}", err=True)
    for doubt in doubts:
        say(f"warning: {doubt}", err=True)
    say(f"surrogate  {out / 'surrogate.nc'}\nreport     {out / workflows.REPORT}")


@app.command()
def calibrate(
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="A study's folder, or its surrogate.nc.")
    ],
    target: Annotated[
        Path,
        typer.Argument(
            metavar="TARGET",
            help="A CSV of measurements. For a tumour: a cell table, an image or a result.nc.",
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

    from mechanobio.studies import workflows
    from mechanobio.studies.images.library import STUDIED_CASE
    from mechanobio.studies.images.training import Training

    if (study / STUDIED_CASE).is_file() and output is None:
        posterior = workflows.calibrate_to_image(
            _load(study / STUDIED_CASE, changes),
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
        posterior = _once(workflows.calibrate, study, target, out, output, seed, overwrite)
    for note in posterior.attrs.get("notes", "").splitlines():
        say(f"note: {note}")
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
    say(f"posterior  {out / workflows.POSTERIOR}\nreport     {out / workflows.CALIBRATION_REPORT}")
    if not posterior.attrs.get("converged", True):
        raise ComputationError("the chains have not converged")


@app.command()
def predict(
    surrogate: SurrogateFile,
    inputs: Annotated[Path, typer.Argument(metavar="CSV", help="A column for each input.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .nc file.")],
    output: OutputName = None,
    overwrite: Overwrite = False,
) -> None:
    """Evaluate a study's surrogate on a table of inputs."""
    from mechanobio.studies import workflows

    if beyond := _once(workflows.predict, surrogate, inputs, out, output, overwrite):
        where = "beyond the range of the runs, or where they failed"
        say(f"warning: {beyond} rows are {where}, and are marked", err=True)
    say(f"prediction  {out}")


def _once[T](action: Callable[..., T], *arguments: object) -> T:
    """Work that does not gain from MPI, should the command be run under it."""
    from mpi4py import MPI

    from mechanobio.core.parallel import on_root, require_one_job

    require_one_job(MPI.COMM_WORLD)
    return on_root(MPI.COMM_WORLD, lambda: action(*arguments))


def _load(case_file: Path, changes: list[str] | None) -> "Case":
    return mb.load(case_file, _values(changes))


def _values(changes: list[str] | None) -> dict[str, object]:
    return dict(map(_parse_change, changes or ()))


def _parse_change(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f'--set {text}: should be KEY=VALUE, as in "skin.thickness=2 mm"')
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()  # text, whose quotes the shell has taken
