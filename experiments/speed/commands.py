"""What the cache of compiled programs saves the command, and how soon `jwnn predict` answers."""

import tempfile
from pathlib import Path

import jax

from experiments import report
from experiments.speed import problems
from experiments.speed.measuring import apart, duration, launch, size
from jwnn.cli import main

FILES = {"first": 1000, "second": 1150}  # their rows
INPUTS, REPEATS = 8, 5


def compiling_seconds(*arguments: str) -> tuple[float, float]:
    """The time during which any thread of a command is in XLA, and in XLA or JAX's tracing."""
    spans: list[tuple[float, float, str]] = []
    jax.monitoring.register_event_time_span_listener(
        lambda event, start, end, **_: spans.append((start, end, event))
    )
    assert main(arguments) == 0

    def covered(kind: str) -> float:
        total = reached = 0.0
        for start, end, _ in sorted(span for span in spans if kind in span[2]):
            total, reached = total + max(0, end - max(start, reached)), max(reached, end)
        return total

    return covered("backend_compile"), covered("/compile/")


def run(write: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, lines = Path(name), []
        model = str(folder / "model.npz")
        for which, rows in FILES.items():
            data = problems.table(rows, INPUTS).as_file(folder / f"{which}.csv")
            fit = "fit", data, "--target", "y", "-o", model
            spent, launched = apart(compiling_seconds, *fit, cache=folder)
            seconds = map(duration, (launched.seconds, *spent))
            lines.append([f"the {which}, of {rows:,} rows", *seconds, size(launched.memory)])
        header = ["file", "`jwnn fit`", "compiling or loading", "with tracing", "memory"]
        report.publish("speed.md", "second-fit", report.table(header, lines), write)

        data = problems.table(20, INPUTS).as_file(folder / "few.csv")
        both = ("-m", "jwnn", "predict", model, data), ("-c", "import jax, pandas")
        turns = [[launch(*one, cache=folder).seconds for one in both] for _ in range(REPEATS)]
    first, (later, imports) = turns[0][0], map(min, zip(*turns, strict=True))
    cells = [f"{duration(own)} ({own / imports:.2f}×)" for own in (first, later)]
    header = ["`import jax, pandas`", "a model's first `jwnn predict`", "later ones"]
    text = report.table(header, [[duration(imports), *cells]])
    report.publish("speed.md", "predict-command", text, write)
