"""Tissue expansion beside a plain DOLFINx script, FElupe and Abaqus."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import mechanobio as mb
from benchmarks import expansion_scaling, felupe_fill, plain_dolfinx
from benchmarks.pocket import Pocket
from benchmarks.table import ROOT, Row, timed

CASES = ROOT / "solvers" / "tissue_expansion"
SHARED = ROOT.parent / "shared"  # reference data that is not ours to distribute
BASELINE_STEP = 0.1  # day


def rows(quick: bool) -> Iterator[Row]:
    case = mb.load(CASES / "pocket.toml")
    case.run("coarse")
    plain_dolfinx.solve(Pocket.of(case, "coarse"), [BASELINE_STEP], BASELINE_STEP)
    for level in ["coarse"] if quick else ["coarse", "medium"]:
        yield from _beside_the_baseline(case, level, "off centre", at_least=6, aim=10)
        centred = case.with_values({"expander.centre": None})
        yield from _beside_the_baseline(centred, level, "centred", at_least=20, aim=40)
        yield _beside_felupe(case, level)
    if SHARED.is_dir():
        yield from _beside_abaqus()
    yield from expansion_scaling.rows(quick)


def _beside_the_baseline(
    case: mb.Case, level: str, place: str, at_least: float, aim: float
) -> Iterator[Row]:
    pocket = Pocket.of(case, level)
    ours, result = timed(partial(case.run, level), repeats=3)
    peer, _ = timed(
        partial(plain_dolfinx.solve, pocket, list(result["time"].values), BASELINE_STEP)
    )

    # The baseline's steps are taken on our elements, so that both errors have one reference.
    reference, baseline = (
        case.with_values({"solver": {"scheme": "backward-euler", "time_step": f"{step} day"}}).run(
            level
        )
        for step in (0.005, BASELINE_STEP)
    )
    our_error, their_error = (
        float(np.abs(run["growth"] - reference["growth"]).max()) for run in (result, baseline)
    )
    yield Row(
        f"pocket {place}, {level}; plain DOLFINx",
        ours,
        peer,
        at_least=at_least,
        aim=aim,
        accuracy=f"step error {our_error:.4f} against {their_error:.4f}",
        accurate=our_error <= their_error,
    )

    balloon = case.with_values(
        {
            "expander.kind": "balloon",
            "expander.height": "2.5 mm",
            "expander.wall": {"thickness": "1 mm", "shear_modulus": "0.87262 MPa"},
        }
    )
    with_balloon, _ = timed(partial(balloon.run, level), repeats=3)
    yield Row(f"balloon {place}, {level}; our pocket", with_balloon, ours, at_least=1 / 3)


def _beside_felupe(case: mb.Case, level: str) -> Row:
    fill_only = case.with_values({"skin.growth.rate": "0 / day", "output.times": ["1 day"]})
    ours, result = timed(partial(fill_only.run, level), repeats=3)
    pocket, pressure = Pocket.of(case, level), float(result["pressure"][0]) / 1000
    for steps in range(1, 11):  # the fewest that converge
        with suppress(ValueError):
            peer, _ = timed(
                partial(felupe_fill.fill, pocket, pressure, steps, mean_dilatation=False)
            )
            return Row(f"fill alone, {level}; FElupe in {steps} steps", ours, peer, at_least=3)
    raise RuntimeError("FElupe did not converge")


def abaqus_errors() -> tuple[float, float]:
    """In area stretch at the probes of the published field: the root mean square, the largest."""
    result = mb.load(SHARED / "cases" / "expansion-abaqus.toml").run()
    path = SHARED / "data" / "skin-growth" / "abaqus_iso_theta_day7.csv"
    _, *places, theta = np.loadtxt(path, delimiter=",", skiprows=1).T
    np.testing.assert_allclose([result[axis] for axis in "xyz"], places)
    errors = np.abs(result["area_stretch"].sel(time=6.9).values - theta)
    return float(np.sqrt(np.mean(errors**2))), float(errors.max())


def _beside_abaqus() -> Iterator[Row]:
    typical, largest = abaqus_errors()
    yield Row("RMS difference from Abaqus's stretch; the limit", typical, 0.02, "", 1, aim=2)
    yield Row("its largest difference; the limit", largest, 0.06, "", at_least=1)
