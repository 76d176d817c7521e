"""Reading a table piece by piece: a file too large for memory, or rows that arrive on a pipe."""

import codecs
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jwnn._support.errors import InputError
from jwnn.tables.decoding import GZIP, as_utf8
from jwnn.tables.formats import is_typed
from jwnn.tables.reading import Table, from_layout, read
from jwnn.tables.text import SAMPLE_BYTES, Layout, check_length, locate

WHOLE_BYTES = 2**25  # a file up to this size is read at once
CHUNK_BYTES = 2**21
_PIECE_BYTES = 2**16
_PAUSE = 0.1  # seconds


def is_pipe(path: str) -> bool:
    """Whether rows from `path` can be read only once. "-" is standard input."""
    return path == "-" or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def chunks(path: str, *, text: Iterable[str] = ()) -> Iterator[Table | None]:
    """The rows of `path` in order, each as soon as it is whole; None whenever a pipe pauses.

    Columns named in `text` stay text. In a pipe or a large file, a line that cannot be read
    becomes a row of missing cells with a note, since one fault must not end a long run.
    """
    if not is_pipe(path) and not _is_large_text(path):
        yield read(path, text=text)
        return
    name = "standard input" if path == "-" else path
    try:
        if is_pipe(path):
            yield from _tables(_lines(_arriving(path)), Path(name), list(text))
            return
        with open(path, "rb") as file:
            pieces = iter(partial(file.read, CHUNK_BYTES), b"")
            yield from _tables(_lines(pieces), Path(name), list(text))
    except (InputError, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {name}: {error}") from error


def _is_large_text(path: str) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) <= WHOLE_BYTES or path.endswith(".mat"):
        return False
    with open(path, "rb") as file:
        return not (is_typed(top := file.read(20)) or top.startswith(GZIP))


def _arriving(path: str) -> Iterator[bytes]:
    """Whatever has come, or nothing after a pause. A thread does the waiting."""
    pieces: queue.Queue[bytes | OSError | None] = queue.Queue(CHUNK_BYTES // _PIECE_BYTES)

    def listen() -> None:
        try:
            with open(
                sys.stdin.fileno() if path == "-" else path, "rb", 0, closefd=path != "-"
            ) as pipe:
                for piece in iter(partial(pipe.read, _PIECE_BYTES), b""):
                    pieces.put(piece)
            pieces.put(None)
        except OSError as error:
            pieces.put(error)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        come = []
        with suppress(queue.Empty):
            come.append(pieces.get(timeout=_PAUSE))
            come += [pieces.get() for _ in range(pieces.qsize())]
        yield b"".join(piece for piece in come if isinstance(piece, bytes))
        if come and isinstance(come[-1], OSError):
            raise come[-1]
        if come and come[-1] is None:
            return


def _lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at the ends of lines, and no longer in UTF-16."""
    rest, decode = b"", None
    for piece in pieces:
        if decode is None and piece:
            is_wide = piece[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            decode = _from_utf16() if is_wide else bytes
        data = rest + (decode(piece) if decode else piece)
        # A final carriage return may be half of a line's end.
        cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        check_length(len(rest := data[cut:]))
        yield data[:cut]
    yield rest + b"\n" if rest else b""


def _from_utf16() -> Callable[[bytes], bytes]:
    decoder = codecs.getincrementaldecoder("utf-16")()
    return lambda piece: decoder.decode(piece).encode()


def _tables(lines: Iterator[bytes], name: Path, text: list[str]) -> Iterator[Table | None]:
    head, layout = b"", None
    notes: list[str] = []
    for more in lines:
        head += more
        if more and (layout := _found(head, notes := [])):
            break
        yield None
    head = as_utf8(head, [])[:]
    layout = layout or locate(head, notes)  # which says why there is no table
    line, parser = layout.first_line, _Parser(layout, name, text)
    for more in chain([head[layout.start :]], lines):
        data = as_utf8(more, notes)[:]
        yield from parser.tables(data, line, notes) if data.strip() else [None]
        line, notes = line + data.count(b"\n"), []


def _found(head: bytes, notes: list[str]) -> Layout | None:
    """The layout, once a row with a number shows that the titles and the header are over."""
    try:
        layout = locate(as_utf8(head, notes)[:], notes)
    except InputError:
        if len(head) > SAMPLE_BYTES:
            raise
        return None
    notes[:] = [note for note in notes if "below the data" not in note]  # more data will follow
    has_numbers = layout.width - len(layout.text_columns) >= min(2, layout.width)
    return layout if (has_numbers and layout.width > 1) or head.count(b"\n") > 100 else None


class _Parser(NamedTuple):
    layout: Layout
    name: Path
    text: list[str]

    def tables(self, data: bytes, line: int, notes: list[str]) -> Iterator[Table]:
        """One table, unless the lines must be halved to find one that cannot be read."""
        try:
            yield self._table(data, line, notes)
        except InputError as error:
            lines = data.splitlines(keepends=True)
            if len(lines) == 1:
                blank = self.layout.separator.join(["NaN"] * self.layout.width).encode()
                yield self._table(blank, line, [*notes, f"Line {line} is not used: {error}"])
                return
            half = len(lines) // 2
            for part, start in ((lines[:half], line), (lines[half:], line + half)):
                if (joined := b"".join(part)).strip():
                    yield from self.tables(joined, start, notes)

    def _table(self, data: bytes, line: int, notes: list[str]) -> Table:
        layout = self.layout._replace(first_line=line, start=0, end=len(data))
        table = from_layout(data, layout, self.name, self.text, list(notes), False)
        if layout.header:
            return table
        # Without names, a column that is empty in these rows would be taken for padding.
        positions = pd.Index([str(position + 1) for position in range(layout.width)])
        return replace(table, frame=table.frame.reindex(columns=positions))
