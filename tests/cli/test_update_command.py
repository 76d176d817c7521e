"""`jwnn update`, on files of any size and on standard input."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.cli import main

chunking = import_module("jwnn.tables.chunks")
X, Y = jwnn.datasets.noisy_ripple(900)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y}).round(6)
EARLY, LATE = FRAME[:300], FRAME[300:]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = jwnn.stream(["a", "b"], "y").update(EARLY, EARLY)
    jwnn.save(fitted, "m.npz")
    return fitted


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunking, "WHOLE_BYTES", 100)
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 2000)


def assert_learnt(path, expected):
    np.testing.assert_allclose(jwnn.load(path).predict(X), expected.predict(X), atol=1e-6)


def test_it_replaces_the_model_and_writes_what_it_saw(model, capsys):
    LATE.to_csv("d.csv", index=False)
    assert main(["update", "m.npz", "d.csv", "--level", "0.5"]) == 0
    expected, seen = model.observe(LATE, LATE, level=0.5)
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(written) == ["y_pred", "y_lower", "y_upper", "outlier_probability"]
    np.testing.assert_allclose(written.T, seen, atol=1e-6)
    assert_learnt("m.npz", expected)


def test_stuck_rows_are_reported_and_leave_the_model_as_it_was(model, capsys):
    LATE.assign(y=7.0).to_csv("d.csv", index=False)
    assert main(["update", "m.npz", "d.csv", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["stuck_rows"][0] == figures["rows_skipped"] > 590
    np.testing.assert_allclose(jwnn.load("m.npz").predict(X), model.predict(X), atol=0.01)


def test_json_table_picture_and_another_model_file(model, capsys):
    LATE.assign(y=LATE.y.mask(LATE.index < 310)).to_csv("d.csv", index=False)
    options = ["-o", "n.npz", "--json", "--table", "t.csv", "--plot", "p.png"]
    assert main(["update", "m.npz", "d.csv", *options]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["rows_used"], figures["rows_skipped"], figures["target"]) == (590, 10, ["y"])
    assert pd.read_csv("t.csv").y_pred.notna().sum() == 600
    assert os.path.getsize("p.png") > 10_000
    assert_learnt("m.npz", model)
    assert jwnn.load("n.npz").summary.rows_used == 890


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"sep": ";", "decimal": ",", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
    ],
)
def test_a_large_file_is_read_in_chunks_with_the_same_result(model, small_chunks, style):
    LATE.to_csv("d.csv", index=False, **style)
    assert len(list(chunking.chunks("d.csv"))) > 5
    assert main(["update", "m.npz", "d.csv", "--json"]) == 0
    assert_learnt("m.npz", model.update(LATE, LATE))


def test_a_garbled_line_keeps_its_place_and_does_not_end_the_run(model, small_chunks, capsys):
    lines = LATE.to_csv(index=False).splitlines()
    lines[200], lines[400] = "1,2,3,4,5", "0.1,oops,3"
    with open("d.csv", "w") as file:
        file.write("\n".join(lines))
    assert main(["update", "m.npz", "d.csv"]) == 0
    out, notes = capsys.readouterr()
    assert np.flatnonzero(pd.read_csv(io.StringIO(out)).y_pred.isna()).tolist() == [199, 399]
    assert "Line 201 is not used" in notes
    assert "'oops' on line 401" in notes


def test_a_chunk_of_nothing_but_a_short_line_of_words_does_not_end_the_run(tmp_path, small_chunks):
    (path := tmp_path / "d.csv").write_text(LATE.to_csv(index=False) + "power cut")
    rows = pd.concat(table.frame for table in chunking.chunks(str(path)) if table)
    assert rows["y"].isna().tolist() == [False] * 600 + [True]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LATE[["a", "y"]], [], "'b'"),
        (LATE.assign(y=np.nan), [], "No row"),
        (LATE, ["-o", "d.csv"], "not overwritten"),
        (LATE, ["--table", "m.npz"], "not overwritten"),
        (LATE, ["--level", "95"], "level"),
    ],
)
def test_bad_input_changes_no_file(model, tmp_path, capsys, table, options, message):
    table.to_csv("d.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["update", "m.npz", "d.csv", *options]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_full_disk_leaves_the_old_model_intact(model, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    LATE.to_csv("d.csv", index=False)
    monkeypatch.setattr(os, "fsync", full)
    assert main(["update", "m.npz", "d.csv"]) == 2
    assert_learnt("m.npz", model)


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize(
    ("checkpoint", "ending"), [(1000, "SIGINT"), (1000, "SIGHUP"), (0.2, "SIGKILL")]
)
def test_rows_are_answered_as_they_come_and_outlast_ctrl_c_or_a_kill(model, checkpoint, ending):
    command = [sys.executable, "-m", "jwnn", "update", "m.npz", "-", f"--checkpoint={checkpoint}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    header, *lines = LATE[:5].to_csv(index=False).splitlines(keepends=True)
    expected, seen = model.observe(LATE[:5], LATE[:5])
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        process.stdin.write("Logger 7, started today\n" + header)
        for row, line in enumerate(lines):
            process.stdin.write(line)
            assert row or process.stdout.readline().startswith("y_pred")
            answer = float(process.stdout.readline().split(",")[0])
            assert answer == pytest.approx(seen.prediction[row])
        LATE.to_csv("second.csv", index=False)
        assert main(["update", "m.npz", "second.csv"]) == 2
        deadline = time.monotonic() + 30
        while ending == "SIGKILL" and jwnn.load("m.npz").summary.rows_used < 305:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        process.send_signal(getattr(signal, ending))
        assert process.wait(30) == (-9 if ending == "SIGKILL" else 0)
        assert "Traceback" not in process.stderr.read()
    assert_learnt("m.npz", expected)
    assert main(["update", "m.npz", "second.csv"]) == 0


def test_rows_are_saved_when_the_reader_of_both_outputs_goes_away(model):
    LATE.to_csv("d.csv", index=False)
    command = [sys.executable, "-m", "jwnn", "update", "m.npz", "d.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert_learnt("m.npz", model.update(LATE, LATE))
