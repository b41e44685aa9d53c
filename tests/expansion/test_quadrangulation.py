import numpy as np
import pytest

from mechanobio.geometry.polygons import vector_areas
from mechanobio.models.expansion.geometry.footprint import Footprint
from mechanobio.models.expansion.geometry.quadrangulation import quadrangulate


@pytest.mark.parametrize("seed", range(12))
def test_round_patches_are_meshed_at_about_the_spacing_asked_for(seed):
    random = np.random.default_rng(seed)
    angles, spacing = np.linspace(0, 2 * np.pi, 360, endpoint=False), random.uniform(5, 9)
    width = random.uniform(41, 45)
    rim = np.column_stack([45 * np.cos(angles), width * np.sin(angles)])
    pocket = Footprint((44, 36), rounded=seed % 3 == 1, bend_radius=None, turn=random.random())
    points, quads, inside = quadrangulate(rim, [pocket.outline()] * (seed % 3 > 0), spacing)

    areas = vector_areas(np.pad(points, ((0, 0), (0, 1)))[quads])[:, 2]
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(np.pi * 45 * width, rel=0.01)
    assert areas[inside].sum() == pytest.approx(pocket.area * (seed % 3 > 0), rel=0.04)
    assert 0.7 * spacing < np.sqrt(areas.mean()) < 1.1 * spacing
