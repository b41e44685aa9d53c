import re

import numpy as np
import pandas as pd
import pytest
import pyvista
import xarray as xr

import mechanobio as mb
from mechanobio.models import template
from mechanobio.models.tumour.cells import Cells
from mechanobio.models.tumour.image import simplified
from mechanobio.models.tumour.settings import Image
from tests.support import assert_same_on_ranks, python
from tests.tumour.support import CHIP, IMMUNE, case_of

CHANNELS = ("tumour", "active_t", "suppressed_t", "pdl1")


def image_of(positions, types, pdl1=0.0, **settings):
    cells = Cells(
        np.array(positions, float), np.array(types, np.int8), np.broadcast_to(pdl1, len(types))
    )
    return simplified(cells, Image(**settings), CHANNELS).values


def test_a_large_image_is_the_block_mean_of_occupancy():
    occupied = np.random.default_rng(0).random((150, 100)) < 0.3
    occupied[0, 0] = occupied[-1, -1] = True
    positions = 20 * np.argwhere(occupied).repeat(2, axis=0) - 777  # each twice, at one place
    expected = occupied.reshape(50, 3, 50, 2).mean(axis=(1, 3))
    image = image_of(positions, [0] * len(positions))
    np.testing.assert_allclose(image[0], expected / expected.max(), atol=1e-6)
    assert not image[1:].any()


def test_a_small_image_is_enlarged_and_cropped_to_its_first_channel():
    positions, types = [[0, 0], [25, 25], [22, 3], [-70, 0]], [0, 0, 2, 3]
    image = image_of(positions, types, [0.01, 0.04, 9, 9])
    expected = np.kron(
        [np.eye(2), [[0, 0], [1, 0]], np.zeros((2, 2)), np.diag([0.25, 1])], np.ones((25, 25))
    )
    np.testing.assert_allclose(image, expected, atol=1e-6)
    assert image_of(positions, types, crop="all")[2].max() == 1


def test_a_run_and_its_exported_cells_give_one_image(tmp_path):
    case = case_of()
    result = case.run(out=tmp_path)
    xr.testing.assert_equal(case.settings.observe(tmp_path / "result.nc"), result["image"])
    table = {"x (um)": result["x"], "y (um)": result["y"], "pdl1": result["pdl1"]}
    pd.DataFrame(table | {"phenotype": result["cell_type"][result["type"]]}).to_csv(
        tmp_path / "c.csv"
    )
    xr.testing.assert_allclose(
        case.settings.observe(tmp_path / "c.csv"), result["image"], atol=1e-6
    )

    reader = pyvista.get_reader(tmp_path / "fields.pvd")
    reader.set_active_time_value(10)
    np.testing.assert_array_equal(np.bincount(reader.read()[0]["type"]), result["count"][-1])


@pytest.mark.shared
def test_the_real_cell_table_becomes_an_image(shared):
    path = shared / "data" / "tumour" / "real_phenoptr_cells.csv"
    image, table = case_of().settings.observe(path), pd.read_csv(path).query("phenotype == 'CK+'")
    density = np.histogram2d(table["x_um"], table["y_um"], 10)[0]
    coarse = image.sel(channel="tumour").coarsen(row=5, column=5).mean()
    assert np.corrcoef(density.ravel(), coarse.values.ravel())[0, 1] > 0.9
    assert list(image.max(["row", "column"])) == [1, 1, 0, 1]


@pytest.mark.shared
def test_the_reference_case_is_ours(shared):
    assert mb.load(shared / "cases" / "tumour-immune.toml").settings == case_of().settings


def test_ranks_the_template_and_the_solver_script(tmp_path):
    (tmp_path / "new.toml").write_text(template("tumour"))
    assert_same_on_ranks([mb.load(tmp_path / "new.toml"), case_of(CHIP)], 2, tmp_path)
    untreated, treated = map(
        float, re.findall(r": (\d+) ±", python(IMMUNE.with_name("solve.py")).stdout)
    )
    assert untreated > 1.2 * treated


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"t_cells": None}, r"pdl1: needs a \[t_cells\] table"),
        ({"t_cells__influence_radius": None}, r"t_cells.influence_radius: missing"),
        ({"t_cells__recruitment": None}, r"t_cells: there would be none"),
        (
            {"t_cells__kill_probability": "2 / hour"},
            r"kill_probability: should be less than or equal to 1",
        ),
        ({"image__channels": ["tumor"]}, r"image.channels\[0\]: should be 'tumour'"),
        ({"output__times": ["100 year"]}, r"output.times: the limit is"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(values, message):
    with pytest.raises(mb.InputError, match=message):
        case_of(**values)
