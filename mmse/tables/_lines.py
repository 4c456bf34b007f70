"""A stream of text cut into blocks of whole lines, and the one rule for quotes.

A quote opens a cell only at the cell's start, and is doubled inside it. A cell that spans lines
must end with its closing quote. Its line breaks are then hidden, so that each row is one line.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

from .._support.errors import mention
from . import _piece

MAX_LINE = 10_000_000  # bytes
SPACES, NO_SEPARATOR = " ", "\x1f"
HIDDEN_BREAK = b"\0"  # it stands for a line break inside a cell, as no text holds one


class LineError(ValueError):
    """A fault in one line, which is counted from 0 within its block.

    Its message is ``before``, then the line's number, then ``after``.
    """

    def __init__(self, offset: int, after: str, before: str = "") -> None:
        super().__init__(offset, after, before)
        self.offset, self.after, self.before = offset, after, before

    def locate(self, first_line: int) -> ValueError:
        """Return the error for the user, given the number of the block's first line."""
        return ValueError(f"{self.before}line {first_line + self.offset} " + self.after)


class TextBlock(NamedTuple):
    """Lines that each hold one whole row."""

    text: bytes
    has_stray_quote: bool = False  # one that opens a cell, and is never closed at a cell's end
    fault: LineError | None = None  # it is raised once the blocks before it have been counted


def read_whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    r"""Read blocks of lines that all end in \n, unless one is so long that it will be refused."""
    rest, size = b"", _piece.SIZE
    while (read := stream.read(_count_to_line_end(stream, size))) or rest:
        read = read or b"\n"
        # A last \r may be half of \r\n.
        end = read.rfind(b"\n") + 1
        end = max(end, read.rfind(b"\r", end, -1) + 1)
        if end or len(rest) > MAX_LINE:
            text = b"".join([rest, memoryview(read)[:end]]) if rest else read[:end]
            rest = read[end:]
            if b"\r" in text:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            last_line = len(text) - text.rfind(b"\n", 0, -1)
            size = _piece.choose_piece_size(last_line)
            yield text
        else:
            rest += read


def _count_to_line_end(stream: IO[bytes], size: int) -> int:
    """Count the bytes to read. If the stream can seek they end a line, which spares a copy."""
    if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
        return size
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline(size))
    stream.seek(start)
    return size


def find_fault(text: bytes) -> LineError | None:
    """Find a NUL byte or a line that is too long, if there is one."""
    if b"\0" in text:
        problem = "has a NUL byte: the file is binary, damaged, or needs "
        return LineError(
            text.count(b"\n", 0, text.index(0)), problem + mention("encoding", "utf-16")
        )
    if (start := find_long_line(text, MAX_LINE)) is not None:
        problem = f"is longer than the limit of {MAX_LINE:,} bytes"
        return LineError(text.count(b"\n", 0, start), problem)
    return None


def find_long_line(text: bytes, limit: int) -> int | None:
    """Return where the first line that is longer than ``limit`` starts, if there is one."""
    start = 0
    while len(text) - start > limit:
        later = text.rfind(b"\n", start, start + limit + 1) + 1
        if not later:
            return start
        start = later
    return None


def join_quoted_lines(texts: Iterable[bytes], separator: str) -> Iterator[TextBlock]:
    """Hide the line breaks inside quoted cells, and cut the blocks so that no row is split."""
    rest = b""
    for text in chain(texts, [b""]):
        is_last, text = not text, rest + text
        if fault := find_fault(text):
            yield TextBlock(text, fault=fault)
            return
        block, rest = _hide_breaks(text, separator, is_last)
        if block.text:
            yield block


def _hide_breaks(text: bytes, separator: str, is_last: bool) -> tuple[TextBlock, bytes]:
    """Return the whole rows of a text, and the start of any row that goes on in the next text."""
    if b'"' not in text:
        return TextBlock(text), b""
    ends = _get_cell_ends(separator).encode()
    # The first group matches a proper closing quote, and the second whatever else ends the search.
    quoted = re.compile(rb'"[^"]*(?:""[^"]*)*(?:(" *[%s])|("|\Z))' % ends)
    joined, stray, position = bytearray(text), False, 0
    while (position := find_open_quote(text, separator, position)) < len(text):
        cell = quoted.match(text, position, position + MAX_LINE)
        assert cell  # its last alternative always matches
        if cell[1]:
            position = cell.start(1) + 1
            inside = slice(cell.start(), position)
            joined[inside] = text[inside].replace(b"\n", HIDDEN_BREAK)
        elif cell.end() == len(text) and not is_last:
            start = joined.rfind(b"\n", 0, position) + 1
            return TextBlock(bytes(joined[:start]), stray), text[start:]
        else:
            stray, position = True, position + 1
    return TextBlock(bytes(joined), stray), b""


def find_open_quote(text: bytes, separator: str, start: int = 0) -> int:
    """Find the next quote that opens a cell and is not closed on its line, or the text's end."""
    ends = _get_cell_ends(separator)
    inside_a_cell = rf'(?<=[^{ends}])(?<![{ends}] )"'
    closed_cell = r'"[^"\n]*+"(?>(?:"[^"\n]*")*)(?!")'
    pattern = re.compile(rf'(?:(?>[^"]*+(?:{inside_a_cell}|{closed_cell})))*+[^"]*'.encode())
    found = pattern.match(text, start)
    return found.end() if found else start


def _get_cell_ends(separator: str) -> str:
    """Return the characters that can end a cell."""
    return " \t\n" if separator == SPACES else separator + "\n"


def split_line(line: str, separator: str) -> list[str]:
    """Split a line into cells without padding. A quote that is never closed is kept as text."""
    if '"' not in line and separator != SPACES:
        return list(map(str.strip, line.split(separator)))
    start = r"(?=[^ \t\n])" if separator == SPACES else " *"
    ends = _get_cell_ends(separator)
    cells = re.findall(rf'{start}(?:"((?>(?:[^"]+|"")*))")?([^{ends}]*)[{ends}]', line + "\n")
    return [(quoted.replace('""', '"') + bare).strip() for quoted, bare in cells]
