"""Let a model learn more rows, from a file of any size or as they arrive.

For each row it writes what the model said before learning that row: Y_pred, Y_lower, Y_upper and
outlier_probability. The model is saved at the end, now and then on the way, and on Ctrl-C.

examples:
  jwnn update pump.npz next_week.csv > seen.csv
  tail -n +1 -f log.csv | jwnn update pump.npz -
"""

import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output, running


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file")
    add("data", metavar="DATA", help="a table with the model's columns, or - for standard input")
    add("-o", "--output", metavar="MODEL", help="where to save it (default: in place of MODEL)")
    add(
        "--table",
        type=files.table_path,
        metavar="OUT.csv",
        help="where to write the rows (default: standard output)",
    )
    add("--weights", metavar="W", help="a column of weights; 2 counts a row twice")
    add(
        "--time",
        metavar="T",
        help="a plant's time column (default: the one it was identified with)",
    )
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    add(
        "--checkpoint",
        type=float,
        default=60,
        metavar="SECONDS",
        help="between saves (default: 60)",
    )
    add("--seed", type=int, help="has no effect: an update draws no random numbers")
    add("--plot", metavar="FILE.png", help="draw the updated model with the last rows")
    add("--json", action="store_true", help="print a summary as JSON, in place of the rows")


def run(arguments: Namespace) -> None:
    _check(arguments)
    with files.locked(arguments.output or arguments.model):
        learning = _Learning(jwnn.load(arguments.model), arguments)
        writer = running.writer(arguments.table, arguments.json)
        with running.stop_requests() as stop, running.each_note_once(), writer as write:
            _learn_rows(learning, stop, write)
    learning.report()


def _learn_rows(learning: _Learning, stop: threading.Event, write: Callable[..., None]) -> None:
    """It saves before it says why it stops, since nobody may be listening any more."""
    from jwnn.tables.chunks import chunks, is_pipe

    data = learning.arguments.data
    try:
        for table in chunks(data, text=learning.text_labels):
            if table is not None:
                write(learning.learn(table))
            if stop.is_set():
                break
            learning.save_if_due()
    except OSError as error:
        if not isinstance(error, BrokenPipeError) and not stop.is_set():
            raise
        learning.save()
        output.note(f"Stopped after {learning.rows} rows, since the output was closed.")
        raise BrokenPipeError from error
    except InputError as error:
        if is_pipe(data) and learning.used:  # these rows cannot be read again
            learning.save()
        if not learning.saved:
            raise
        raise InputError(f"{error} The first {learning.saved} rows are saved.") from error
    if not learning.used and not stop.is_set():
        raise InputError(f"No row of {data} has a value in every column of the model.")
    learning.save()
    if stop.is_set():
        output.note(f"Stopped after {learning.rows} rows.")


class _Learning:
    """A model on its way through the rows, and what has been saved of it."""

    def __init__(self, fitted: Any, arguments: Namespace) -> None:
        if not hasattr(fitted, "observe"):
            raise InputError(f"{arguments.model} holds a {fitted.name}, which cannot be updated.")
        self.fitted, self.arguments = fitted, arguments
        self.is_plant = hasattr(fitted, "simulate")
        if arguments.weights if self.is_plant else arguments.time:
            option = "--weights is not for" if self.is_plant else "--time is only for"
            raise InputError(f"{option} a model of a plant or a series.")
        self.groups = fitted.inputs, fitted.targets
        self.text_labels = [name for group in self.groups for name in group.text_labels]
        self.rows = self.used = self.saved = 0
        self.stuck_before = _stuck_rows(fitted.summary)
        self.saved_at = time.monotonic()
        self.latest: list[Any] = []

    def learn(self, table: Any) -> dict[str, Any]:
        """Gives the columns to write."""
        import numpy as np
        from pandas import concat

        frames = running.columns_for(table, *self.groups)
        name, more = self.arguments.weights, {}
        if self.is_plant:
            more["time"] = running.time_of(table, self.arguments.time, self.fitted)
        elif name:
            more["weights"] = files.select(table, [name]).to_numpy()
        self.fitted, seen = self.fitted.observe(*frames, level=self.arguments.level, **more)
        given = zip(self.groups, frames, strict=True)
        encoded = (group.without_codes().encode(frame) for group, frame in given if group.used)
        self.used += int(np.isfinite(np.hstack(list(encoded))).all(1).sum())
        self.rows += len(table.frame)
        if self.arguments.plot:
            pairs = zip(self.latest or [None, None], frames, strict=True)
            self.latest = [concat(pair).tail(running.PICTURED_ROWS) for pair in pairs]
        return seen.columns(self.fitted)

    def save_if_due(self) -> None:
        due = time.monotonic() - self.saved_at >= self.arguments.checkpoint
        if due and self.used and self.rows > self.saved:
            self.save()

    def save(self) -> None:
        jwnn.save(self.fitted, self.arguments.output or self.arguments.model)
        self.saved, self.saved_at = self.rows, time.monotonic()

    def report(self) -> None:
        arguments, summary = self.arguments, self.fitted.summary
        if arguments.plot and self.used:
            draw = jwnn.plots.simulation if self.is_plant else jwnn.plots.overview
            jwnn.plots.save(draw(self.fitted, *self.latest), arguments.plot)
        learnt = max(self.used - _stuck_rows(summary) + self.stuck_before, 0)
        counts = {"rows_used": learnt, "rows_skipped": self.rows - learnt}
        figures = summary.as_dict() | counts | {"rows_used_in_all": summary.rows_used}
        text = f"Learnt {learnt} rows and skipped {self.rows - learnt}. Now:\n{summary}"
        if arguments.json or arguments.table:
            output.report(text, figures, arguments.json)
        else:
            output.note(text)


def _stuck_rows(summary: Any) -> int:
    """As many as every target has been stuck for."""
    return min(getattr(summary, "stuck_rows", ()), default=0)


def _check(arguments: Namespace) -> None:
    files.check_model_output(arguments.output, arguments.data)
    in_use = arguments.data, arguments.model, arguments.output
    running.check_output(arguments.table, *in_use)
    files.check_picture(arguments.plot, *in_use, arguments.table)
    if not arguments.checkpoint >= 0:
        raise InputError(f"--checkpoint must be 0 or more, but it is {arguments.checkpoint}.")
