"""Synthetic micrographs whose cells are known, and a real one."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import data, draw

from mechanobio.core.errors import InputError
from mechanobio.models.tumour.target import Target, read_cells

SHAPE = (360, 440)  # pixels of 1 µm
MIDDLE = np.array([220, 180])
ALL = ("tumour", "active_t", "suppressed_t", "pdl1")


def packed(spacing, radius=130, seed=0):
    """A round tumour of cells that each touch six others."""
    i, j = np.mgrid[-40:40, -40:40].reshape(2, -1)
    points = spacing * np.c_[i + j % 2 / 2, j * np.sqrt(0.75)]
    points += np.random.default_rng(seed).normal(0, 0.04 * spacing, points.shape)
    points = points[np.hypot(*points.T) < radius] + MIDDLE
    return points[((points > 0) & (points < SHAPE[::-1])).all(axis=1)]


def scattered(spacing, share=0.3, seed=1):
    points = packed(spacing, 170, seed)
    return points[np.random.default_rng(seed).random(len(points)) < share]


def stained(points, diameter, levels=None, noise=5.0, glow=60.0, seed=2):
    """Blurred discs on a background that is brightest off the middle, with shot noise."""
    rng = np.random.default_rng(seed)
    plane = np.zeros(SHAPE)
    levels = rng.uniform(50, 120, len(points)) if levels is None else levels
    for (x, y), level in zip(points, np.broadcast_to(levels, len(points)), strict=True):
        plane[draw.disk((y - 0.5, x - 0.5), diameter / 2, shape=SHAPE)] = level
    y, x = np.indices(SHAPE)
    light = ndimage.gaussian_filter(plane, 1) + 30
    light += glow * np.exp(-((x - 300) ** 2 + (y - 120) ** 2) / 200**2)
    return (light + noise * np.sqrt(light / 60) * rng.normal(size=SHAPE)).clip(0, 255).astype("u1")


def scores(found, true, reach):
    """Recall and precision, with each true cell matched at most once."""
    distances, nearest = KDTree(true).query(found)
    hits = len(set(nearest[distances < reach]))
    return hits / len(true), hits / len(found)


def ome(path, planes, names, size=1.0, axes="CYX", unit="µm"):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    sizes |= {f"PhysicalSize{axis}Unit": unit for axis in "XY"}
    metadata = {"axes": axes, "Channel": {"Name": names}, **sizes}
    tifffile.imwrite(path, np.array(planes), ome=True, photometric="minisblack", metadata=metadata)
    return path


def read(path, wanted=ALL, **keys):
    return read_cells(path, Target.model_validate(keys), wanted)


def centres(tmp_path, plane, size=1.0, **keys):
    return read(ome(tmp_path / "a.tif", [plane], ["CK"], size), ["tumour"], **keys)[0].positions


@pytest.mark.parametrize("noise", [0, 5, 15])
@pytest.mark.parametrize("diameter", [8, 13, 20])
@pytest.mark.parametrize("layout", [packed, scattered])
def test_touching_cells_are_found_on_an_uneven_background(layout, diameter, noise, tmp_path):
    true = layout(diameter)
    found = centres(tmp_path, stained(true, 0.95 * diameter, noise=noise))
    assert min(scores(found, true, diameter / 2)) > 0.9


def test_cells_that_fill_the_frame_are_not_taken_for_noise(tmp_path):
    true = packed(14, radius=400)
    assert min(scores(centres(tmp_path, stained(true, 11)), true, 7)) > 0.9


@pytest.mark.parametrize("hollow", [0, 60])
def test_a_sheet_without_seams_is_filled_but_its_hollow_is_not(hollow, tmp_path):
    true = packed(16)
    true = true[np.hypot(*(true - MIDDLE).T) >= hollow]
    found = centres(tmp_path, stained(true, 22, levels=100))
    assert KDTree(found).query(true)[0].max() < 20  # a bin of the simplified image
    assert KDTree(true).query(found)[0].max() < 12


@pytest.mark.parametrize("diameter", [12, 20])
def test_a_membrane_stain_is_counted_rightly_or_refused(diameter, tmp_path):
    true = scattered(1.2 * diameter, share=1)
    rings = stained(true, diameter, 100, 0, 0).astype(int) - stained(
        true, 0.65 * diameter, 100, 0, 0
    )
    try:
        found = centres(tmp_path, (stained([], 1) + rings).astype("u1"))
    except InputError as refusal:
        assert "QuPath" in str(refusal)  # noqa: PT017
    else:
        assert min(scores(found, true, diameter / 2)) > 0.9


def test_the_slices_of_one_stain_are_projected_if_that_is_stated(tmp_path):
    imagej(path := tmp_path / "a.tif", np.array([PAIR[0] // 3, PAIR[0]]), "ZYX", ["", ""])
    with pytest.raises(InputError, match="depths of one stain give its cell_type"):
        read(path, ["tumour"])
    assert min(scores(read(path, cell_type="tumour")[0].positions, TUMOUR, 4)) > 0.95


def empty_planes():
    rng = np.random.default_rng(3)
    plain = stained([], 10, noise=10)
    yield "shot noise", plain
    yield "black", np.zeros(SHAPE, "u1")
    yield "no noise", stained([], 10, noise=0)
    yield "hot pixels", np.where(rng.random(SHAPE) < 2e-4, 255, plain).astype("u1")
    yield "clipped noise", rng.normal(-8, 8, SHAPE).clip(0).astype("u1")
    yield "smoothed noise", ndimage.gaussian_filter(plain, 0.8)
    yield "black margins", np.pad(rng.poisson(0.5, (200, 200)), [(80, 80), (120, 120)]).astype("u1")


@pytest.mark.parametrize("kind", dict(empty_planes()))
def test_an_empty_channel_has_no_cells(kind, tmp_path):
    planes = [stained(scattered(20), 16), dict(empty_planes())[kind]]
    cells, notes = read(ome(tmp_path / "a.tif", planes, ["PanCK", "CD8"]))
    assert not cells.of_type("active_t").any()
    assert "as active_t, 0 cells" in notes


@pytest.mark.parametrize("layout", [packed, scattered])
def test_pdl1_is_the_mean_above_the_background(layout, tmp_path):
    true = layout(20)
    levels = np.random.default_rng(4).uniform(0, 100, len(true))
    planes = [stained(true, 18), stained(true, 19, levels, seed=5)]
    cells, _ = read(ome(tmp_path / "a.tif", planes, ["CK", "PD-L1 (Opal 520)"]))
    errors = cells.pdl1 - levels[KDTree(true).query(cells.positions)[1]]
    assert np.abs(errors).mean() < 8


def test_a_cell_in_two_channels_counts_once(tmp_path):
    everyone = scattered(24, share=1)
    tumour, t_cells, others = everyone[:80], everyone[80:140], everyone[140:]
    planes = {
        "DAPI": stained(everyone, 8),
        "PanCK-AF488": stained(tumour, 18),
        "Cleaved Caspase-3": stained(tumour[:20], 12),
        "CD8-APC": stained(t_cells, 10),
        "PD-1": stained(np.r_[t_cells[:25], others], 10),
    }
    cells, notes = read(ome(tmp_path / "a.tif", list(planes.values()), list(planes)))
    assert np.bincount(cells.types).tolist() == [60, 20, 35, 25]
    assert notes.endswith("Left: channels DAPI")


TUMOUR, T_CELLS = scattered(24), scattered(24, 0.2, seed=7)
PAIR = np.array([stained(TUMOUR, 18), stained(T_CELLS, 10)])
RGB = np.dstack([*PAIR, np.zeros(SHAPE, "u1")])
COLOURS = {"pixel_size": "1 um", "channels": {"tumour": "Red", "active_t": 2}}


def imagej(path, planes, axes, labels):
    metadata = {"axes": axes, "unit": r"\u00B5m", "Labels": labels}
    tifffile.imwrite(path, planes, imagej=True, resolution=(1, 1), metadata=metadata)


def akoya(path):
    with tifffile.TiffWriter(path) as tiff:
        for plane, name in zip(PAIR, ["CK (Opal 620)", "CD8 (Opal 540)"], strict=True):
            tags = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER", "metadata": None}
            tiff.write(plane.astype("f4") / 50, description=f"<Name>{name}</Name>", **tags)


SAVED = {
    "nm.ome.tif": (lambda path: ome(path, PAIR, ["CK", "CD8"], 1000, unit="nm"), {}),
    "fine.tif": (
        lambda path: ome(path, PAIR.repeat(3, 1).repeat(3, 2).astype("u2"), ["CK", "CD8"], 1 / 3),
        {},
    ),
    "hyperstack.tif": (lambda path: imagej(path, PAIR, "CYX", ["tumor", "CD8"]), {}),
    "slices.tif": (
        lambda path: imagej(path, np.array([PAIR // 3, PAIR]), "ZCYX", ["CK", "CD8"] * 2),
        {},
    ),
    "times.tif": (
        lambda path: ome(path, [0 * PAIR, PAIR], ["CK", "CD8"], axes="TCYX"),
        {"field": 2},
    ),
    "component_data.tif": (akoya, {}),
    "bare.tif": (
        lambda path: tifffile.imwrite(path, PAIR),
        {"pixel_size": "1 um", "channels": {"tumour": 1, "active_t": 2}},
    ),
    "rgb.tif": (lambda path: tifffile.imwrite(path, RGB), COLOURS),
    "rgba.PNG": (lambda path: PIL.Image.fromarray(RGB).convert("RGBA").save(path), COLOURS),
    "rgb.jpg": (lambda path: PIL.Image.fromarray(RGB).save(path, quality=90), COLOURS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_cells(name, tmp_path):
    save, keys = SAVED[name]
    save(tmp_path / name)
    cells, _ = read(tmp_path / name, **keys)
    assert min(scores(cells.positions[cells.of_type("tumour")], TUMOUR, 4)) > 0.95
    assert min(scores(cells.positions[cells.of_type("active_t")], T_CELLS, 4)) > 0.95


def test_a_real_micrograph_of_one_cell_has_one_cell(tmp_path):
    """A phase image whose cell is centred on the brightest region."""
    PIL.Image.fromarray(data.cell()).save(tmp_path / "cell.png")
    cells, _ = read(tmp_path / "cell.png", ["dead_tumour"], pixel_size="0.107 um")
    middle = 0.107 * np.argwhere(data.cell() > 150).mean(axis=0)[::-1]
    assert cells.of_type("dead_tumour").tolist() == [True]
    assert cells.positions[0] == pytest.approx(middle, abs=1.5)


def test_a_real_bright_field_image_is_refused(tmp_path):
    PIL.Image.fromarray(data.immunohistochemistry()).save(tmp_path / "ihc.png")
    with pytest.raises(InputError, match="bright on dark"):
        read(tmp_path / "ihc.png", **COLOURS)


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("rgb.tif", {"channels": {"tumour": 1}}, "no size of a pixel.*target.pixel_size"),
        ("rgb.jpg", {"pixel_size": "1 um"}, "red, green, blue .target.channels"),
        ("bare.tif", {"channels": {"tumour": 0}}, "target.channels.tumour: '0' is not one"),
        ("times.tif", {}, "numbered 1 to 2 .target.field"),
        ("times.tif", {"field": 1}, "no tumour or .* cell stands out"),
        ("hyperstack.tif", {"pixel_size": "20 um"}, "from 0.01 to 8 um .target.pixel_size"),
    ],
)
def test_what_the_file_does_not_say_is_asked_for(name, keys, cause, tmp_path):
    SAVED[name][0](tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(tmp_path / name, **keys)


@pytest.mark.parametrize("share", [0, 0.001, 0.7])
@pytest.mark.parametrize("name", ["nm.ome.tif", "hyperstack.tif", "rgba.PNG", "rgb.jpg"])
def test_a_file_cut_short_is_refused(name, share, tmp_path):
    path, (save, keys) = tmp_path / name, SAVED[name]
    save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}: .*(cannot be read|cut short)"):
        read(path, **keys)
