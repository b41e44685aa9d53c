"""The activation-controlled law, against Faraday's law and PeriFast."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.degradation import PERIFAST_VOXEL, perifast_case
from benchmarks.nonlocal_peers import dissolve_by_fft
from tests.degradation.support import ACTIVATION, case_of, days

SPEED = 0.5 / (2 * 96485.33 * (66082.4 - 2312.884)) * 86400e3  # mm a day


@pytest.mark.shared
def test_perifasts_example(shared, tmp_path):
    folder = shared / "data" / "degradation"
    expected = pd.read_csv(folder / "perifast_uniform_cu.csv")
    solid = np.load(folder / "perifast_mask.npz")["solid"]
    result = perifast_case(solid, tmp_path, expected["step"]).run()
    np.testing.assert_array_equal(result["solid_nodes"], expected["solid_nodes"])
    above_saturation = (1 - result["volume_loss"]) * solid.sum() * (141000 - 5000)
    moles = (above_saturation + 5000 * result["solid_nodes"]) * PERIFAST_VOXEL.prod() * 1e-18
    np.testing.assert_allclose(moles, expected["solid_moles"], rtol=1e-9)


def test_a_random_shape_dissolves_as_by_fft(tmp_path):
    heights = np.random.default_rng(0).integers(8, 20, (24, 24, 1))
    solid = np.pad(np.arange(20) < heights, 6)
    result = perifast_case(solid, tmp_path, range(20, 161, 20)).run()
    depth = 1e6 * 0.459 * 1450 / (2 * 96485.33 * 141000)
    counts = dissolve_by_fft(solid, PERIFAST_VOXEL, 4, depth, 5 / 141, 160)
    np.testing.assert_array_equal(result["solid_nodes"], counts[19::20])
    assert counts[-1] < counts[0] / 2


@pytest.mark.parametrize(("shape", "dimensions"), [("sphere", 3), ("disc", 2)])
def test_a_round_body_recedes_by_faradays_law_as_the_horizon_shrinks(shape, dimensions):
    errors = []
    for spacing in (32, 16):
        result = case_of(
            {"shape": shape, "diameter": "1.6 mm"},
            f"{spacing} um",
            kinetics=ACTIVATION | {"horizon": f"{3 * spacing} um"},
            output__times=days(50),
        ).run()
        depth = 0.8 * (1 - (1 - result["volume_loss"].item()) ** (1 / dimensions))
        errors.append(depth / (50 * SPEED) - 1)
    assert 0 < errors[1] < 0.04
    assert abs(2 * errors[1] - errors[0]) < 0.01


def test_the_layer_slows_it_as_the_closed_form_says():
    """On a plate the loss is linear in progress, so V_L = l log10(1 + ln 10 · r t / l)."""
    plate = {"shape": "rectangle", "size": ["1 mm", "60 mm"]}
    free = case_of(plate, "20 um", kinetics=ACTIVATION).run()["volume_loss"]
    damped = case_of(plate, "20 um", kinetics=ACTIVATION | {"layer_depth": 0.1}).run()
    expected = 0.1 * np.log10(1 + np.log(10) * free / 0.1)
    np.testing.assert_allclose(damped["volume_loss"], expected, rtol=0.01)
