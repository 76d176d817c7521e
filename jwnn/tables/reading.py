"""Reading a user's file into a table of named columns."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jwnn._support.errors import InputError, unknown
from jwnn.tables import cells, formats
from jwnn.tables.decoding import Bytes, as_utf8, load, unpacked
from jwnn.tables.layout import Block, Row, check_width, left_out
from jwnn.tables.parsing import DataRows
from jwnn.tables.text import Dialect, Layout, locate


@dataclass(frozen=True, eq=False)
class Table:
    """A file's data rows in order: float64, text or the file's own dates, with NaN in the gaps.

    `notes` say what was left out of the file. `column_notes` matter only to a user of that column.
    """

    frame: pd.DataFrame
    dialect: Dialect
    notes: list[str]
    column_notes: dict[str, str]
    is_typed: bool  # whether the file told numbers from text
    _refusals: dict[str, str] = field(repr=False)
    _written: Callable[[], pd.DataFrame] = field(repr=False)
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
        """The rows and columns of `frame`, with each cell as the file had it: text, or typed."""
        written = self._written().loc[self._kept]
        return written.set_axis(self.frame.columns, axis=1).reset_index(drop=True)


class _Source(NamedTuple):
    path: Path
    header: list[str]
    separator: str | None  # None for typed cells
    decimal: str | None
    has_numbers: bool
    line_of: Callable[[int], int]
    written: Callable[[], pd.DataFrame]


def read(path: str | os.PathLike[str], *, text: Iterable[str] = ()) -> Table:
    """Read delimited text, a workbook, or Parquet, .mat or TDMS. Columns in `text` stay text."""
    file, names, notes = Path(path), list(text), list[str]()
    try:
        data = unpacked(unpacked(raw := load(file)))  # a workbook in an archive is measured too
        if formats.is_typed(data) or file.suffix == ".mat":  # whose oldest version has no mark
            return _from_typed(formats.typed_cells(data[:], notes), file, names, notes)
        data = as_utf8(data, notes)
        verbatim = data is raw and file.is_file()
        return from_layout(data, locate(data, notes), file, names, notes, verbatim)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def from_layout(
    data: Bytes, layout: Layout, path: Path, text: list[str], notes: list[str], verbatim: bool
) -> Table:
    """The table that `layout` marks in `data`. If `verbatim`, the file holds just those bytes."""
    names = _distinct_names(layout.header, layout.width)[0]
    forced = [names.index(found) for name in text for found in _matches(name, names)]
    rows, mapped = DataRows(data, layout), path.absolute() if verbatim else None
    frame = rows.read(mapped, forced, notes)
    has_numbers = len(layout.text_columns) < layout.width
    source = _Source(path, layout.header, *layout[:2], has_numbers, rows.line_of, rows.as_written)
    table = _table(frame, source, text, notes)
    rows.let_go_of(path.absolute())
    return table


def _from_typed(grid: pd.DataFrame, path: Path, text: list[str], notes: list[str]) -> Table:
    def rows(lines: Iterable[int]) -> Iterator[Row]:
        return (Row(line, line, list(map(_spelt, grid.loc[line]))) for line in lines)

    check_width(grid.shape[1])
    header, grid = list(grid.columns), grid.set_axis(range(1, len(grid) + 1))
    if grid.columns.dtype.kind == "i" or grid.empty:  # a sheet
        block = Block(rows(grid.index))
        header = block.header.names(block.width) if block.header else []
        grid = grid.loc[block.first_line(bool(header), notes) :]
        footer = list(takewhile(block.is_footer, rows(grid.index[:0:-1])))
        left_out(footer, "below the data", notes)
        grid = grid[: len(grid) - len(footer)]
    grid = grid.set_axis(range(grid.shape[1]), axis=1)
    words = grid.select_dtypes(exclude=["number", "datetime", "datetimetz", "bool"]).astype(object)
    frame = grid.copy(deep=False)
    frame[words.columns] = words.mask(words.isin(cells.MISSING)).infer_objects()
    decimal = cells.decimal_mark(one for one in words[:200].to_numpy().flat if isinstance(one, str))
    return _table(
        frame, _Source(path, header, None, decimal, len(header) > 1, int, grid.copy), text, notes
    )


def _spelt(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer()
    return "" if pd.isna(cell) is True else str(int(cell) if is_whole else cell).strip()


def _table(frame: pd.DataFrame, source: _Source, text: list[str], notes: list[str]) -> Table:
    names, column_notes = _distinct_names(source.header, frame.shape[1])
    forced = {found for name in text for found in _matches(name, names)}
    frame = _without_margins(_without_interruptions(frame, source, notes), source, notes)
    if frame.empty:
        raise InputError("The table has no data rows.")
    columns, refusals, is_typed = {}, {}, source.separator is None
    for position in map(int, frame.columns):
        name, column, note, exact = names[position], frame[position], None, None
        if is_typed and (name in forced or column.dtype.kind == "O"):
            exact = column[column.map(type).isin([int, float, Decimal])].astype(float).dropna()
            column = column.astype(object).map(_spelt, na_action="ignore").astype(object)
        if column.dtype.kind == "O":
            column = cells.as_text(column)
        try:
            if column.dtype.kind == "O" and name not in forced:
                column, note = cells.interpret(column, source.decimal, source.line_of, exact)
        except InputError as error:
            refusals[name] = f"Column {name!r} of {source.path} {(note := str(error))}"
        if note:
            column_notes[name] = f"{column_notes.get(name, '')} Column {name!r} {note}".strip()
        columns[name] = (
            column.astype(float) if column.dtype.kind in "iuf" else column.infer_objects()
        )
    found, kept = pd.DataFrame(columns, copy=False), (frame.index, frame.columns)
    dialect = Dialect(source.separator, source.decimal or ".") if source.separator else Dialect()
    said = notes, column_notes, is_typed, refusals
    return Table(found.reset_index(drop=True), dialect, *said, source.written, kept)


def _matches(typed: str, names: list[str]) -> list[str]:
    def folded(name: str) -> str:
        return " ".join(cells.tidy(name).casefold().split())

    exact = cells.tidy(typed)
    return [exact] if exact in names else [name for name in names if folded(name) == folded(typed)]


def _distinct_names(header: list[str], width: int) -> tuple[list[str], dict[str, str]]:
    """A name for each column: its position if it has none, and a suffix if it is a repeat."""
    names: dict[str, None] = {}
    notes = {}
    written = {cells.tidy(name) for name in header}
    for position, given in enumerate(map(cells.tidy, header + [""] * (width - len(header))), 1):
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


def _without_interruptions(frame: pd.DataFrame, source: _Source, notes: list[str]) -> pd.DataFrame:
    """Drop the comments and repeated headers that a logger writes when it restarts."""
    is_text, unwanted = [dtype.kind == "O" for dtype in frame.dtypes], frame.index[:0]
    if is_text[0]:
        alone = frame[0][frame.iloc[:, 1:].isna().all(axis=1)]
        unwanted = alone.index[alone.astype(str).str.startswith("# ", na=False)]
    named = {k: name for k, name in enumerate(source.header) if name}
    if named and all(is_text[k] for k in named) and source.has_numbers:
        unwanted = unwanted.union(frame.index[(frame[[*named]] == [*named.values()]).all(axis=1)])
    if len(unwanted):
        line, count = source.line_of(unwanted[0]), len(unwanted)
        notes.append(f"Left out line {line}, a comment or repeated header ({count} in all).")
    return frame.drop(unwanted) if len(unwanted) else frame


def _without_margins(frame: pd.DataFrame, source: _Source, notes: list[str]) -> pd.DataFrame:
    """Drop columns with neither name nor data, and settings that those set off from the data."""
    header, later = source.header, frame[max(len(frame) // 2, 2) :]
    empty = [k for k in frame.columns if not any(header[k : k + 1]) and frame[k].isna().all()]
    parts = [list(part) for gap, part in groupby(frame.columns, empty.__contains__) if not gap]
    for part in parts if parts[1:] and len(later) else ():
        is_labelled = not any(map(cells.is_number, frame[part[0]].dropna()[:50].astype(str)))
        if is_labelled and later[part].isna().all(axis=None):
            notes.append(f"Left out the settings beside the data, from column {part[0] + 1}.")
            frame = frame.drop(columns=part)
    if header and (beyond := [k for k in frame.columns if k >= len(header) and k not in empty]):
        line = source.line_of(frame.index[frame[beyond].notna().any(axis=1)][0])
        raise InputError(
            f"The header has {len(header)} names, but line {line} has "
            f"{frame.shape[1]} cells. Name every column, and quote numbers that hold a comma."
        )
    if empty:
        listed = ", ".join(str(index + 1) for index in empty[:10])
        notes.append(f"Left out column {listed}{', ...' if empty[10:] else ''}: no name, no data.")
    return frame.drop(columns=empty)
