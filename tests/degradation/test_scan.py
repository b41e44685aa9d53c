import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import SimpleITK as sitk
import tifffile
from scipy import ndimage
from skimage.filters import threshold_otsu

from mechanobio.models.degradation.geometry.scan import read_scan

Z, Y, X = np.indices((48, 52, 56)) + 0.5
RADIUS = np.sqrt((X - 27.3) ** 2 + (Y - 25.8) ** 2 + (Z - 24.1) ** 2)
BALL = RADIUS < 20
PART = (RADIUS < 15) & (X + Y / 2 < 48)  # no two of its axes are alike
BLOCK = np.pad(np.ones((40, 40, 40), bool), 6)
BYTES = PART.astype(np.uint8) * 255
RAMP = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))


def noisy(image, blur=1.0, noise=8.0):
    grain = np.random.default_rng(0).normal(0, noise, image.shape)
    return (ndimage.gaussian_filter(image.astype(float), blur) + grain).astype(np.float32)


def voxels(scan, shape=PART.shape, voxel=(1, 1, 1)):
    centres = [(np.arange(n) + 0.5) * size for n, size in zip(shape[::-1], voxel, strict=True)]
    return scan.contains(centres).T


@pytest.fixture
def read(tmp_path):
    def read(image, voxel=(1.0,), threshold=None, **options):
        tifffile.imwrite(tmp_path / "scan.tif", image, **options)
        return read_scan(tmp_path / "scan.tif", voxel, threshold)

    return read


FORMATS = {
    "bits": (PART, {}),
    "bytes": (BYTES, {"compression": "packbits"}),
    "words": (PART.astype(">u2") * 40000, {"compression": "lzw", "bigtiff": True}),
    "signed": (PART.astype(np.int16) * 3000 - 1000, {"compression": "zlib", "tile": (16, 16)}),
    "floats": (np.where(RADIUS > 30, np.nan, PART).astype(np.float32), {}),
    "hyperstack": (BYTES[None, :, None], {"imagej": True}),
    "one header": (BYTES.astype(">u2"), {"imagej": True, "truncate": True, "byteorder": ">"}),
    "rgb": (np.stack([BYTES] * 3, -1), {"photometric": "rgb"}),
    "rgba": (np.stack([BYTES] * 3 + [BYTES | 255], -1), {"photometric": "rgb"}),
    "planes": (np.stack([BYTES] * 3, 1), {"photometric": "rgb", "planarconfig": "separate"}),
    "miniswhite": (BYTES, {"photometric": "miniswhite"}),
    "miniswhite, shown bright": (~BYTES, {"photometric": "miniswhite"}),
    "inverted table": (BYTES, {"colormap": RAMP[:, ::-1]}),
    "shuffled table": (~PART * np.uint8(7), {"colormap": np.roll(RAMP, 1, axis=1)}),
    "inverted": (~BYTES, {"metadata": None}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_voxels(read, name):
    image, options = FORMATS[name]
    voxel = (0.007, 0.011, 0.03)
    scan = read(image, voxel, **options)
    at = np.argwhere(PART.T)
    assert scan.bounds == pytest.approx(np.array([at.min(axis=0), at.max(axis=0) + 1]) * voxel)
    assert np.array_equal(voxels(scan, voxel=voxel), PART)
    assert scan.threshold is None


def test_pages_appended_one_by_one(tmp_path):
    for image in BYTES:
        tifffile.imwrite(tmp_path / "scan.tif", image, append=True)
    assert np.array_equal(voxels(read_scan(tmp_path / "scan.tif", [1], None)), PART)


def test_a_folder_of_slices(tmp_path):
    for z, image in enumerate(BYTES):
        tifffile.imwrite(tmp_path / f"pin2_{z}.{'TIF' if z % 2 else 'tiff'}", image)
    (tmp_path / "pin2.log").write_text("Image Pixel Size (um)=5")
    (tmp_path / "._pin2_0.tif").write_bytes(b"\0\5")
    assert np.array_equal(voxels(read_scan(tmp_path, [1], None)), PART)

    tifffile.imwrite(tmp_path / "pin2_7.TIF", BYTES[7, 1:])
    with pytest.raises(ValueError, match=r"pin2_7\.TIF: .* has 56 by 51 .* the first 56 by 52"):
        read_scan(tmp_path, [1], None)
    (tmp_path / "pin2_7.TIF").unlink()
    with pytest.raises(ValueError, match=r"skip between pin2_6\.tiff and pin2_8\.tiff"):
        read_scan(tmp_path, [1], None)


def test_one_slice_is_a_plane_body(read):
    ring = BALL[24] & (RADIUS[24] > 5)
    scan = read(ring, (0.1, 0.1))
    assert scan.bounds.shape == (2, 2)
    assert np.array_equal(voxels(scan, ring.shape, (0.1, 0.1)), ring)
    assert scan.area == pytest.approx(2 * np.pi * 2, rel=0.01)


SHAPES = {
    "ball": (BALL, (1,), 4 * np.pi * 400),
    "hollow ball": (BALL & (RADIUS > 18), (1,), 4 * np.pi * 400),
    "pin through every page": (np.hypot(X - 27.3, Y - 25.8) < 20, (1,), 40 * np.pi * (20 + 48)),
    "block": (BLOCK, (1,), 6 * 1600),
    "stretched block": (BLOCK, (1, 2, 3), 2 * 1600 * (2 + 3 + 6)),
    "spheroid": (BALL, (1, 1, 2), 800 * np.pi * (1 + 4 * np.pi / 27**0.5)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_area_has_no_staircase(read, name):
    mask, voxel, area = SHAPES[name]
    assert read(mask, voxel).area == pytest.approx(area, rel=0.015)


@pytest.mark.parametrize("mask", [BALL, np.pad(np.ones((41, 41, 41), bool), 2)])
@pytest.mark.parametrize("spacing", [0.02, 0.01 / 3, 0.004])
def test_other_grids_keep_the_volume(read, mask, spacing):
    scan = read(mask, (0.01,))
    lines = [low + (np.arange(-2, 0.45 / spacing) + 0.5) * spacing for low in scan.bounds[0]]
    inside = scan.contains(lines)
    assert inside.sum() * spacing**3 == pytest.approx(mask.sum() * 1e-6, rel=0.01)
    assert np.array_equal(scan.contains([lines[0][5:], lines[1][3:], lines[2]]), inside[5:, 3:])


def test_specks_go_and_other_parts_stay(read):
    mask = PART.copy()
    mask[:6, :6, :6] = True
    specks = np.random.default_rng(0).random(mask.shape) < 0.01
    specks &= ~ndimage.binary_dilation(mask, np.ones((3, 3, 3)))
    assert np.array_equal(voxels(read(mask | specks)), mask)


def test_pieces_are_those_that_scipy_labels(read):
    for seed in range(5):
        mask = np.random.default_rng(seed).random((20, 21, 22)) < 0.12
        labels = ndimage.label(mask, np.ones((3, 3, 3)))[0]
        sizes = np.bincount(labels[mask])
        assert np.array_equal(voxels(read(mask), mask.shape), sizes[labels] >= sizes.max() / 100)


def test_a_solid_cropped_tight(read):
    assert read(BALL[ndimage.find_objects(BALL * 1)[0]]).area == pytest.approx(read(BALL).area)
    drilled = np.uint8(np.hypot(X - 28, Y - 26) > 8)
    with pytest.raises(ValueError, match=r"inverted or .* cropped tight.*`threshold` = 0\.5"):
        read(drilled)
    assert np.array_equal(voxels(read(drilled, threshold=0.5)), drilled)


@pytest.mark.parametrize("mask", [BALL, BLOCK, RADIUS < 8])
@pytest.mark.parametrize(("blur", "noise"), [(0, 12), (0.7, 0), (1, 8), (1, 2)])
def test_two_phases_need_no_threshold(read, mask, blur, noise):
    scan = read(noisy(50 + 150 * mask, blur, noise).clip(0, 255).astype(np.uint8))
    assert scan.threshold == pytest.approx(125, abs=20)
    assert voxels(scan, mask.shape).sum() == pytest.approx(mask.sum(), rel=0.06)


def test_the_threshold_is_otsus_and_ignores_hot_pixels(read):
    image = noisy(50 + 150 * BALL)
    expected = threshold_otsu(image)
    image[::7, ::9, ::11] = 1e6
    image[1, 2, 3], image[2, 3, 4] = np.nan, -np.inf
    assert read(image).threshold == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("spoil", [np.uint8, noisy])
def test_three_phases_ask_for_a_threshold(read, spoil):
    image = spoil(20 + 90 * BALL + 90 * (RADIUS < 14))
    with pytest.raises(ValueError, match=r"3 phases.*`threshold`.*\(6\d\S* or 15\d\S* lies"):
        read(image)
    scan = read(image, threshold=155)
    assert scan.threshold == 155
    assert voxels(scan).sum() == pytest.approx(4 / 3 * np.pi * 14**3, rel=0.03)


FAULTS = {
    "black": (BYTES * 0, {}, "every voxel has the value 0"),
    "white": (BYTES | 255, {"threshold": 9}, "every voxel is above 9"),
    "too high": (BYTES, {"threshold": 300}, "no voxel is above 300"),
    "nan": (X * np.nan, {}, "no numbers"),
    "noise": (noisy(X * 0), {}, "two clear phases; give `threshold`"),
    "ramp": (X, {}, "two clear phases; give `threshold`"),
    "faint": (noisy(25 * BALL), {}, "two clear phases; give `threshold`"),
    "little metal in bone": (noisy(75 * BALL + 75 * (RADIUS < 5), 1.5), {}, "give `threshold`"),
    "small and noisy": (noisy(150 * (RADIUS < 4), 0, 24), {}, "give `threshold`"),
    "padded": (np.where(RADIUS > 24, -32768, noisy(2200 * PART - 1000, 0)), {}, "3 phases"),
    "colour": (np.stack([BYTES, ~BYTES, BYTES], -1), {}, "in colour"),
    "channels": (np.stack([BYTES, BYTES], 1), {"imagej": True}, "more than one stack"),
    "voxel": (BYTES, {"voxel": (1, 1)}, "one for each axis"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_doubtful_image_is_refused_by_name(read, tmp_path, name):
    image, options, cause = FAULTS[name]
    with pytest.raises(ValueError, match=cause) as refusal:
        read(image, **options)
    assert str(refusal.value).startswith(f"{tmp_path / 'scan.tif'}: ")


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "metadata": None}, {"imagej": True, "truncate": True}]
)
@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.6, 0.95])
def test_a_truncated_file_is_refused(tmp_path, caplog, options, share):
    file = tmp_path / "scan.tif"
    tifffile.imwrite(file, BYTES, **options)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ValueError, match=r"scan\.tif: .*(cut short|cannot be read)"):
        read_scan(file, [1], None)
    assert not caplog.records


def test_nothing_to_read(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.tif: cannot be read: No such file"):
        read_scan(tmp_path / "absent.tif", [1], None)
    with pytest.raises(ValueError, match="no TIFF or DICOM files"):
        read_scan(tmp_path, [1], None)


def test_memory_is_as_stated(read, tmp_path, monkeypatch):
    image = BALL.repeat(5, 0).repeat(5, 1).repeat(5, 2).astype(np.uint16)
    read(image)
    tracemalloc.start()
    read_scan(tmp_path / "scan.tif", [1], None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * image.size

    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=image.size))
    with pytest.raises(ValueError, match="280 by 260 by 240 voxels need"):
        read_scan(tmp_path / "scan.tif", [1], None)


SIZES = (0.05, 0.04, 0.1)


def as_image(values):
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(SIZES)
    image.SetOrigin(np.divide(SIZES, 2))
    return image


def write_dicom(folder, image, series="1.2.826.0.1.3680043.2.1125.1", lean=0):
    """Named in no order, and stored as Hounsfield units plus 1024."""
    folder.mkdir(exist_ok=True)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z in range(image.GetDepth()):
        plane = image[:, :, z]
        place = np.add(image.TransformIndexToPhysicalPoint((0, 0, z)), [0, lean * z, 0])
        tags = {"0020|000e": series, "0008|0060": "CT", "0020|0037": r"1\0\0\0\1\0"}
        tags |= {"0020|0032": "\\".join(f"{x:.6f}" for x in place), "0028|1052": "-1024"}
        tags |= {"0028|1053": "1", "0028|0100": "16", "0028|0101": "16", "0028|0102": "15"}
        for key, value in (tags | {"0028|0103": "0"}).items():
            plane.SetMetaData(key, value)
        writer.SetFileName(str(folder / f"IM{series[-1]}{7 * z % 101}.dcm"))
        writer.Execute(plane)
    return folder


HOUNSFIELD = as_image(np.where(PART, 1800.0, -1000.0).astype(np.float32))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "PIR", "SLA"])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mha"])
def test_a_volume_is_the_same_however_its_axes_are_stored(tmp_path, name, orientation):
    sitk.WriteImage(sitk.DICOMOrient(HOUNSFIELD, orientation), tmp_path / name)
    assert np.array_equal(voxels(read_scan(tmp_path / name), voxel=SIZES), PART)


def test_dicom_has_its_own_order_sizes_and_scale(tmp_path):
    write_dicom(tmp_path, HOUNSFIELD)
    assert np.array_equal(voxels(read_scan(tmp_path, threshold=1500), voxel=SIZES), PART)
    with pytest.raises(ValueError, match="no voxel is above 1900"):
        read_scan(tmp_path, threshold=1900)
    with pytest.raises(ValueError, match="one slice of a series; give its folder"):
        read_scan(tmp_path / "IM10.dcm")

    write_dicom(tmp_path, HOUNSFIELD[:, :, 20:23], "1.2.826.0.1.3680043.2.1125.2")
    with pytest.raises(ValueError, match=r"set `series` to one of 1 \(48 files\), 2 \(3 files"):
        read_scan(tmp_path)
    assert np.ptp(read_scan(tmp_path, series=2).bounds[:, 2]) == pytest.approx(0.3)
    (tmp_path / "IM114.dcm").unlink()
    with pytest.raises(ValueError, match=r"IM17.dcm and IM121.dcm are 0\.2 mm apart"):
        read_scan(tmp_path, series=1)
    with pytest.raises(ValueError, match="tilted gantry"):
        read_scan(write_dicom(tmp_path / "tilted", HOUNSFIELD, lean=0.03))


@pytest.mark.parametrize(
    ("fields", "sizes"),
    [
        ('spacings: 50 40 100\nunits: "microns" "microns" "microns"', SIZES),
        (
            'space: LPS\nspace directions: (5,0,0) (0,4,0) (0,0,10)\nspace units: "cm" "cm" "cm"',
            (50, 40, 100),
        ),
        ("spacings: 0.05 0.04 0.1", SIZES),
        ("kinds: domain domain domain", None),
    ],
)
def test_the_units_of_nrrd(tmp_path, fields, sizes):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 52 52 52\nencoding: raw\n{fields}\n\n"
    (path := tmp_path / "a.nrrd").write_bytes(header.encode() + BLOCK.tobytes())
    if sizes:
        assert np.ptp(read_scan(path).bounds, axis=0) == pytest.approx(40 * np.array(sizes))
    else:
        with pytest.raises(ValueError, match="does not state its voxels' size"):
            read_scan(path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_a_truncated_volume_is_refused(tmp_path, name):
    sitk.WriteImage(as_image(noisy(BYTES)), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:300_000])
    with pytest.raises(ValueError, match=r"cut short|damaged"):
        read_scan(path)


def test_one_label_of_a_segmentation(tmp_path):
    sitk.WriteImage(as_image(np.uint8(BALL + 6 * PART)), path := tmp_path / "labels.nii.gz")
    assert np.array_equal(voxels(read_scan(path, label=[7]), voxel=SIZES), PART)
    with pytest.raises(ValueError, match="in a segmentation its `label`"):
        read_scan(path)
    with pytest.raises(ValueError, match="no voxel is of label 6"):
        read_scan(path, label=[6])


def test_the_sizes_that_a_tiff_states(read):
    for dots in (72, 96):
        with pytest.raises(ValueError, match=r'complete `voxel = \["\? um", "\? um", "\? um"\]`'):
            read(BYTES, None, resolution=(dots, dots))
        assert np.array_equal(voxels(read(BYTES, resolution=(dots, dots))), PART)
    with pytest.raises(ValueError, match=r'\["10 um", "20 um", "\? um"\]'):
        read(BYTES, None, resolution=(1000, 500), resolutionunit="CENTIMETER")
    sizes = {f"PhysicalSize{axis}": 1000 * size for axis, size in zip("XYZ", SIZES, strict=True)}
    scan = read(BYTES, None, ome=True, metadata={"axes": "ZYX", **sizes})
    assert np.array_equal(voxels(scan, voxel=SIZES), PART)
