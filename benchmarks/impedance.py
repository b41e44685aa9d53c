"""A heartbeat beside a fresh factorisation at each instant, its growth, and its surrogate."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mechanobio as mb
from benchmarks.plain_impedance import PlainImpedance
from benchmarks.table import Row, timed
from mechanobio.models.impedance import Impedance
from surrogates import aortic_dissection as study

THORAX = Path(__file__).parents[1] / "solvers" / "impedance" / "thorax.toml"


def rows(quick: bool) -> Iterator[Row]:
    yield from heartbeat(quick)
    yield from two_levels()


def heartbeat(quick: bool) -> Iterator[Row]:
    reduced = {"levels": {"coarse": {"size": "60 mm"}, "fine": {"size": "20 mm"}}}
    case = mb.load(THORAX, reduced if quick else {})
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


def two_levels() -> Iterator[Row]:
    """The paper's study, judged on held-out fine runs. Both its meshes are reduced."""
    case = mb.load(THORAX, {"levels": {"coarse": {"size": "60 mm"}, "fine": {"size": "34 mm"}}})
    plans = {"coarse": [study.COARSE_RADII], "fine": [study.FINE_RADII, study.HELD_OUT_RADII]}
    with tempfile.TemporaryDirectory() as folder:
        coarse, fine, held_out = (
            study.solve(case, level, radii, Path(folder))["admittance"]
            for level, sets in plans.items()
            for radii in sets
        )
        findings = study.papers_study(coarse, fine, held_out, Path(folder))
    both, alone = findings["two levels"], findings["fine only"]
    error, width = "RMS error (mS)", "mean width of the 95% interval (mS)"
    feature = "error of the two-level Bayesian GP; the fine runs alone"
    yield Row(feature, both[error], alone[error], "mS", at_least=2)
    yield Row(
        "the width of its 95% interval; the same",
        both[width],
        alone[width],
        "mS",
        at_least=2,
        accuracy=f"coverage {both['coverage']:.2f} against {alone['coverage']:.2f}; at least 0.90",
        accurate=bool(both["coverage"] >= 0.9),
    )
