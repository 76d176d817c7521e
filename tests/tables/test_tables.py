import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from jwnn._support.errors import InputError
from jwnn.tables import Dialect, decoding, layout, read

ROWS = [
    ["2024-03-01", "Süd", "1.5", "-20"],
    ["2024-03-02", "east", "2250.25", "3"],
    ["2024-03-03", "Süd", "", "0.125"],
    ["2024-03-04", "east", "-4.75", "7"],
    ["2024-03-05", "east", "6", "8.5"],
]
HEADER = ["day", "site", "T°C", "y"]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
EXPECTED = pd.read_csv(io.StringIO(CLEAN))
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def below_header(line):
    return CLEAN.replace("\n", f"\n{line}\n", 1)


@pytest.fixture(params=["copied", "mapped"])
def load(tmp_path, request, monkeypatch):
    if request.param == "mapped":  # as a large file is
        monkeypatch.setattr(decoding, "MAPPED_FROM", 1)

    def load(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return load


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons with decimal commas": GERMAN,
    "thousands points": GERMAN.replace("2250", "2.250"),
    "thousands commas": CLEAN.replace("2250.25", '"2,250.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs with decimal commas": GERMAN.replace(";", "\t"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\n", " \n  "),
    "spaces round cells": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + '","'.join(row) + '"\n' for row in [HEADER, *ROWS]),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "separate accents": CLEAN.replace("ü", "u\u0308", 1),
} | {mark: CLEAN.replace(",,", f",{mark},") for mark in ["NAN", "NA", "#N/A"]}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_other_spellings_give_the_clean_table(load, form):
    table = load(SAME_TABLE[form])
    assert_frame_equal(table.frame, EXPECTED)
    assert (table.notes, table.column_notes) == ([], {})


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Weekly report,,,\n,,,\n" + CLEAN, "line 1, above"),
        ("Logger 7\nSerial,12345\nRate,10\n\n" + CLEAN, "lines 1 to 3, above"),
        ("sep=;\n" + GERMAN, "line 1, above"),
        (below_header("date,name,°C,m/s"), "line 2, below the header"),
        (below_header("TS,,Celsius,Volts\n,,Avg,Avg"), "lines 2 to 3, below the header"),
        (below_header("-,-,-,-"), "line 2, below the header"),
        (CLEAN + "Total,,2253,-1.375\n", "line 7, below the data"),
        (CLEAN + "\nEnd of log\n,,,\n", "lines 8 to 9, below the data"),
        (CLEAN.replace("2024-03-03", ",".join(HEADER) + "\n2024-03-03"), "line 4, a comment"),
        (CLEAN.replace("2024-03-03", "# restarted\n2024-03-03"), "line 4, a comment"),
        (CLEAN.replace("\n", ",\n"), "column 5"),
        (below_header("\0"), "NUL bytes, the first on line 2"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
    ],
)
def test_what_is_not_data_is_left_out_with_a_note(load, content, note):
    table = load(content)
    assert_frame_equal(table.frame, EXPECTED)
    assert note in " ".join(table.notes)
    assert table.as_written()["y"].str.replace(",", ".").tolist() == [row[3] for row in ROWS]


def test_a_workbook_gives_the_clean_table_and_names_other_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="run", index=False, startrow=2, startcol=1)
        EXPECTED.to_excel(book, sheet_name="spare")
    table = read(tmp_path / "data.xlsx")
    assert_frame_equal(table.frame, EXPECTED)
    assert "'spare'" in table.notes[0]


def test_a_cover_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"Exported by": ["rig", 4, "#DIV/0!"]}).to_excel(
            book, sheet_name="notes", index=False
        )
        EXPECTED.to_excel(book, sheet_name="run", index=False)
    table = read(tmp_path / "data.xlsx")
    assert_frame_equal(table.frame, EXPECTED)
    assert table.notes == ["Read sheet 'run' and left out 'notes'."]


def test_a_large_file_may_grow_after_it_is_read_but_not_change(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAPPED_FROM", 1)
    (path := tmp_path / "data.csv").write_text("x,y\n1,2\n")
    first, second = read(path), read(path)
    path.write_text("x,y\n1,2\n3,4\n")
    assert first.as_written().to_dict("list") == {"x": ["1"], "y": ["2"]}
    path.write_text("x,y\n5,6\n")
    with pytest.raises(InputError, match="has changed"):
        second.as_written()


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("  1.5   -2\n 10.0    3\n", {"1": [1.5, 10], "2": [-2, 3]}),
        ("1,5 2,5\n3,1 4,2\n", {"1": [1.5, 3.1], "2": [2.5, 4.2]}),
        ("Report,,\n1,2,3\n4,5,6\n", {"1": [1, 4], "2": [2, 5], "3": [3, 6]}),
        ("1,about 2\n3,4\n5,6\n", {"1": [1, 3, 5], "2": [np.nan, 4, 6]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Air temp   Rel hum\n1   2\n3   4\n", {"Air temp": [1, 3], "Rel hum": [2, 4]}),
        ('"T, inner",y\n1,2\n', {"T, inner": [1], "y": [2]}),
        ("T, C;RH, %\n1,5;2,5\n3,1;4,2\n", {"T, C": [1.5, 3.1], "RH, %": [2.5, 4.2]}),
        ("Operator,Bob\nx,y\ns,m\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("id,400,410\n1,5,6\n2,7,8\n", {"id": [1, 2], "400": [5, 7], "410": [6, 8]}),
        ("x,x,x_2,\n1,2,3,4\n", {"x": [1], "x_3": [2], "x_2": [3], "4": [4]}),
        ("x,y\n,\n1,2\nERR,ERR\n3,4\n", {"x": [np.nan, 1, np.nan, 3], "y": [np.nan, 2, np.nan, 4]}),
        ("my y\n1\n\n3\n\n", {"my y": [1, np.nan, 3]}),
        ("y\n1,5\n2\n3,25\n", {"y": [1.5, 2, 3.25]}),
        ("kind\nNone\nb\n", {"kind": ["None", "b"]}),
        ("x,ok\n1,TRUE\n2,FALSE\n", {"x": [1, 2], "ok": ["TRUE", "FALSE"]}),
        ("x,tags\n1,a;b\n2,c;d\n", {"x": [1, 2], "tags": ["a;b", "c;d"]}),
    ],
)
def test_small_shapes(load, content, columns):
    expected = pd.DataFrame(columns)
    expected = expected.astype(dict.fromkeys(expected.select_dtypes("number"), float))
    assert_frame_equal(load(content).frame, expected)


LONG = "x,y\n" + "".join(f"{row},{row}.5\n" for row in range(3000))


def test_a_stray_word_is_missing_and_named_by_its_line(load):
    table = load("Title\n" + LONG + "\n1,oops\n2,3\n")
    assert table.frame["y"].dtype == float
    assert np.flatnonzero(table.frame["y"].isna()).tolist() == [3000]
    assert list(table.column_notes) == ["y"]
    assert "'oops' on line 3004" in table.column_notes["y"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (LONG + "7\n8,9\n", "Line 3002 has too few cells"),
        ('x,y\n1,"a\n2,"b\n3,c\n', "joins lines 2 to 3"),
        ("x;y\n1,234;2\n5,678;3\n", "'1,234' on line 2 were read as decimals"),
        ("x;y\n1.234;2,5\n567;3\n", "'1.234' on line 2, read as thousands"),
        ("x,y\n5 kg,1\n6 kg,2\n", "remove the units"),
    ],
    ids=range(5),
)
def test_a_doubtful_reading_is_noted(load, content, note):
    table = load(content)
    assert note in " ".join([*table.notes, *table.column_notes.values()])


def test_an_ambiguous_column_stops_only_its_users(load):
    table = load("x\ty\n12\t2\n5,678\t3\n")
    assert table.select(["y"])["y"].tolist() == [2, 3]
    with pytest.raises(InputError, match=r"Column 'x' .* '5,678' on line 3, .* thousands"):
        table.select(["x"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no data rows"),
        (bytes(range(256)) * 8, "binary"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        ("x,y\n1,5,2,5\n3,1,4,2\n", "2 names, but line 2 has 4 cells"),
        (LONG + "1,2,3\n4,5\n", "Line 3002 has 3 cells"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n1 2 3\n", "Line 3 has 2 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n', "Line 2 opens a quote"),
        ("1," * layout.MAX_COLUMNS + "1\n", "more columns than the limit"),
    ],
    ids=range(9),
)
def test_refusals_name_the_file_and_the_cause(load, content, cause):
    with pytest.raises(InputError, match=rf"data\.csv.*{cause}"):
        load(content)


def test_a_first_row_with_a_cell_too_many_is_refused_even_if_that_cell_is_missing(load):
    with pytest.raises(InputError, match="Line 2 has 3 cells"):
        load("x,y\n1,5,NA\n2,6\n3,7\n")


def test_unreadable_paths(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="directory"):
        read(tmp_path)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 * decoding.MAX_BYTES)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path / "huge.csv")


def test_select_forgives_case_and_spaces(load):
    table = load(" Speed ,t,T,ab,AB\n1,2,3,4,5\n")
    assert table.select(["T", " speed"]).to_dict("list") == {"T": [3], "Speed": [1]}
    with pytest.raises(InputError, match="'ab' or 'AB'"):
        table.select(["Ab"])
    with pytest.raises(InputError, match="Did you mean 'Speed'"):
        table.select(["Sped"])


def test_text_stays_as_written(load):
    table = load("Code;y\n007;1,50\n010;NA\n", text=["code", "absent"])
    assert table.frame["Code"].tolist() == ["007", "010"]
    assert table.as_written().to_dict("list") == {"Code": ["007", "010"], "y": ["1,50", "NA"]}
    assert table.dialect == Dialect(";", ",")


@pytest.mark.parametrize(
    ("name", "rows", "target", "first"),
    [
        ("AirQualityUCI.csv", 9357, "C6H6(GT)", 11.9),
        ("Excel_output.csv", 13, "y", 0.35),
        ("HOBO_RH_logger.csv", 964, "Temp, °C (LGR S/N: 10914497, SEN S/N: 10914497)", 26.256),
        ("Temperaturen.txt", 2407, "Kanal 7", 0.968),
        ("campbell_scientific_demo_data1.csv", 188, "Spd80mN", 8.37),
        ("skab_valve1_0.csv", 1147, "Thermocouple", 26.0199),
        ("slug_PO-05_20160729_1600.csv", 4090, "LEVEL", 13.0202),
    ],
)
def test_files_from_real_loggers(data_folder, name, rows, target, first):
    table = read(data_folder / "wild" / name)
    assert len(table.frame) == rows
    assert table.select([target]).iloc[0, 0] == first
    assert table.column_notes == {}


def test_tables_do_not_import_jax():
    check = "import sys, jwnn.tables; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
