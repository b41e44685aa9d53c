"""The application, and the arguments that its commands share."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mechanobio as mb
from mechanobio.core.errors import InputError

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


def on_one_rank[T](action: Callable[..., T], *arguments: object) -> T:
    """Work that does not gain from MPI, should the command be run under it."""
    from mpi4py import MPI

    from mechanobio.core.parallel import join_ranks, on_root

    join_ranks(MPI.COMM_WORLD)
    return on_root(MPI.COMM_WORLD, lambda: action(*arguments))


def load_case(case_file: Path, changes: list[str] | None) -> "Case":
    return mb.load(case_file, parse_changes(changes))


def parse_changes(changes: list[str] | None) -> dict[str, object]:
    return dict(map(_parse_change, changes or ()))


def _parse_change(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f'--set {text}: should be KEY=VALUE, as in "skin.thickness=2 mm"')
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()  # text, whose quotes the shell has taken
