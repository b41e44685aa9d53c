"""The nonlocal operator, against closed forms and SciPy's correlation."""

import numpy as np
import pytest
from scipy import integrate, ndimage

from mechanobio.models.degradation.bonds import Bonds
from mechanobio.models.degradation.nodes import NodeSet
from mechanobio.models.degradation.stencil import diffusion_stencil, dissolution_stencil


def rate_at_origin(stencil, spacing, function):
    """The operator on a field that is sampled around one node."""
    half = stencil.reach + np.array([1, 0, 8])
    places = np.indices(2 * half + 1) - half[:, None, None, None]
    field = function(*(places * np.nan_to_num(spacing, posinf=0)[:, None, None, None]))
    origin = ~places.any(axis=0)
    (sums,) = Bonds(stencil, field.shape).sums(NodeSet(origin), field)
    return sums - stencil.total * field[origin].item()


def test_a_fourier_mode_decays_at_its_exact_rate():
    exact = 12 * integrate.quad(lambda s: (1 - np.sinc(s / np.pi)) / s, 0, 1)[0]
    assert exact == pytest.approx(0.975393, abs=1e-6)
    rates = {}
    for ratio in (3, 12, 24):
        spacing = np.full(3, 1 / ratio)
        stencil = diffusion_stencil(spacing, 1, 0)
        rates[ratio] = -rate_at_origin(stencil, spacing, lambda x, y, z: np.cos(z))
    assert rates[3] == pytest.approx(0.97612, abs=1e-5)
    assert np.log2((rates[12] - exact) / (rates[24] - exact)) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("spacing", [[0.3, 0.3, 0.3], [0.22, np.inf, 0.22]])
@pytest.mark.parametrize("exponent", [-0.9, 0, 0.5, 1.5, 4])
def test_every_kernel_has_the_exact_diffusivity(spacing, exponent):
    spacing = np.array(spacing)
    stencil = diffusion_stencil(spacing, 1, exponent)
    rate = rate_at_origin(stencil, spacing, lambda x, y, z: 3 * x**2 - x * z + z**2 + z)
    assert rate == pytest.approx(8)


@pytest.mark.parametrize("exponent", [0.5, 1.5])
def test_a_kernel_has_its_exponents_fourth_moment(exponent):
    """For x^4 the operator gives 6 δ² (1 + p) / (5 (2 + p))."""
    spacing = np.full(3, 1 / 14)
    rate = rate_at_origin(diffusion_stencil(spacing, 1, exponent), spacing, lambda x, y, z: x**4)
    assert rate == pytest.approx(6 * (1 + exponent) / (5 * (2 + exponent)), rel=0.06)


@pytest.mark.parametrize("seed", range(8))
def test_sums_over_any_nodes_are_a_correlation(seed):
    random = np.random.default_rng(seed)
    stencil = dissolution_stencil(random.uniform([0.3, 0.3, 0.1], 1), 1, plain=bool(seed % 2))
    padding = (stencil.reach + np.array([1, 0, 4]))[:, None]
    mask = np.pad(random.random((3, 4, 700)) < random.choice([0.3, 1]), padding)
    field, kernel = random.normal(size=mask.shape), np.zeros(2 * stencil.reach + 1)
    kernel[*(stencil.steps + stencil.reach).T] = stencil.weights
    nodes = NodeSet(mask)
    expected = ndimage.correlate(field, kernel)[mask]
    np.testing.assert_allclose(Bonds(stencil, mask.shape).sums(nodes, field), expected, atol=1e-12)
    chosen = nodes.gather(field) > 0
    np.testing.assert_array_equal(nodes.indices_of(chosen), np.flatnonzero(mask & (field > 0)))
