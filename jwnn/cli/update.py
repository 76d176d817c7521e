"""Let a model learn more rows, from a file of any size or as they arrive.

For each row it writes what the model said before learning that row: Y_pred, Y_lower, Y_upper and
outlier_probability. The model is saved at the end, now and then on the way, and on Ctrl-C.

examples:
  jwnn update pump.npz next_week.csv > seen.csv
  tail -n +1 -f log.csv | jwnn update pump.npz -
"""

import logging
import re
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jwnn
from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn._support.notes import LOGGER
from jwnn.cli import files, output, records

_PICTURED_ROWS = 5000
_MOST_NOTES = 100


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
        with _stop_requests() as stop, _each_note_once(), _writer(arguments) as write:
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
        self.saved_at = time.monotonic()
        self.latest: list[Any] = []

    def learn(self, table: Any) -> dict[str, Any]:
        """Gives the columns to write."""
        import numpy as np
        from pandas import concat

        for line in table.notes:
            output.note(line)
        frames = [self._as_numbers(frame) for frame in files.columns_for(table, *self.groups)]
        name, more = self.arguments.weights, {}
        if self.is_plant:
            more["time"] = self._time_of(table)
        elif name:
            more["weights"] = files.select(table, [name]).to_numpy()
        self.fitted, seen = self.fitted.observe(*frames, level=self.arguments.level, **more)
        given = zip(self.groups, frames, strict=True)
        encoded = (group.without_codes().encode(frame) for group, frame in given if group.used)
        self.used += int(np.isfinite(np.hstack(list(encoded))).all(1).sum())
        self.rows += len(table.frame)
        if self.arguments.plot:
            pairs = zip(self.latest or [None, None], frames, strict=True)
            self.latest = [concat(pair).tail(_PICTURED_ROWS) for pair in pairs]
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
        counts = {"rows_used": self.used, "rows_skipped": self.rows - self.used}
        figures = summary.as_dict() | counts | {"rows_used_in_all": summary.rows_used}
        text = f"Learnt {self.used} rows and skipped {self.rows - self.used}. Now:\n{summary}"
        if arguments.json or arguments.table:
            output.report(text, figures, arguments.json)
        else:
            output.note(text)

    def _time_of(self, table: Any) -> Any:
        """No column is guessed at, since a few rows do not show which one is the time."""
        known = self.fitted.time_label
        name = self.arguments.time or (known if known in table.frame.columns else None)
        return records.time_of(table, name, []) if name else None

    def _as_numbers(self, frame: Any) -> Any:
        """A few rows do not show whether a word is a stray one, but the model knows."""
        from pandas import to_numeric

        wordy = frame.select_dtypes(exclude="number").columns.difference(self.text_labels)
        for name in wordy:
            output.note(f"Column {name!r} has cells that are not numbers, read as missing.")
        return frame.assign(**{name: to_numeric(frame[name], errors="coerce") for name in wordy})


def _check(arguments: Namespace) -> None:
    files.check_model_output(arguments.output, arguments.data)
    in_use = arguments.data, arguments.model, arguments.output
    files.check_table_output(arguments.table, *in_use)
    files.check_picture(arguments.plot, *in_use, arguments.table)
    if not arguments.checkpoint >= 0:
        raise InputError(f"--checkpoint must be 0 or more, but it is {arguments.checkpoint}.")
    if (arguments.table or "").lower().endswith((".xlsx", ".parquet", ".gz")):
        raise InputError("Rows are written as they come, and so as plain text. Use .csv.")


@contextmanager
def _writer(arguments: Namespace) -> Iterator[Callable[[dict[str, Any]], None]]:
    from pandas import DataFrame

    from jwnn.tables.writing import csv_text

    with ExitStack() as stack:
        file = stack.enter_context(replacing(arguments.table)) if arguments.table else None
        started = False

        def write(columns: dict[str, Any]) -> None:
            nonlocal started
            if file:
                file.write(csv_text(DataFrame(columns), header=not started).encode())
            elif not arguments.json:
                sys.stdout.write(csv_text(DataFrame(columns), header=not started))
                sys.stdout.flush()
            started = True

        yield write
    files.sign(arguments.table)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C, a polite kill and a hang-up only set a flag, so that no row is half learnt."""
    stop, kinds = threading.Event(), [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        kinds.append(signal.SIGHUP)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for kind in kinds:
                stack.callback(signal.signal, kind, signal.signal(kind, lambda *_: stop.set()))
        yield stop


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Each chunk would repeat the notes of the last, but for their numbers."""
    given: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        kind = re.sub(r"(?<![\w'])\d+|(?<=first is )'.*'", "", record.getMessage())
        new = kind not in given
        if len(given) < _MOST_NOTES:
            given.add(kind)
        return new

    LOGGER.addFilter(is_new)
    try:
        yield
    finally:
        LOGGER.removeFilter(is_new)
