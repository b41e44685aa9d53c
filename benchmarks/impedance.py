"""A heartbeat beside a fresh factorisation at each instant, and how the cost grows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mechanobio as mb
from benchmarks.plain_impedance import PlainImpedance
from benchmarks.table import Row, timed
from mechanobio.models.impedance.model import Impedance

THORAX = Path(__file__).parents[1] / "solvers" / "impedance" / "thorax.toml"


def rows(quick: bool) -> Iterator[Row]:
    case = mb.load(THORAX)
    assert isinstance(case.settings, Impedance)
    case.run("coarse")  # imports and compiles
    PlainImpedance(case.settings, "coarse").at(0)

    ours, result = timed(partial(case.run, "fine"))
    impedance = (result["resistance"] + 1j * result["reactance"]).values
    instants = [3] if quick else [1, 4, 12]  # each costs the same, and all would take 15 minutes
    plain = PlainImpedance(case.settings, "fine")
    seconds, theirs = zip(*(timed(partial(plain.at, at)) for at in instants), strict=True)
    apart = np.abs(theirs / impedance[instants] - 1).max()
    unknowns = result.attrs["unknowns"]
    yield Row(
        f"heartbeat of 21 instants, {unknowns:,} unknowns; MUMPS at each",
        ours,
        min(seconds) * len(impedance),
        at_least=10,
        accuracy=f"they differ by {apart:.0e}",
        accurate=apart < 1e-8,
    )
    if not quick:
        longer, finer = timed(case.with_values({"levels.finer.size": "7 mm"}).run)
        pulses = result["impedance_change"], finer["impedance_change"]
        in_pulse = float(abs(pulses[0] - pulses[1]).max() / np.ptp(pulses[1].values))
        in_all = float(abs(result["admittance"] / finer["admittance"] - 1).max())
        yield Row(
            f"the same on {finer.attrs['unknowns']:,}; a cost in proportion",
            longer,
            ours * finer.attrs["unknowns"] / unknowns,
            aim=0.7,
            accuracy=f"the fine level is within {in_all:.0e}, and its pulse within {in_pulse:.0e}",
        )
