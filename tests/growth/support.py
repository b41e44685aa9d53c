"""Cases, and the closed form of a growing shell."""

from itertools import pairwise

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import mechanobio as mb
from mechanobio.geometry.reference_cells import NODES
from tests.support import ROOT

SHELL = ROOT / "solvers" / "growth" / "shell.toml"
RADII, MODULI, GROWTHS, PRESSURE = (10, 15, 20), (0.05, 0.1), (1.3, 1.1), 0.025


def case(**values):
    """The template, on its coarse level alone. In a key, __ stands for a dot."""
    defaults = {"uncertain": None, "study": None, "levels.fine": None, "output.times": ["2 day"]}
    return mb.load(SHELL, defaults | {key.replace("__", "."): v for key, v in values.items()})


def two_layers(body, refinements):
    """Nearly incompressible, with the growth of each layer prescribed."""
    return case(
        body=body,
        growth=None,
        material__poisson_ratio=0.499,
        regions={
            "layer-1": {"prescribed_rate": "0.15 / day"},
            "layer-2": {"prescribed_rate": "0.05 / day", "stiffness_factor": 2},
        },
        pressures=[{"on": "inner", "value": f"{PRESSURE} MPa"}],
        levels__coarse={"refinements": refinements},
        output__probes=[[f"{x} mm" for x in 10 * axis] for axis in np.eye(3)],
    )


def exact_inner_radius():
    """Of an incompressible neo-Hookean shell, in which r^2 dr = growth R^2 dR.

    With the elastic hoop stretch h = r / (R growth^(1/3)), radial equilibrium makes the pressure
    the integral of 2 mu (h^2 - h^-4) dr / r.
    """

    def by_radius(R, start, cube, mu, growth):
        r = np.cbrt(cube + growth * (R**3 - start**3))
        hoop = r / (R * np.cbrt(growth))
        return 2 * mu * (hoop**2 - hoop**-4) * growth * R**2 / r**3

    def pressure(inner):
        cube, total = inner**3, 0
        for (start, end), mu, growth in zip(pairwise(RADII), MODULI, GROWTHS, strict=True):
            total += quad(by_radius, start, end, (start, cube, mu, growth))[0]
            cube += growth * (end**3 - start**3)
        return total

    return brentq(lambda inner: pressure(inner) - PRESSURE, 10, 15)


def cubes(folder, turn, offsets=((0, 0, 0),)):
    """An Abaqus deck of unit cubes. The first has three faces as node sets, and three as `far`."""
    corners = NODES["hexahedron"]
    points = np.vstack([corners + offset for offset in offsets]) @ turn.T
    lines = ["*NODE", *(f"{i + 1}, {x}, {y}, {z}" for i, (x, y, z) in enumerate(points))]
    lines += ["*ELEMENT, TYPE=C3D8, ELSET=all"]
    for cell in range(len(offsets)):
        lines += [", ".join(map(str, [cell + 1, *range(8 * cell + 1, 8 * cell + 9)]))]
    for axis, near in zip("xyz", corners.T == 0, strict=True):
        lines += [f"*NSET, NSET={axis}0", ", ".join(map(str, np.flatnonzero(near) + 1))]
    lines += ["*NSET, NSET=edge", "1, 2", "*SURFACE, NAME=far", "1, S2", "1, S4", "1, S5"]
    (folder / "cubes.inp").write_text("\n".join(lines) + "\n")
    return {"mesh": {"file": str(folder / "cubes.inp"), "unit": "mm"}}
