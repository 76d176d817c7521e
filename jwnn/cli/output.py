"""What commands tell the user: results on standard output, notes and progress on the other."""

import io
import json
import logging
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jwnn._support.notes import LOGGER
from jwnn._support.notes import note as note


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    shown: deque[str] = deque(maxlen=100)  # drawing a picture repeats the notes of its run

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (line := record.getMessage()) not in shown:
                shown.append(line)
                # Looked up each time, because a progress bar replaces the stream while it shows.
                print(f"note: {line}", file=sys.stderr)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    handler = Handler()
    LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar with the time left, or None away from a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def report(text: str, figures: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(_without_nan(figures), ensure_ascii=False) if as_json else text)


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _without_nan(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
