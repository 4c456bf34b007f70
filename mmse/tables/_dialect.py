"""How a text table is laid out, judged from its first lines: its separator and its header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._numerics.limits import MAX_WIDTH
from .._numerics.threads import cached_property
from ._cells import fold_name, is_missing, is_number, judge_kind, take_filled
from ._lines import NO_SEPARATOR, SPACES, join_quoted_lines, split_line

# In order of trust: the later ones also occur inside numbers and text.
_SEPARATORS = ("\t", ";", "|", ",", SPACES, NO_SEPARATOR)
_COMMENT = re.compile(r"\s*#+(\s|$)")
MAX_TITLE = 50  # the most rows that may stand above the header
# So many rows are read beyond those, and the last that are read show the table's shape.
_TYPICAL = 20
_YEARS = range(1800, 2200)


class Dialect(NamedTuple):
    """The layout of a text table."""

    separator: str
    names: list[str] | None  # None if there is no header
    width: int  # the number of columns
    fields: int  # the number on a typical line, which counts any empty ones beyond the table
    numeric: list[int]  # the columns that mostly hold numbers
    above: list[str]  # for each line above the table, the reason that it is no row
    skip: int  # the number of lines above the data, the header's included

    def is_comment(self, line: str) -> bool:
        """Tell whether a line is a comment. One that starts with # is a row if it could be one."""
        if not line.lstrip().startswith("#") or "\0" in line:
            return False
        cells = split_line(line, self.separator)
        if len(cells) < self.width:
            return True
        if not _COMMENT.match(line):  # such as #7 or #N/A
            return False
        words = [j for j in self.numeric if not is_missing(cells[j]) and not is_number(cells[j])]
        has_numbers = any(is_number(cells[j]) for j in self.numeric)
        return 0 in words or any(cells[self.width :]) or (bool(words) and not has_numbers)

    def is_whole_row(self, line: str) -> bool:
        """Tell whether a line has a cell for every column, and numbers where they belong."""
        cells = split_line(line, self.separator)
        if len(cells) not in (self.width, self.fields) or not self.numeric:
            return False
        return all(is_number(cells[j]) for j in self.numeric)


class _SplitLine(NamedTuple):
    line: int  # counted from 0
    end: int  # the line after its last, as a quoted cell may span several
    text: str
    cells: list[str]
    filled: int  # the number of cells up to the last that is not empty


def find_dialect(head: bytes, wanted: Sequence[str], separator: str | None = None) -> Dialect:
    """Find the layout. The names of the ``wanted`` columns help to tell the header from a title."""
    present = [s for s in _SEPARATORS if s == NO_SEPARATOR or s.encode() in head]
    readings = [_SplitHead(head, s) for s in ([separator] if separator else present)]
    if not any(reading.rows for reading in readings):
        raise ValueError("it has no rows")
    # A column's number is not looked for as a name, although some cell may hold it.
    widest = max(reading.width for reading in readings)
    keys = {fold_name(name) for name in wanted if not (name.isdecimal() and int(name) <= widest)}
    best = max(
        readings, key=lambda reading: (reading.count_names_found(keys), reading.has_numbers())
    )
    if best.width > MAX_WIDTH:
        raise ValueError(
            f"it has too many columns; the limit is {MAX_WIDTH:,}. "
            "Are its rows and columns swapped?"
        )
    return best.make_dialect(best.find_header_by_names(keys) or best.find_header_by_shape(wanted))


class _SplitHead:
    """The first lines of a file, as one of the possible separators splits them."""

    def __init__(self, head: bytes, separator: str) -> None:
        self.separator = separator
        self.lines: list[_SplitLine] = []  # all but the empty ones
        self.rows: list[_SplitLine] = []  # those that are no plain comment
        start = 0
        for text in b"".join(b.text for b in join_quoted_lines([head], separator)).split(b"\n"):
            line = text.decode()
            row = self._split(start, line)
            start = row.end
            if row.filled:
                self.lines.append(row)
                self.rows += [] if _COMMENT.match(line) else [row]
            if len(self.rows) == MAX_TITLE + _TYPICAL:
                break
        # All the rows may look like comments, if they start with labels such as "# 1" and "# 2".
        last = (self.rows if len(self.rows) > 1 else self.lines)[-_TYPICAL:]
        last = [row for row in last if any(map(is_number, row.cells))] or last
        self.width = _find_commonest([row.filled for row in last])
        self.typical = [row for row in last if row.filled == self.width]

    def _split(self, start: int, line: str) -> _SplitLine:
        cells = split_line(line, self.separator)
        last = max((j + 1 for j, cell in enumerate(cells) if cell), default=0)
        return _SplitLine(start, start + 1 + line.count("\0"), line, cells, last)

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that mostly hold numbers."""
        columns = zip(*(row.cells[: self.width] for row in self.typical), strict=True)
        return [j for j, cells in enumerate(columns) if judge_kind(take_filled(cells)) == "numeric"]

    def has_numbers(self) -> bool:
        """Tell whether the separator sets numbers apart, without cutting up such as 1,5 2,5."""
        if self.separator == NO_SEPARATOR:
            return True
        if self.separator == "," and all(_is_spaced_numbers(row.text) for row in self.typical):
            return False
        last = self.rows[-_TYPICAL:]
        split_rows = [row for row in last if row.filled > 1 and any(map(is_number, row.cells))]
        return self.width > 1 and 2 * len(split_rows) >= len(last) - 1

    def count_names_found(self, keys: set[str]) -> int:
        """Count the wanted names in a header that is about as wide as the rows."""
        header = self.find_header_by_names(keys)
        if not header or len(header.cells) < self.width - self._has_row_names(header):
            return 0
        return _count_names(keys, header)

    def find_header_by_names(self, keys: set[str]) -> _SplitLine | None:
        """Find the last row that has the most of the wanted names, as a title may have them too."""
        best, most = None, (0, True)
        for row in self._list_candidates():
            count = _count_names(keys, row)
            if self._is_data(row) and not any(
                fold_name(c) in keys and is_number(c) for c in row.cells
            ):
                if best:
                    break
                continue
            merit = (count, not _COMMENT.match(row.text))
            if count and 2 * row.filled > self.width and merit >= most:
                best, most = row, merit
                if not self.numeric and merit == (len(keys), True):
                    break  # nothing shows where rows of text begin, and a level may repeat a name
        return best

    def find_header_by_shape(self, wanted: Sequence[str]) -> _SplitLine | None:
        """Find the wide row above the data, which is the header if no name shows which is."""
        rows = list(self._list_candidates())
        first = next((k for k, row in enumerate(rows) if self._is_mostly_data(row)), len(rows))
        widest = max((len(row.cells) for row in rows[first:]), default=MAX_WIDTH)
        least = max(self.width - 1, min(self.width, 2))  # an index may have no heading
        above = [row for row in rows[:first] if least <= row.filled <= widest]
        above = [r for r in above if len(r.cells) >= self.width or self._has_row_names(r)]
        plain = [row for row in above if not _COMMENT.match(row.text)]
        # In a run of such rows the first is the header. The others are units or bad data.
        while len(plain) > 1 and plain[-2].end == plain[-1].line and plain[-2].filled == self.width:
            plain.pop()
        if plain:
            return plain[-1]
        if above and first < len(rows) and above[-1].end == rows[first].line:
            return above[-1]
        if first + 1 < len(rows) and _is_numbered_header(rows[first:], wanted):
            return rows[first]
        return None

    def make_dialect(self, header: _SplitLine | None) -> Dialect:
        """Return the layout that the table has with this header, or with none."""
        names = None
        if header:
            names = [" ".join(name.replace("\0", " ").split()) for name in header.cells]
            names[0] = re.sub(r"^#(?=\w)", "", names[0])
            names = ["", *names] if self._has_row_names(header) else names
            top, skip, width = header.line, header.end, len(names)
        else:
            data = [row for row in self.rows if self._is_mostly_data(row)] or self.lines
            top = skip = data[0].line
            # The last columns may be sparse.
            is_even = len({len(row.cells) for row in data}) == 1
            width = max(row.filled for row in data) if is_even else self.width
        above = ["empty"] * top
        for row in self.lines:
            for line in range(row.line, min(row.end, top)):
                above[line] = "comment" if row.text.lstrip().startswith("#") else "title"
        fields = max(width, _find_commonest([len(row.cells) for row in self.typical]))
        numeric = [j for j in self.numeric if j < width]
        return Dialect(self.separator, names, width, fields, numeric, above, skip)

    def _list_candidates(self) -> Iterator[_SplitLine]:
        """List the rows, and any comments that could be a header, as numpy.savetxt writes it."""
        for row in self.lines:
            if not _COMMENT.match(row.text) or self._heads_with_hash(row):
                yield row
                continue
            names = self._split(row.line, row.text.lstrip("# \t"))._replace(text=row.text)
            if len(set(names.cells)) == self.width and not any(map(is_number, names.cells)):
                yield names

    def _heads_with_hash(self, row: _SplitLine) -> bool:
        """Tell whether a line's # is the heading of the first column."""
        return self.separator != SPACES and row.cells[0] == "#" and row.filled == self.width

    def _is_data(self, row: _SplitLine) -> bool:
        """Tell whether a row has numbers, and nothing else, where the table has them."""
        cells = take_filled([row.cells[j] for j in self.numeric if j < row.filled])
        return bool(cells) and all(map(is_number, cells))

    def _is_mostly_data(self, row: _SplitLine) -> bool:
        """Tell whether a row is data, but for gaps or bad cells, which are refused later."""
        if _COMMENT.match(row.text) or 2 * len(row.cells) <= self.width:
            return False
        if (
            row.filled != self.width
            and 0 in self.numeric
            and judge_kind(take_filled(row.cells[:1])) == "text"
        ):
            return False  # a title that holds a number
        cells = [row.cells[j] for j in self.numeric if j < row.filled]
        return bool(cells) and judge_kind(take_filled(cells)) != "text"

    def _has_row_names(self, header: _SplitLine) -> bool:
        """Tell whether each row starts with a name that has no heading, as R writes them."""
        rows = [row for row in self.rows if row.line >= header.end]
        names = [row.cells[0] for row in rows]
        return (
            len(header.cells) == self.width - 1
            and all(row.text.startswith('"') or self.separator == SPACES for row in rows)
            and all(name.isdecimal() or not is_number(name) for name in names)
            and len(set(names)) == len(names)
        )


def _is_numbered_header(rows: Sequence[_SplitLine], wanted: Sequence[str]) -> bool:
    """Tell whether a first row of numbers is a header: a run of years, or pandas' 0, 1, 2, …."""
    cells, below = rows[0].cells, [row.cells for row in rows[1:]]
    labels = [cell for cell in cells if is_number(cell)]
    if len(labels) < 2 or not labels[0].isdecimal():
        return False
    start = int(labels[0])
    if labels != [str(start + k) for k in range(len(labels))]:
        return False
    if start in _YEARS:
        return not any(cell.isdecimal() and int(cell) in _YEARS for cell in below[0])
    if start != 0 or labels != cells[not cells[0] :]:
        return False
    # A row of data would hardly count past 3, or be whole in columns that hold fractions below.
    pointed = [all("." in cell for cell in column) for column in zip(*below, strict=False)]
    if not cells[0] or "0" in wanted or len(cells) > 4 or sum(pointed) >= 2:
        return True
    if all(name in labels for name in wanted) and wanted:
        raise ValueError(
            f"line {rows[0].line + 1} is ambiguous: {', '.join(labels)} may be data or the "
            "columns' names; give the file a header of words"
        )
    return False


def _is_spaced_numbers(line: str) -> bool:
    words = line.split()
    return len(words) > 1 and all(is_number(word) and word == word.strip(",") for word in words)


def _count_names(keys: set[str], row: _SplitLine) -> int:
    return len(keys.intersection(fold_name(cell.replace("\0", " ")) for cell in row.cells))


def _find_commonest(counts: Sequence[int]) -> int:
    """Return the most frequent count, or the largest of several that tie."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)
