import errno
import stat

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn.tables import read, write

RISKY = pd.DataFrame({"=cmd()": [-1.5, 0.1 + 0.2], "note": ["@SUM(A1)", "-2+3"]})
WORDS = st.text('xyzé日,;" =', max_size=6).map(lambda middle: f"w{middle}w")
MODELS = ["a,b\n1.5,2\n", "a;b\n1,5;2\n", "a\tb\n1,5\t2\n", "a b\n1.5 2\n"]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False), st.floats(), WORDS), min_size=1),
    model=st.sampled_from(MODELS),
)
def test_what_is_written_reads_back_exactly(tmp_path_factory, rows, model):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_text(model)
    frame = pd.DataFrame([(0.5, 0.5, "w"), *rows], columns=["x", "y", "label"])
    write(frame, path, like=read(path))
    assert_frame_equal(read(path).frame, frame, check_exact=True)


def test_formulas_stay_text_and_negative_numbers_stay_numbers(capsys):
    write(RISKY, None)
    assert capsys.readouterr().out == "'=cmd(),note\n-1.5,'@SUM(A1)\n0.30000000000000004,'-2+3\n"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_guarded_text_reads_back(tmp_path, name):
    write(RISKY, tmp_path / name)
    assert_frame_equal(read(tmp_path / name).frame, RISKY, check_exact=True)


def test_a_table_is_written_back_in_its_own_spelling(tmp_path):
    (tmp_path / "in.csv").write_text("id;=y\n007;-1,50\n008;NA\n")
    table = read(tmp_path / "in.csv")
    extended = table.as_written().assign(fit=[0.25, np.nan])

    write(extended, tmp_path / "out.csv", like=table)
    assert (tmp_path / "out.csv").read_text() == "id;'=y;fit\n007;-1,50;0,25\n008;NA;\n"

    write(extended, tmp_path / "out.xlsx", like=table)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == [("id", "=y", "fit"), ("007", -1.5, 0.25), ("008", "NA", None)]
    assert sheet["B1"].data_type == "s"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "Disk full"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(raised), replacing(path) as file:
        file.write(b"half")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_replacing_keeps_permissions_and_links(tmp_path):
    plain, new, link = tmp_path / "plain", tmp_path / "new", tmp_path / "link"
    plain.touch()
    write(RISKY, new)
    assert new.stat().st_mode == plain.stat().st_mode

    plain.chmod(0o640)
    link.symlink_to(plain)
    write(RISKY, link)
    assert plain.read_text() == new.read_text()
    assert stat.S_IMODE(plain.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_an_unwritable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"Cannot write {tmp_path}"):
        write(RISKY, tmp_path / name)
