"""Watch rows for faults, from a file of any size or as they arrive.

REFERENCE is a model file, or a table of healthy rows in time order. For each row of DATA it writes
alarm (0 or 1), score (above 1 for an alarm) and the column most to blame, after the row's time if
it has one. Each new event is announced on standard error. REFERENCE never changes.

examples:
  jwnn monitor healthy.csv today.csv -o alarms.csv --plot alarms.png
  tail -n +1 -f log.csv | jwnn monitor tank.npz -
"""

import sys
from argparse import ArgumentParser, Namespace
from itertools import takewhile
from typing import Any

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output, running


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", metavar="REFERENCE", help="a model file, or a table of healthy rows")
    add("data", metavar="DATA", help="a table with the same columns, or - for standard input")
    files.add_table_output(parser)
    add(
        "--false-alarms",
        type=float,
        default=0.001,
        metavar="SHARE",
        help="of healthy rows that raise an alarm (default: 0.001)",
    )
    add("--columns", nargs="+", metavar="NAME", help="of a table, to watch (default: all sensors)")
    add("--healthy", metavar="FILE", help="rows from which to set a model's limits")
    add("--time", metavar="T", help="a plant's time column (default: its own)")
    add("--plot", metavar="FILE.png", help="draw the last rows with their alarms")
    add("--json", action="store_true", help="print the events as JSON, in place of the rows")


def run(arguments: Namespace) -> None:
    from jwnn.tables.chunks import chunks

    in_use = arguments.reference, arguments.data, arguments.healthy
    running.check_output(arguments.output, *in_use)
    files.check_picture(arguments.plot, *in_use, arguments.output)
    watching = _Watching(arguments)
    writer = running.writer(arguments.output, arguments.json)
    with running.stop_requests() as stop, running.each_note_once(), writer as write:
        for table in chunks(arguments.data, text=watching.watcher.inputs.text_labels):
            if table is not None:
                write(watching.watch(table))
            if stop.is_set():
                break
        if not watching.has_judged and not stop.is_set():
            raise InputError(f"{arguments.data} has too few whole rows to judge any.")
    watching.report()


class _Watching:
    """A watcher on its way through the rows."""

    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.has_judged = arguments, False
        if files.is_model(arguments.reference):
            reference = jwnn.load(arguments.reference)
            groups = [getattr(reference, name, None) for name in ("inputs", "targets")]
            healthy = arguments.healthy if all(groups) else None
            healthy = healthy and _joined(files.read_for(healthy, *groups))
            columns = arguments.columns
        else:
            table, healthy = files.read_table(arguments.reference), arguments.healthy
            reference = files.select(table, arguments.columns or table.frame.columns)
            columns = arguments.columns and list(reference.columns)
        self.plant = reference if hasattr(type(reference), "simulate") else None
        if arguments.time and self.plant is None:
            raise InputError("--time is only for a model of a plant or a series.")
        self.watcher = jwnn.monitor(
            reference, arguments.false_alarms, columns=columns, healthy=healthy
        )
        self.latest: list[Any] = [None, None]  # rows, and what was said of them

    def watch(self, table: Any) -> dict[str, Any]:
        """Gives the columns to write."""
        from pandas import DataFrame, concat

        from jwnn.data.stamps import is_time_name

        before = self.watcher
        frames = running.columns_for(table, before.inputs, before.targets)
        time = running.time_of(table, self.arguments.time, self.plant) if self.plant else None
        self.watcher, seen = before.observe(frames[0], frames[1], time)
        self.has_judged |= bool((seen.score >= 0).any())
        events = reversed(self.watcher.events)
        known = before.events[-1].start if before.events else -1
        for event in reversed(list(takewhile(lambda own: own.start > known, events))):
            print(f"From row {event.start}: alarm in {event.column}", file=sys.stderr)
        if self.arguments.plot:
            pairs = zip(self.latest, (frames[1], DataFrame(seen._asdict())), strict=True)
            self.latest = [concat(pair).tail(running.PICTURED_ROWS) for pair in pairs]
        stamps = table.as_written()[[name for name in table.frame.columns if is_time_name(name)]]
        return dict(stamps.items()) | seen._replace(alarm=1 * seen.alarm)._asdict()

    def report(self) -> None:
        arguments, watcher = self.arguments, self.watcher
        if arguments.plot and watcher.rows:
            jwnn.plots.save(jwnn.plots.alarms(watcher, *self.latest), arguments.plot)
        events = [event._asdict() for event in watcher.events]
        figures = {"rows": watcher.rows, "alarmed_rows": watcher.alarmed_rows, "events": events}
        if arguments.json or arguments.output:
            output.report(str(watcher), figures, arguments.json)
        else:
            output.note(f"In all:\n{watcher}")


def _joined(frames: list[Any]) -> Any:
    from pandas import concat

    return concat(frames, axis=1)
