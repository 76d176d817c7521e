"""Time stamps through the commands, and what the commands may overwrite."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jwnn as library
from experiments import plants

LINEAR = "--lags 2 --input-lags 3 --delay 0 --units 0"


def table(text):
    return pd.read_csv(io.StringIO(text))


def forecast(jwnn, path, target, steps):
    summary = jwnn(f"identify {path} --target {target} -o m.npz").out
    return summary, table(jwnn(f"forecast m.npz {path} --steps {steps} --plot f.png").out)


def test_a_file_with_its_newest_row_first_is_forecast_into_the_future(jwnn):
    days = pd.date_range("2024-01-01", periods=120)
    level = pd.Series(np.arange(120) + np.random.default_rng(0).normal(0, 0.1, 120), days)[::-1]
    level.to_csv("a.csv", header=["level"], index_label="date", date_format="%d/%m/%Y")
    _, ahead = forecast(jwnn, "a.csv", "level", 2)
    assert ahead["date"].tolist() == ["2024-04-30", "2024-05-01"]
    np.testing.assert_allclose(ahead["level_pred"], [120, 121], atol=0.3)
    np.testing.assert_allclose(library.load("m.npz").forecast(level, 2), ahead["level_pred"])


def test_working_days_have_a_season_of_five(jwnn):
    days = pd.bdate_range("2024-01-01", periods=150)
    calls = np.tile([9, 4, 3, 5, 1], 30) + np.random.default_rng(0).normal(0, 0.1, 150)
    pd.DataFrame({"Date": days, "calls": calls}).to_excel("a.xlsx", index=False)
    summary, ahead = forecast(jwnn, "a.xlsx", "calls", 6)
    assert "1 working day" in summary
    assert pd.to_datetime(ahead["Date"]).dt.weekday.tolist() == [0, 1, 2, 3, 4, 0]
    np.testing.assert_allclose(ahead["calls_pred"], [9, 4, 3, 5, 1, 9], atol=0.3)


@pytest.mark.parametrize(
    ("name", "target", "words", "stamp", "expected"),
    [
        ("newest_first", "level", "1 day", "2023-07-20", [50, 50.2, 50.4]),
        ("weekdays", "orders", "1 working day", "2023-10-09", [80, 60, 55, 50, 30]),
        ("monthly", "sales", "1 month", "2023-01-31", []),
        ("clock_change", "load", "1 h", "2023-11-05 15:00:00", []),
    ],
)
def test_the_hard_cases(jwnn, data_folder, name, target, words, stamp, expected):
    summary, ahead = forecast(jwnn, data_folder / "cases" / f"{name}.csv", target, 5)
    assert f" {words}\n" in summary
    assert ahead.iloc[0, 0] == stamp
    np.testing.assert_allclose(
        ahead.iloc[: len(expected), 1], expected, atol=1.5 if name == "weekdays" else 0.2
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("identify step_twice_stamped.csv --target temp --inputs heat", 200),
        ("fit slow_sensor.txt --target wave --model linear", 100),
        ("fit scope_side_settings.csv --target 5 --model linear", 60),
        ("fit scope_settings_below_names.csv --target B --inputs A --model linear", 60),
        ("fit scope_names_over_units.csv --target Sense --inputs Drive --model linear", 60),
        ("fit site_line.dat --target 8 --inputs 6 --model linear", 60),
        ("fit comment_preamble.csv --target wind --model linear", 6),
    ],
)
def test_the_hard_files_through_their_commands(jwnn, data_folder, line, rows):
    command, rest = line.split(maxsplit=1)
    summary = json.loads(jwnn(f"{command} {data_folder / 'cases'}/{rest} --json").out)
    assert (summary["rows_used"], summary.get("dt", 2)) == (rows, 2)


@pytest.fixture
def record(jwnn):
    u, y, _ = plants.linear(np.random.default_rng(0), 600)
    hours = pd.date_range("2024-03-01", periods=600, freq="h")
    times = {"Date": hours.strftime("%d/%m/%Y"), "Time": hours.strftime("%H.%M.%S")}
    record = pd.DataFrame(times | {"u": u, "y": y})
    record.iloc[[*range(301), *range(300, 600)]].to_csv("twice.csv", index=False)
    found = jwnn(f"identify twice.csv --target y --inputs u {LINEAR} -o m.npz")
    assert " 1 h\n" in found.out
    assert "data row 302, repeat" in found.err
    record.to_csv("rising.csv", index=False)
    return record


def test_falling_rows_give_the_same_runs_in_their_own_order(jwnn, record):
    record[::-1].to_csv("falling.csv", index=False)
    for line in "simulate m.npz {}.csv", "update m.npz {}.csv -o later.npz":
        rising, falling = (table(jwnn(line.format(name)).out) for name in ("rising", "falling"))
        pd.testing.assert_frame_equal(falling[::-1].reset_index(drop=True), rising)
    plant, time = library.load("m.npz"), pd.to_datetime(record["Date"], dayfirst=True)
    time += pd.to_timedelta(np.arange(600) % 24, "h")
    u, y = record["u"], record["y"]
    assert plant.score(u[::-1], y[::-1], time=time[::-1])["rmse"] == pytest.approx(
        plant.score(u, y)["rmse"]
    )
    with pytest.raises(library.InputError, match="earliest rows"):
        plant.simulate(u[::-1], y[::-1][:50], time=time[::-1])


def test_a_stream_goes_on_in_one_format_after_it_is_saved(jwnn, record):
    whole = table(jwnn("update m.npz rising.csv -o whole.npz").out)
    parts = []
    for rows in np.split(np.arange(600), [24, 25, 48, 72]):
        record.iloc[rows].to_csv("part.csv", index=False)
        parts.append(table(jwnn("update m.npz part.csv").out))
    np.testing.assert_allclose(pd.concat(parts), whole, atol=1e-6)
    assert np.isfinite(whole["y_pred"][20:]).all()


def test_a_time_column_that_cannot_be_used_is_named(jwnn, record):
    record.drop(columns="Time").to_csv("days.csv", index=False)
    line = f"identify days.csv --target y --inputs u {LINEAR} --json"
    found = jwnn(line)
    assert json.loads(found.out)["dt"] is None
    assert "'Date' is not taken for the time" in found.err
    assert "one row for each time" in jwnn(f"{line} --time Date", 2).err


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_only_a_result_that_nobody_has_changed_is_replaced(jwnn, record, tmp_path, name):
    line, path = f"simulate m.npz rising.csv -o {name}", tmp_path / name
    jwnn(line)
    jwnn(f"{line} --level 0.5")
    edited = library.tables.read(path).frame
    edited.iloc[0, 1] = 7
    for users in edited, pd.DataFrame({"tolerance_lower": [1], "tolerance_upper": [2]}):
        library.tables.write(users, path)
        before = path.read_bytes()
        assert "not overwritten" in jwnn(line, 2).err
        assert path.read_bytes() == before


def test_standard_output_by_name_is_appended_to(record, tmp_path):
    (path := tmp_path / "all.csv").write_text("mine\n")
    line = "simulate m.npz rising.csv -o /dev/stdout"
    code = f"import jwnn.cli; jwnn.cli.main({line.split()}); jwnn.tables.write("
    code += "jwnn.tables.read('rising.csv').frame[:1], '/dev/stdout')"
    with path.open("a") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, check=True)
    lines = path.read_text().splitlines()
    assert (lines[0], lines[1], len(lines)) == ("mine", "Date,y_pred,y_lower,y_upper", 604)


def test_a_model_is_not_appended_to_a_users_table(jwnn, tmp_path):
    (path := tmp_path / "all.csv").write_text("mine\n")
    with path.open("a") as file:
        assert "not a model file" in jwnn(f"fit a.csv --target y -o /dev/fd/{file.fileno()}", 2).err
