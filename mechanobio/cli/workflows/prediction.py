"""`mechanobio predict`: a surrogate on a table of inputs."""

from pathlib import Path

from mechanobio.cli.workflows.files import make_room
from mechanobio.core.errors import InputError
from mechanobio.core.files import writing
from mechanobio.studies.campaign.store import DESIGN
from mechanobio.studies.emulator import (
    SURROGATE,
    open_surrogate,
)


def predict(surrogate: Path, inputs: Path, out: Path, output: str | None, overwrite: bool) -> int:
    """Returns the number of rows that are extrapolated."""
    from mechanobio.studies.predictions import write_predictions

    make_room([out], overwrite, "replace it with --overwrite")
    emulator = open_surrogate(surrogate, output)
    sources = (inputs, surrogate, surrogate / SURROGATE, surrogate / DESIGN)
    if out.exists() and any(each.exists() and out.samefile(each) for each in sources):
        raise InputError(f"{out}: the prediction is made from it; choose another file")
    points = emulator.space.points_in(inputs)
    with writing(out.parent):
        write_predictions(emulator, points, out)
    return int(emulator.extrapolates(points).sum())
