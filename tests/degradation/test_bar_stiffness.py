from dataclasses import astuple

import numpy as np
import psutil
import pytest
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from mechanobio.models.degradation.stiffness.bar import bar_stiffness
from mechanobio.models.degradation.stiffness.box_element import box_element
from mechanobio.models.degradation.stiffness.condensation import condense
from mechanobio.models.degradation.stiffness.voxels import assemble

E, NU = 44e3, 0.3
G = E / (2 * (1 + NU))


def rigidities(fill, cell=(0.1, 0.1, 0.1), youngs_modulus=E, poisson_ratio=NU):
    return np.array(astuple(bar_stiffness(fill, cell, youngs_modulus, poisson_ratio)))


def prism(inside, cells, layers=2):
    """The fill and the cell of a section that lies within 1 mm of the axis."""
    samples = 16
    y = (np.arange(cells * samples) + 0.5) * 2 / (cells * samples) - 1
    section = inside(y[:, None], y).reshape(cells, samples, cells, samples).mean(axis=(1, 3))
    return np.tile(section, (layers, 1, 1)), (2 / cells,) * 3


def rectangle(wide, thin):
    """EA, the least EI, and GJ by Saint-Venant's series."""
    odd = np.arange(1, 100, 2)
    series = np.sum(np.tanh(odd * np.pi * wide / (2 * thin)) / odd**5)
    J = wide * thin**3 / 3 * (1 - 192 / np.pi**5 * thin / wide * series)
    return np.array([E * wide * thin, E * wide * thin**3 / 12, G * J])


def pitted(seed, shape=(12, 9, 10)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return np.clip(0.7 + 6 * noise, 0, 1)


@pytest.mark.parametrize("layers", [1, 3, 31])
def test_a_rectangular_bar_has_no_end_effect(layers):
    found = rigidities(np.ones((layers, 16, 12)), (0.15, 0.125, 1 / 12))
    assert found[:2] == pytest.approx(rectangle(2, 1)[:2], rel=1e-6)
    assert found[2] == pytest.approx(rectangle(2, 1)[2], rel=0.01)


def test_torsion_converges_at_second_order():
    found = [rigidities(np.ones((2, n, n)), (0.2, 1 / n, 1 / n))[2] for n in (4, 8, 16)]
    errors = found - rectangle(1, 1)[2]
    assert np.log2(errors[:-1] / errors[1:]) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("poisson_ratio", [0, 0.3, 0.49])
def test_a_slender_strip_of_long_cells_does_not_lock(poisson_ratio):
    found = rigidities(np.ones((20, 2, 20)), (1, 0.1, 0.1), poisson_ratio=poisson_ratio)
    assert found[:2] == pytest.approx(rectangle(2, 0.2)[:2], rel=1e-5)
    assert found[2] * (1 + poisson_ratio) / (1 + NU) == pytest.approx(
        rectangle(2, 0.2)[2], rel=0.02
    )


@pytest.mark.parametrize("bore", [0, 0.6, 0.8])
def test_round_bars_and_tubes(bore):
    found = rigidities(*prism(lambda y, z: (bore <= np.hypot(y, z)) & (np.hypot(y, z) < 1), 25))
    inertia = np.pi / 4 * (1 - bore**4)
    assert found == pytest.approx(
        [E * np.pi * (1 - bore**2), E * inertia, 2 * G * inertia], rel=0.006
    )


def test_partly_filled_cells_converge():
    exact = np.array([E * np.pi / 4, G * np.pi / 2])
    coarse, fine = (
        rigidities(*prism(lambda y, z: y**2 + z**2 < 1, n))[1:] / exact - 1 for n in (12, 48)
    )
    assert np.log2(coarse[0] / fine[0]) / 2 == pytest.approx(2, abs=0.25)
    assert abs(fine[1]) < abs(coarse[1]) / 16


@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 4])
def test_an_eccentric_turned_ellipse_bends_about_its_long_axis(angle):
    a, b = 0.85, 0.45

    def inside(y, z):
        point = (y - 0.1 + 1j * (z + 0.05)) * np.exp(1j * angle)
        return np.hypot(point.real / a, point.imag / b) < 1

    exact = np.pi * a * b * np.array([E, E * b**2 / 4, G * (a * b) ** 2 / (a**2 + b**2)])
    assert rigidities(*prism(inside, 40)) == pytest.approx(exact, rel=0.01)


def test_a_long_stepped_bar_is_two_bars_in_series():
    fill = np.ones((160, 8, 8))
    fill[80:] = np.pad(np.ones((6, 6)), 1)
    in_series = 2 / (1 / rectangle(0.8, 0.8) + 1 / rectangle(0.6, 0.6))
    assert rigidities(fill, (0.2, 0.1, 0.1)) == pytest.approx(in_series, rel=0.025)


def test_layers_of_different_fill_are_in_series():
    layers = np.array([1, 0.5, 1e-4, 0.2, 1])
    found = rigidities(np.tile(layers[:, None, None], (1, 4, 4)), poisson_ratio=0)
    assert found[:2] == pytest.approx(rectangle(0.4, 0.4)[:2] / np.mean(1 / layers), rel=1e-6)


def test_an_eccentric_neck_bends_under_tension():
    fill = np.ones((400, 1, 4))
    fill[200:, :, 2:] = 0
    # About the elastic centre, by beam theory: (area, inertia, centroid) of each half.
    area, inertia, centroid = np.array([[4, 64 / 12, 2], [2, 8 / 12, 1]]).T
    arm = centroid - np.average(centroid, weights=1 / inertia)
    exact = E / np.array([np.mean(1 / area + arm**2 / inertia), np.mean(1 / inertia)])
    assert rigidities(fill, (1, 1, 1))[:2] == pytest.approx(exact, rel=0.01)


def test_a_plate_is_in_plane_stress_however_thick():
    found = rigidities(np.ones((70, 1, 50)), (0.03, 5, 0.02))
    assert found == pytest.approx([E * 5, E * 5 / 12, 0], rel=1e-6)
    # Stretched by one with its sides held, a unit square has the modulus E / (1 - nu^2).
    stretch = np.array([0, 0, 0, 0, 1, 0, 1, 0])
    assert stretch @ box_element((1.0, 1.0), NU) @ stretch == pytest.approx(1 / (1 - NU**2))


def test_a_plate_without_contraction_is_a_slice_of_a_solid():
    fill = pitted(0, (20, 1, 14))
    plate = rigidities(fill, (0.1, 10, 0.1), poisson_ratio=0)
    solid = rigidities(np.repeat(fill, 2, axis=1), (0.1, 5, 0.1), poisson_ratio=0)
    assert plate[0] > 0
    assert plate[:2] == pytest.approx(solid[:2], rel=1e-5)


def test_scaling_and_symmetry():
    fill, cell = pitted(1), np.array([0.1, 0.07, 0.12])
    found = rigidities(fill, cell)
    assert np.array_equal(rigidities(fill, cell), found)
    assert rigidities(fill, 1e-3 * cell, 2 * E) / [2e-6, 2e-12, 2e-12] == pytest.approx(found)
    assert rigidities(1e-5 * fill.round(1), cell) * 1e5 == pytest.approx(
        rigidities(fill.round(1), cell)
    )
    assert rigidities(fill[::-1].swapaxes(1, 2), cell[[0, 2, 1]]) == pytest.approx(found, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_removing_metal_never_stiffens(seed):
    rng, fill = np.random.default_rng(seed), np.ones((12, 9, 10))
    history = []
    for _ in range(14):
        history.append(rigidities(fill))
        fill = fill * np.where(
            rng.random(fill.shape) < 0.3, rng.choice([0, 1e-4, 0.5], fill.shape), 1
        )
    assert np.all(np.diff(history, axis=0) <= 0)
    assert not history[-1].any()


def test_multigrid_agrees_with_a_direct_solve_across_a_crack():
    fill, spacing = pitted(2, (15, 13, 12)), np.full(3, 0.1)
    fill[7, 2:] = 0
    nodes, matrix = assemble(fill + 1e-9, box_element(tuple(spacing), NU))
    held = np.isin(nodes[:, :1], (0, len(fill))).repeat(3, axis=1)
    pull = (nodes[:, :1] == len(fill)) * np.eye(3)[0]
    stiffness, free = sparse.csr_array(matrix.getValuesCSR()[::-1]), ~held.ravel()
    moved = pull.ravel().copy()
    moved[free] = spsolve(stiffness[free][:, free], -(stiffness @ moved)[free])
    iterated = condense(matrix, nodes, spacing, held, pull[None]).item()
    assert iterated == pytest.approx(moved @ stiffness @ moved, rel=1e-4)


def test_loose_pieces_carry_nothing():
    fill = np.zeros((6, 9, 9))
    fill[:, :3, :3] = 1
    alone = rigidities(fill)
    fill[2, 3, 3] = fill[3, 4, 4] = fill[2, 7, 7] = fill[:3, 8, 0] = fill[-1, 0, 8] = 1
    fill[fill == 0] = 1e-300
    assert np.array_equal(rigidities(fill), alone)


def test_separate_strands_act_in_parallel():
    fill = np.ones((4, 6, 14))
    fill[:, :, 6:8] = 0
    assert rigidities(fill) == pytest.approx(2 * rigidities(fill[:, :, :6]))


def test_a_severed_or_vanished_bar_has_no_stiffness():
    severed, hinged = np.ones((5, 4, 4)), np.zeros((4, 4, 4))
    severed[2] = 0
    hinged[:2, :2] = hinged[2:, 2:] = 1
    for fill in (severed, hinged, hinged[:, :1], np.zeros((3, 3, 3))):
        assert not rigidities(fill).any()


def test_many_calls_leak_neither_communicators_nor_memory():
    for size in np.linspace(1, 2, 520):  # MPICH allows 511 live meshes
        assert rigidities(np.ones((1, 1, 1)), (1, 1, size))[0] == pytest.approx(E * size)
    resident = []
    for _ in range(25):
        rigidities(np.ones((10, 10, 10)))
        resident.append(psutil.Process().memory_info().rss)
    assert resident[-1] - resident[4] < 20e6  # one leaked matrix is 3 MB
