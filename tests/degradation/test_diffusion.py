"""Both solvers of the diffusion law, against references, closed forms and each other."""

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

import mechanobio as mb
from benchmarks.nonlocal_peers import assembled
from mechanobio.models.degradation.phases import Phases
from tests.degradation.support import DISC, SCREW, SPHERE, case_of, days

# From an independent prototype: days 7, 14, 28 and 56 at 20 µm, then day 56 at 30 and at 40 µm.
REFERENCE = [
    (2.9e-15, 8.7e-9, 4.25, [10.51, 13.97, 17.76, 21.80, 21.61, 21.29]),
    (1.78e-15, 1.44e-9, 15.53, [5.13, 6.57, 8.06, 9.60, 9.49, 9.28]),
    (7.8e-14, 5.4e-8, 4.25, [29.32, 33.80, 38.41, 43.14, 42.97, 42.73]),
    (9.6e-14, 8.4e-8, 15.53, [13.96, 15.57, 17.20, 18.84, 18.77, 18.65]),
]


def test_the_screw_loses_what_the_reference_does():
    for solid, liquid, steepness, expected in REFERENCE:
        values = {
            "kinetics.solid_diffusivity": f"{solid} m^2/s",
            "kinetics.liquid_diffusivity": f"{liquid} m^2/s",
            "kinetics.layer_depth": 1 / steepness,
        }
        coarse, medium, fine = map(mb.load(SCREW, values).run, ["coarse", "medium", "fine"])
        found = [*fine["volume_loss"], medium["volume_loss"][-1], coarse["volume_loss"][-1]]
        np.testing.assert_allclose(100 * np.array(found), expected, rtol=0.005)
        assert fine.attrs["initial_volume"] == pytest.approx(9.34, abs=0.01)


@pytest.mark.parametrize(
    ("shape", "exact", "spacings"),
    [
        ("sphere", 6 * np.sqrt(0.01 / np.pi) - 0.03, [0.08, 0.04, 0.02]),
        (
            "disc",
            4 * np.sqrt(0.01 / np.pi) - 0.01 - 0.001 / (3 * np.sqrt(np.pi)),
            [0.02, 0.01, 0.005],
        ),
    ],
)
def test_with_no_front_the_loss_converges_to_ficks(shape, exact, spacings):
    errors = []
    for spacing in spacings:
        kinetics = {
            "law": "diffusion",
            "solid_diffusivity": "0.01 mm^2/day",
            "horizon": f"{3 * spacing} mm",
        }
        case = case_of(
            {"shape": shape, "diameter": "2 mm"},
            f"{spacing} mm",
            kinetics=kinetics,
            alloy__saturation="0 mol/m^3",
            output__times=days(1),
        )
        errors.append(case.run()["volume_loss"].item() - exact)
    assert np.log2(errors[1] / errors[2]) == pytest.approx(1, abs=0.15)
    assert abs(2 * errors[2] - errors[1]) < 0.01 * exact


@pytest.mark.parametrize("liquid", [3e-4, 1e-2, 1.0])
def test_two_phases_agree_with_an_assembled_matrix_and_scipys_integrator(liquid):
    solid, layer_depth = 1e-3, 0.3
    case = case_of(
        {"shape": "rectangle", "size": ["0.3 mm", "0.4 mm"]},
        "20 um",
        alloy__saturation="0 mol/m^3",
        kinetics__solid_diffusivity=f"{solid} mm^2/day",
        kinetics__liquid_diffusivity=f"{liquid} mm^2/day",
        kinetics__layer_depth=layer_depth,
        kinetics__margin="0.1 mm",
        output__times=days(0.2, 2, 10),
    )
    result = case.run()
    metal = np.pad(np.ones((15, 20), bool), 5)
    dry, wet = assembled(metal, 3, 0.02, solid, 0), assembled(metal, 3, 0.02, 0, liquid)

    def rates(_time, values):
        return 10 ** ((values[metal.ravel()].mean() - 1) / layer_depth) * dry + wet

    peer = solve_ivp(
        lambda time, values: rates(time, values) @ values,
        (0, 10),
        metal.ravel().astype(float),
        "BDF",
        result["time"],
        jac=rates,
        rtol=1e-6,
        atol=1e-8,
    )
    assert result.attrs["method"] == "two-phase"
    np.testing.assert_allclose(
        result["volume_loss"], 1 - peer.y[metal.ravel()].mean(axis=0), rtol=3e-3
    )


@pytest.mark.parametrize(
    ("implant", "solid", "liquid"),
    [
        (SPHERE, 2e-14, 1e-7),  # dissolves entirely
        (DISC, 1e-17, 1e-7),
        (DISC, 1e-14, 1e-14),
        ({"shape": "disc", "diameter": "6 mm"}, 1e-15, 1e-11),  # has a core that is left out
    ],
)
def test_mass_is_balanced(implant, solid, liquid):
    result = case_of(
        implant,
        "40 um",
        kinetics__solid_diffusivity=f"{solid} m^2/s",
        kinetics__liquid_diffusivity=f"{liquid} m^2/s",
        kinetics__layer_depth=None,
        solver__fast_path=False,
    ).run()
    assert abs(result.attrs["mass_balance"]) < 1e-9
    assert (np.diff(result["volume_loss"]) >= 0).all()
    assert 0 < result["volume_loss"][-1] <= 1


@pytest.mark.parametrize(
    ("implant", "solid", "layer_depth"),
    [
        (SPHERE, 2e-15, None),
        (SPHERE, 1e-17, None),
        (DISC, 1e-12, 0.235),
        (DISC, 1.5e-14, None),  # the front moves far
        (
            {"shape": "cylinder", "diameter": "0.4 mm", "bore": "0.15 mm", "length": "2 mm"},
            1e-16,
            None,
        ),
    ],
)
def test_the_fast_path_is_right_up_to_where_it_is_given_up(implant, solid, layer_depth):
    def with_liquid(diffusivity, **values):
        return case_of(
            implant,
            "40 um",
            kinetics__solid_diffusivity=f"{solid} m^2/s",
            kinetics__liquid_diffusivity=f"{diffusivity} m^2/s",
            kinetics__layer_depth=layer_depth,
            **values,
        ).run()

    slowest = 1.01 * 1e-3 * with_liquid(1e-3).attrs["sink_error"] / 1e-3
    fast, full = with_liquid(slowest), with_liquid(slowest, solver__fast_path=False)
    assert fast.attrs["method"] == "perfect sink"
    np.testing.assert_allclose(fast["volume_loss"], full["volume_loss"], rtol=0.005)

    slow = with_liquid(slowest / 300)
    assert slow.attrs["method"] == "two-phase"
    assert (slow["volume_loss"] < 0.995 * fast["volume_loss"]).any()


def test_one_solve_serves_many_parameters_in_any_order(tmp_path, monkeypatch):
    cases = [
        case_of(kinetics__solid_diffusivity=f"{solid} m^2/s", kinetics__layer_depth=layer_depth)
        for solid, layer_depth in [(1e-16, 0.2), (1e-13, 0.1), (3e-15, 0.4)]
    ]
    afresh = [case.run(out=tmp_path, overwrite=True) for case in cases]  # fields need a new solve
    cases[0].run()
    monkeypatch.setattr(Phases, "__init__", None)  # nothing more can be set up
    for case, expected in zip(cases, afresh, strict=True):
        xr.testing.assert_identical(case.run(), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"kinetics__horizon": "90 um"},
        {"kinetics__kernel_exponent": 3},
        {"alloy__saturation": "9000 mol/m^3"},
        {"implant__diameter": "0.7 mm"},
    ],
)
def test_a_solve_is_not_reused_for_other_physics(change):
    assert abs(case_of().run() - case_of(**change).run())["volume_loss"].max() > 0.005


def test_time_zero_and_an_implant_that_is_long_gone():
    result = case_of(
        kinetics__layer_depth=None, kinetics__liquid_diffusivity=None, output__times=days(0, 1e5)
    ).run()
    np.testing.assert_allclose(result["volume_loss"], [0, 1])
    assert result["smallest_cross_section"][-1] == result["deepest_attack"][0] == 0
    assert np.isfinite(result.to_dataarray()).all()
