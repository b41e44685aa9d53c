"""The pocket's fill in FElupe. It has no volume control, so it is given the final pressure."""

import warnings

import felupe
import numpy as np

from benchmarks.pocket import Pocket
from mechanobio.core.arrays import Array


def fill(pocket: Pocket, pressure: float, steps: int, mean_dilatation: bool) -> tuple[Array, Array]:
    """The nodes and their displacements. Raises ValueError if Newton's method fails.

    Mean dilatation is our element. Without it FElupe takes plain hexahedra, which are faster.
    """
    mesh = felupe.Cube(b=pocket.size, n=tuple(count + 1 for count in pocket.cells))
    region = felupe.RegionHexahedron(mesh)
    material = felupe.NeoHookeCompressible(mu=pocket.mu, lmbda=pocket.lam)
    if mean_dilatation:
        field = felupe.FieldsMixed(region, n=3)
        material = felupe.ThreeFieldVariation(material)
    else:
        field = felupe.FieldContainer([felupe.Field(region, dim=3)])

    roof = felupe.RegionHexahedronBoundary(mesh, mask=pocket.is_roof(mesh.points.T))
    fluid = felupe.SolidBodyPressure(felupe.FieldContainer([felupe.Field(roof, dim=3)]))
    # A sheet's pressure grows faster than its volume, so these are about even in volume.
    ramp = pressure * (np.arange(1, steps + 1) / steps) ** 2
    step = felupe.Step(
        items=[felupe.SolidBody(material, field), fluid],
        ramp={fluid: ramp},
        boundaries={"fixed": felupe.Boundary(field[0], mask=pocket.is_fixed(mesh.points.T))},
    )
    with warnings.catch_warnings(action="ignore"):  # it warns on its way to failing
        felupe.Job(steps=[step]).evaluate(x0=field, verbose=False)
    return mesh.points, field[0].values
