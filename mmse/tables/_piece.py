"""What every kind of file is opened as: a table that comes a piece at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from .._numerics.arrays import Array

SIZE = 8_000_000  # bytes in a piece
# A piece grows with its rows, so that some 200 of them share the overhead of each column.
_LONG_ROW, _MAX_GROWTH = 40_000, 30
SAMPLE = 10_000  # the columns are judged from at most so many rows

# What a line below the header can be. An empty row has separators, and a blank line has none.
ROW, EMPTY, BLANK, COMMENT = range(4)
Cells: TypeAlias = pa.Array | Array  # one column of a piece, as the file holds it
DecimalMarks: TypeAlias = dict[int, str | None]  # by the position of each column of numbers


def choose_piece_size(row_bytes: int) -> int:
    """Return the bytes in a piece whose rows are this long."""
    return SIZE * min(1 + row_bytes // _LONG_ROW, _MAX_GROWTH)


class Piece(NamedTuple):
    """Some columns by their positions, with an entry for every line, be it a row or not."""

    columns: dict[int, Cells]
    kinds: Array  # of the lines: `ROW`, `EMPTY`, `BLANK` or `COMMENT`
    places: Array  # the lines' numbers in the file, from 1
    quoted_rows: int = 0  # lines that look like rows, but continue a quoted cell


class OpenTable(NamedTuple):
    """An open file.

    Attributes
    ----------
    names : list of str, or None without a header
    sample : list
        The first cells of each column, as text.
    read_pieces : callable
        Given the columns to read as numbers and those to read as text, it reads the file, once.
        Numbers may still come as text, where some of the cells are not plain.
    is_text : bool
        Whether the file's columns lack types.
    unit : str
        What messages call a place in it: "row" or "line".
    separator : str or None
        That of a text file, whose decimal mark must be read off its numbers.
    above : sequence of str
        For each line above the header, the reason that it is no row.
    indexes, categorical : collections of str
        The columns that the file marks as a frame's index, and as categories.
    """

    names: list[str] | None
    sample: list[Sequence[str]]
    read_pieces: Callable[[DecimalMarks, Collection[int]], Iterator[Piece]]
    is_text: bool = False
    unit: str = "row"
    separator: str | None = None
    above: Sequence[str] = ()
    indexes: Collection[str] = ()
    categorical: Collection[str] = ()
