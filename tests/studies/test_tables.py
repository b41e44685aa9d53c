"""Tables of measurements, as people and spreadsheets save them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import mechanobio as mb
from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.studies.calibration.measurements import Measurements

OUTPUT = xr.DataArray(
    np.zeros((2, 2)),
    {
        "time": ("time", [1.0, 7.0], {"units": "day"}),
        "probe": [0, 1],
        "x": ("probe", [14.01, 22.01], {"units": "mm"}),
    },
    ("time", "probe"),
    "area_gain",
    {"units": "mm^2"},
)


FRACTION = xr.DataArray(
    np.zeros(2),
    {"time": ("time", [7.0, 14.0], {"units": "day"})},
    "time",
    "volume_loss",
    {"units": "1"},
)


def read(content, folder, output=OUTPUT, reach=(0.0, 0.8)):
    (folder / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = Spreadsheet.given(folder / "data.csv", [output.name, *output.coords])
    return Measurements.read(sheet, output, reach)


@pytest.mark.parametrize(
    "content",
    [
        "time,probe,area_gain\n1,1,10.5\n7,0,200.25\n",
        "time;probe;area_gain\r\n1;1;10,5\r\n7;0;200,25\r\n",
        "\ufefftime\tprobe\tarea_gain\n1\t1\t10.5\n7\t0\t200.25",
        "Time course\n\n TIME (DAY),Probe ,Area Gain,x2\n,,,\n1,1,10.5,é\n\n7,0,2.0025E+2,\n,,,\n",
        'sep=,\n"time (h)","x [cm]","area gain (cm^2)"\n24,2.201,"0,105"\n168,1.4,"2,0025"\n',
    ],
    ids=["clean", "semicolons", "tabs and a mark", "title and gaps", "units and quotes"],
)
def test_tables_as_spreadsheets_save_them_give_the_same_measurements(content, tmp_path):
    found = read(content, tmp_path)
    assert list(found.entries) == [1, 2]
    assert found.values == pytest.approx([10.5, 200.25])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,probe,area_gain\n1,1,10,5\n", "line 2 has more cells"),
        ('time,probe,area_gain\n1,1,"1,234"\n', "line 2, column area_gain: the comma in '1,234'"),
        ("time;probe;area_gain\n1;1;1,5\n7;1;1.234\n", "could mark decimals or thousands"),
        (
            "title\ntime,probe,area_gain\n1,1,lost\n",
            "line 3, column area_gain: 'lost' is not a number",
        ),
        ("time,probe,area_gain\n1,,5\n", "line 2, column probe: is empty"),
        ("time,probe,area_gain\n1,1,\n", "nothing but rows with no area_gain"),
        ("time;probe;area_gain\n1;1;987\n7;1;1.234\n", "line 3, column area_gain: the point in"),
        (
            "time,probe,area_gain\n3,1,5\n",
            r"line 2, column time: .*not one that the model gives \(time: 1.0, 7.0",
        ),
        ("time,area_gain\n1,5\n", "needs a column 'probe' or 'x'"),
        ("time,probe,area_gain (kg)\n1,1,5\n", "column area_gain: 'kg' does not convert"),
        (
            "time,probe,area\n1,1,5\n",
            "has no column 'area_gain'; its columns are time, probe, area",
        ),
        ("time,Time,probe,area_gain\n1,1,1,6\n", "more than one column"),
        ("time,probe,area_gain (cm2),area_gain.1\n1,1,5,6\n", "only some columns"),
        ("time,probe,area_gain,sd\n1,1,5,0\n", "line 2, column sd: should be positive"),
        ("time,probe,area_gain\n", "no rows"),
        ("", "is empty"),
        ("a,b\n1,2\n", "no line near the top names a column"),
        ("time,probe,area_gain\n1,1,5".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unclear_table_names_the_line_and_the_cause(content, message, tmp_path):
    with pytest.raises(mb.InputError, match=rf"data\.csv: .*{message}"):
        read(content, tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "time,volume_loss,sd\n7,0.105,0.005\n14,0.14,0.01",
        "time (days),volume_loss (%),sd (%)\n7,10.5,0.5\n14,14,1",
        "Time [Weeks];Volume loss [%];SD\n1;10,5;0,5\n2;14;1",
        "time (d),Volume loss %,sd in %\n7,10.5,0.5\n14,14,1",
        "time (week),volume_loss,sd\n1,10.5%,0.5%\n2,14 %,1%",
        "time,volume_loss (%),sd (1)\n7,10.5%,0.005\n14,14,0.01",
    ],
)
def test_percentages_are_read_as_fractions(content, tmp_path):
    found = read(content, tmp_path, FRACTION)
    assert list(found.entries) == [0, 1]
    assert [*found.values, *found.sd] == pytest.approx([0.105, 0.14, 0.005, 0.01])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,volume_loss\n7,0.9\n14,10.5", "line 3, column volume_loss: 10.5 looks like a perc"),
        ("time,volume_loss\n7,10.5%\n14,0.14", "line 3, column volume_loss: has no %"),
        ("time,volume_loss (1)\n7,10.5%", "is in %, but its heading says 1"),
        ("time,volume_loss,sd\n7,10.5%,0.5", "column sd: has no unit, but volume_loss is in %"),
        (
            "time,volume_loss (%),sd\n7,10.5%,0.005",
            "column sd: has no unit, but volume_loss is in %",
        ),
        ("time,volume_loss (%),,\n7,9.4,0.5,3", "too unlike for replicates"),
        ("time,unit,volume_loss\n7,weeks,0.1", "column unit has units"),
        ("Group,time,volume_loss\ncoated,7,0.1\nbare,7,0.2", "has coated, bare; keep the rows"),
        ("time,volume_loss pH 7,volume_loss pH 5\n7,0.1,0.2", "has no column 'volume_loss'"),
        ("time,volume_loss,,\n,Median,Q1,Q3\n7,0.2,0.1,0.3", "has no column 'volume_loss'"),
        ("Volume loss (%)\nSample,Day 7,Day 14\nA,9,13", "times are across the columns"),
        ("time,volume_loss\n7,0.1\n14*,0.2*", "'0.2\\*' is not a number"),
        ("time,volume_loss\n7%,0.1", "column time: '%' does not convert to day"),
    ],
)
def test_what_could_mean_two_things_is_refused(content, message, tmp_path):
    with pytest.raises(mb.InputError, match=message):
        read(content, tmp_path, FRACTION)


def test_small_percentages_are_refused_where_the_runs_fit_only_those(tmp_path):
    table = "time,volume_loss\n7,0.3\n14,0.6"
    assert read(table, tmp_path, FRACTION, (0.002, 0.7)).values.tolist() == [0.3, 0.6]
    with pytest.raises(mb.InputError, match=r"0\.6 looks like a percentage"):
        read(table, tmp_path, FRACTION, (0.002, 0.01))


@pytest.mark.parametrize(
    "content",
    [
        "Specimen,Day,volume_loss (vol%)\nA,0,0\nA,7,9\nB,7,10\nA,14,12\nB,14,\nMean,7,9.5\n",
        "time / d,volume_loss A (%),volume_loss B (%)\n0,0,0\n7,9,10\n14,12,n/a\n",
        "time (wk);Volume loss [%];\n;A;B\n1;9,0;10,0\n2;12,0;-\n\n* Lost, on day 9; or 10?\n",
        "sample id\ttime\tvolume_loss\n\td\t%\nA\t7\t9\nB\t7\t10\nA\t14\t12\n",
        'TIME (HOURS),"VOLUME LOSS\n(%) A","VOLUME LOSS\n(%) B"\n168,9,10\n336,12\n',
    ],
)
def test_long_and_wide_layouts_keep_their_specimens(content, tmp_path):
    found = read(content, tmp_path, FRACTION)
    assert found.values == pytest.approx([0.09, 0.1, 0.12])
    assert (list(found.entries), list(found.specimens)) == ([0, 0, 1], ["A", "B", "A"])
    assert found.sd is None


@pytest.mark.parametrize(
    "header",
    [
        *(f"time,volume_loss (%),{sd},n" for sd in ("Std Dev", "stdev", "s.d.", "SEM", "SE (%)")),
        "time,volume_loss mean (%),volume_loss std,n",
        "time,volume_loss (%),,n\n,mean,SD,",
    ],
)
def test_a_spread_is_found_by_any_usual_name(header, tmp_path):
    found = read(f"{header}\n0,0,0,3\n7,9,2,3\n14,13,1,3\n", tmp_path, FRACTION)
    assert [*found.values, *found.sd] == pytest.approx([0.09, 0.13, 0.02, 0.01])
    assert "Left: columns n; time 0" in found.note


@pytest.mark.parametrize("summary", ["Avg", "Std Dev", "St. Dev.", "Mean (n=2)", "CV%", "S.E.M."])
def test_summary_rows_are_left_out_under_any_heading(summary, tmp_path):
    found = read(f"Piece,time,volume_loss\nA,14,.3\nB,7,.1\n{summary},7,.2\n", tmp_path, FRACTION)
    assert found.values.tolist() == [0.3, 0.1]


def test_replicates_may_be_numbered_in_a_second_row(tmp_path):
    found = read("time,volume_loss (%),,\n,1,2,3\n7,9,n.d.,11\n", tmp_path, FRACTION)
    assert (list(found.specimens), list(found.values)) == (["1", "3"], [0.09, 0.11])


def test_a_frame_that_pandas_has_grouped():
    rows = pd.DataFrame({"Day": [7, 7, 14, 14], "volume_loss": [0.1, 0.2, 0.2, 0.4]})
    sheet = Spreadsheet.given(rows.groupby("Day").agg(["mean", "sem"]), [])
    found = Measurements.read(sheet, FRACTION, (0, 1))
    assert [*found.values, *found.sd] == pytest.approx([0.15, 0.3, 0.05, 0.1])


def test_other_columns_are_named_and_not_taken_for_specimens(tmp_path, caplog):
    header = "time,volume_loss,volume_loss min,volume_loss x,volume_loss y,volume_loss rate,pH"
    assert read(f"{header}\n7,0.1,1,1,1,1,7.4\n", tmp_path, FRACTION).values.tolist() == [0.1]
    assert caplog.messages == [
        f"read {tmp_path / 'data.csv'}: 1 value, from time, volume_loss. Left: columns "
        + header.split(",", 2)[2].replace(",", ", ")
    ]


@pytest.mark.parametrize(
    ("heading", "unit", "value"),
    [
        ("Y (ML)", "mm^3", 1e3),
        ("Y (MV)", "V", 1e-3),
        ("Y (MPA)", "Pa", 1e6),
        ("y (mPa)", "Pa", 1e-3),
        ("y (cmH2O)", "Pa", 98.0665),
        ("y [mm/y]", "mm/day", 1 / 365.25),
        ("y (m2 s-1)", "mm^2/s", 1e6),
        ("y (mol/(m² s))", "mol/mm^2/s", 1e-6),
        ("y_um", "mm", 1e-3),
        ("y in cm", "mm", 10),
    ],
)
def test_units_as_laboratories_write_them(heading, unit, value):
    assert Spreadsheet.given({heading: [1]}, []).numbers("y", unit) == pytest.approx([value])


@pytest.mark.parametrize(
    "number", ["1,200,300.5", "1.200.300,5", "1\xa0200\xa0300,5", "1'200'300.5"]
)
def test_digits_may_be_grouped_where_that_is_clear(number, tmp_path):
    found = read(f"time;probe;area_gain;sd\n1;1;{number};\n", tmp_path)
    assert (found.values.tolist(), found.sd) == ([1200300.5], None)


def test_a_workbook_keeps_its_percentages_and_asks_which_sheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "loss.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Mg-5Gd")
    for row in (["Immersion"], [], ["time (day)", "volume_loss (%)", None], [7, 0.094, 10]):
        sheet.append(row)
    sheet.merge_cells("B3:C3")
    sheet["XFD9000"].number_format = "0.0"
    sheet["B4"].number_format, sheet["C4"].number_format = "0.0%", '0"%"'
    book.save(path)

    def measured(table):
        return Measurements.read(Spreadsheet.given(table, ["volume_loss"]), FRACTION, (0, 1))

    assert measured(path).values == pytest.approx([0.094, 0.1])
    assert measured(path).note.endswith("Left: sheets Sheet")
    book.copy_worksheet(sheet).title = "Mg-10Gd"
    book.save(path)
    with pytest.raises(mb.InputError, match=r"from Mg-5Gd, Mg-10Gd, as loss\.xlsx:SHEET"):
        measured(path)
    assert measured(f"{path}:Mg-10Gd").values == pytest.approx([0.094, 0.1])
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(mb.InputError, match="cannot be read as a workbook"):
        measured(path)


@pytest.mark.parametrize("seed", range(20))
def test_any_way_to_save_random_values_reads_them_back(seed, tmp_path):
    random = np.random.default_rng(seed)
    values = (10 ** random.uniform(-2, 4, (2, 3))).round(random.integers(2, 7))
    values[1, random.integers(3)] = np.nan
    table = pd.DataFrame(
        values, pd.Index([7, 14], name="time"), [f"volume_loss {k} (1)" for k in "ABC"]
    )
    separator, decimal = [",.", ";,", ";.", "\t,", "\t."][seed % 5]
    text = table.to_csv(sep=separator, decimal=decimal, lineterminator="\r\n" if seed % 2 else "\n")
    found = read(text.encode("utf-8-sig" if seed % 3 else "cp1252"), tmp_path, FRACTION)
    assert found.values.tolist() == values[np.isfinite(values)].tolist()
