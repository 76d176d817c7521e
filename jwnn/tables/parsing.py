"""Parsing the block of data, and checking that its rows line up with the header."""

import io
import mmap
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from jwnn._support.errors import InputError
from jwnn.tables.cells import MISSING
from jwnn.tables.decoding import Bytes, load
from jwnn.tables.text import SAMPLE_BYTES, Layout, rows

_MARK_BYTES = 4096
# Before 3.1, pandas misreads the last digits unless told not to. Later, that is deprecated.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EVERY_DIGIT: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}


class DataRows:
    """The data rows of a file. Columns are labelled by position."""

    def __init__(self, data: Bytes, layout: Layout) -> None:
        # Cutting copies the data, which is needless if only blank lines follow.
        self.is_cut = bool(data[layout.end :].strip(b"\r\n" if layout.width > 1 else b""))
        self.data = data[: layout.end] if self.is_cut else data
        self.layout = layout
        self._left: tuple[Path, int, bytes] | None = None  # a file's path, size and last bytes
        self.width = layout.width
        self.has_quotes = self.data.find(b'"', layout.start) >= 0
        self.is_padded = f"{layout.separator} ".encode() in data[layout.start : layout.start + 4096]

    def parse(self, path: Path | None = None, **options: Any) -> pd.DataFrame:
        """One pass of the C parser, which uses several cores if given a `path` to the data."""
        start = self.layout.start
        above = [len(row.cells) for row in rows(self.data[:start], self.layout.separator)]
        if self.is_cut or above not in ([], [self.width]):
            path = None
        buffer = io.BytesIO(b"" if path else self.data[:])
        buffer.seek(start)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns as it drops cells
            return pd.read_csv(
                path or buffer,
                header=0 if path and above else None,
                compression=None,
                sep=r"\s+" if self.layout.separator == " " else self.layout.separator,
                decimal=self.layout.decimal or ".",
                names=range(self.width),
                index_col=False,
                skipinitialspace=self.has_quotes or self.is_padded,  # slower, so only if needed
                skip_blank_lines=self.layout.width > 1,
                keep_default_na=False,
                **_EVERY_DIGIT,
                **options,
            )

    def read(self, path: Path | None, forced: list[int], notes: list[str]) -> pd.DataFrame:
        """Numbers where a whole column is numbers and is not `forced`, and otherwise text."""
        text_columns = {*self.layout.text_columns, *forced}
        start, separator = self.layout.start, self.layout.separator
        # Where words stand in quotes or blanks part the cells, a bare NA can only be a gap.
        quotes_words = re.search(rb'"[A-Za-z]+"', self.data[start : start + 2**16])
        is_gap = separator == " " or bool(quotes_words and self.data.find(b'"NA"') < 0)
        gaps: Any = [*MISSING, "NA"]
        if text_columns and not is_gap:  # a list for each column is slower
            gaps = {k: MISSING if k in text_columns else gaps for k in range(self.width)}
        options: dict[str, Any] = {"dtype": dict.fromkeys(forced, str), "na_values": gaps}
        top = (row.cells for row in rows(self.data[start : start + SAMPLE_BYTES], separator))
        if len(next(filter(None, top), ())) > self.width:  # the parser might drop cells in silence
            self._widen()
        try:
            frame = self._parse_as_floats(path, **options)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            if "EOF inside string" in str(error):
                line = self.survey["line"].iloc[-1]
                raise InputError(f"Line {line} opens a quote that is never closed.") from error
            self._widen()
            frame = self.parse(**options)
        frame = frame.iloc[:, : self.layout.width]
        self._check_rows(frame, notes)
        others = frame.head(0).select_dtypes(exclude="number").columns
        guessed = [k for k in others if pd.api.types.infer_dtype(frame[k]) != "string"]
        if guessed:  # the parser makes booleans and mixtures of these, so take the text
            as_text = dict.fromkeys(guessed, str)  # `usecols` fails if no row is whole
            frame[guessed] = self.parse(dtype=as_text, na_values=gaps)[guessed]
        return frame

    def let_go_of(self, path: Path) -> None:
        """A mapped file must not stay open: another program may change it, or want to."""
        if isinstance(self.data, mmap.mmap):
            self._left = path, len(self.data), self.data[-_MARK_BYTES:]
            self.data = b""

    def as_written(self) -> pd.DataFrame:
        """Every cell as the text that the file had."""
        if self._left and not self.data:
            path, size, mark = self._left
            data = load(path)[:size]  # a logger may have added rows since
            if len(data) < size or not data.endswith(mark):
                raise InputError(f"{path} has changed since it was read.")
            self.data = data
        return self.parse(dtype=str, na_filter=False).fillna("")

    def line_of(self, row: int) -> int:
        return int(self.survey["line"].iloc[row])

    @cached_property
    def survey(self) -> pd.DataFrame:
        """The lines and number of cells of each row. Slow, so only for reporting a flaw."""
        layout = self.layout
        found = []
        for row in rows(self.data[layout.start :], layout.separator, layout.first_line):
            size = filled = len(row.cells)
            while filled and not row.cells[filled - 1]:
                filled -= 1
            if size or layout.width == 1:
                found.append((row.line, row.last_line, size, filled))
        return pd.DataFrame(found, columns=["line", "last_line", "cells", "filled"])

    def _widen(self) -> None:
        """Make room for cells beyond the last column, which must all be empty."""
        self._refuse(self.survey[self.survey["filled"] > self.layout.width])
        self.width = int(self.survey["cells"].max())

    def _parse_as_floats(self, path: Path | None, dtype: dict, **options: Any) -> pd.DataFrame:
        """Asking for floats spares a copy of each column of whole numbers."""
        numeric = set(range(self.width)) - set(self.layout.text_columns)
        try:
            return self.parse(path, dtype=dict.fromkeys(numeric, float) | dtype, **options)
        except ValueError:  # some cell is not a plain number
            return self.parse(path, dtype=dtype, **options)

    def _check_rows(self, frame: pd.DataFrame, notes: list[str]) -> None:
        data, layout = self.data, self.layout
        if layout.width == 1 and (gaps := frame[0].isna().sum()):
            notes.append(f"In one column a blank line is a missing value ({gaps} missing in all).")
        if layout.width > 1 and frame[layout.width - 1].hasnans:
            separators = data[:].count(layout.separator.encode(), layout.start)
            if layout.separator == " ":  # nothing shows which of the cells is absent
                self._refuse(self.survey[self.survey["cells"] < layout.width])
            elif separators != len(frame) * (layout.width - 1):
                short = self.survey[self.survey["cells"] < layout.width]["line"]
                if len(short):
                    notes.append(
                        f"Line {short.iloc[0]} has too few cells ({len(short)} such in all); "
                        "the last columns were taken as missing."
                    )
        if self.has_quotes and data[:].count(b"\n", layout.start) > len(frame):
            joined = self.survey[self.survey["last_line"] > self.survey["line"]]
            if len(joined):
                notes.append(
                    f"A quoted cell joins lines {joined['line'].iloc[0]} to "
                    f"{joined['last_line'].iloc[0]} into one row ({len(joined)} such in all)."
                )

    def _refuse(self, misfits: pd.DataFrame) -> None:
        if len(misfits):
            line, _, _, filled = misfits.iloc[0]
            raise InputError(
                f"Line {line} has {filled} cells, but the table has {self.layout.width} columns. "
                "Write NA for a missing cell, and quote any cell that holds the separator."
            )
