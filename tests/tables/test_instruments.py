"""What instruments save: a block of data with settings above, beside or below its names."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jwnn.tables import read

SETTINGS = [
    ("Gain =", "10"),
    ("Offset (V) =", "-0.5"),
    ("Coupling", "DC"),
    ("Rate:", "2e3"),
]


@st.composite
def files(draw):
    """The text, the names that it should give, and the numbers."""
    separator, decimal = draw(st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]))
    width, length = draw(st.integers(3, 9)), draw(st.sampled_from([12, 60, 700]))
    values = np.random.default_rng(draw(st.integers(0, 99))).normal(0, 9, (length, width)).round(2)
    rows = [[str(value).replace(".", decimal) for value in row] for row in values]
    names = [f"Ch {k}" for k in range(width)] if draw(st.booleans()) else None
    chosen = draw(st.lists(st.sampled_from(SETTINGS), min_size=2, unique=True))
    units = [["Second", *["Volt"] * (width - 1)]] * bool(names and draw(st.booleans()))
    top, numbered = [names, *units] if names else [], range(1, width + 1)
    match draw(st.sampled_from(["above", "comments", "below", "left", "right"])):
        case "above":
            rows = [["Bench 4"], *chosen, *top, *rows]
        case "comments":
            remark = f"# {width} sensors, on the roof; see page 12 of the log for what each one is"
            rows = [[remark]] * draw(st.integers(1, 40)) + top + rows
        case "below":
            each = [[name, *[value] * (width - 1)] for name, value in chosen]
            rows = [*top[:1], *each * bool(names), *top[1:], *rows]
        case side:
            rows = top + rows
            beside = [*chosen, *[("", "")] * len(rows)]
            pairs = zip(beside, rows, strict=False)
            rows = [[*own, "", *row] if side == "left" else [*row, "", *own] for own, row in pairs]
            numbered = range(4, width + 4) if side == "left" else numbered
    text = "".join(separator.join(row) + "\n" for row in rows)
    return text, names or list(map(str, numbered)), values


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(content):
        path = tmp_path_factory.getbasetemp() / "instrument.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path)

    return load


@settings(max_examples=150)
@given(files())
def test_settings_anywhere_leave_the_clean_table(load, file):
    text, names, values = file
    table = load(text)
    assert list(table.frame) == names
    np.testing.assert_array_equal(table.frame, values)
    assert table.as_written().shape == values.shape


def test_a_site_line_with_numbers_is_no_data(load):
    rows = "".join(f" 2020 1 {day:2} {day / 4} 0 7\n" for day in range(1, 20))
    table = load(" Quay\n  51.5  3.25 12 m\n" + rows)
    assert table.frame.shape == (19, 6)
    assert "lines 1 to 2, above" in table.notes[0]


def test_a_word_for_no_reading_leaves_a_column_numeric(load):
    rows = (f"{k} {k / 2 if k % 5 == 3 else 'MM'}\n" for k in range(100))
    table = load("a b\n" + "".join(rows))
    assert table.frame["b"].dropna().tolist() == [k / 2 for k in range(3, 100, 5)]
    assert "80 cells that are not a number" in table.column_notes["b"]


def test_one_bad_byte_harms_no_name(load):
    table = load("T°C,Größe\n1,2\n3,4\n5,".encode() + b"\xff6\n7,8\n")
    assert list(table.frame) == ["T°C", "Größe"]


def test_na_among_words_is_a_word_unless_the_words_are_quoted(load):
    table = load("region,y\nEU,1\nNA,NA\nNone,3\nNA,4\n")
    assert table.frame["region"].tolist() == ["EU", "NA", "None", "NA"]
    assert table.frame["y"].isna().tolist() == [False, True, False, False]
    assert "read as a word" in table.column_notes["region"]
    quoted = load('"region","y"\n"EU",1\nNA,2\n"Asia",3\n')
    assert quoted.frame["region"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("scope_side_settings.csv", 60, ["4", "5"]),
        ("scope_settings_below_names.csv", 60, ["Channels", "A", "B"]),
        ("scope_names_over_units.csv", 60, ["1", "Drive", "Sense"]),
        ("site_line.dat", 60, list("123456789")),
        ("comment_preamble.csv", 6, ["when", "sun", "wind"]),
        ("slow_sensor.txt", 300, ["wind", "wave"]),
    ],
)
def test_the_hard_cases(data_folder, name, rows, columns):
    frame = read(data_folder / "cases" / name).frame
    assert (len(frame), list(frame)) == (rows, columns)
    assert frame.iloc[:, -1].dtype == float


def test_a_stray_word_in_the_first_cell_costs_no_row(load):
    frame = load("lead,y\n<0.1,1\n2,3\n4,5\n6,7\n").frame
    assert frame["y"].tolist() == [1, 3, 5, 7]
