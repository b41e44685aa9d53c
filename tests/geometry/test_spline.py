import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from mechanobio.geometry.spline import project


@pytest.mark.parametrize("seed", range(5))
def test_points_off_scipys_spline_project_back_onto_it(seed):
    random = np.random.default_rng(seed)
    s, t = np.meshgrid(np.arange(9.0), np.arange(12.0), indexing="ij")
    dome = np.stack([s, t, -0.05 * ((s - 4) ** 2 + (t - 5) ** 2)], axis=-1)
    net = dome + 0.05 * random.normal(size=dome.shape)
    spline = NdBSpline((np.arange(12) - 1.5, np.arange(15) - 1.5), net, 2)

    feet = random.uniform([0.6, 0.6], [7.4, 10.4], (50, 2))
    normals = np.cross(spline(feet, nu=(1, 0)), spline(feet, nu=(0, 1)))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    distances = random.uniform(-0.3, 0.8, 50)
    points = spline(feet) + distances[:, None] * normals

    found = project(points, net, np.zeros((50, 2), dtype=np.int64), within=0.5)
    assert list(found.points) == list(np.flatnonzero(distances < 0.5))
    assert found.distance == pytest.approx(distances[found.points], abs=1e-8)
    assert found.normal == pytest.approx(normals[found.points], abs=1e-7)
    assert found.surface[:, 4] == pytest.approx(spline(feet[found.points], nu=(1, 1)), abs=1e-7)
