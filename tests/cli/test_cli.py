import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.cli import COMMANDS, main, output


@pytest.fixture
def jwnn_(capsys, tmp_path, monkeypatch, wave):
    """Run the command in a folder with `pump.csv`, and give (code, output, notes)."""
    monkeypatch.chdir(tmp_path)
    flow = wave.y + 20 * (np.arange(300) % 20 == 7)
    frame = pd.DataFrame({"speed": wave.X[:, 0], "head $a$": wave.X[:, 1], "flow": flow})
    frame.insert(0, "tag", [f"=A{row:03}" for row in range(300)])
    frame.to_csv("pump.csv", index=False)

    def command(line):
        return main(line.split()), *capsys.readouterr()

    return command


def test_fit_show_predict_and_score(jwnn_, wave):
    code, out, notes = jwnn_("fit pump.csv --target FLOW -o m.npz --json --plot fit.png")
    summary = json.loads(out)
    assert code == 0
    assert (summary["inputs"], summary["target"]) == (["speed", "head $a$"], ["flow"])
    assert (summary["rows_used"], summary["rows_skipped"], summary["outliers"]) == (300, 0, [15])
    assert "'tag' is left out" in notes
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(jwnn_("show m.npz --json")[1]) == summary

    Path("new.csv").write_text("head $a$;speed\n0,5;0,1\n;0,2\n0;50\n")
    _, out, notes = jwnn_("predict m.npz new.csv --level 0.9")
    table = pd.read_csv(io.StringIO(out))
    assert list(table) == ["flow_pred", "flow_lower", "flow_upper"]
    assert table.flow_pred[0] == pytest.approx(np.sin(0.3) + 0.25, abs=0.05)
    assert (np.diff(table.flow_upper - table.flow_lower) > 0.5).all()
    assert "far outside" in notes
    assert "lack an input" in notes
    score = json.loads(jwnn_("score m.npz pump.csv --json")[1])
    assert score["robust_rmse"][0] < 0.15 < 4 < score["rmse"][0]


@pytest.mark.long
def test_a_messy_file_gives_the_same_model_and_its_codes_are_reported(jwnn_):
    clean = pd.read_csv("pump.csv").drop(columns="tag").round(6)
    pd.concat([clean, clean[:15].assign(speed=np.nan)]).to_csv("clean.csv", index=False)
    messy = pd.concat([clean, clean[:15].assign(speed=-9999)]).to_csv(index=False, sep=";")
    messy = "Logger 7\n" + messy.replace(".", ",").replace("\n", "\nrpm;°;m/s\n", 1)
    Path("messy.csv").write_bytes(messy.encode("latin-1"))
    jwnn_("fit clean.csv --target flow --units 4 -o clean.npz")
    notes = jwnn_("fit messy.csv --target flow --units 4 -o messy.npz")[2]
    assert all(part in notes for part in ("line 1,", "line 3,", "'speed' is -9999 in 15 rows"))
    first, second = (jwnn.load(name).predict(clean) for name in ("clean.npz", "messy.npz"))
    np.testing.assert_allclose(first, second, atol=1e-6)
    line = "fit messy.csv --target flow --model linear --missing"
    assert "-9999 in 15 rows" not in jwnn_(f"{line} none")[2]
    assert "-9999 in 15 rows" in jwnn_(f"{line} -9999 7")[2]


def test_sweep_ranks_and_saves_the_best(jwnn_):
    line = "sweep pump.csv --target flow --loss squared welsch --c 2 4 --seeds 2 -o m.npz"
    code, out, _ = jwnn_(f"{line} --plot sweep.svg")
    assert code == 0
    assert [row.split()[1] for row in out.splitlines()[:9]] == [
        "loss",
        *["welsch"] * 4,
        *["squared"] * 4,
    ]
    assert jwnn.load("m.npz").trainer.loss.name == "welsch"
    assert len(json.loads(jwnn_(f"{line} --json")[1])["runs"]) == 8


def test_clean_keeps_every_column_and_replaces_only_outliers(jwnn_, wave):
    assert jwnn_("clean pump.csv --target flow -o clean.csv")[0] == 0
    before, after = pd.read_csv("pump.csv", dtype=str), pd.read_csv("clean.csv", dtype=str)
    assert list(after) == [*before, "flow_outlier_probability", "flow_outlier", "flow_clean"]
    assert after.iloc[:, 1:4].equals(before.iloc[:, 1:])
    assert after.tag[0] == "'=A000"
    assert np.flatnonzero(after.flow_outlier == "1").tolist() == list(range(7, 300, 20))
    np.testing.assert_allclose(after.flow_clean.astype(float), wave.y, atol=0.3)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("0.3", "random"), ("last", "last rows"), ("tag", "groups"), ("pump.csv", "given")],
)
def test_validation_forms(jwnn_, choice, expected):
    line = f"fit pump.csv --target flow --trainer recursive --c 3 --validation {choice} --json"
    assert expected in json.loads(jwnn_(line)[1])["validation"]


@pytest.mark.long
def test_demo_shows_that_the_robust_fit_wins(jwnn_):
    errors = json.loads(jwnn_("demo --json")[1])["rmse"]
    assert errors["robust fit"] < 0.8 * errors["least-squares fit"]
    assert Path("jwnn-demo.png").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit gone.csv --target flow", "gone.csv"),
        ("fit pump.csv --target flw", "Did you mean 'flow'"),
        ("fit empty.csv --target y", "3 of the 6 rows are usable"),
        ("fit pump.csv --target flow --loss welsh", "Unknown loss 'welsh'"),
        ("fit pump.csv --target flow --inputs speed flow", "both an input and a target"),
        ("fit pump.csv --target flow -o pump.csv", "not overwritten"),
        ("fit pump.csv --target flow -o empty.csv", "not overwritten"),
        ("fit pump.csv --target flow -o no/m.npz", "folder"),
        ("fit pump.csv --target flow --plot empty.csv", ".png"),
        ("fit pump.csv", "--target"),
        ("fit pump.csv --traget flow", "Did you mean '--target'"),
        ("fit pump.csv --target flow --c 2", "name the loss"),
        ("perdict m.npz pump.csv", "Did you mean 'predict'"),
        ("clean pump.csv --target flow -o empty.csv", "not overwritten"),
        ("predict m.npz empty.csv -o pump.csv", "not overwritten"),
        ("export pump.csv -o m.json", "not a jwnn model"),
        ("clean pump.csv --target flow -o pump.csv", "not overwritten"),
        ("clean pump.csv --target flow --json", "needs -o"),
        ("clean pump.csv --target flow --validation empty.csv -o empty.csv", "not overwritten"),
        ("fit pump.csv --target flow -o a.png --plot a.png", "not overwritten"),
        ("sweep pump.csv --target flow --inputs speed --seeds 0", "no values"),
        ("predict pump.csv pump.csv", "not a jwnn model"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(jwnn_, line, message):
    Path("empty.csv").write_text("x,y\n" + "1,\n,2\n" * 3)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, errors = jwnn_(line)
    assert (code, out, len(errors.splitlines())) == (2, "", 1)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"  jwnn {command} " in capsys.readouterr().out


@pytest.mark.long
def test_sweep_on_the_power_plant_table(jwnn_, data_folder):
    data = data_folder / "regression/power.csv"
    jwnn_(f"sweep {data} --target y --loss welsch huber cauchy --c 1 2 4 --seeds 2 -o m.npz")
    predicted = pd.read_csv(io.StringIO(jwnn_(f"predict m.npz {data}")[1])).y_pred
    assert jwnn.metrics.rmse(pd.read_csv(data).y, predicted) <= 4.3


def test_cleaning_again_does_not_learn_from_the_first_result(jwnn_):
    jwnn_("clean pump.csv --target flow --trainer recursive -o once.csv")
    for target in ("flow", "flow_clean"):
        line = f"clean once.csv --target {target} --trainer recursive -o twice.csv --json"
        assert json.loads(jwnn_(line)[1])["inputs"] == ["speed", "head $a$"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_earlier_result_is_replaced(jwnn_, name):
    jwnn_("fit pump.csv --target flow --trainer recursive -o m.npz")
    predict, clean = "predict m.npz pump.csv", "clean pump.csv --target flow --trainer recursive"
    assert [jwnn_(f"{line} -o {name}")[0] for line in (predict, clean, predict)] == [0, 0, 0]
    assert list(jwnn.tables.read(name).frame) == ["flow_pred", "flow_lower", "flow_upper"]


@pytest.mark.parametrize(
    ("name", "start", "is_input"),
    [
        ("Date", 45352, False),
        ("logTimestamp", 1.7e9, False),
        ("rpm", 45352, True),
        ("time", 0, True),
    ],
)
def test_dates_saved_as_numbers_are_inputs_only_on_request(jwnn_, name, start, is_input):
    table = pd.read_csv("pump.csv")[["speed", "flow"]]
    table.assign(**{name: start + np.arange(300) / 24}).to_csv("dated.csv", index=False)
    line = "fit dated.csv --target flow --trainer recursive --json"
    _, out, notes = jwnn_(line)
    assert (name in json.loads(out)["inputs"], "dates saved" not in notes) == (is_input, is_input)
    assert name in json.loads(jwnn_(f"{line} --inputs speed {name}")[1])["inputs"]


def test_progress_shows_the_time_left_on_a_terminal_only(capsys, monkeypatch):
    with output.progress("Fitting") as progress:
        assert progress is None
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with output.progress("Fitting") as progress:
        progress(1, 4)
        progress(2, 4)
    assert re.search(r"Fitting.*50%.*\d:\d\d", capsys.readouterr().err)


def test_a_model_fitted_on_arrays_reads_columns_by_position(jwnn_, wave):
    fitted = jwnn.fit(wave.X, wave.y, trainer="recursive")
    jwnn.save(fitted, "m.npz")
    np.savetxt("plain.txt", np.column_stack([wave.X, wave.y]))
    score = json.loads(jwnn_("score m.npz plain.txt --json")[1])
    assert score["rmse"] == pytest.approx(fitted.score(wave.X, wave.y)["rmse"])
    assert "model file" in jwnn_("clean pump.csv --target flow -o m.npz")[2]


WILD = {
    "AirQualityUCI.csv": (9357, "C6H6(GT)", ["PT08.S2(NMHC)", "T", "RH"]),
    "Excel_output.csv": (13, "y", ["x"]),
    "HOBO_RH_logger.csv": (
        958,
        "Temp, °C (LGR S/N: 10914497, SEN S/N: 10914497)",
        ["RH, % (LGR S/N: 10914497, SEN S/N: 10914497)"],
    ),
    "Temperaturen.txt": (2407, "Kanal 7", ["Zeit", "Kanal 1"]),
    "campbell_scientific_demo_data1.csv": (188, "Spd80mN", ["Spd60mN", "Spd40mN"]),
    "skab_valve1_0.csv": (1147, "Thermocouple", ["Temperature", "Current"]),
    "slug_PO-05_20160729_1600.csv": (4090, "LEVEL", ["TEMPERATURE"]),
}


@pytest.mark.long
@pytest.mark.parametrize("name", WILD)
def test_files_from_real_loggers_fit_with_and_without_named_inputs(name, data_folder, capsys):
    rows, target, inputs = WILD[name]
    line = ["fit", str(data_folder / "wild" / name), "--json", "--target", target]
    assert main([*line, "--inputs", *inputs]) == 0
    assert json.loads(capsys.readouterr().out)["rows_used"] == rows
    assert main(line) == 0
    assert set(inputs) <= set(json.loads(capsys.readouterr().out)["inputs"])
