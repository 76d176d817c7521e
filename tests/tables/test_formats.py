"""Files that are not plain text, and cells that have a type."""

import gzip
import sys
import zipfile
from datetime import datetime

import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xlwt
from pandas.testing import assert_frame_equal

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import main
from jwnn.tables import decoding, read, write

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"speed": rng.uniform(0, 9, 80).round(3), "gear": rng.integers(0, 9, 80) * 1.0}
)
TABLE["flow"] = (TABLE["speed"] - TABLE["gear"] + rng.normal(0, 0.1, 80)).round(12)
TABLE.loc[5, "speed"] = np.nan
COLUMNS = {name: column.to_numpy() for name, column in TABLE.items()}


def as_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("run")
    for column, (name, values) in enumerate(COLUMNS.items()):
        for row, cell in enumerate([name, *values]):
            sheet.write(row, column, cell if cell == cell else None)
    book.save(path)


def as_tdms(path, **properties):
    with nptdms.TdmsWriter(path) as file:
        file.write_segment(
            [nptdms.ChannelObject("run", *one, properties) for one in COLUMNS.items()]
        )


def as_hdf5(path):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        file.update({name: values[None] for name, values in COLUMNS.items()})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


SAVERS = {
    "a.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "a.zip": lambda path: TABLE.to_csv(path, index=False),
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "a.xls": as_xls,
    "a.parquet": TABLE.to_parquet,
    "a.tdms": as_tdms,
    "rows.mat": lambda path: scipy.io.savemat(path, COLUMNS | {"Ts": 0.1}, do_compression=True),
    "columns.mat": lambda path: scipy.io.savemat(path, COLUMNS, oned_as="column"),
    "oldest.mat": lambda path: scipy.io.savemat(path, COLUMNS, format="4"),
    "newest.mat": as_hdf5,
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_gives_the_same_table_and_the_same_model(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    SAVERS[name](tmp_path / name)
    TABLE.to_csv("plain.csv", index=False)
    assert_frame_equal(read(name).frame, TABLE, check_exact=True, check_like=True)
    for data in name, "plain.csv":
        line = f"fit {data} --target flow --inputs speed gear --model linear -o {data}.npz"
        assert main(line.split()) == 0
    ours, plain = (jwnn.load(f"{data}.npz").predict(TABLE) for data in (name, "plain.csv"))
    np.testing.assert_array_equal(ours, plain)


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_that_is_cut_short_or_too_large_is_refused(tmp_path, monkeypatch, name):
    SAVERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    path.write_bytes(whole[: 150 if name == "a.tdms" else len(whole) // 2])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)
    path.write_bytes(whole)
    monkeypatch.setattr(decoding, "MAX_BYTES", 1700)
    with pytest.raises(InputError, match="over the limit"):
        read(path)


@pytest.mark.parametrize("name", ["a.gz", "a.zip", "a.parquet", "a.mat"])
def test_the_limit_holds_for_what_a_small_file_unpacks_to(tmp_path, monkeypatch, name):
    path, zeros = tmp_path / name, pd.DataFrame({"y": np.zeros(100_000)})
    savers = {
        "a.parquet": zeros.to_parquet,
        "a.mat": lambda path: scipy.io.savemat(
            path, {"s": {"y": zeros["y"].values}}, do_compression=True
        ),
    }
    savers.get(name, lambda path: zeros.to_csv(path, index=False))(path)
    monkeypatch.setattr(decoding, "MAX_BYTES", 100_000)
    assert path.stat().st_size < 10_000
    with pytest.raises(InputError, match="over the limit"):
        read(path)


def test_a_matrix_gives_numbered_columns_and_a_structure_dotted_ones(tmp_path):
    u = TABLE.to_numpy()
    variables = {"u": u, "v": u[:, :2].T, "log": {"y": u[:, 2], "rig": "B"}, "K": np.eye(3)}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    table = read(tmp_path / "a.mat")
    assert list(table.frame) == ["u1", "u2", "u3", "v1", "v2", "log.y"]
    np.testing.assert_array_equal(table.frame, u[:, [0, 1, 2, 0, 1, 2]])
    assert "'log.rig', 'K'" in table.notes[0]


def test_a_waveform_brings_its_time(tmp_path):
    as_tdms(tmp_path / "a.tdms", wf_increment=0.25)
    assert read(tmp_path / "a.tdms").frame["time"][:3].tolist() == [0, 0.25, 0.5]


def test_an_archive_holds_one_table_of_any_kind(tmp_path):
    TABLE.to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.xlsx", "run/a.xlsx")
        archive.writestr("__MACOSX/run/._a.xlsx", "junk")
    assert_frame_equal(read(tmp_path / "a.zip").frame, TABLE)
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", "y\n1\n")
    with pytest.raises(InputError, match=r"one table.*b\.csv"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xls", "xlrd", "xls"),
        ("a.tdms", "nptdms", "tdms"),
        ("a.parquet", "pyarrow.parquet", "parquet"),
    ],
)
def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    SAVERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        read(tmp_path / name)


def test_a_typed_cell_keeps_its_value_and_its_type(tmp_path):
    rows = [("x", "mixed", "text", "when", "ok")]
    rows += [
        (2.101, 2.101 if k else "3,5", "1,5", datetime(2024, 3, k + 1), k > 1) for k in range(4)
    ]
    book = openpyxl.Workbook()
    for row in [("Report",), *rows, ("Total", 9)]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    table = read(tmp_path / "in.xlsx")
    assert table.frame["x"].tolist() == [2.101] * 4
    assert table.frame["mixed"].tolist() == [3.5, 2.101, 2.101, 2.101]
    assert [dtype.kind for dtype in table.frame.dtypes] == list("fffMb")
    assert "line 7, below the data" in table.notes[-1]

    write(table.as_written(), tmp_path / "out.xlsx", like=table)
    written = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert repr(written) == repr(rows)


def test_parquet_and_gzip_are_written_as_their_names_say(tmp_path):
    (tmp_path / "in.csv").write_text("id;y;site\n007;1,5;a\n008;;b\n")
    table = read(tmp_path / "in.csv")
    for name in "out.parquet", "out.csv.gz":
        write(table.as_written(), tmp_path / name, like=table)
        assert_frame_equal(read(tmp_path / name).frame, table.frame)
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[0].tolist() == ["007", 1.5, "a"]
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).startswith(b"id;y")
