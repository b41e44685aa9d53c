"""The commands on one case: `new`, `check` and `run`. Each imports what it needs."""

from math import inf
from typing import Annotated

import typer

import mechanobio as mb
from mechanobio.cli.options import (
    CaseFile,
    Changes,
    Folder,
    Overwrite,
    Quiet,
    app,
    load_case,
    parse_changes,
)
from mechanobio.cli.printing import say


@app.command()
def new(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="tissue-expansion, tissue-growth, degradation, impedance, tumour, fuzzy, "
            "an installed model, or FILE.py:CLASS",
        ),
    ],
) -> None:
    """Print a commented case that runs."""
    from mechanobio.models import template

    say(template(model).rstrip())


@app.command()
def check(case_file: CaseFile, changes: Changes = None) -> None:
    """Validate a case, and report each level's mesh and memory."""
    case = load_case(case_file, changes)
    say(f"{case_file}: a valid {case.settings.model} case")
    for level in case.levels:
        summary = case.summarise(level)
        say(f"\nlevel {level}")
        memory = {"memory": f"about {summary.memory / 1e9:.1f} GB"} if summary.memory else {}
        for name, fact in (summary.facts | memory).items():
            say(f"  {name:<9} {fact}")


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
    from mechanobio.core.output import PICTURE
    from mechanobio.core.results import RESULT
    from mechanobio.core.vtk_series import FIELDS

    case = mb.load(case_file, parse_changes(changes), comm=MPI.COMM_WORLD)
    result = case.run(level, out=out, overwrite=overwrite, progress=not quiet)
    for key, value in result.data_vars.items():
        if not value.ndim and value.dtype.kind in "biuf":
            unit = "" if (written := value.attrs.get("units", "1")) == "1" else written
            if value.item() == inf and HORIZON in value.attrs:
                say(f"{key}: not reached by {value.attrs[HORIZON]:g} {unit}".rstrip())
            else:
                say(f"{key} = {value.item():.5g} {unit}".rstrip())
    for name, file in {"result": RESULT, "fields": FIELDS, "picture": PICTURE}.items():
        if (out / file).exists():
            say(f"{name:<9}{out / file}")
