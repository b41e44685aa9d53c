"""Closed forms, identities, and a plain DOLFINx script."""

import numpy as np
import pytest

import mechanobio as mb
from benchmarks.plain_impedance import PlainImpedance
from mechanobio.geometry.jacobians import quality
from mechanobio.models.impedance.dielectrics import default_admittivity
from meshes import conductors
from tests.impedance.support import (
    BLOOD,
    HEART,
    OMEGA_EPSILON,
    PADS,
    bar_case,
    impedance,
    thorax_case,
)

SERIES = 101.521093 - 22.811231j


@pytest.mark.parametrize("level", ["coarse", "fine"])
def test_tissues_in_series_and_in_parallel(level, tmp_path):
    assert impedance(bar_case(), level) == pytest.approx(SERIES, abs=1e-6)
    mesh = conductors.bar(tmp_path / "parallel.msh", (50, 50, 300))
    assert impedance(bar_case(mesh), level) == pytest.approx(87.223588 - 12.474172j, abs=1e-6)


@pytest.mark.shared
def test_the_reference_case(shared):
    result = mb.load(shared / "cases" / "impedance-bar.toml").run()
    assert complex(result["resistance"], 0) + 1j * result["reactance"].item() == pytest.approx(
        SERIES, abs=1e-6
    )
    assert result["resistance"].dims == ()
    assert result["voltage"] == pytest.approx(4 * abs(SERIES))


@pytest.mark.parametrize("hexahedra", [False, True])
@pytest.mark.parametrize(("level", "order", "rate"), [("coarse", 1, 2), ("fine", 2, 4)])
def test_coaxial_layers_converge_at_twice_the_degree(level, order, rate, hexahedra, tmp_path):
    exact = 4 * np.log(2) * (1 / BLOOD + 1 / HEART) / (2 * np.pi * 0.01)
    meshes = [conductors.coaxial(tmp_path / f"{n}.msh", n, order, hexahedra) for n in (4, 8)]
    errors = [abs(impedance(bar_case(mesh), level) - exact) for mesh in meshes]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(rate, abs=0.2)


def test_a_disc_on_a_half_space_converges_at_first_order(tmp_path):
    # Four quarters, less what lies beyond the far electrode: an oblate spheroid, nearly a sphere.
    exact = 4 * np.arctan(np.sqrt(30**2 - 2 / 3)) / (2 * np.pi * BLOOD * 1e-3)
    assert exact == pytest.approx(4 / (4 * BLOOD * 1e-3), rel=0.025)
    meshes = [conductors.disc_on_half_space(tmp_path / f"{at}.msh", at) for at in (0.08, 0.02)]
    errors = [abs(impedance(bar_case(mesh, tissues__heart=None)) / exact - 1) for mesh in meshes]
    assert np.log2(errors[0] / errors[1]) / 2 == pytest.approx(1, abs=0.2)
    assert errors[1] < 0.005


def test_straight_lumens_add_their_admittance_through_a_heartbeat():
    """With the waveforms written out again here."""
    times = np.array([0, 0.05, 0.15, 0.2, 0.3, 0.7, 1.15])
    uniform = {"conductivity": "0.2151 S/m", "relative_permittivity": 9846}
    case = thorax_case(
        "25 mm",
        body__thorax__false_lumen_span=["0 mm", "300 mm"],
        body__thorax__false_lumen_radius="18 mm",
        tissues={
            **dict.fromkeys(["lung", "muscle", "spine", "heart"], uniform),
            "blood": {"conductivity": "0.7029 S/m", "relative_permittivity": 5120},
        },
        output__times=[f"{time} s" for time in times],
    )
    phase = times % 1
    rising = np.where(phase < 0.2, phase / 0.2, (1 - phase) / 0.8)
    stretch = 1 + 0.08 * (1 - np.cos(np.pi * rising)) / 2
    velocity = np.where(phase < 0.3, 0.8 * np.sin(np.pi * phase / 0.3), 0)
    gain = 0.58 * 0.45 * (1 - np.exp(-0.2 * (velocity / (0.012 * stretch)) ** 0.41))
    true, false = (np.pi * (radius * stretch) ** 2 for radius in (0.012, 0.018))
    exact = HEART * np.pi * 0.16 * 0.11 + (BLOOD - HEART) * (true + false) + 0.7029 * gain * true
    found = 0.3 / impedance(case)
    np.testing.assert_allclose(found, exact, rtol=3e-5)
    np.testing.assert_allclose(found[1:] - found[0], exact[1:] - exact[0], rtol=3e-4)


def test_a_heartbeat_in_the_users_own_mesh(tmp_path):
    mesh = conductors.bar(tmp_path / "parallel.msh", (50, 50, 300), size=30)
    beat = {
        "lumen": "blood",
        "distension": 0,
        "velocity_waveform": [0, 1, 0, -1],
        "period": "0.8 s",
    }
    found = 0.3 / impedance(bar_case(mesh, heartbeat=beat, output__times=["0 s", "0.2 s", "0.6 s"]))
    gain = 0.58 * 0.45 * (1 - np.exp(-0.2 * (0.8 / np.sqrt(0.0025 / np.pi)) ** 0.41))
    np.testing.assert_allclose(found[1:] - found[0], 0.7029 * gain * 0.0025, rtol=1e-6)


def test_a_heartbeat_equals_a_fresh_factorisation_at_each_instant():
    case = thorax_case(body__thorax__false_lumen_radius="24 mm", heartbeat__distension=0.12)
    ours, plain = impedance(case), PlainImpedance(case.settings, "only")
    for instant in (1, 2, 9):
        assert ours[instant] == pytest.approx(plain.at(instant), rel=1e-9)


def test_the_sensitivity_to_a_tissue_is_geselowitzs():
    def lungs(conductivity):
        return thorax_case(heartbeat=None, tissues__lung__conductivity=f"{conductivity} S/m")

    slope = (impedance(lungs(0.1001)) - impedance(lungs(0.0999))) / 0.0002
    expected = PlainImpedance(lungs(0.1).settings, "only").sensitivity("lung")
    assert slope == pytest.approx(expected, rel=1e-5)


def test_reciprocity_and_superposition_with_flowing_blood():
    pairs = {
        "forward": ("a", "b", "c", "band"),
        "reverse": ("c", "band", "a", "b"),
        "whole": ("a", "b", "a", "b"),
        "first": ("a", "b", "a", "top"),
        "second": ("a", "b", "b", "top"),
    }
    measurements = {
        name: {"source": source, "sink": sink, "sense": sense}
        for name, (source, sink, *sense) in pairs.items()
    }
    case = thorax_case(
        body__thorax__pads=PADS,
        electrodes={"measurements": measurements},
        output__times=["0.1 s", "0.5 s"],
    )
    forward, reverse, whole, first, second = impedance(case).T
    np.testing.assert_allclose(forward, reverse, rtol=1e-8)
    np.testing.assert_allclose(whole, first - second, rtol=1e-12)


def test_floating_bands_read_the_potential_between_them():
    bands = {"low": {"span": ["60 mm", "61 mm"]}, "high": {"span": ["239 mm", "240 mm"]}}
    case = thorax_case(
        "30 mm",
        heartbeat=None,
        body__thorax__pads=bands,
        tissues=dict.fromkeys(["lung", "muscle", "spine", "aorta", "false_lumen"], "heart"),
        electrodes__sense=["high", "low"],
    )
    assert impedance(case) == pytest.approx(0.179 / (HEART * np.pi * 0.16 * 0.11), rel=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_any_admittivities_in_series(seed):
    """Their phases and sizes differ far more than tissues' do, and scaling is among them."""
    random = np.random.default_rng(seed)
    values = 10 ** random.uniform(-4, 2, 2) * np.exp(1j * random.permutation([0.01, 1.55]))
    tissues = {
        name: {
            "conductivity": f"{value.real} S/m",
            "relative_permittivity": value.imag / OMEGA_EPSILON,
        }
        for name, value in zip(["blood", "heart"], values, strict=True)
    }
    assert impedance(bar_case(tissues=tissues)) == pytest.approx((10, 20) @ (1 / values), rel=1e-8)


def test_direct_current_needs_no_permittivity():
    tissues = {"blood": {"conductivity": "5 mS/cm"}, "heart": "blood"}
    assert impedance(bar_case(tissues=tissues, electrodes__frequency="0 Hz")) == pytest.approx(60)


@pytest.mark.parametrize(
    ("tissue", "conductivity", "permittivity"),
    [
        ("blood", 0.7029, 5120),
        ("muscle", 0.3618, 8089),
        ("heart", 0.2151, 9846),
        ("lung", 0.1074, 2581),
        ("fat", 0.0244, 92.9),
        ("cortical-bone", 0.0208, 227.6),
        ("cancellous-bone", 0.0839, 471.7),
    ],
)
def test_the_default_tissues_at_100_kilohertz(tissue, conductivity, permittivity):
    value = default_admittivity(tissue, 100e3)
    assert value.real == pytest.approx(conductivity, abs=6e-5)
    assert value.imag / OMEGA_EPSILON == pytest.approx(permittivity, rel=3e-4)


@pytest.mark.parametrize("seed", range(12))
def test_any_thorax_meshes_with_no_inverted_cell(seed):
    random = np.random.default_rng(seed)
    scale = random.uniform(1, 1.3, 3)
    pad = {"angle": f"{random.uniform(-360, 360)} deg", "span": ["33 mm", "71 mm"]}
    thorax = {
        "size": [f"{side} mm" for side in scale * [320, 220, 300]],
        "false_lumen_radius": f"{[1, 24, random.uniform(1, 24)][seed % 3]} mm",
        "pads": {"pad": pad},
    }
    size = f"{np.exp(random.uniform(np.log(15), np.log(120)))} mm"
    mesh = thorax_case(size, body__thorax=thorax).settings.mesh("only")
    assert quality(mesh).min() > 0
    a, b, c = np.moveaxis(mesh.points[mesh.corners_of(mesh.surfaces["pad"])], 1, 0)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    assert area == pytest.approx(20 * 38, rel=0.02)


def test_the_result_is_smooth_in_the_radius_and_ends_at_the_healthy_one():
    radii = np.array([0, 1, 10, 10.5, 11, 11.5])
    cases = [
        thorax_case("40 mm", heartbeat=None, body__thorax__false_lumen_radius=f"{r} mm")
        for r in radii
    ]
    admittance = np.abs(1 / np.array(list(map(impedance, cases))))
    added = (admittance[1:] - admittance[0]) / radii[1:] ** 2
    np.testing.assert_allclose(added, added[2], rtol=0.1)
    assert np.abs(np.diff(added[1:], 2)).max() < 1e-3 * added[2]


def test_pads_that_carry_current_are_resolved_even_by_large_cells():
    values = {
        "heartbeat": None,
        "body__thorax__pads": PADS,
        "electrodes": {"source": "a", "sink": "c"},
    }
    coarse, finer = (impedance(thorax_case(size, **values)) for size in ("40 mm", "20 mm"))
    assert coarse == pytest.approx(finer, rel=0.025)  # on a mesh with no grading, 13%
