"""`jwnn monitor`."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

SAMPLES = Path(__file__).parents[2] / "docs/samples"


@pytest.fixture(autouse=True)
def samples(jwnn):
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)


def test_a_table_as_the_reference_gives_rows_events_and_a_picture(jwnn):
    printed = jwnn("monitor healthy.csv afternoon.csv -o out.csv --json --plot out.png")
    events = [(own["column"], own["kind"]) for own in json.loads(printed.out)["events"]]
    assert events == [("current", "spike"), ("pressure", "stuck"), ("bearing", "drift")]
    assert "From row 60: alarm in current" in printed.err
    rows = pd.read_csv("out.csv")
    assert list(rows) == ["time", "alarm", "score", "column"]
    assert rows["time"].equals(pd.read_csv("afternoon.csv")["time"])
    assert rows["alarm"].equals(1 * (rows["score"] > 1))
    assert Path("out.png").stat().st_size > 10_000


def test_a_model_as_the_reference_stays_as_it_is(jwnn):
    jwnn("fit healthy.csv --target bearing --inputs current --model linear -o m.npz")
    before = Path("m.npz").read_bytes()
    for options in ("", "--healthy healthy.csv"):
        rows = pd.read_csv(io.StringIO(jwnn(f"monitor m.npz afternoon.csv {options}").out))
        assert rows["alarm"][70:340].mean() < 0.02
        assert rows["alarm"][420:].all()
    assert Path("m.npz").read_bytes() == before


def test_each_row_of_a_pipe_is_answered_before_the_next_comes(jwnn):
    expected = jwnn("monitor healthy.csv afternoon.csv").out.splitlines()
    header, *lines = Path("afternoon.csv").read_text().splitlines(keepends=True)
    command = [sys.executable, "-m", "jwnn", "monitor", "healthy.csv", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        process.stdin.write(header + lines[0])
        answers = [process.stdout.readline(), process.stdout.readline()]
        for line in lines[1:70]:
            process.stdin.write(line)
            answers.append(process.stdout.readline())
    assert process.returncode == 0
    found, wanted = ("".join(answers), "\n".join(expected[:71]))
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(own)) for own in (found, wanted)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("healthy.csv tank.csv -o out.csv", "current"),
        ("healthy.csv afternoon.csv -o healthy.csv", "not overwritten"),
        ("healthy.csv afternoon.csv --columns pressur", "pressure"),
        ("healthy.csv afternoon.csv --time time", "only for a model of a plant"),
        ("healthy.csv afternoon.csv --false-alarms 5", "false_alarms"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(jwnn, line, message):
    assert message in jwnn(f"monitor {line}", code=2).err
    assert not Path("out.csv").exists()
