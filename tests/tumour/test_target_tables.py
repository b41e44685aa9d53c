"""Synthetic cell tables, laid out as programs export them, and a real one."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from mechanobio.core.errors import InputError
from mechanobio.models.tumour.target import Target, cell_table, read_cells
from mechanobio.models.tumour.target.phenotypes import conventional_types

ALL = ("tumour", "active_t", "suppressed_t", "pdl1")
HALF, UM = {"pixel_size": "0.5 um"}, {"length_unit": "um"}

# Each has a tumour cell at (10.5, 20) µm with PD-L1 of 1.5, and an active T cell at (30, 40.5).
EXPORTS = {
    "plain": ("x,y,type,pdl1\n10.5,20,tumour,1.5\n30,40.5,active_t,0\n", UM),
    "millimetres": ("x (mm),y (mm),cell type,PD-L1\n.0105,.02,Tumor,1.5\n.03,.0405,T cell,\n", {}),
    "european": ("Day 3\n\nx;y;Class;PDL1\n10,5;20;CK+;1,5\n;;;\n30;40,5;CD8+;0\n", UM),
    "qupath": (
        "Image\tName\tClassification\tParent\tROI\tCentroid X µm\tCentroid Y µm\t"
        "Nucleus: PD-L1 mean\tCell: PD-L1 max\tCell: PD-L1 mean\n"
        "a.tif\t\tTumor: PD-L1+\tTumor\tPolygon\t10.5\t20\t7\t8\t1.5\n"
        "a.tif\t\tCD8\tStroma\tGeometry\t30\t40.5\t7\t8\t9\n"
        "a.tif\t\t\tTumor\tPolygon\t1\t2\t7\t8\t9\n",
        {},
    ),
    "qupath in pixels": (
        "Class,Centroid X px,Centroid Y px,PD-L1: Cell: Mean\nTumor,21,40,1.5\nCD8,60,81,NaN\n",
        HALF,
    ),
    "capitals": ("CLASS,X UM,Y UM,PDL1\nTUMOR,10.5,20,1.5\nCD8,30,40.5,0\n", {}),
    "inform": (
        "Sample Name\tTissue Category\tPhenotype\tCell X Position\tCell Y Position\t"
        "Entire Cell Area (pixels)\tEntire Cell PDL1 (Opal 520) Total (Normalized Counts, Total "
        "Weighting)\tEntire Cell PDL1 (Opal 520) Mean (Normalized Counts, Total Weighting)\n"
        "a\tTumor\tCK+\t21\t40\t9\t99\t1.5\na\tTumor\tCD8+\t60\t81\t#N/A\t#N/A\t#N/A\n"
        "a\tTumor\t#N/A\t1\t2\t9\t9\t9\na\tTumor\tCK+\t#N/A\t#N/A\t9\t9\t9\n",
        HALF,
    ),
    "inform with schemas": (
        "Phenotype-CK\tPhenotype-CD8\tCell X Position\tCell Y Position\t"
        "Nucleus Area (square microns)\tMembrane PD-L1 Mean\n"
        "CK+\tCD8-\t10.5\t20\t9\t1.5\nother\tCD8+\t30\t40.5\t9\t0\nCK-\tCD8-\t1\t2\t9\t0\n",
        HALF,
    ),
    "imagej with split channels": (
        " ,Label,Mean,XM,YM\n1,C1-tumour.tif,1.5,10.5,20\n2,C2-CD8.tif:0001-0020,3,30,40.5\n"
        "3,Mean,2,20,30\n4,SD,1,1,1\n5,Min,1.5,10.5,20\n6,Max,3,30,40.5\n",
        {"pdl1_column": "mean", "phenotype_column": "Label", **UM}
        | {"phenotypes": {"C1-tumour.tif": "tumour", "C2-CD8.tif": "active_t"}},
    ),
    "imagej with channels": (
        " ,Label,Mean,X,Y,Ch,Slice\n1,a.tif:c:1/2,1.5,21,40,1,1\n2,a.tif:c:2/2,3,60,81,2,1\n",
        {"pdl1_column": "Mean", "phenotypes": {"1": "tumor", "2": "Active T"}, **HALF},
    ),
    "cell counter": (
        "Type\tSlice\tX\tY\tValue\tT-pos\tX(µm)\tY(µm)\n"
        "1\t1\t21\t40\t1.5\t1\t10.5\t20\n2\t1\t60\t81\t3\t1\t30\t40.5\n",
        {"pdl1_column": "Value", "phenotypes": {"1": "tumour", "2": "active_t"}},
    ),
    "halo": (
        "XMin,XMax,YMin,YMax,Classifier Label,PanCK (Opal 690) Positive Classification,"
        "CD8 AF488 Positive Classification,PD-L1 Positive Classification,PD-L1 Cell Intensity\n"
        "20,22,39,41,Stroma,1,0,1,1.5\n50,70,80,82,Tumour,0,1,0,0\n1,2,3,4,Tumour,0,0,1,9\n",
        HALF,
    ),
    "one slab of a stack": (
        "x,y,z,CK,CD8,pdl1\nµm,µm,mm,,,\n10.5,20,0.01,TRUE,FALSE,1.5\n30,40.5,0.02,FALSE,TRUE,0\n"
        "1,2,0.05,TRUE,FALSE,9\n",
        {"depth": ["0 um", "20 um"]},
    ),
    "named columns": (
        "u,v,k,q,w\n10.5,20,A,1.5,1\n30,40.5,B,0,1\n1,2,CK+,0,1\n1,2,A,0,2\n",
        {"x_column": "u", "y_column": "v", "phenotype_column": "k", "pdl1_column": "q"}
        | {"field_column": "w", "field": 1, "length_unit": "um"}
        | {"phenotypes": {"a": "tumour", "B": "active_t", "CK+": "ignore"}},
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, wanted=ALL, encoding="utf-8", newline="\n", **keys):
        (tmp_path / "cells.txt").write_text(text, encoding, newline=newline)
        return read_cells(tmp_path / "cells.txt", Target.model_validate(keys), wanted)

    return read


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r"), ("cp1252", "\r\n")]
)
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_cells(name, encoding, newline, read):
    text, keys = EXPORTS[name]
    cells, _ = read(text, ALL, encoding, newline, **keys)
    assert cells.positions == pytest.approx(np.array([[10.5, 20], [30, 40.5]]))
    assert cells.types.tolist() == [0, 2]
    assert cells.pdl1.tolist() == [1.5, 0]


@pytest.mark.shared
def test_a_real_field_needs_no_settings(shared):
    cells, notes = read_cells(shared / "data/tumour/real_phenoptr_cells.csv", Target(), ALL)
    assert np.bincount(cells.types).tolist() == [2257, 0, 228]
    assert np.ptp(cells.positions, axis=0) == pytest.approx([930, 700], rel=0.03)
    assert (cells.pdl1[cells.of_type("tumour")] > 0).all()
    assert "ignoring other (2,942), CD68+ (417), FoxP3+ (228)" in notes
    assert notes.endswith("Left: columns tissue")


NAMES = {
    "tumour": "tumour|Tumor cells|CK+|Pan-CK|PanCK+CD8-|Tumor: Negative|Tumor: 2+|CK-positive"
    "|CK+ PD-L1-|live tumour|PI- CK+|CKpos|tumour-cell",
    "dead_tumour": "dead_tumour|Dead|PI+|Caspase-3+|Tumor: cleaved caspase 3|CK+/TUNEL+",
    "active_t": "active_t|CD8+|T cell|T-cells|CD8-T-cell|CD3+CD8+|CD8+PD-1-|CK-CD8+|Cytotoxic T",
    "suppressed_t": "suppressed_t|Exhausted CD8|CD8+PD-1+|CD8: PD1|PD-1+ CD8 T cell|exhausted",
    "ignore": "CK-|CK\N{MINUS SIGN}|CK neg|CK (-)|CK: Negative|PanCK_negative|non-tumor|Not tumour"
    "|FoxP3+|CD68+|CD8+FoxP3+"
    "|CK+CD8+|CD4 T cell|regulatory T cell|Tumor-associated macrophage"
    "|Tumor stroma|CD3+CD8-|CD3+|dead T cell|CK- PI+|other",
    "?": "Epithelium|Immune cells|tumour vessel|Tumor: HLA|Tumor: CD8|Stroma: CD8"
    "|PD-L1+|PD-L1-|PD-1+|Negative|1|",
}


def test_only_clear_names_have_a_type():
    expected = {name: kind for kind, names in NAMES.items() for name in names.split("|")}
    assert dict(zip(expected, conventional_types(list(expected)), strict=True)) == expected
    assert conventional_types(["CD3+", "CK+"]) == ["active_t", "tumour"]


@pytest.mark.parametrize(
    "text",
    [
        " ,Area,X,Y\n1,80.5,5,5\n2,70.5,5,5\n",
        " ,Label,X,Y,Ch\n1,day3.tif,5,5,2\n2,day3.tif,5,5,2\n",
        "label,centroid_x,centroid_y\n1,5,5\n2,5,5\n",
    ],
)
def test_a_table_without_phenotypes_is_of_one_type_if_there_is_no_choice(text, read):
    assert read(text, ["dead_tumour"], **UM)[0].types.tolist() == [1, 1]
    assert read(text, cell_type="active_t", **UM)[0].types.tolist() == [2, 2]


def test_pdl1_can_be_a_class_or_have_gaps(read):
    cells, _ = read("x,y,class\n1,2,Tumor: PD-L1+\n3,4,Tumor: PD-L1-\n5,6,Tumor\n", **UM)
    assert cells.pdl1.tolist() == [1, 0, 0]
    text = "x,y,pdl1\n1,2,-1\n3,4,#N/A\n5,6,2\n7,8,4\n"
    assert read(text, cell_type="tumour", **UM)[0].pdl1.tolist() == [0, 2, 2, 4]


def test_a_unit_in_capitals_is_read(read):
    cells, _ = read("Centroid X µm,Centroid Y µm\n1,2\n".upper(), ["tumour"])
    assert cells.positions.tolist() == [[1, 2]]


def test_one_field_is_chosen_or_all(read):
    text = "Image,Slide ID,x_um,y_um,class\na,s,1,2,CK+\nb,t,3,4,CK+\nb,t,5,6,CK+\n"
    assert read(text, field="b")[0].positions.tolist() == [[3, 4], [5, 6]]
    assert len(read(text, field="all")[0].types) == 3


def test_a_workbook_of_cells(tmp_path):
    table = pd.DataFrame({"X (µm)": [10.5, 30], "Y (µm)": [20, 40.5], "Class": ["Tumor", "CD8"]})
    table.to_excel(tmp_path / "cells.xlsx", startrow=2)
    cells, _ = read_cells(tmp_path / "cells.xlsx", Target(), ALL)
    assert (cells.positions.tolist(), cells.types.tolist()) == ([[10.5, 20], [30, 40.5]], [0, 2])


def table_to_paste(refusal):
    return tomllib.loads(str(refusal.value).partition("\n\n")[2])["target"]


def test_all_that_is_left_open_is_asked_at_once_and_the_answers_are_enough(read):
    text = 'Image,x,y,z,Class\na,1,2,0,"Epi ""1"""\na,3,4,9,CD8\nb,5,6,0,Stroma\n'
    with pytest.raises(InputError) as refusal:
        read(text)
    asked = table_to_paste(refusal)
    assert asked == {
        "field": "?",
        "pixel_size": "? um",
        "depth": ["? um", "? um"],
        "phenotypes": {'Epi "1"': "?", "CD8": "active_t", "Stroma": "ignore"},
    }
    asked |= {"field": "a", "pixel_size": "2 um", "depth": ["0 um", "20 um"]}
    asked["phenotypes"]['Epi "1"'] = "tumour"
    cells, _ = read(text, **asked)
    assert (cells.positions.tolist(), cells.types.tolist()) == ([[2, 4], [6, 8]], [0, 2])


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("", {}, "is empty"),
        ("x,y,Phenotype\n1,2,\n", UM, "no column gives phenotypes"),
        ("x,y\n", {}, "no rows"),
        (" ,Area,Mean\n1,2,3\n", {}, r"which column is x is not clear, of .*Area, Mean"),
        ("x,y,x\n1,2,3\n", {}, r"of x, x \(target.x_column"),
        ("x,y\n1,2\n", {"pdl1_column": "q"}, "target.pdl1_column: there is no column 'q'"),
        ("x,y\n1,2\n\n3,oops\n", {}, "line 4, column y: 'oops' is not a number"),
        ("x,y\n1,2\n3,inf\n", {}, "line 3, column y"),
        ("x,y\n1,5,2,5\n", {}, "decimal commas"),
        ("x\ty\n1,500\t2,500\n", {}, "decimals or thousands"),
        ("x,y,class\n1,2,CK+\n1e9,2,CK+\n", UM, "the cells span"),
        (EXPORTS["inform"][0], {}, "are pixels .target.pixel_size"),
        (EXPORTS["qupath in pixels"][0], {}, "are pixels .target.pixel_size"),
        ("x,y,class\n1,2,CK+\n", {}, "have no unit"),
        ("Image,x,y\na,1,2\nb,1,2\n", {}, "fields are a, b;"),
        ("Image,x,y\na,1,2\nb,1,2\n", {"field": "c"}, "fields are a, b;"),
        ("Patient,x,y\na,1,2\nb,1,2\n", {}, "fields are a, b;"),
        ("X,Y,Slice\n1,2,1\n1,2,2\n", {}, "fields are 1, 2;"),
        ("Label,X,Y\nt1.tif:1,1,2\nt2.tif:2,1,2\n", {}, "fields are t1.tif, t2.tif;"),
        ("x,y,class\n1,2,CK-\n1,2,CK-\n1,2,CD68+\n", UM, "no cell is tumour"),
        ("x,y,class\n1,2,CK+\n", {"phenotypes": {"CK": "tumour"}}, "no cell is 'CK'"),
        ("x,y,group\n" + "1,2,a\n3,4,b\n" * 2, UM, "phenotypes' columns from .*group"),
        ("x,y,class,CD8\n1,2,Tumor,1\n3,4,Stroma,0\n", UM, "could come from class or from CD8"),
        ("x,y,Nucleus PDL1,Membrane PDL1\n1,2,3,4\n", UM, "PD-L1 could be Nucleus PDL1, Memb"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(text, keys, cause, read):
    with pytest.raises(InputError, match=f"cells.txt: .*{cause}"):
        read(text, **keys)


def test_unreadable_and_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        read_cells(tmp_path / "absent.csv", Target(), ALL)
    with pytest.raises(InputError, match="UTF-8"):
        read("x,y\n1,2\n", encoding="utf-16")
    monkeypatch.setattr(cell_table, "MOST_CELLS", 10)
    with pytest.raises(InputError, match="at most 10 rows"):
        read("x,y\n" + "1,2\n" * 11)


@pytest.mark.parametrize(
    "keys",
    [
        {"pixel_size": 0.5},
        {"phenotypes": {"A": "macrophage"}},
        {"channels": {"stroma": 1}},
        {"cell_type": "tumour", "phenotypes": {"A": "tumour"}},
    ],
)
def test_bad_settings_are_refused(keys):
    with pytest.raises(ValidationError):
        Target.model_validate(keys)
