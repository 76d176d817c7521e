"""Delimited text: its separator and decimal mark, and the bytes between which its data lie."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from jwnn._support.errors import InputError
from jwnn.tables import cells
from jwnn.tables.decoding import Bytes
from jwnn.tables.layout import SAMPLE_LINES, Block, Row, left_out

SAMPLE_BYTES = 4 * 10**6
_COMMA_NUMBER = r"[-+]?[\d.]+(,\d+)?([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Dialect:
    """How a file separates cells (a space stands for any run of blanks) and marks decimals."""

    separator: str = ","
    decimal: str = "."


class Layout(NamedTuple):
    separator: str
    decimal: str | None  # if the first rows show it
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
    reader, line = csv.reader(stripped, delimiter=separator, skipinitialspace=True), first_line
    try:
        for row in reader:
            yield Row(line, first_line + reader.line_num - 1, [cell.strip() for cell in row])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} has an unclosed quote or an overlong cell.") from error


def check_length(size: int) -> None:
    if size > SAMPLE_BYTES:
        raise InputError(f"It has a line longer than the limit of {SAMPLE_BYTES // 10**6} MB.")


def locate(data: Bytes, notes: list[str]) -> Layout:
    """Find the table from the first and last lines of `data`, noting what lies outside it."""
    top = data[: data.find(b"\n", SAMPLE_BYTES) + 1 or None]
    lines = list(islice(io.BytesIO(top), SAMPLE_LINES))
    check_length(max(map(len, lines), default=0))
    separator = _separator([line.decode(errors="replace").strip("\r\n ") for line in lines])
    block = Block(rows(b"".join(lines), separator))
    names = _names(block.header, lines, separator, block.width) if block.header else []
    first_line = block.first_line(bool(names), notes)
    start = sum(map(len, lines[: first_line - 1]))
    decimal = _decimal([row for row in block.sample if row.line >= first_line], separator, notes)
    width, end = max(block.width, len(names)), _end(data, start, separator, block, notes)
    return Layout(separator, decimal, names, width, block.text_columns, first_line, start, end)


def _separator(lines: list[str]) -> str:
    """Judged on the lines that are rich in numbers, since settings and comments follow no rule."""
    if lines and (declared := re.fullmatch(r'"?sep=([,;|\t])"?', lines[0])):
        return declared[1]
    lines = [re.sub(r'"[^"]*"', "0", line)[:2000] for line in lines if line]
    with_comma = [line for line in lines if "," in line]
    pairs = with_comma and all(re.fullmatch(_COMMA_NUMBER, line) for line in with_comma)
    if pairs and not re.search(r"[;|\t,]", lines[0]):  # one name above: one column, with decimals
        return ";"
    late = lines[len(lines) // 3 :][-100:]
    counts = [sum(map(str.isdigit, line)) / len(line) for line in late]
    body = [line for line, own in zip(late, counts, strict=True) if own >= max(counts) / 4]
    # Decimal commas pass for separators, so the sniffer does not get to see them.
    alone = re.compile(rf"(?<![^;|\t ]){_COMMA_NUMBER}(?![^;|\t ])")
    apart = re.compile(rf".*[;|\t].*|({_COMMA_NUMBER} +)+{_COMMA_NUMBER}")
    body = [alone.sub("0", line) if apart.fullmatch(line) else line for line in body]
    marks = [mark for mark in ";\t,| " if 2 * sum(mark in line for line in body) > len(body)]
    marks = [mark for mark in marks if mark != " "] or marks or [","]
    if marks[1:]:
        from clevercsv import Detector

        sample = "\n".join([lines[0], *body[:20]])
        return getattr(Detector().detect(sample, delimiters=marks), "delimiter", "") or marks[0]
    return marks[0]


def _names(header: Row, lines: list[bytes], separator: str, width: int) -> list[str]:
    """The header's names, or none if it turns out to be a title."""
    if separator != " ":
        return header.names(width)
    line = re.sub(r"^\s*([#%]|\w+:\s)", "", lines[header.line - 1].decode()).strip()
    spaced = next(rows(line.encode(), " "), header).cells
    aligned = re.split(r"\s{2,}|\t", line)  # the names themselves may hold single spaces
    return next((one for one in (header.names(width), spaced, aligned) if len(one) == width), [])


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


def _end(data: Bytes, start: int, separator: str, block: Block, notes: list[str]) -> int:
    """Where the data stop, before any totals, closing remarks and empty rows."""
    end = len(data)
    while (cut := data.rfind(b"\n", start, end - 1) + 1) > start:
        if data[cut:end].count(b'"') % 2 or not block.is_footer(
            next(rows(data[cut:end], separator))
        ):
            break
        end = cut
    if data[end:].strip():
        footer = rows(data[end:], separator, data[:end].count(b"\n") + 1)
        left_out((row for row in footer if row.cells), "below the data", notes)
    return end
