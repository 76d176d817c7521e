"""Finding the table in a file: its separator, its header, and where the data start and end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

from jwnn._support.errors import InputError
from jwnn.tables import cells
from jwnn.tables.decoding import Bytes

MAX_COLUMNS = 20_000
SAMPLE_BYTES, SAMPLE_LINES, SAMPLE_CELLS = 4 * 10**6, 1000, 1500

_COMMA_NUMBER = r"[-+]?[\d.]+(,\d+)?([eE][-+]?\d+)?"
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%].*|\w{1,3}/\w{1,3}|[mkµMh]?(m|s|g|V|A|W|N|Pa|Hz|bar)|sec\w*|min|deg\w*|rpm"
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|min|max)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """How a file separates cells (a space stands for any run of blanks) and marks decimals."""

    separator: str = ","
    decimal: str = "."


class Row(NamedTuple):
    """The cells of one row, and the first and last line of the file that it takes up."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """Where the data are. `decimal` is None if the first rows do not show the mark."""

    separator: str
    decimal: str | None
    header: list[str]
    width: int
    text_columns: list[int]
    first_line: int
    start: int
    end: int


def rows(data: bytes, separator: str, first_line: int = 1) -> Iterator[Row]:
    """Split text into rows as the parser does. A blank line has no cells."""
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="replace")
    blanks = " \n" if separator == "\t" else " \t\n"
    stripped = (line.strip(blanks) + "\n" for line in lines)
    if separator == " ":
        stripped = (line.replace("\t", " ") for line in stripped)
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            yield Row(line, first_line + reader.line_num - 1, [cell.strip() for cell in row])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} has an unclosed quote or an overlong cell.") from error


def locate(data: Bytes, notes: list[str]) -> Layout:
    """Find the table from the first and last lines of `data`, noting what lies outside it."""
    lines = list(islice(_first_lines(data), SAMPLE_LINES))
    if max(map(len, lines), default=0) > SAMPLE_BYTES:
        raise InputError(f"It has a line longer than the limit of {SAMPLE_BYTES // 10**6} MB.")
    separator = _separator([line.decode(errors="replace").strip("\r\n ") for line in lines])
    sample = _sample(rows(b"".join(lines), separator))
    if not sample:
        raise InputError("The file is empty.")
    if max(len(row.cells) for row in sample) > MAX_COLUMNS:
        raise InputError(
            f"It has more columns than the limit of {MAX_COLUMNS}. Save only those that you need, "
            "with one row for each sample."
        )
    shape = _Shape(sample)
    header, first = shape.header_and_first_row()
    if first is None:
        raise InputError("The table has no data rows.")

    above = [row for row in sample if row.line < (header or first).line]
    below = [row for row in sample if header and header.line < row.line < first.line]
    for left_out, where in ((above, "above the table"), (below, "below the header")):
        if left_out:
            text = lines[left_out[0].line - 1]
            notes.append(_left_out(left_out[0].line, left_out[-1].line, where, text))
    names = _names(header, lines, separator, shape.width) if header else []
    if header and not names:
        notes.append(_left_out(header.line, header.line, "above the table", lines[header.line - 1]))
    if not names:
        notes.append(f"There is no header above line {first.line}; columns are named 1, 2, ...")

    # Rows of empty cells just under the header are data, and keep their place.
    first_line = (below or [header])[-1].last_line + 1 if header and names else first.line
    start = sum(map(len, lines[: first_line - 1]))
    body = [row for row in sample if row.line >= first_line]
    return Layout(
        separator,
        _decimal(body, separator, notes),
        names,
        max(shape.width, len(names)),
        shape.text_columns,
        first_line,
        start,
        _end(data, start, separator, shape, notes),
    )


def _first_lines(data: Bytes) -> Iterator[bytes]:
    start = 0
    while start < min(len(data), SAMPLE_BYTES):
        end = data.find(b"\n", start) + 1 or len(data)
        yield data[start:end]
        start = end


def _sample(all_rows: Iterator[Row]) -> list[Row]:
    """The first rows that are not empty: those with `SAMPLE_CELLS` filled cells, and 20 more."""
    filled = (row for row in all_rows if any(row.cells))
    sample, size = [], 0
    while size <= SAMPLE_CELLS and (row := next(filled, None)):
        sample.append(row)
        size += sum(map(bool, row.cells))
    return [*sample, *islice(filled, 19)]


def _separator(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([,;|\t])"?', lines[0])):
        return declared[1]
    lines = [re.sub(r'"[^"]*"', "q", line) for line in lines if line]
    with_comma = [line for line in lines if "," in line]
    pairs = with_comma and all(re.fullmatch(_COMMA_NUMBER, line) for line in with_comma)
    if pairs and not re.search(r"[;|\t,]", lines[0]):  # one name above: one column, with decimals
        return ";"
    body = [line[:2000] for line in lines[len(lines) // 3 :][-100:]]
    # Decimal commas pass for separators, so the sniffer does not get to see them.
    between_cells = rf"(?<![^;|\t ]){_COMMA_NUMBER}(?![^;|\t ])"
    for index, line in enumerate(body):
        if any(mark in line for mark in ";|\t") or re.fullmatch(
            rf"({_COMMA_NUMBER} +)+{_COMMA_NUMBER}", line
        ):
            body[index] = re.sub(between_cells, "0", line)
    common = [mark for mark in ";\t,| " if sum(mark in line for line in body) > len(body) / 2]
    # Of the marks that most rows have, the separator is on the most lines, the header included.
    reach = {mark: sum(mark in line for line in lines) for mark in common if mark != " "}
    candidates = [mark for mark in reach if reach[mark] == max(reach.values())] or common or [","]
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(body), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]


def _is_rule(row: Row) -> bool:
    """Whether a row underlines the header, or gives no units."""
    return set("".join(row.cells)) == {"-"}


def _weight(run: list[Row]) -> tuple[int, int]:
    return sum(cell[-1:].isdigit() for row in run for cell in row.cells), len(run)


class _Shape:
    """What a data row looks like, learnt from the largest run of rows of one length."""

    def __init__(self, sample: list[Row]) -> None:
        self.sample = sample
        runs = [list(run) for _, run in groupby(sample, lambda row: len(row.cells))]
        body = max(runs, key=_weight)
        body = body[min(len(body) // 2, max(1, len(body) - 4)) :]
        self.width = len(body[0].cells)
        self.value_columns = []  # numbers, dates and times
        self.text_columns = []  # anything but numbers
        self.labels: Counter[tuple[int, str]] = Counter()
        for column in range(self.width):
            seen = [row.cells[column] for row in body if len(row.cells) > column]
            seen = [cell for cell in seen if not cells.is_missing(cell)]
            if 2 * sum(map(cells.is_number, seen)) < len(seen):
                self.text_columns.append(column)
            if 2 * sum(map(cells.is_value, seen)) >= len(seen):
                self.value_columns.append(column)
            else:
                self.labels.update((column, cell) for cell in seen)

    def count(self, row: Row) -> tuple[int, int]:
        """How many values and how many words a row has in the columns that hold values."""
        found = [row.cells[column] for column in self.value_columns if column < len(row.cells)]
        values = sum(map(cells.is_value, found))
        return values, sum(not cells.is_missing(cell) for cell in found) - values

    def is_clean(self, row: Row) -> bool:
        values, words = self.count(row)
        return values > 0 and not words and len(row.cells) >= self.width - 1 and self.fits(row)

    def fits(self, row: Row) -> bool:
        return 2 * len(row.cells) > self.width and not any(row.cells[self.width :])

    def is_wordy(self, row: Row) -> bool:
        values, words = self.count(row)
        return words > values and all(self.labels[label] < 2 for label in enumerate(row.cells))

    def header_and_first_row(self) -> tuple[Row | None, Row | None]:
        sample = self.sample
        runs = [list(run) for clean, run in groupby(sample, self.is_clean) if clean]
        if not runs:  # nothing but text, so the first full row has to be the header
            header = max(sample, key=lambda row: sum(map(bool, row.cells[: self.width])))
            if any(map(cells.is_value, header.cells)) and header is sample[-1]:
                return None, header
            return header, next((row for row in sample if row.line > header.line), None)
        # A logger's settings can pass for data, but not for many lines in a row.
        long_enough = min(8, max(map(len, runs)))
        anchor = next(run[0] for run in runs if len(run) >= long_enough)
        above = sample[: sample.index(anchor)]
        # Of a header that a logger repeats, the first copy counts.
        distinct = {tuple(row.cells): row for row in reversed(above) if self.is_wordy(row)}
        if wordy := sorted(distinct.values()):
            header = max(wordy, key=lambda row: self.merit(row, wordy))
            below = (row for row in sample if row.line > header.line)
            return header, next(row for row in below if not (self.is_wordy(row) or _is_rule(row)))
        full = next((row for row in above if len(row.cells) >= self.width), anchor)
        if self.count(full)[1] and not cells.is_value(
            full.cells[0]
        ):  # names that are mostly numbers, such as wavelengths
            return full, sample[sample.index(full) + 1]
        return None, next(row for row in sample if row is full or self.count(row)[0])

    def merit(self, row: Row, rivals: list[Row]) -> tuple[int, ...]:
        """How well a row serves as the header, against titles above it and units below."""
        names = [cell for cell in row.cells if cell]
        units = 2 * sum(bool(_UNIT.fullmatch(name)) for name in names) >= len(names)
        after = rivals[rivals.index(row) :]
        touches_data = after[-1].line - row.last_line < len(after)
        fills = len(row.cells) >= self.width - 1 and 2 * len(names) > self.width
        # Settings above a narrow table are as wide as it is; above a wide one they are not.
        order = row.line if self.width <= 2 else -row.line
        return fills and not units, fills, min(len(set(names)), self.width), touches_data, order


def _names(header: Row, lines: list[bytes], separator: str, width: int) -> list[str]:
    """The header's names, or none if it turns out to be a title."""
    names = list(header.cells)
    if separator == " ":
        line = re.sub(r"^\s*([#%]|\w+:\s)", "", lines[header.line - 1].decode()).strip()
        spaced = next(rows(line.encode(), " "), header).cells
        aligned = re.split(r"\s{2,}|\t", line)  # the names themselves may hold single spaces
        return next((found for found in (names, spaced, aligned) if len(found) == width), [])
    if width > 1 and not any(names[1:]):
        return []
    return [re.sub(r"^# (?=\S)", "", names[0]), *names[1:]]


def _decimal(body: list[Row], separator: str, notes: list[str]) -> str | None:
    marked = (cell for row in body for cell in row.cells if "." in cell or "," in cell)
    if mark := cells.decimal_mark(islice(marked, 200)):
        return mark
    doubtful = ((row, cell) for row in body for cell in row.cells if cells.is_ambiguous(cell))
    if separator == ";" and (found := next(doubtful, None)):
        row, cell = found
        notes.append(f"Numbers such as {cell!r} on line {row.line} were read as decimals.")
        return "," if "," in cell else "."
    return None


def _end(data: Bytes, start: int, separator: str, shape: _Shape, notes: list[str]) -> int:
    """Where the data stop, before any totals, closing remarks and empty rows."""
    end = len(data)
    footer: list[tuple[int, bytes]] = []
    while (cut := data.rfind(b"\n", start, end - 1) + 1) > start:
        line = data[cut:end]
        row = next(rows(line, separator))
        if line.count(b'"') % 2 or not _is_footer(row, shape):
            break
        footer += [(cut, line)] if row.cells else []
        end = cut
    if footer:
        first, last = (data[: footer[index][0]].count(b"\n") + 1 for index in (-1, 0))
        text = next((line for _, line in reversed(footer) if re.search(rb"\w", line)), footer[0][1])
        notes.append(_left_out(first, last, "below the data", text))
    return end


def _is_footer(row: Row, shape: _Shape) -> bool:
    filled = [(column, cell) for column, cell in enumerate(row.cells) if cell]
    if not filled:
        return len(row.cells) != 1  # "" is how a one-column table spells a missing cell
    column, label = filled[0]
    if not shape.value_columns or cells.is_value(label) or shape.labels[column, label] > 1:
        return False
    remark = label.startswith("--") or not cells.is_missing(label)
    alone = remark and len(filled) == 1 and column in shape.value_columns
    ragged = len(row.cells) != shape.width and (shape.is_wordy(row) or not shape.count(row)[0])
    return alone or ragged or bool(_SUMMARY.fullmatch(label))


def _left_out(first: int, last: int, where: str, text: bytes) -> str:
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return f"Left out {lines}, {where}: {text.decode(errors='replace').strip()[:60]!r}."
