"""Each rule alone, against its closed form or a plain reading of the specification."""

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

from mechanobio.models.tumour.agents import T_CELL, TUMOUR_CELL
from mechanobio.models.tumour.bins import sort_into_bins
from mechanobio.models.tumour.immunity import interact
from mechanobio.models.tumour.mechanics import move, tumour_pairs
from mechanobio.models.tumour.outline import is_short_of_its_depth, outline_of
from tests.tumour.support import CHIP, case_of, replicates


def agents(places, dtype):
    cells = np.zeros(len(places), dtype)
    cells["x"], cells["y"] = np.reshape(places, (-1, 2)).T
    return cells


def places_of(cells):
    return np.column_stack([cells["x"], cells["y"]])


def in_bins(places):
    tumour = agents(places, TUMOUR_CELL)
    bins, order = sort_into_bins(tumour)
    return tumour[order], bins


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("substeps_a_force", "tolerance"), [(1, 0.004), (5, 0.05)])
def test_cells_move_as_the_forces_between_all_pairs_say(seed, substeps_a_force, tolerance):
    random = np.random.default_rng(seed)
    tumour, bins = in_bins(
        20 * np.indices((7, 7)).reshape(2, -1).T + random.uniform(-4, 4, (49, 2))
    )
    t_cells = agents(random.uniform(-10, 130, (25, 2)), T_CELL)  # suppressed, so they only yield
    radii = np.repeat([10.0, 5.0], [49, 25])
    s = radii[:, None] + radii

    def velocity(places):
        d = cdist(places, places) + 1e9 * np.eye(len(places))
        adhesion = 50 * (d - s) * np.exp(-12 * (d - s) / s) * ((s == 20) & (d < 30))
        force = np.where(d < s, 50 * s * np.log10(d / s), adhesion)
        return ((force / d)[..., None] * (places - places[:, None])).sum(axis=1) / 10

    start = np.vstack([places_of(tumour), places_of(t_cells)])
    expected = start
    for _ in range(50):
        expected = expected + 0.005 * velocity(expected)
    move(
        tumour,
        t_cells,
        bins,
        tumour_pairs(tumour, bins),
        outline_of(tumour),
        substeps_a_force,
        random,
    )
    found = np.vstack([places_of(tumour), places_of(t_cells)])
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected - start)


def test_coincident_cells_part():
    random = np.random.default_rng(0)
    tumour, t_cells = agents(np.zeros((2, 2)), TUMOUR_CELL), agents(np.zeros((2, 2)), T_CELL)
    for _ in range(30):
        tumour, bins = in_bins(places_of(tumour))
        move(tumour, t_cells, bins, tumour_pairs(tumour, bins), outline_of(tumour), 5, random)
    assert 19 < cdist(places_of(tumour), places_of(tumour)).max() < 30
    assert np.isfinite(places_of(t_cells)).all()


def test_influence_suppression_and_killing_have_their_probabilities():
    """4,000 copies of a tumour cell, each with a T cell touching it and one 30 µm off."""
    rules = case_of(t_cells__kill_probability="0.6 / hour").settings.rules("coarse")
    places = 400.0 * np.indices((80, 50)).reshape(2, -1).T
    tumour, bins = in_bins(places)
    tumour["pdl1"], rules = 0.7, rules._replace(pdl1_maximum=1.0)
    t_cells = agents(np.vstack([places + np.array([12, 0]), places - np.array([0, 30])]), T_CELL)
    t_cells["active"] = True
    killed = interact(tumour, t_cells, bins, rules, np.random.default_rng(0))

    def in_a_step(hourly):
        return 1 - (1 - hourly) ** 0.25

    influence = 1 - np.prod(1 - np.exp(-6.9063 / 90 * np.array([12, 30])))
    found = [np.mean(tumour["pdl1"] > 0.7), 1 - t_cells["active"][:4000].mean(), killed.mean()]
    expected = [in_a_step(influence), in_a_step(0.7), (1 - in_a_step(0.7)) * in_a_step(0.6)]
    np.testing.assert_allclose(found, expected, atol=3 * np.sqrt(0.2 / 4000))
    assert t_cells["active"][4000:].all()


def test_a_t_cell_stops_by_the_edge_that_is_nearest_to_it():
    random = np.random.default_rng(0)
    final = case_of(t_cells=None, pdl1=None, output__times=["6 day"]).run()
    places = np.column_stack([final["x"], final["y"]])
    outline, places = outline_of(agents(places, TUMOUR_CELL)), places - places.mean(axis=0)
    radii = np.hypot(*places.T)
    clear = cdist(places * (1 + 40 / radii[:, None]), places).min(axis=1) >= 20
    edge = clear & (radii >= 0.75 * radii.max())
    np.testing.assert_allclose(np.sort(outline.edge[:, 0]), np.sort(radii[edge]))

    points, depths = random.uniform(-250, 250, (2000, 2)), random.uniform(0, 0.6, 2000)
    local = radii[edge][cdist(points, places[edge]).argmin(axis=1)]
    expected = local - np.hypot(*points.T) < depths * local
    found = [
        is_short_of_its_depth(outline, *point, np.hypot(*point), depth)
        for point, depth in zip(points, depths, strict=True)
    ]
    assert np.mean(found == expected) > 0.995


def test_death_and_hypoxia_follow_their_exponentials():
    values = {"tumour__rings": 40, "tumour__division_probability": "0 / hour", "t_cells": None}
    hypoxia = {"radius": "410 um", "death_probability": "0.02 / hour"}
    result = case_of(CHIP, hypoxia=hypoxia, tumour__death_probability="0.01 / hour", **values).run()
    inside, dead = np.hypot(result["x"], result["y"]) < 410, result["type"] == 1
    assert 1 - dead[~inside].mean() == pytest.approx(0.99**72, abs=0.025)
    assert 1 - dead[inside].mean() == pytest.approx((0.99 * 0.98) ** 72, abs=0.025)
    assert np.ptp(result["count"].sum("cell_type").values) == 0


def test_recruitment_stops_at_its_ratio():
    still = {"rings": 10, "division_probability": "0 / hour", "death_probability": "0 / hour"}
    harmless = {"t_cells__kill_probability": "0 / hour", "t_cells__death_probability": "0 / hour"}
    count = case_of(
        tumour=still, pdl1=None, output__times=["0 h", "10 h", "5 day"], **harmless
    ).run()["count"]
    assert (count.sel(cell_type="tumour") == 288).all()
    assert list(count.sel(cell_type="active_t")) == [0, 28, 87]


def test_a_seed_gives_one_tumour_whatever_is_output():
    first, again = (case_of(output__times=["3 day"]).run() for _ in range(2))
    xr.testing.assert_identical(first, again)
    with_more = case_of(output__times=["0 day", "0.25 h", "1.3 day", "3 day"]).run()
    np.testing.assert_array_equal(with_more["x"], first["x"])
    assert not np.array_equal(
        case_of(output__times=["3 day"], seed=2).run()["image"], first["image"]
    )


@pytest.mark.parametrize(("rings", "count"), [(1, 1), (5, 66), (15, 667), (75, 17_472)])
def test_the_first_tumour_has_the_papers_count(rings, count):
    assert case_of(tumour__rings=rings, output__times=["0 day"]).run()["count"].sum() == count


def test_an_extinct_tumour_has_no_cells_and_a_blank_image(tmp_path):
    case = case_of(tumour__rings=1, tumour__death_probability="0.5 / hour")
    for result in (*replicates(case, 3), case.run(out=tmp_path)):
        assert not result["count"].sel(cell_type="tumour").any()
        assert not result["image"].any()
        assert list(result["radius"]) == list(result["mean_pdl1"]) == [0, 0]
