"""Finding the table among rows of cells: first the block of data, then the names above it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from jwnn._support.errors import InputError
from jwnn.tables import cells

MAX_COLUMNS = 20_000
SAMPLE_LINES, SAMPLE_CELLS = 1000, 1500

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%].*|\w{1,3}/\w{1,3}|[mkµMh]?(m|s|g|V|A|W|N|Pa|Hz|bar)|min|rpm"
    r"|(?i:(milli|kilo)?(se[ck](ond|unde)?|volt|amp(ere)?|watt|deg(ree|C)?)[sn]?)"
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|min|max)\W*", re.IGNORECASE)


class Row(NamedTuple):
    """The cells of one row, and the first and last line of the file that it takes up."""

    line: int
    last_line: int
    cells: list[str]

    def names(self, width: int) -> list[str]:
        """None if it is only a title."""
        is_title = width > 1 and not any(self.cells[1:])
        return [] if is_title else [self.cells[0].removeprefix("# "), *self.cells[1:]]


class Block:
    """The data among a file's first rows, and the `header` that belongs to them, if any does."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self.sample = sample = _sample(rows)
        # The later half of the largest run of rows of one length shows what data look like.
        runs = [list(run) for _, run in groupby(sample, lambda row: len(row.cells))]
        body = max(runs, key=_weight)
        body = body[min(len(body) // 2, max(1, len(body) - 4)) :]
        self.width = len(body[0].cells)
        columns = zip(*(row.cells for row in body), strict=True)
        seen = [[cell for cell in column if not cells.is_missing(cell)] for column in columns]
        self.text_columns = [k for k, own in enumerate(seen) if not cells.are_numbers(own)]
        self.value_columns = [
            k for k, own in enumerate(seen) if own and cells.are_numbers(own, cells.is_value)
        ]
        valued = (row for row in body if any(map(cells.is_value, row.cells)))
        self.usual = Counter(pair for row in valued for pair in enumerate(row.cells))
        self.used = [k for k, own in enumerate(seen) if own] or [0]
        self.header, self._firsts = self._header_and_first_rows()
        if not self._firsts:
            raise InputError("The table has no data rows.")

    def first_line(self, is_named: bool, notes: list[str]) -> int:
        """Where the data begin. Rows of empty cells just under the header keep their place."""
        header = self.header if is_named else None
        full = (
            row for row in self._firsts if len(row.cells) > self.used[-1] and self._count(row)[0]
        )
        first = self._firsts[0] if header else next(full, self._firsts[-1])
        before = self.sample[: self.sample.index(first)]
        left_out([row for row in before if row < (header or first)], "above the table", notes)
        if not header:
            notes.append(f"There is no header above line {first.line}; columns are named 1, 2, ...")
            return first.line
        left_out([row for row in before if row > header], "below the header", notes)
        return before[-1].last_line + 1

    def is_footer(self, row: Row) -> bool:
        """Whether a last row is empty, a total or a closing remark."""
        filled = [(column, cell) for column, cell in enumerate(row.cells) if cell]
        if not filled:
            return len(row.cells) != 1  # "" is how a one-column table spells a missing cell
        (column, label), (values, words) = filled[0], self._count(row)
        if not self.value_columns or cells.is_value(label) or self.usual[column, label] > 1:
            return False
        remark = label.startswith("--") or not cells.is_missing(label)
        alone = remark and len(filled) == 1 and column in self.value_columns
        ragged = len(row.cells) != self.width and (words > values or not values)
        return alone or ragged or bool(_SUMMARY.fullmatch(label))

    def _count(self, row: Row) -> tuple[int, int]:
        """How many values a row has where the data have values, and how many unusual words."""
        found = [(k, row.cells[k]) for k in self.value_columns if k < len(row.cells)]
        others = [pair for pair in found if not cells.is_value(pair[1])]
        words = sum(not cells.is_missing(pair[1]) and self.usual[pair] < 2 for pair in others)
        return len(found) - len(others), words

    def _is_clean(self, row: Row) -> bool:
        (values, words), size = self._count(row), len(row.cells)
        fits = size >= self.width - 1 and 2 * size > self.width and not any(row.cells[self.width :])
        return fits and values > 0 and not words

    def _is_caption(self, row: Row) -> bool:
        """Whether it is a title, names, units, a rule, or a setting: a word and then its values."""
        values, words = self._count(row)
        is_usual = any(self.usual[k, row.cells[k]] > 1 for k in self.text_columns if row.cells[k:])
        opening = row._replace(cells=row.cells[: self.value_columns[0] + 1])
        has_words = words > values or self._count(opening)[1]
        return bool(has_words and not is_usual) or set("".join(row.cells)) == {"-"}

    def _header_and_first_rows(self) -> tuple[Row | None, list[Row]]:
        sample = self.sample
        runs = [list(run) for clean, run in groupby(sample, self._is_clean) if clean]
        if not runs:  # nothing but text, so the first full row has to be the header
            header = max(sample, key=lambda row: sum(map(bool, row.cells[: self.width])))
            return header, [row for row in sample if row > header][:1]
        # A logger's settings can pass for data, but not for many lines in a row.
        long_enough = min(8, max(map(len, runs)))
        anchor = next(run[0] for run in runs if len(run) >= long_enough)
        above = sample[: sample.index(anchor)]
        # Of a header that a logger repeats, the first copy counts.
        captions = sorted(
            {(*row.cells,): row for row in above[::-1] if self._is_caption(row)}.values()
        )
        best = max(captions, key=lambda row: self._merit(row, captions), default=None)
        firsts = [*(row for row in above if not self._is_caption(row)), anchor]
        if best is None:
            return None, firsts
        # A word with values is a setting, unless it alone spans the data, as wavelengths do.
        alike = [row for row in captions if len(row.cells) == len(best.cells)]
        values, words = self._count(best)
        valued = [row for row in captions if row > best and self._count(row)[0]]
        if valued == above[-1:] != [] and not valued[0].cells[0].endswith(("=", ":")):
            firsts = sorted([*firsts, *valued])  # one such row, next to the data, has a stray word
        is_header = words > values or alike == [best]
        if len(best.cells) <= self.used[-1]:  # too few names are an error, unlike a short remark
            is_header = not any(self._count(row)[0] or row.cells[0][:1] == "#" for row in alike)
        return (best, [row for row in firsts if row > best]) if is_header else (None, firsts)

    def _fills(self, row: Row) -> bool:
        return 2 * sum(any(row.cells[k : k + 1]) for k in self.used) > len(self.used)

    def _merit(self, row: Row, captions: list[Row]) -> tuple[int, ...]:
        """How well a row serves as the header, against titles, settings and units."""
        names = [row.cells[k] for k in self.used if any(row.cells[k : k + 1])]
        are_units = 2 * sum(bool(_UNIT.fullmatch(name)) for name in names) >= len(names)
        distinct = len({name for name in names if not cells.is_number(name)})
        after = captions[captions.index(row) :]
        touches_data = after[-1].line - row.last_line < len(after)
        # Settings above a narrow table are as wide as it is; above a wide one they are not.
        order = row.line if len(self.used) <= 2 else -row.line
        return self._fills(row) and not are_units, self._fills(row), distinct, touches_data, order


def left_out(rows: Iterable[Row], where: str, notes: list[str]) -> None:
    if rows := sorted(rows):
        first, last = rows[0].line, rows[-1].line
        lines = f"line {first}" if first == last else f"lines {first} to {last}"
        text = next((", ".join(filter(None, row.cells)) for row in rows if any(row.cells)), "")
        notes.append(f"Left out {lines}, {where}: {text[:60]!r}.")


def _sample(rows: Iterator[Row]) -> list[Row]:
    """The first rows that are not empty: those with `SAMPLE_CELLS` filled cells, and 20 more."""
    filled = (row for row in islice(rows, SAMPLE_LINES) if any(row.cells))
    sample, size = [], 0
    while size <= SAMPLE_CELLS and (row := next(filled, None)):
        sample.append(row)
        size += sum(map(bool, row.cells))
    sample += islice(filled, 19)
    if not sample:
        raise InputError("The file is empty.")
    check_width(max(len(row.cells) for row in sample))
    return sample


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"It has more columns than the limit of {MAX_COLUMNS}. Save only those that you need, "
            "with one row for each sample."
        )


def _weight(run: list[Row]) -> tuple[int, int]:
    return sum(cell[-1:].isdigit() for row in run for cell in row.cells), len(run)
