"""What cells mean: numbers as people write them, missing values and text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from jwnn._support.errors import InputError

# "NA" is missing only among numbers. Among words it may be North America.
MISSING = ["", "N/A", "n/a", "#N/A", "#NV", "<NA>", "NaN", "NAN", "nan", "NULL", "null"]
FORMULA_START = r"[=+\-@\t\r]"

_PLACEHOLDER = re.compile(r"[-–—.?*]+|#[A-Z/0]+[!?]|NA|ERR(OR)?|Err|OVF|FAULT|BAD|missing")
_WITH_UNIT = re.compile(r"[-+]?([$€£] ?[\d.,]+|[\d.,]*\d ?[^\d\s.,]{1,5})")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(inf(inity)?|((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([ed][-+]?\d+)?)",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_SIMPLE = {mark: re.compile(rf"-?[0-9]+([{mark}][0-9]+)?") for mark in ".,"}
_PLAIN = {mark: str.maketrans(f"{mark}dD", ".ee", f"{group} '’") for mark, group in (".,", ",.")}


def number(cell: str, decimal: str) -> float | None:
    """The value of a cell under one decimal mark, or None if it is not a number."""
    if _SIMPLE[decimal].fullmatch(cell):
        return float(cell.replace(",", "."))
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):  # as in accounts
        cell = "-" + (cell[:-1] if cell.endswith("-") else cell[1:-1])
    return float(cell.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(cell) else None


@lru_cache(maxsize=8192)  # the search for the header asks about each cell several times
def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    return cell in MISSING or bool(_PLACEHOLDER.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether a cell is a number, or mostly groups of digits, and so unlikely to be a name."""
    groups = re.findall(r"\d+", cell) if cell[:1].isdigit() else []
    return is_number(cell) or (
        len(groups) > 1 and sum(map(len, groups)) >= sum(map(str.isalpha, cell))
    )


def are_numbers(cells: Sequence[str], test: Callable[[str], bool] = is_number) -> bool:
    """Whether most are, or all but a word or two, which an instrument writes for "no reading"."""
    words = [cell for cell in cells if not test(cell)]
    codes = len(set(words))
    return 2 * len(words) <= len(cells) or (codes <= 2 and len(set(cells)) > 5 * codes)


def is_ambiguous(cell: str) -> bool:
    """Whether a cell, like 1,234, is a different number under each decimal mark."""
    return len({number(cell, "."), number(cell, ",")} - {None}) == 2


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells prove: 1,5 and 0,234 do, and 1,234 does not."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = [mark for mark in ".," if mark in cell and number(cell, mark) is not None]
        if marks and not is_ambiguous(cell):
            votes.update(marks)
    return max(votes, key=votes.__getitem__, default=None)


def tidy(cell: str) -> str:
    """Text without the spaces round it or the apostrophe that guards it from a spreadsheet."""
    return re.sub(f"^'(?={FORMULA_START})", "", unicodedata.normalize("NFC", cell).strip())


def _is_tidy(column: pd.Series) -> bool:
    """Most columns are. Arrow shows that quickly, and otherwise one search through all cells."""
    if getattr(column.dtype, "storage", "") == "pyarrow":
        is_plain = column.dropna().str.isascii().all() and not column.str.startswith("'").any()
        return bool(is_plain and column.str.strip().equals(column))
    joined = "\0".join(["", *column.to_numpy(object, na_value="").tolist(), ""])
    if not joined.isascii() or "\t" in joined or "'" in joined:
        return False
    text = np.frombuffer(joined.encode(), np.uint8)
    ends, spaces = text == 0, text == ord(" ")
    return not ((ends[1:] & spaces[:-1]).any() or (ends[:-1] & spaces[1:]).any())


def as_text(column: pd.Series) -> pd.Series:
    """A column of text, tidied, with NaN for missing cells."""
    if _is_tidy(column):
        return column
    column = column.map({cell: tidy(cell) for cell in column.dropna().unique()})
    return column.mask(column.isin(MISSING))


def interpret(
    column: pd.Series, decimal: str | None, line_of: Callable[[int], int], typed: pd.Series | None
) -> tuple[pd.Series, str | None]:
    """A column of text as numbers if it holds them, with a note on anything doubtful.

    `decimal` is the mark that the rest of the file uses, if it shows one. Cells that are
    `typed` as numbers keep that value, whatever the mark.
    """

    def first(cells: pd.Series) -> str:
        return f"{cells.iloc[0][:40]!r} on line {line_of(cells.index[0])}"

    spread = column.iloc[np.random.default_rng(0).integers(len(column), size=500)].dropna()
    spread = column.dropna() if len(column) < 10_000 or len(spread) < 100 else spread
    known = spread[~spread.map(is_missing).astype(bool)]
    if not are_numbers(known.tolist()):
        if sum(bool(_WITH_UNIT.fullmatch(cell)) for cell in known) > len(known) / 2:
            return column, f"was read as text: remove the units from cells such as {first(known)}."
        if sum(map(is_number, known)) > len(known) / 10:
            return column, "was read as text: it has numbers, but more cells that are not."
        if len(marks := spread[spread == "NA"]):
            return column, f"has {first(marks)}, read as a word. For a gap, leave the cell empty."
        return column, None

    filled = column[column != "NA"].dropna().drop(getattr(typed, "index", []))
    note, mark = None, decimal_mark(known[known.index.isin(filled.index)])
    if mark is None and len(doubtful := filled[filled.map(is_ambiguous).astype(bool)]):
        if decimal is None and "," in doubtful.iloc[0]:
            raise InputError(
                f"has {first(doubtful)}, where the comma may mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
        if decimal and decimal not in doubtful.iloc[0]:
            note = f"has {first(doubtful)}, read as thousands: the file's decimal is {decimal!r}."
    values = filled.map(lambda cell: number(cell, mark or decimal or ".")).astype(float)
    if len(stray := filled[values.isna()]):
        count = "1 cell that is" if len(stray) == 1 else f"{len(stray)} cells that are"
        strays = f"has {count} not a number, read as missing; the first is {first(stray)}."
        note = f"{note} It also {strays}" if note else strays
    return pd.concat([values, typed]).reindex(column.index), note
