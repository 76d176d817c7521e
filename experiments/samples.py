"""Write the generated tables in docs/samples, which the manual's examples read."""

import numpy as np
import pandas as pd

from experiments import report
from experiments.faults import lasting

FOLDER = report.DOCS / "samples"


def pump(rows: int, start: str, seed: int) -> pd.DataFrame:
    """A pump's flow, with a resonance at 1,800 rpm. One reading in twenty is a spike."""
    rng = np.random.default_rng(seed)
    speed, temperature = rng.uniform(600, 3000, rows), rng.uniform(10, 70, rows)
    valve = rng.choice(["open", "half"], rows)
    flow = np.sqrt(speed - 400) - 9 * np.exp(-(((speed - 1800) / 200) ** 2))
    flow *= np.where(valve == "open", 1, 0.65) * (1 + 0.25 * np.tanh((temperature - 30) / 20))
    flow += rng.normal(0, 0.6, rows) + (rng.random(rows) < 0.05) * rng.uniform(10, 40, rows)
    time = pd.date_range(start, periods=rows, freq="10min").strftime("%Y-%m-%d %H:%M")
    columns = {"speed": speed.round(), "valve": valve, "temperature": temperature.round(1)}
    return pd.DataFrame({"time": time, **columns, "flow": flow.round(2)}).astype({"speed": int})


def faults(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    vibration, temperature = rng.uniform(0, 8, rows), rng.uniform(10, 70, rows)
    wear = vibration + ((temperature - 35) / 20) ** 2 + rng.normal(0, 0.4, rows)
    fault = np.where(wear > 6.5, "bearing", np.where(temperature > 58, "seal", "none"))
    columns = {"vibration": vibration.round(2), "temperature": temperature.round(1)}
    return pd.DataFrame(columns | {"fault": fault})


def tank(rows: int, seed: int, spikes: float) -> pd.DataFrame:
    """A tank that a pump fills and that drains by Torricelli's law, read every 2 s."""
    rng = np.random.default_rng(seed)
    voltage = np.repeat(rng.uniform(1, 9, rows), rng.integers(5, 30, rows))[:rows].round(2)
    level = np.full(rows, 20.0)
    for now in range(1, rows):
        level[now] = level[now - 1] + 0.8 * voltage[now - 1] - 0.9 * np.sqrt(level[now - 1])
    level += rng.normal(0, 0.15, rows) + (rng.random(rows) < spikes) * rng.uniform(8, 20, rows)
    return pd.DataFrame({"time": 2 * np.arange(rows), "voltage": voltage, "level": level.round(2)})


def compressor(seed: int) -> dict[str, pd.DataFrame]:
    """A healthy morning, and an afternoon with a spike, a stuck gauge and a bearing that heats."""
    rng, rows = np.random.default_rng(seed), np.arange(-600, 600)
    load = 60 + 12 * lasting(rng, rows.shape, 0.95)
    sensors = {"current": 0.4 * load, "pressure": 0.9 * load**0.5, "bearing": 30 + 0.3 * load}
    table = pd.DataFrame(sensors) + rng.normal(0, [0.3, 0.04, 0.3], (len(rows), 3))
    table["flow"] = 2 * load + rng.normal(0, 1.5, len(rows))
    table.loc[rows == 60, "current"] += 5
    table.loc[(rows >= 150) & (rows < 250), "pressure"] = table["pressure"][600 + 150]
    table["bearing"] += np.maximum(rows - 350, 0) / 50
    table = table.round(3)
    table.insert(0, "time", pd.date_range("2025-03-03 07:00", periods=len(rows), freq="30s"))
    return {"healthy": table[rows < 0], "afternoon": table[rows >= 0]}


def as_logged(table: pd.DataFrame) -> str:
    """With a title, a row of units, semicolons and decimal commas."""
    header, rows = table.to_csv(sep=";", decimal=",", index=False).split("\n", 1)
    return f"Test rig 4, generated data\n{header}\n;rpm;;°C;l/min\n{rows}"


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "pump.csv").write_text(as_logged(pump(300, "2025-03-03", 0)), "utf-8")
    tables = {
        "today": pump(60, "2025-03-06", 1).drop(columns="flow"),
        "next_week": pump(60, "2025-03-10", 2),
        "faults": faults(300, 3),
        "tank": tank(600, 4, spikes=0.02),
        "tank_test": tank(300, 5, spikes=0),
        **compressor(6),
    }
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
