"""Delimited text as a table. Arrow parses its blocks of lines, on a few threads."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from .._numerics.arrays import Array
from .._numerics.threads import read_ahead
from ._cells import MISSING_NUMBER, take_filled
from ._dialect import Dialect, find_dialect
from ._lines import (
    HIDDEN_BREAK,
    MAX_LINE,
    SPACES,
    LineError,
    TextBlock,
    find_fault,
    find_long_line,
    find_open_quote,
    join_quoted_lines,
    read_whole_lines,
    split_line,
)
from ._piece import BLANK, COMMENT, EMPTY, ROW, SAMPLE, DecimalMarks, OpenTable, Piece

_PADDING = b' \t",;|'  # all that an empty row holds
_LOWER_CASE = 0x20  # the bit that makes an ASCII letter a small one
# With "-" among its words for a null, Arrow would look up every negative number.
_NULLS = [word for word in MISSING_NUMBER if word != "-"]
# Arrow parses so many bytes at once, which stay in the cache, unless they would be few lines.
_BLOCK, _LONG_LINE = 2**20, 2**14
# A table is judged from its first so many bytes, or from so many lines if those are longer.
_HEAD, _FEWEST = 2_000_000, 5


def open_text(stream: IO[bytes], wanted: Sequence[str], separator: str | None = None) -> OpenTable:
    """Open a stream of UTF-8. The ``wanted`` names help to find its header."""
    # Once glibc has freed a block this large, it recycles smaller ones instead of mapping each
    # afresh. The page faults of the pieces' buffers otherwise take a tenth of the time.
    np.empty(30_000_000, np.uint8)
    texts = read_whole_lines(stream)
    head = _read_head(texts)
    if fault := find_fault(b"".join(head)):
        raise fault.locate(1)
    dialect = find_dialect(_take_first_lines(head), wanted, separator)
    head = list(_skip_lines(head, dialect.skip))
    sample = _sample_columns(head, dialect)

    def read_pieces(marks: DecimalMarks, text: Collection[int]) -> Iterator[Piece]:
        types = {j: _choose_type(sample[j], mark) for j, mark in marks.items()}
        types |= dict.fromkeys(text, pa.string())
        decimal = "," if "," in marks.values() else "."
        return _read_pieces(chain(head, texts), _BlockParser(dialect, types, decimal))

    return OpenTable(
        dialect.names, sample, read_pieces, True, "line", dialect.separator, dialect.above
    )


def _read_head(texts: Iterator[bytes]) -> list[bytes]:
    """Read the first blocks, until they are enough to judge the table by."""
    head = [next(texts, b"").removeprefix(codecs.BOM_UTF8)]
    size = len(head[0])
    lines = head[0].count(b"\n", 0, _HEAD)
    while size < _HEAD or (lines < _FEWEST and size < 2 * MAX_LINE):
        text = next(texts, b"")
        if not text:
            break
        head.append(text)
        size += len(text)
        lines += text.count(b"\n")
    return head


def _take_first_lines(texts: list[bytes]) -> bytes:
    """Return the lines from which the layout and the columns are judged."""
    text = b"".join(texts)
    lines = text[:_HEAD].split(b"\n", SAMPLE)[:-1]
    if len(lines) < _FEWEST:
        lines = text.split(b"\n", _FEWEST)[:-1]
    return b"\n".join([*lines, b""])


def _skip_lines(texts: list[bytes], lines: int) -> Iterator[bytes]:
    for text in texts:
        *skipped, rest = text.split(b"\n", lines)
        lines -= len(skipped)
        if rest:
            yield rest


def _sample_columns(head: list[bytes], dialect: Dialect) -> list[Sequence[str]]:
    """Return the first cells of each column."""
    blocks = join_quoted_lines([_take_first_lines(head)], dialect.separator)
    lines = b"".join(block.text for block in blocks).decode().split("\n")
    rows = [split_line(line, dialect.separator) for line in lines if not dialect.is_comment(line)]
    columns = zip_longest([""] * dialect.width, *rows, fillvalue="")
    return [cells[1:] for cells in islice(columns, dialect.width)]


class _ParsedBlock(NamedTuple):
    table: pa.Table
    kinds: Array  # as in `Piece`
    spans: Array  # how many lines each row takes
    quotes_text: bool  # whether some cell of several lines is plainly text, and not rows
    row_like: list[tuple[int, bytes]]  # if none is, the rows with such cells, and their offsets


class _BlockParser(NamedTuple):
    """Parses blocks. ``types`` are those that the wanted columns are expected to have."""

    dialect: Dialect
    types: dict[int, pa.DataType]
    decimal: str

    def parse(self, block: TextBlock) -> _ParsedBlock:
        """Parse a block whole if it is plain, and else tidy it line by line first."""
        if block.fault:
            raise block.fault
        text = _squeeze_spaces(block.text) if self.dialect.separator == SPACES else block.text
        table = None if block.has_stray_quote else self._parse_plain(text)
        numbers = [c for c in table.columns if c.type != pa.string()] if table else []
        if table and HIDDEN_BREAK not in text and not all(c.null_count for c in numbers):
            count = len(table)  # a column without gaps shows that every line is a row
            return _ParsedBlock(table, np.full(count, ROW), np.ones(count, int), False, [])

        lines = text.split(b"\n")[:-1]
        spans = np.array([1 + line.count(HIDDEN_BREAK) for line in lines])
        offsets = spans.cumsum() - spans
        kinds = [self._classify(line) for line in lines]
        if not table:
            rows = zip(lines, kinds, offsets.tolist(), strict=True)
            tidy = [self._tidy(line, offset) if kind == ROW else b"" for line, kind, offset in rows]
            types = dict.fromkeys(self.types, pa.string())
            table = self._read(b"\n".join([*tidy, b""]), self.dialect.width, types)
        long = [(int(offsets[row]), lines[row]) for row in (spans > 1).nonzero()[0]]
        parts = (part for _, row in long for part in row.decode().split("\0"))
        quotes_text = not all(map(self.dialect.is_whole_row, parts))
        return _ParsedBlock(table, np.array(kinds), spans, quotes_text, [] if quotes_text else long)

    def _parse_plain(self, text: bytes) -> pa.Table | None:
        """Parse a block as it stands, unless it has comments, padded quotes or odd cells."""
        if b"#" in text and re.search(rb"\n[ \t]*#", b"\n" + text):
            return None
        separator = self.dialect.separator
        if (
            b'"' in text
            and separator != SPACES
            and re.search(rf'"(?<=[ \n{separator}] ")'.encode(), text)
        ):
            return None
        types = self.types
        if pa.int64() in types.values() and _may_hold_hex(text):
            types = {j: pa.string() if each == pa.int64() else each for j, each in types.items()}
        beyond = dict.fromkeys(range(self.dialect.width, self.dialect.fields), pa.null())
        try:
            table = self._read(text, self.dialect.fields, types | beyond)
        except pa.ArrowInvalid:
            return None
        return table.select(range(len(self.types)))

    def _read(self, text: bytes, fields: int, types: dict[int, pa.DataType]) -> pa.Table:
        names = list(map(str, range(fields)))
        quote = '"' if b'"' in text else False
        block = _BLOCK if find_long_line(text, _LONG_LINE) is None else len(text) + 1
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(use_threads=False, block_size=block, column_names=names),
            csv.ParseOptions(
                delimiter=self.dialect.separator, quote_char=quote, ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                column_types={str(j): kind for j, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=_NULLS,
                decimal_point=self.decimal,
            ),
        )
        return table.combine_chunks()

    def _classify(self, line: bytes) -> int:
        """Tell whether a line is a `ROW`, `EMPTY`, `BLANK` or a `COMMENT`."""
        if not line.strip(_PADDING):
            return EMPTY if line.strip(b" ") or self.dialect.width == 1 else BLANK
        return COMMENT if b"#" in line and self.dialect.is_comment(line.decode()) else ROW

    def _tidy(self, line: bytes, offset: int) -> bytes:
        """Rewrite a row with one field for each column, and no padding outside its quotes."""
        separator = self.dialect.separator
        width = self.dialect.width
        text = line.decode()
        if '"' not in text and text.count(separator) == width - 1:
            return line
        if find_open_quote(line, separator) < len(line):
            raise _make_stray_error(offset)
        cells = split_line(text, separator)
        # Between spaces a gap cannot be seen, and the later cells would slide left.
        if any(cells[width:]) or (separator == SPACES and len(cells) < width):
            comparison = "more" if len(cells) > width else "fewer"
            problem = f"has {comparison} fields than the table's {width} columns"
            raise LineError(offset, f"{problem}; mend or delete it")
        cells = cells[:width] + [""] * (width - len(cells))
        return separator.join('"' + cell.replace('"', '""') + '"' for cell in cells).encode()


def _read_pieces(texts: Iterator[bytes], parser: _BlockParser) -> Iterator[Piece]:
    """Parse the blocks ahead on other threads, and number their lines."""
    separator = parser.dialect.separator
    line, suspect, quotes_text = parser.dialect.skip + 1, 0, False
    try:
        for _, result in read_ahead(parser.parse, join_quoted_lines(texts, separator)):
            parsed: _ParsedBlock = result()
            quotes_text |= parsed.quotes_text
            row_like = [] if quotes_text else parsed.row_like
            joins = (line + offset for offset, row in row_like if _joins_rows(row, separator))
            suspect = suspect or next(joins, 0)
            chunks = (column.chunk(0) for column in parsed.table.columns)
            columns = dict(zip(parser.types, chunks, strict=True))
            places = line + parsed.spans.cumsum() - parsed.spans
            yield Piece(columns, parsed.kinds, places, len(row_like))
            line += int(parsed.spans.sum())
    except LineError as error:
        raise error.locate(line) from None
    # Two stray quotes can pair up. But a program that quotes text properly leaves none.
    if suspect and not quotes_text:
        raise _make_stray_error(0).locate(suspect)


def _make_stray_error(offset: int) -> LineError:
    problem = "joins rows or is never closed; remove it, or quote the whole cell"
    return LineError(offset, problem, "a stray quote on ")


def _joins_rows(row: bytes, separator: str) -> bool:
    """Tell whether a quoted cell that looks like rows has swallowed some.

    It has if it spans three lines or more, or if its quotes are two ditto marks.
    """
    lines = row.decode().split("\0")
    return len(lines) > 2 or all('"' in split_line(line, separator) for line in lines)


def _choose_type(sample: Sequence[str], mark: str | None) -> pa.DataType:
    """Choose the type that Arrow can give a column of numbers, to judge by its first cells."""
    if "-" in sample:
        return pa.string()
    characters = set("".join(take_filled(sample[:100]))) - set("0123456789-")
    if not characters:
        return pa.int64()  # exact beyond 2⁵³, as time stamps need
    is_plain = mark and characters <= set(f"{mark[0]}eE+")
    return pa.float64() if is_plain else pa.string()


def _may_hold_hex(text: bytes) -> bool:
    """Tell whether a text may have a cell such as 0x10, which Arrow would take for 16."""
    if b"x" not in text and b"X" not in text:  # one letter is very quick to look for
        return False
    chars = np.frombuffer(text, np.uint8)
    places = np.flatnonzero((chars | _LOWER_CASE) == ord("x"))
    return bool((chars[places - 1] == ord("0")).any())


def _squeeze_spaces(text: bytes) -> bytes:
    """Leave one space between the cells of each line, and none at either end."""
    chars = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    space, newline = chars == ord(" "), chars == ord("\n")
    chars = chars[~(space & np.roll(space | newline, -1))]
    return chars[~((chars == ord(" ")) & np.roll(chars == ord("\n"), 1))].tobytes()
