"""The degradation model beside an assembled matrix and FFT convolution, and on two ranks."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from mpi4py import MPI
from numpy.typing import NDArray

import mechanobio as mb
from benchmarks.nonlocal_peers import assembled, dissolve_by_fft
from benchmarks.table import Row, on_ranks, peak_gigabytes, timed
from mechanobio.models.degradation import Degradation

ROOT = Path(__file__).parents[1]
SCREW = ROOT / "solvers" / "degradation" / "screw.toml"
PERIFAST_MASK = ROOT.parent / "shared" / "data" / "degradation" / "perifast_mask.npz"
PERIFAST_VOXEL = np.array([166 / 128, 136 / 128, 56 / 64])  # µm
PERIFAST_STEP = 0.459  # s
WHOLE_RUN, FIRST_STEPS = "56 day", "6 h"


def rows(quick: bool) -> Iterator[Row]:
    yield activation(600)
    yield implicit_step()
    fast = on_ranks(1, __name__, "true", WHOLE_RUN)
    yield Row("screw at 20 µm, fast path; the aim", fast["seconds"], 10, aim=1)
    yield Row("its memory; the limit", fast["memory"], 1, "GB", at_least=1)
    until = FIRST_STEPS if quick else WHOLE_RUN
    one, two = (on_ranks(ranks, __name__, "false", until) for ranks in (1, 2))
    apart = abs(two["loss"] / one["loss"] - 1)
    yield Row(
        f"screw at 20 µm to {until}, two phases, two ranks; one rank",
        two["seconds"],
        one["seconds"],
        at_least=1.6,
        accuracy=f"they differ by {apart:.0e}; mass is balanced to {abs(two['balance']):.0e}",
        accurate=apart < 1e-8 and abs(two["balance"]) < 1e-9,
    )
    yield Row("its memory, both ranks together; the limit", two["memory"], 3, "GB", at_least=1)
    if not quick:
        apart = abs(fast["loss"] / two["loss"] - 1)
        yield Row(
            "its time on two ranks; the aim",
            two["seconds"],
            300,
            aim=1,
            accuracy=f"the fast path differs by {apart:.2%}",
            accurate=apart < 0.005,
        )


def perifast_case(solid: NDArray[np.bool_], folder: Path, steps: range) -> mb.Case:
    """PeriFast/Corrosion's default example, on any mask."""
    tifffile.imwrite(folder / "mask.tif", solid.T.astype(np.uint8))
    voxel = [f"{size} um" for size in PERIFAST_VOXEL]
    kinetics = {
        "law": "activation",
        "current_density": "1450 A/m^2",
        "horizon": "4 um",
        "quadrature": "plain",
        "time_step": f"{PERIFAST_STEP} s",
    }
    values = {
        "implant": {"image": {"file": folder / "mask.tif", "voxel": voxel}},
        "alloy": {"concentration": "141000 mol/m^3", "saturation": "5000 mol/m^3"},
        "kinetics": kinetics,
        "levels": {"only": {"spacing": voxel}},
        "output.times": [f"{step * PERIFAST_STEP} s" for step in steps],
    }
    return mb.load(SCREW, values | {"uncertain": None, "study": None})


def activation(steps: int) -> Row:
    """On PeriFast's own shape if its file is at hand, and otherwise on an ellipsoid in its box."""
    if PERIFAST_MASK.exists():
        name, solid = "PeriFast's example", np.load(PERIFAST_MASK)["solid"]
    else:
        x, y, z = np.ogrid[-1:1:128j, -1:1:128j, -1:1:64j]
        name, solid = "an ellipsoid in PeriFast's box", x**2 + y**2 + z**2 < 0.75
    with tempfile.TemporaryDirectory() as folder:
        case = perifast_case(solid, Path(folder), range(50, steps + 1, 50))
        ours, result = timed(case.run, repeats=3)
    depth = 1e6 * PERIFAST_STEP * 1450 / (2 * 96485.33 * 141000)
    peer, counts = timed(partial(dissolve_by_fft, solid, PERIFAST_VOXEL, 4, depth, 5 / 141, steps))
    apart = np.abs(result["solid_nodes"].values - counts[49::50]).max()
    feature, accuracy = f"{name}, {steps} steps; FFT", f"counts differ by {apart:.0f}"
    return Row(feature, ours, peer, at_least=10, accuracy=accuracy, accurate=apart == 0)


def implicit_step() -> Row:
    """One step of an hour from the intact screw, to the same tolerance, set-up included."""
    from petsc4py import PETSc

    from mechanobio.models.degradation.phases import Phases
    from mechanobio.models.degradation.transport import Transport

    small = {"diameter": "0.6 mm", "length": "1.2 mm", "pitch": "0.15 mm", "slot": None}
    values = {f"implant.{key}": value for key, value in small.items()}
    case = mb.load(SCREW, values | {"kinetics.margin": "0.12 mm"}).settings
    assert isinstance(case, Degradation)
    phases = Phases(case.implant, case.lattice("fine"), case.stencil("fine"), MPI.COMM_SELF)
    metal = phases.metal[phases.slab.own]
    solid, liquid, tolerance = 2.9e-9 * 3600, 8.7e-3 * 3600, 1e-8

    def matrix_free() -> NDArray[np.float64]:
        transport, field = Transport(phases), phases.fresh_metal()
        transport.choose(phases.metal_within(np.inf))
        transport.conduct(1, solid, liquid)
        transport.scatter(transport.solve(transport.gather(field), tolerance), field)
        transport.close()
        return field[phases.slab.own].ravel()

    def boomeramg() -> NDArray[np.float64]:
        matrix = PETSc.Mat().createAIJ(rates.shape, csr=(rates.indptr, rates.indices, -rates.data))
        matrix.shift(1)
        solver = PETSc.KSP().create(MPI.COMM_SELF)
        solver.setOperators(matrix)
        solver.setType("cg")
        solver.pc.setType("hypre")
        solver.setTolerances(tolerance)
        solution, source = matrix.createVecs()
        source.array[:] = metal.ravel()
        solver.solve(source, solution)
        return solution.array.copy()

    rates = assembled(metal, 3, 0.02, solid, liquid).tocsr()  # not timed
    rates.indptr, rates.indices = (
        each.astype(PETSc.IntType) for each in (rates.indptr, rates.indices)
    )
    (ours, mine), (peer, theirs) = timed(matrix_free, repeats=3), timed(boomeramg)
    apart = np.abs(mine - theirs).max()
    return Row(
        f"two-phase step, {metal.size:,} unknowns; BoomerAMG",
        ours,
        peer,
        at_least=10,
        accuracy=f"they differ by {apart:.0e}",
        accurate=apart < 1e-6,
    )


if __name__ == "__main__":
    screw = mb.load(SCREW, {"solver.fast_path": sys.argv[1] == "true"})
    small = {"implant": {"shape": "sphere", "diameter": "0.3 mm"}, "output.times": ["1 h"]}
    screw.with_values(small).run("coarse")  # imports and compiles
    if sys.argv[2] != WHOLE_RUN:
        screw = screw.with_values({"output.times": [sys.argv[2]]})
    seconds, run = timed(screw.run)
    figures = {
        "seconds": seconds,
        "memory": MPI.COMM_WORLD.allreduce(peak_gigabytes()),
        "loss": run["volume_loss"][-1].item(),
        "balance": run.attrs.get("mass_balance"),
    }
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(figures))
