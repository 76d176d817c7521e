import io
import json

import numpy as np
import pandas as pd
import pytest

from experiments import plants

LINEAR = "--lags 2 --input-lags 3 --delay 0 --units 0"


def table(seed=0):
    u, y, truth = plants.linear(np.random.default_rng(seed), 600)
    stamps = pd.date_range("2024-03-01", periods=600, freq="h").strftime("%d/%m/%Y %H:%M")
    return pd.DataFrame({"Date": stamps, "u": u, "y": y}), truth


def test_identify_simulate_and_forecast_a_plant(jwnn, tmp_path):
    table()[0].drop(range(300, 310)).to_csv("train.csv", index=False)
    line = f"identify train.csv --target y --inputs u {LINEAR} -o m.npz --plot m.png --json"
    found = jwnn(line)
    summary = json.loads(found.out)
    assert (summary["dt"], summary["rows_used"], summary["inputs"]) == (3600, 590, ["u"])
    assert found.err.count("Time jumps") == 1
    assert (tmp_path / "m.png").stat().st_size > 10_000

    test, truth = table(seed=1)
    test.to_csv("whole.csv", index=False)
    test.assign(y=test["y"].where(test.index < 50)).to_csv("start.csv", index=False)
    text = jwnn("simulate m.npz whole.csv").out
    assert text == jwnn("simulate m.npz start.csv").out
    simulated = pd.read_csv(io.StringIO(text))
    assert list(simulated) == ["Date", "y_pred", "y_lower", "y_upper"]
    assert simulated["Date"].equals(test["Date"])
    assert np.abs(simulated["y_pred"] - truth)[70:].max() < 0.05

    ahead = pd.read_csv(io.StringIO(jwnn("forecast m.npz start.csv --steps 30").out))
    assert np.abs(ahead["y_pred"] - truth[50:80]).max() < 0.15
    assert "future inputs" in jwnn("forecast m.npz whole.csv --steps 3", 2).err
    assert "simulate" in jwnn("predict m.npz whole.csv", 2).err
    scored = json.loads(jwnn("score m.npz whole.csv --json").out)
    error = (simulated["y_pred"] - test["y"])[scored["rows_skipped"] :]
    assert scored["rmse"] == pytest.approx([np.sqrt(np.mean(error**2))], rel=0.01)
    assert "nothing to score" in jwnn("score m.npz start.csv --warmup 50", 2).err
    jwnn("show m.npz --plot responses.png")
    assert (tmp_path / "responses.png").stat().st_size > 10_000


def test_a_series_is_cleaned_and_forecast(jwnn, tmp_path):
    rng = np.random.default_rng(0)
    truth = np.sin(np.arange(300) / 3) + 0.01 * rng.standard_normal(300)
    dirty = plants.spiked(rng, truth)
    lines = ["" if np.isnan(value) else str(value) for value in dirty]  # a gap is a blank line
    (tmp_path / "s.csv").write_text("\n".join(["y", *lines]))
    jwnn("clean s.csv --target y --units 0 -o c.csv --plot c.png")
    np.testing.assert_allclose(pd.read_csv("c.csv")["y_clean"], truth, atol=0.06)
    jwnn("identify s.csv --target y --units 0 -o m.npz")
    ahead = pd.read_csv(io.StringIO(jwnn("forecast m.npz s.csv --steps 9 --plot f.png").out))
    np.testing.assert_allclose(ahead["y_pred"], np.sin(np.arange(300, 309) / 3), atol=0.15)
    assert "use forecast" in jwnn("simulate m.npz s.csv", 2).err
