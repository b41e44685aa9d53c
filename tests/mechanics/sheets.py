"""A unit cube of skin whose plan is held, so that its state is uniform."""

import numpy as np
from mpi4py import MPI
from scipy import sparse

from mechanobio.fem.stiffness import Tangent
from mechanobio.fem.system import System
from mechanobio.mechanics.solid import GrowingSolid
from tests.mechanics.test_solid import UP, cube, solve


def held_sheet(material, law, in_plane=((1, 0), (0, 1)), **options):
    field = cube(2)
    field.fixed[:, :2] = True
    field.fixed[field.reference[:, 2] < 1e-9] = True
    field.displacement[:, :2] = field.reference[:, :2] @ (np.transpose(in_plane) - np.eye(2))
    solid = GrowingSolid(field, material, law, UP, **options)
    return solid, System(MPI.COMM_SELF, [field], [solid])


def grow(solid, system, time, steps):
    x = solve(system, system.at_rest())
    for _ in range(steps):
        solid.history.commit()
        solid.history.begin_step(time / steps / 2, time / steps / 2)
        x = solve(system, x)
    solid.history.commit()
    return x


def assert_consistent_tangent(solid, system, x):
    random = np.random.default_rng(0)
    x = x + random.uniform(-0.01, 0.01, x.size)
    solid.history.begin_step(0.02, 0.02)
    state = system.evaluate(x)
    assert all(variable.slope.max() > 0.01 for variable in solid.history.variables)
    matrix = sparse.csr_array(system.tangent(state, Tangent(exact=True)).getValuesCSR()[::-1])
    direction = random.normal(size=x.size)
    ahead, behind = (system.evaluate(x + h * direction).residual for h in (1e-6, -1e-6))
    np.testing.assert_allclose((ahead - behind) / 2e-6, matrix @ direction, atol=1e-6)
