"""What the tests of optimisation share."""

from typer.testing import CliRunner

import mechanobio as mb
from benchmarks.fuzzy import BONE
from mechanobio.cli import app


def optimise(case, out, *options):
    """The command, in this process: starting another costs more than most searches."""
    return CliRunner().invoke(app, ["optimise", str(case), "--out", str(out), *options])


def uncertain_bone():
    goal = {
        "minimise": "inputs.density.value",
        "vary": {"inputs.density.value": [1, 5]},
        "constraints": [{"of": "mineral", "at_least": 8}],
        "probability": "90 %",
        "confirmations": 12,
    }
    periods = {"inputs.period.value": {"uniform": [15, 21]}}
    return mb.load(BONE, {"optimise": goal, "uncertain": periods})
