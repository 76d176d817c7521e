"""Reading a user's file into a table of named columns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from jwnn._support.errors import InputError, unknown
from jwnn.tables import cells
from jwnn.tables.decoding import Bytes, load
from jwnn.tables.layout import Dialect, Layout, locate
from jwnn.tables.parsing import DataRows


@dataclass(frozen=True, eq=False)
class Table:
    """A file's data rows in order, with float64 or text columns and NaN for missing cells.

    `notes` say what was left out of the file. `column_notes` matter only to a user of that column.
    """

    frame: pd.DataFrame
    dialect: Dialect
    notes: list[str]
    column_notes: dict[str, str]
    _refusals: dict[str, str] = field(repr=False)
    _block: DataRows = field(repr=False)
    _kept: tuple[pd.Index, pd.Index] = field(repr=False)

    def select(self, names: Iterable[str]) -> pd.DataFrame:
        """The columns that a user typed, under the file's own names. Refuses an unreadable one."""
        known = list(self.frame.columns)
        chosen = []
        for name in names:
            found = _matches(name, known)
            if not found:
                raise unknown("column", name, known)
            if found[1:]:
                raise InputError(f"Column {name!r} could be {' or '.join(map(repr, found))}.")
            if found[0] in self._refusals:
                raise InputError(self._refusals[found[0]])
            chosen += found
        return self.frame[chosen]

    def as_written(self) -> pd.DataFrame:
        """The rows and columns of `frame`, with each cell as the text that the file had."""
        written = self._block.as_written().loc[self._kept].fillna("")
        return written.set_axis(self.frame.columns, axis=1).reset_index(drop=True)


def read(path: str | os.PathLike[str], *, text: Iterable[str] = ()) -> Table:
    """Read a delimited text file or an xlsx workbook. Columns named in `text` stay text."""
    try:
        return _read(Path(path), list(text))
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _read(path: Path, text: list[str]) -> Table:
    notes: list[str] = []
    data, verbatim = load(path, notes)
    return from_layout(data, locate(data, notes), path, text, notes, verbatim)


def from_layout(
    data: Bytes,
    layout: Layout,
    path: Path,
    text: list[str],
    notes: list[str],
    verbatim: bool = False,
) -> Table:
    """The table that `layout` marks in `data`. If `verbatim`, the file holds just those bytes."""
    header = layout.header + [""] * (layout.width - len(layout.header))
    names, column_notes = _distinct_names(header)
    forced = [names.index(found) for name in text for found in _matches(name, names)]
    block = DataRows(data, layout)
    frame = block.read(
        path.absolute() if verbatim else None, sorted({*layout.text_columns, *forced}), notes
    )
    frame = _without_interruptions(frame, block, notes)
    frame = _without_padding(frame, block, notes)
    if frame.empty:
        raise InputError("The table has no data rows.")

    columns, refusals = {}, {}
    for position in map(int, frame.columns):
        name, column, note = names[position], frame[position], None
        if pd.api.types.is_numeric_dtype(column):
            column = column.astype(float)
        elif position in forced:
            column = cells.as_text(column)
        else:
            try:
                column, note = cells.interpret(cells.as_text(column), layout.decimal, block.line_of)
            except InputError as error:
                note = str(error)
                refusals[name] = f"Column {name!r} of {path} {note}"
        if note:
            column_notes[name] = f"{column_notes.get(name, '')} Column {name!r} {note}".strip()
        columns[name] = column
    block.let_go_of(path.absolute())
    return Table(
        pd.DataFrame(columns, copy=False).reset_index(drop=True),
        Dialect(layout.separator, layout.decimal or "."),
        notes,
        column_notes,
        refusals,
        block,
        (frame.index, frame.columns),
    )


def _matches(typed: str, names: list[str]) -> list[str]:
    def folded(name: str) -> str:
        return " ".join(cells.tidy(name).casefold().split())

    exact = cells.tidy(typed)
    return [exact] if exact in names else [name for name in names if folded(name) == folded(typed)]


def _distinct_names(header: list[str]) -> tuple[list[str], dict[str, str]]:
    """A name for each column: its position if it has none, and a suffix if it is a repeat."""
    names: dict[str, None] = {}
    notes = {}
    written = {cells.tidy(name) for name in header}
    for position, given in enumerate(map(cells.tidy, header), 1):
        name, copy = given or str(position), 1
        while name in names or (name != given and name in written):
            copy += 1
            name = f"{given or position}_{copy}"
        if given and copy > 1:
            notes[name] = notes[given] = (
                f"The name {given!r} repeats; column {position} is {name!r}."
            )
        names[name] = None
    return list(names), notes


def _without_interruptions(frame: pd.DataFrame, block: DataRows, notes: list[str]) -> pd.DataFrame:
    """Drop the comments and repeated headers that a logger writes when it restarts."""
    header = block.layout.header
    is_text = [not pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    unwanted = pd.Series(False, index=frame.index)
    if is_text[0] and block.data.find(b"#", block.layout.start) >= 0:
        unwanted = frame[0].str.startswith("# ", na=False) & frame.iloc[:, 1:].isna().all(axis=1)
    named = [position for position, name in enumerate(header) if name]
    has_numbers = len(block.layout.text_columns) < block.layout.width
    if named and has_numbers and all(is_text[position] for position in named):
        unwanted |= (frame[named] == [header[position] for position in named]).all(axis=1)
    if not unwanted.any():
        return frame
    line = block.line_of(int(unwanted.argmax()))
    notes.append(f"Left out line {line}, a comment or repeated header ({unwanted.sum()} in all).")
    return frame[~unwanted]


def _without_padding(frame: pd.DataFrame, block: DataRows, notes: list[str]) -> pd.DataFrame:
    """Drop columns with neither name nor data: margins, and what trailing separators leave."""
    header = block.layout.header
    nameless = [index for index in range(frame.shape[1]) if not any(header[index : index + 1])]
    empty = [index for index in nameless if frame[index].isna().all()]
    if header and any(index >= len(header) and index not in empty for index in nameless):
        line = block.line_of(frame.index[frame.iloc[:, len(header) :].notna().any(axis=1)][0])
        raise InputError(
            f"The header has {len(header)} names, but line {line} has "
            f"{frame.shape[1]} cells. Name every column, and quote numbers that hold a comma."
        )
    if not header:  # positions are the names, so only the end may go
        last = max(set(nameless) - set(empty), default=-1)
        empty = [index for index in empty if index > last]
    if empty:
        listed = ", ".join(str(index + 1) for index in empty[:10])
        notes.append(f"Left out column {listed}{', ...' if empty[10:] else ''}: no name, no data.")
    return frame.drop(columns=empty)
