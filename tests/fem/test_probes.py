import numpy as np
import pytest
import ufl
from dolfinx import mesh
from mpi4py import MPI

import mechanobio as mb
from mechanobio.fem.probes import GaussProbes
from mechanobio.fem.quadrature import GaussPoints


@pytest.fixture
def gauss():
    return GaussPoints(mesh.create_unit_cube(MPI.COMM_SELF, 2, 3, 2, mesh.CellType.hexahedron))


def test_a_trilinear_field_is_extrapolated_exactly(gauss):
    points = np.vstack([np.random.default_rng(0).random((20, 3)), [[0, 0, 0], [0.5, 1, 0.5]]])
    x, y, z = ufl.SpatialCoordinate(gauss.mesh)
    values = gauss.compile(1 + x + x * y * z)()
    assert GaussProbes(gauss, points).extrapolate(values) == pytest.approx(
        1 + points[:, 0] + points.prod(axis=1)
    )


def test_a_jump_is_not_smoothed_except_on_the_face_itself(gauss):
    step = gauss.compile(ufl.conditional(ufl.SpatialCoordinate(gauss.mesh)[0] > 0.5, 1.0, 0.0))()
    points = np.array([[x, 0.4, 0.3] for x in (0.499, 0.5, 0.501)])
    assert GaussProbes(gauss, points).extrapolate(step) == pytest.approx([0, 0.5, 1])


def test_a_probe_outside_the_body_is_an_error(gauss):
    with pytest.raises(mb.InputError, match="outside the body"):
        GaussProbes(gauss, np.array([[0.5, 0.5, 1.001]]))
