"""Everything written is read back, by VTK as ParaView would."""

import numpy as np
import pytest
import pyvista
from matplotlib.image import imread
from scipy.spatial import KDTree

from tests.support import fills, small_case


def frames(index):
    reader = pyvista.get_reader(index)
    for time in reader.time_values:
        reader.set_active_time_value(time)
        yield time, reader.read()[0]


def last_frame(index):
    return list(frames(index))[-1][1]


def volume_under(surface, floor):
    corners = (surface.points + surface["displacement"])[surface.cells.reshape(-1, 5)[:, 1:]]
    # A bilinear patch encloses the mean of what its two triangulations do.
    tetrahedra = (corners - floor)[:, [[0, 1, 2], [0, 2, 3], [0, 1, 3], [1, 2, 3]]]
    return abs(np.linalg.det(tetrahedra).sum()) / 12


def test_fields_cover_the_whole_body_and_match_the_result(tmp_path):
    result = small_case().run(out=tmp_path)
    times, skins = zip(*frames(tmp_path / "fields.pvd"), strict=True)
    assert list(times) == list(result["time"])
    for skin, gain in zip(skins, result["area_gain"].values, strict=True):
        assert (skin.n_cells, skin.n_points) == (100, 11 * 11 * 2)
        volumes = skin.compute_cell_sizes()["Volume"]
        assert volumes == pytest.approx(100 * 100 * 3 / 100)
        assert volumes @ (skin["growth"] - 1) / 3 == pytest.approx(gain)
        assert skin["stress"].shape == (100, 6)
        assert skin["area_stretch"].max() > 1.2


def test_mirrored_fields_are_those_of_the_whole_model(tmp_path):
    for symmetry in (True, False):
        small_case(solver={"symmetry": symmetry, "tolerance": 1e-7}).run(
            out=tmp_path / str(symmetry)
        )
    for index in ("fields.pvd", "fields/balloon.pvd"):
        part, whole = (last_frame(tmp_path / folder / index) for folder in ("True", "False"))
        nodes = KDTree(part.points).query(whole.points)[1]
        cells = KDTree(part.cell_centers().points).query(whole.cell_centers().points)[1]
        assert part["displacement"][nodes] == pytest.approx(whole["displacement"], abs=1e-4)
        for name in whole.cell_data:
            assert part[name][cells] == pytest.approx(whole[name], abs=1e-4)


def test_the_balloon_holds_its_volume_half_a_wall_below_the_skin(tmp_path):
    small_case(levels__coarse__cells=[40, 40, 1]).run(out=tmp_path)
    balloon, skin = (last_frame(tmp_path / name) for name in ("fields/balloon.pvd", "fields.pvd"))
    assert volume_under(balloon, floor=[50, 50, -2.5]) == pytest.approx(45_000, rel=1e-8)
    x, y, z = skin.points.T
    over_apex = (skin.points + skin["displacement"])[(np.hypot(x - 50, y - 50) < 10) & (z == 0)]
    _, nearest = balloon.warp_by_vector("displacement").find_closest_cell(
        over_apex, return_closest_point=True
    )
    assert np.linalg.norm(over_apex - nearest, axis=1).mean() == pytest.approx(0.5, abs=0.1)


def test_a_pocket_off_the_grid_keeps_its_footprint_and_volume(tmp_path):
    small_case("pocket", expander__size=["43 mm", "57 mm"], expander__fills=fills((0, 20))).run(
        out=tmp_path
    )
    skin = last_frame(tmp_path / "fields.pvd")
    faces = skin.extract_surface(algorithm="dataset_surface")
    underside = faces.extract_cells(faces.cell_centers().points[:, 2] < 1e-9)
    assert volume_under(underside, floor=[0, 0, 0]) == pytest.approx(20_000, rel=1e-8)
    assert {28.5, 71.5} <= set(skin.points[:, 0].round(9))


def test_the_picture_shows_the_range_of_growth(tmp_path):
    small_case().run(out=tmp_path)
    scene = imread(tmp_path / "picture.png")[60:470, :850, :3]
    red, green, blue = np.moveaxis(scene, -1, 0)
    assert ((blue > 0.2) & (green < 0.1)).mean() > 0.05  # purple: no growth
    assert ((red > 0.6) & (blue < 0.3)).mean() > 0.005  # yellow: the most
