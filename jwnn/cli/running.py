"""What the commands share that answer rows as they come, for as long as they come."""

import logging
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn._support.notes import LOGGER
from jwnn.cli import files, output, records

PICTURED_ROWS = 5000
_MOST_NOTES = 100


def check_output(path: str | None, *sources: str | None) -> None:
    files.check_table_output(path, *sources)
    if (path or "").lower().endswith((".xlsx", ".parquet", ".gz")):
        raise InputError("Rows are written as they come, and so as plain text. Use .csv.")


def columns_for(table: Any, *groups: Any) -> list[Any]:
    """A few rows do not show whether a word is a stray one, but the model's `groups` know."""
    from pandas import to_numeric

    def as_numbers(frame: Any, group: Any) -> Any:
        wordy = frame.select_dtypes(exclude="number").columns.difference(group.text_labels)
        for name in wordy:
            output.note(f"Column {name!r} has cells that are not numbers, read as missing.")
        return frame.assign(**{name: to_numeric(frame[name], errors="coerce") for name in wordy})

    output.note(*table.notes)
    return list(map(as_numbers, files.columns_for(table, *groups), groups, strict=True))


def time_of(table: Any, name: str | None, plant: Any) -> Any:
    """No column is guessed at, since a few rows do not show which one is the time."""
    name = name or (plant.time_label if plant.time_label in table.frame.columns else None)
    return records.time_of(table, name, []) if name else None


@contextmanager
def writer(path: str | None, quiet: bool = False) -> Iterator[Callable[[dict[str, Any]], None]]:
    """It writes columns to `path`, or else to standard output unless it is `quiet`."""
    from pandas import DataFrame

    from jwnn.tables.writing import csv_text

    with ExitStack() as stack:
        file = stack.enter_context(replacing(path)) if path else None
        started = False

        def write(columns: dict[str, Any]) -> None:
            nonlocal started
            if file:
                file.write(csv_text(DataFrame(columns), header=not started).encode())
            elif not quiet:
                sys.stdout.write(csv_text(DataFrame(columns), header=not started))
                sys.stdout.flush()
            started = True

        yield write
    files.sign(path)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C, a polite kill and a hang-up only set a flag, so that no row is half done."""
    stop, kinds = threading.Event(), [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        kinds.append(signal.SIGHUP)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for kind in kinds:
                stack.callback(signal.signal, kind, signal.signal(kind, lambda *_: stop.set()))
        yield stop


@contextmanager
def each_note_once() -> Iterator[None]:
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
