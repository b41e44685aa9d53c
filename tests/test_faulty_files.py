"""Synthetic files that were once refused or misread, each with its right answer."""

import numpy as np
import pytest
import pyvista as pv

import mechanobio as mb
from mechanobio.geometry.mesh_files import read_mesh
from mechanobio.geometry.surface import read_surface
from mechanobio.models.degradation.geometry.enclosed import read_solid
from mechanobio.models.tumour.target import Target, read_cells
from tests.conftest import SHARED
from tests.degradation.support import case_of
from tests.geometry.test_mesh_files import area, refusal, volume
from tests.growth.support import case as growth_case

pytestmark = pytest.mark.shared
TABLES, MESHES, SCANS, TUMOUR = (
    SHARED / "faults" / name for name in ("tables", "meshes", "scans", "tumour")
)


@pytest.fixture(scope="module")
def measured():
    """In per cent, through a surrogate with the disc's output and times."""
    import xarray as xr

    time = xr.DataArray([7.0, 14, 28, 56], dims="time", attrs={"units": "day"})

    def volume_loss(rate):
        loss = rate * np.sqrt(time).assign_coords(time=time)
        return loss.rename("volume_loss").assign_attrs(units="1")

    runs = mb.sample(mb.Function(volume_loss, {"rate": {"uniform": [0.01, 0.06]}}), {"only": 6})
    return lambda name: mb.fit(runs, "volume_loss").calibrate(TABLES / name)


def test_every_specimen_of_a_wide_table_is_taken(measured):
    long = measured("replicates-long.csv")
    for name in ("replicates-merged.csv", "replicates-pandas.csv"):
        wide = measured(name)
        assert wide["measured"].values == pytest.approx(long["measured"].values)
        assert wide["quantiles"].values == pytest.approx(long["quantiles"].values, rel=0.02)
        assert "".join(wide["measured_specimen"].values) == "123" * 4
    assert "".join(measured("wide.csv")["measured_specimen"].values) == "ABAB"


@pytest.mark.parametrize(
    ("name", "values"),
    [("missing.csv", [9, 10, 13]), ("day0.csv", [9.4, 12.9]), ("loss.xlsx", None)],
)
def test_gaps_a_start_and_a_workbook(measured, name, values):
    import pandas as pd

    values = values or list(pd.read_excel(TABLES / name).iloc[:, 1])
    assert 100 * measured(name)["measured"].values == pytest.approx(values)


def test_a_standard_deviation_by_another_name(measured):
    assert measured("std.csv")["measured_sd"].values.tolist() == [0.02] * 4


def mesh_of(name, *boundaries):
    return read_mesh(MESHES / name, 1.0, boundaries=[MESHES / each for each in boundaries])


def test_abbreviations():
    short, full = mesh_of("generate_abbreviated.inp"), mesh_of("generate_full.inp")
    assert short.regions["SCAR"].tolist() == full.regions["SCAR"].tolist() == [1, 2, 3, 4]
    assert area(short, "FIXED") == 1
    assert volume(mesh_of("keyword_abbreviated.inp")) == pytest.approx(6)
    assert area(mesh_of("surface_type_abbreviated.inp"), "END") == 1


@pytest.mark.parametrize("name", ["contact_tied.inp", "mpc_tie.inp"])
def test_other_ties(name):
    assert np.array_equal(mesh_of(name).cells, mesh_of("tie.inp").cells)
    assert len(mesh_of(name).points) == 28


@pytest.mark.parametrize(
    ("names", "regions", "surfaces"),
    [
        (["missing_material_include.inp"], {"lower": 1, "upper": 1}, {"base": 1}),
        (["node_at_origin.inp"], {"lower": 1, "upper": 1}, {"base": 1}),
        (["legacy.vtk"], {"1": 1, "2": 1}, {"7": 1}),
        (["float_labels.vtu"], {"1": 1, "2": 1}, {"7": 1}),
        (["parametric.msh"], {"solid": 1}, {"base": 1}),
        (["geometry_reference.xdmf"], {"body": 1 / 6}, {"7": 0.5}),
        (["domain.xdmf", "boundary.xdmf"], {"body": 1 / 6}, {"7": 0.5, "boundary": 0.5}),
        (["wedge.inp"], {"lower": 1, "upper": 1, "ungrouped": 0.5}, {"base": 1}),
    ],
)
def test_meshes_and_their_names(names, regions, surfaces):
    mesh = mesh_of(*names)
    assert {name: volume(mesh, name) for name in mesh.regions} == pytest.approx(regions)
    assert {name: area(mesh, name) for name in mesh.surfaces} == pytest.approx(surfaces)


def test_legacy_fenics_marks_untagged_faces_with_the_largest_number(tmp_path):
    import h5py

    text = (MESHES / "geometry_reference.xdmf").read_text()
    for old, new in {
        'Dimensions="1 3" NumberType="Int" Format="XML">0 1 2': 'Dimensions="2 3" '
        'NumberType="UInt" Format="XML">0 1 2 0 1 3',
        'Dimensions="1 1" NumberType="Int" Format="XML">7': 'Dimensions="2 1" NumberType="UInt" '
        'Format="HDF">tags.h5:/values',
        '"Triangle" NumberOfElements="1"': '"Triangle" NumberOfElements="2"',
    }.items():
        text = text.replace(old, new)
    (tmp_path / "mesh.xdmf").write_text(text)
    with h5py.File(tmp_path / "tags.h5", "w") as file:
        file["values"] = np.array([[7], [2**64 - 1]], np.uint64)
    assert list(read_mesh(tmp_path / "mesh.xdmf", 1.0).surfaces) == ["7"]


def test_surfaces():
    assert read_solid(MESHES / "two_parts_relative.obj", 1.0).area == pytest.approx(32, rel=1e-3)
    with pytest.raises(ValueError, match=r"cut_short\.ply: .*cut short"):
        read_surface(MESHES / "cut_short.ply", 1.0)
    assert "no volume cells" in refusal(MESHES / "boundary.xdmf")


def test_paraview_gets_the_names_of_a_mixed_mesh_that_grows(tmp_path):
    odd = 'côté <"A"> & B'
    text = (MESHES / "wedge.inp").read_text().replace("upper", odd.replace('"', "'"))
    (tmp_path / "wedge.inp").write_text(text, "utf-8")
    result = growth_case(
        body={"mesh": {"file": str(tmp_path / "wedge.inp"), "unit": "mm"}},
        supports=[{"on": "base", "fixed": ["x", "y", "z"]}],
        pressures=[],
        regions=None,
        levels__coarse={"refinements": 0},
        output__probes=[],
    ).run(out=tmp_path / "out")
    assert result["volume"].item() == pytest.approx(2.5e-3)
    (frame,) = pv.read(tmp_path / "out" / "fields.pvd")
    sizes = frame.compute_cell_sizes()["Volume"]
    for name in ("lower", odd.replace('"', "'")):
        assert sizes @ frame[f"region: {name}"] == pytest.approx(1)
    on_base = (frame.points[:, 2] == 0) & (frame.points[:, 0] <= 1)
    assert np.array_equal(frame["node set: base"], on_base)


def scanned(name, **keys):
    """The implant's volume in mm³, and its extents."""
    body = case_of({"image": {"file": SCANS / name, **keys}}).settings.implant.body
    centres = [np.arange(low + 0.005, high, 0.01) for low, high in body.bounds.T]
    return body.contains(centres).sum() * 1e-6, np.ptp(body.bounds, axis=0)


@pytest.mark.parametrize("keys", [{}, {"threshold": 0.5}])
def test_the_air_is_not_the_implant(keys):
    assert scanned("white_is_zero.tif", voxel="50 um", **keys)[0] == pytest.approx(0.238)
    assert scanned("pin.nii.gz", **keys)[0] == pytest.approx(0.238)


def test_what_a_scan_states_is_used():
    own = scanned("anisotropic.tif")[1]
    overridden = scanned("anisotropic.tif", voxel="10 um", override_voxel=True)[1]
    assert own / overridden == pytest.approx([1, 1, 3])
    assert scanned("calibrated.tif", voxel="10 um", threshold=1400)[0] == pytest.approx(3860e-6)
    assert scanned("two_scans.ome.tif", voxel="10 um", series=2)[1][2] <= 0.2 + 1e-9


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("slices_gap_and_preview", "7 slices are missing"),
        ("anisotropic.tif", r'contradicts the file, which states \["10 um", "10 um", "30 um"\]'),
        ("two_scans.ome.tif", r"set `series` to one of 1 \(Image0\), 2 \(Image1\)"),
    ],
)
def test_a_doubtful_scan_is_refused(name, cause):
    with pytest.raises(mb.InputError, match=cause):
        scanned(name, voxel="10 um")


def counted(name, wanted=("tumour", "active_t"), **keys):
    counts = read_cells(TUMOUR / name, Target.model_validate(keys), wanted)[0].counts()
    return counts[[0, 2]].tolist()


def test_cells_are_counted_as_their_files_say():
    assert counted("halo.csv", pixel_size="0.5 um") == [20, 14]
    assert counted("marker_columns.csv") == [24, 12]
    assert counted("qupath_tiles.csv") == [36, 0]
    assert counted("imagej_ZYX.tif", channels={"tumour": 1, "active_t": 2}) == [9, 4]


@pytest.mark.parametrize("wanted", [("tumour",), ("tumour", "active_t")])
@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("halo.csv", {}, r"\npixel_size = "),
        ("xyz.csv", {}, r"\ndepth = "),
        ("cellprofiler.csv", {}, r"\npixel_size = "),
        ("epithelium.csv", {"length_unit": "um"}, r'\nEpithelium = "\?"'),
        ("imagej_ZYX.tif", {}, r'\[target.channels\]\ntumour = "PanCK"'),
        ("cd68_only.ome.tif", {}, r"which are CD68 \(target.channels\)"),
        ("crowded.png", {"pixel_size": "0.5 um", "cell_type": "tumour"}, "QuPath"),
    ],
)
def test_what_a_target_leaves_open_is_asked_for(name, keys, cause, wanted):
    with pytest.raises(mb.InputError, match=cause):
        counted(name, wanted, **keys)
