"""How a text table is laid out, judged from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._samples import MAX_COLUMNS
from ._cells import decimal_mark, is_missing, is_number, key

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_PLAIN_COMMENT = re.compile(r"\s*#(\s|#|$)")
_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?])")


class Dialect(NamedTuple):
    """``names`` is None without a header, and ``skip`` counts the lines above the data."""

    separator: str
    decimal: str | None
    names: list[str] | None
    width: int
    fields: int  # the most on any line, trailing empty ones included
    skip: int
    starts_with_text: bool

    def is_comment(self, line: str) -> bool:
        """Whether a line that starts with # is a comment, and not a row that starts with #7."""
        if _PLAIN_COMMENT.match(line):
            return True
        whole = len(split(line, self.separator)) >= self.width
        return not (_SPREADSHEET_ERROR.match(line) or (self.starts_with_text and whole))


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def sniff(lines: Sequence[str], wanted: Sequence[str], decimal: str | None) -> Dialect:
    """Find the layout. The names of the ``wanted`` columns help to tell the header from a title."""
    content = [i for i, line in enumerate(lines) if line.strip() and not _PLAIN_COMMENT.match(line)]
    if not content:
        raise ValueError("it has no rows")
    if max(lines[content[-1]].count(separator) for separator in _SEPARATORS[:-1]) > 2 * MAX_COLUMNS:
        raise ValueError(
            "it has too many columns; "
            f"the limit is {MAX_COLUMNS:,}. Are its rows and columns swapped?"
        )
    # Some thousands of cells are enough, but there must be room for a title.
    content = content[: max(20_000 // len(lines[content[-1]]), 40)][:300]
    separator = max(_SEPARATORS, key=lambda mark: _merit([lines[i] for i in content[-20:]], mark))
    table = [_Row(i, split(lines[i], separator)) for i in content]
    fields = max(len(row.cells) for row in table)
    rows = [row for row in (_Row(i, _trimmed(cells)) for i, cells in table) if row.cells]
    counted = (
        [row.cells for row in rows if any(map(is_number, row.cells))]
        or [row.cells for row in rows]
        or [[""]]
    )
    width = max(Counter(map(len, counted)).items(), key=lambda item: item[::-1])[0]
    typical = [cells for cells in counted if len(cells) == width][-20:]
    numeric = [
        j for j in range(width) if 2 * sum(is_number(cells[j]) for cells in typical) >= len(typical)
    ]

    def is_data(row: _Row) -> bool:
        cells = [row.cells[j] if j < len(row.cells) else "" for j in numeric]
        numbers = sum(map(is_number, cells))
        return 2 * numbers >= max(sum(not is_missing(c) for c in cells), 1) and (
            2 * len(row.cells) > width
        )

    first = next((k for k, row in enumerate(rows) if is_data(row)), len(rows))
    settled = next(
        (
            k
            for k in range(first, len(rows) - 1)
            if all(is_data(r) and len(r.cells) >= width for r in rows[k : k + 2])
        ),
        len(rows),
    )
    header = _named_header(rows[: settled + 1], wanted, width) or _likely_header(rows, first, width)
    start = header.line + 1 if header else rows[first].line if first < len(rows) else len(lines)
    names = header.cells if header else _commented_header(lines[:start], separator, width)
    body = [row.cells for row in rows if row.line >= start]
    if names:
        names = [names[0].lstrip("# ") if len(names[0]) > 1 else names[0], *names[1:]]
        if len(names) == width - 1 and _is_index([cells[0] for cells in body]):
            names = ["", *names]  # R writes no heading above its row names
        width = len(names)
    if width > 2 * MAX_COLUMNS:
        raise ValueError(
            f"it has {width:,} columns; "
            f"the limit is {MAX_COLUMNS:,}. Are its rows and columns swapped?"
        )
    decimal = decimal or decimal_mark(cell for cells in body for cell in cells)
    if (
        decimal is None
        and separator in (",", SPACES, "\t", "|")
        and not any("," in cell and is_number(cell) for cells in body for cell in cells)
    ):
        decimal = (
            "."
            if separator == "," or any("." in cell for cells in body for cell in cells)
            else None
        )
    return Dialect(separator, decimal, names, width, max(fields, width), start, 0 not in numeric)


def _merit(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many characters a separator puts into numbers, on lines that it does split."""
    rows = [cells for cells in (split(line, separator) for line in lines) if len(cells) > 1]
    if 2 * len(rows) < len(lines):
        return 0, separator == "\t"
    digits = sum(len(cell) for cells in rows for cell in cells[:200] if is_number(cell))
    # Runs of spaces are the last resort: they also pad other separators, and group digits.
    return digits * (2 if separator == SPACES else 3), separator != SPACES


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((j + 1 for j, cell in enumerate(cells) if cell), default=0)]


def _named_header(rows: list[_Row], wanted: Sequence[str], width: int) -> _Row | None:
    """The row that has the most of the wanted names. A column's number is not a name."""
    keys = {key(name) for name in wanted if not (name.isdecimal() and int(name) <= width)}

    def merit(row: _Row) -> tuple[int, int, int]:
        found = len(keys & {key(cell.lstrip("#")) for cell in row.cells})
        return found * (2 * len(row.cells) > width), -abs(len(row.cells) - width), row.line

    best = max(rows, key=merit, default=None)
    return best if best and merit(best)[0] else None


def _likely_header(rows: list[_Row], first: int, width: int) -> _Row | None:
    """The last wide row above the data, or the 0, 1, 2, … that pandas writes."""
    if first < len(rows) and width > 1:
        labels = [cell for cell in rows[first].cells if cell]
        if labels == list(map(str, range(len(labels)))) and any(
            "." in cell for row in rows[first:] for cell in row.cells
        ):
            return rows[first]
    return next(
        (row for row in reversed(rows[:first]) if len(row.cells) >= max(width - 1, min(width, 2))),
        None,
    )


def _commented_header(above: Sequence[str], separator: str, width: int) -> list[str] | None:
    """The header that numpy.savetxt writes: a comment with one word for each column."""
    names = split(above[-1].strip().lstrip("# "), separator) if above and "#" in above[-1] else []
    return (
        names if len(set(names)) == len(names) == width and not any(map(is_number, names)) else None
    )


def _is_index(cells: list[str]) -> bool:
    labels = not any(map(is_number, cells))
    return labels or cells == list(map(str, range(1, len(cells) + 1)))
