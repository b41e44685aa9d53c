"""The commands. Each imports what it needs, so that `--help` answers at once."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mechanobio as mb
from mechanobio.cli.printing import say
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
def new(model: Annotated[str, typer.Argument(metavar="MODEL", help="tissue-expansion")]) -> None:
    """Print a commented case that runs."""
    from mechanobio.models import template

    say(template(model).rstrip())


@app.command()
def check(case_file: CaseFile, changes: Changes = None) -> None:
    """Validate a case, and report each level's mesh and memory."""
    case = _load(case_file, changes)
    say(f"{case_file}: a valid {case.settings.model} case")
    for level in case.levels:
        summary = case.settings.summarise(level)
        say(f"\nlevel {level}")
        for name, fact in {
            **summary.facts,
            "memory": f"about {summary.memory / 1e9:.1f} GB",
        }.items():
            say(f"  {name:<10}{fact}")


@app.command()
def run(
    case_file: CaseFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    level: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the finest.")
    ] = None,
    changes: Changes = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results in DIR.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Solve a case, and write result.nc, fields for ParaView and a picture."""
    from mechanobio.core.output import FIELDS, PICTURE, RESULT

    _load(case_file, changes).run(level, out=out, overwrite=overwrite, progress=not quiet)
    say(f"result   {out / RESULT}\nfields   {out / FIELDS}\npicture  {out / PICTURE}")


def _load(case_file: Path, changes: list[str] | None) -> "Case":
    return mb.load(case_file, dict(map(_parse_change, changes or ())))


def _parse_change(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f'--set {text}: should be KEY=VALUE, as in "skin.thickness=2 mm"')
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()  # text, whose quotes the shell has taken
