"""Whole commands, beside a process that only imports the libraries that the job needs."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mechanobio as mb
from benchmarks.table import Row, timed
from mechanobio.models import template

SCALP = Path(__file__).parents[1] / "solvers" / "tissue_expansion" / "scalp.toml"

_TO_READ_A_CASE = "mpi4py.MPI, numpy, pydantic.main, typer"
_TO_WRITE_RESULTS = "xarray, h5netcdf, h5py, matplotlib.figure"
_TO_CUT_A_PATCH = "gmsh, scipy.interpolate, trimesh"
_FINITE_ELEMENTS = "dolfinx.fem, petsc4py.PETSc, numba, meshio"
_TO_SOLVE = {
    "tissue-expansion": _FINITE_ELEMENTS,
    "fuzzy": "numpy",
    "tissue-growth": _FINITE_ELEMENTS,
    "tumour": "numba, meshio",
    "impedance": f"{_FINITE_ELEMENTS}, gmsh",
}


def rows(quick: bool) -> Iterator[Row]:
    repeats = 1 if quick else 3
    for model in list(_TO_SOLVE)[: 2 if quick else None]:
        with tempfile.TemporaryDirectory() as folder:
            yield _run(model, Path(folder), repeats)

    mb.load(SCALP).summarise("coarse")  # compiles
    ours = _seconds(repeats, "-m", "mechanobio", "check", SCALP)
    floor = _seconds(repeats, "-c", f"import {_TO_READ_A_CASE}, {_TO_CUT_A_PATCH}")
    yield Row("`check` of a scanned scalp; its imports", ours, floor, aim=0.5)


def _run(model: str, folder: Path, repeats: int) -> Row:
    """The case that `new` prints. The floor has its solve too, in a process that is warm."""
    file, out = folder / "case.toml", folder / "out"
    file.write_text(template(model), encoding="utf-8")
    case = mb.load(file)
    case.run("coarse", out=out)  # compiles
    solving, expected = timed(partial(case.run, "coarse"), repeats)
    libraries = f"import {_TO_READ_A_CASE}, {_TO_SOLVE[model]}, {_TO_WRITE_RESULTS}"
    floor = solving + _seconds(repeats, "-c", libraries)

    options = ("--level", "coarse", "--out", out, "--overwrite", "--quiet")
    ours = _seconds(repeats, "-m", "mechanobio", "run", file, *options)
    stored = mb.open_result(out)
    same = all(
        np.allclose(stored[name], expected[name], equal_nan=True)
        for name in expected.keys() & case.settings.outputs
    )
    accuracy = f"{'the same' if same else 'another'} result as in Python"
    feature = f"`run` of {model}, coarse; its imports and solve"
    return Row(feature, ours, floor, aim=0.8, accuracy=accuracy, accurate=same)


def _seconds(repeats: int, *arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return timed(partial(subprocess.run, command, check=True, capture_output=True), repeats)[0]
