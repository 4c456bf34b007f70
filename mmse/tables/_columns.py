"""The columns of a piece, converted to NumPy arrays of numbers, times or text."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._data.parts import Labels
from .._numerics.arrays import Array
from ._cells import MISSING_NUMBER, clean_level, parse_number
from ._dates import ISO, parse_times
from ._piece import Cells

# A cast that fails is slow, as it goes on to the last cell. So it is tried on this many first.
_TRIAL = 20


class ConvertedCells(NamedTuple):
    """A column's values, and which of its cells are missing or cannot be read."""

    values: Array  # a missing or bad number is 0
    missing: Array
    bad: Array


def is_numeric(column: Cells) -> bool:
    """Tell whether a column has a type of numbers or booleans."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "biufc"
    return (
        is_boolean(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    )


def is_boolean(column: Cells) -> bool:
    """Tell whether a column has the type of booleans."""
    return column.dtype == bool if isinstance(column, np.ndarray) else column.type == pa.bool_()


def is_temporal(column: Cells) -> bool:
    """Tell whether a column has a type of dates, durations or times of day."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "mM"
    return bool(pa.types.is_temporal(column.type))


def read_numbers(column: Cells, mark: str | None, codes: Sequence[str]) -> ConvertedCells:
    """Read a column as numbers. ``codes`` are the user's words or numbers for a missing value."""
    bad = np.zeros(len(column), bool)
    if isinstance(column, pa.Array) and pa.types.is_decimal(column.type):
        mark = "."  # it is read from its digits, as Arrow writes them
    if not is_numeric(column):
        values, missing, bad = _parse_numbers(_as_strings(column), mark, codes)
    elif isinstance(column, np.ndarray):
        values, missing = column, np.isnan(column)
    else:
        values = _view(column)
        missing = np.isnan(values) | _find_nulls(column) if column.null_count else np.isnan(values)
    for code in codes:
        value = parse_number(code, mark if "," in code else ".")
        if value is not None:
            missing |= values == value
    return ConvertedCells(np.where(missing, 0, values) if missing.any() else values, missing, bad)


def read_times(column: Cells, form: str, codes: Sequence[str]) -> ConvertedCells:
    """Read a column as NumPy's dates or durations. Text must be in the format ``form``."""
    if is_temporal(column):
        values = _as_times(column)
        return ConvertedCells(values, np.isnat(values), np.zeros(len(values), bool))
    cells, missing = _drop_missing(_as_strings(column), codes)
    times = _cast_iso(cells) if form == ISO else None
    if times is None:
        distinct = cells.dictionary_encode()
        times = parse_times(distinct.dictionary.to_pylist(), form)[_view(distinct.indices)]
    values = np.zeros(len(column), times.dtype)
    values[~missing] = times
    return ConvertedCells(values, missing, np.isnat(values))


def _cast_iso(cells: pa.Array) -> Array | None:
    """Let Arrow parse ISO dates, which it can if all or none have a zone, and none is bad."""
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):
            cells[:_TRIAL].cast(pa.timestamp("us", zone))
            return _view(cells.cast(pa.timestamp("us", zone)).cast(pa.int64())).view("M8[us]")
    return None


def _as_times(column: Cells) -> Array:
    """Return a temporal column as NumPy's. A time of day becomes the duration since midnight."""
    if isinstance(column, pa.Array) and pa.types.is_time(column.type):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return np.asarray(column)


def read_levels(
    column: Cells, gaps: Collection[str], exact: Collection[str]
) -> tuple[Labels, Array]:
    """Read a column as a category, and tell which of its cells are among the words ``gaps``.

    Levels are cleaned of padding, but for those in ``exact``.
    """
    if is_temporal(column) and (dates := np.asarray(column)).dtype.kind == "M":
        column = np.where(np.isnat(dates), "", np.datetime_as_string(dates, "auto"))
    elif isinstance(column, pa.Array) and is_boolean(column):
        column = np.where(_find_nulls(column), "", _view(column).astype(str))  # as Python spells it
    elif is_numeric(column):
        gaps = {*gaps, "nan"}
    is_categorical = isinstance(column, pa.DictionaryArray)
    coded: pa.DictionaryArray = (
        column if is_categorical else _as_strings(column).dictionary_encode()
    )
    levels = [cell if cell in exact else clean_level(cell) for cell in read_texts(coded.dictionary)]
    order = tuple(levels) if is_categorical and levels != sorted(levels) else ()
    codes = np.where(_find_nulls(coded), np.intp(len(levels)), _view(coded.indices))
    missing = np.array([*(cell in gaps for cell in levels), True])[codes]
    return Labels(codes, levels, order), missing


def read_texts(column: Cells) -> Array:
    """Read a column as an array of Python strings. A null becomes an empty one."""
    cells = [cell or "" for cell in _as_strings(column).to_pylist()]
    return np.array([cell.replace("\0", "\n") for cell in cells], object)


def match_cells(column: Cells, pattern: str) -> Array:
    """Tell which cells hold a match of a regular expression, whatever their case."""
    from pyarrow import compute  # it is slow to import, and plain numbers have no use for it

    matches = compute.match_substring_regex(_as_strings(column), pattern, ignore_case=True)
    return _view(matches) & ~_find_nulls(matches)


def _drop_missing(column: pa.Array, codes: Sequence[str]) -> tuple[pa.Array, Array]:
    """Return the cells that are not missing, without their padding, and which the others are."""
    from pyarrow import compute

    column = compute.utf8_trim_whitespace(column)
    words = (re.sub(r"(\W)", r"\\\1", word, flags=re.ASCII) for word in (*MISSING_NUMBER, *codes))
    missing = match_cells(column, f"^(?:{'|'.join(words)})$") | _find_nulls(column)
    keep = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return column.filter(pa.Array.from_buffers(pa.bool_(), len(column), [None, keep])), missing


def _parse_numbers(column: pa.Array, mark: str | None, codes: Sequence[str]) -> ConvertedCells:
    cells, missing = _drop_missing(column, codes)
    bad = np.zeros(len(column), bool)
    numbers = _cast_plain(cells, mark)
    if numbers is None:
        distinct = cells.dictionary_encode()
        readings = [parse_number(cell, mark) for cell in distinct.dictionary.to_pylist()]
        order = _view(distinct.indices)
        bad[~missing] = np.array([reading is None for reading in readings], bool)[order]
        numbers = np.array([reading or 0.0 for reading in readings])[order]
    values = np.zeros(len(column), numbers.dtype)
    values[~missing] = numbers
    return ConvertedCells(values, missing | np.isnan(values), bad)


def _cast_plain(cells: pa.Array, mark: str | None) -> Array | None:
    """Let Arrow parse the cells, which it can if all are written as a program would write them."""
    from pyarrow import compute

    # Arrow takes 0x10 for 16, and any point for the decimal mark.
    if match_cells(cells, r"x|\." if mark in (None, ",") else "x").any():
        return None
    if mark == ",":
        cells = compute.replace_substring(cells, ",", ".")
    for arrow_type in pa.int64(), pa.uint64(), pa.float64():
        with suppress(pa.ArrowInvalid):
            cells[:_TRIAL].cast(arrow_type)
            return _view(cells.cast(arrow_type))
    return None


def _as_strings(column: Cells) -> pa.Array:
    if isinstance(column, pa.Array) and pa.types.is_duration(column.type):
        column = np.asarray(column)  # Arrow would write a bare count, which passes for a number
    if isinstance(column, np.ndarray):
        is_null = np.isnat(column) if is_temporal(column) else None
        # NumPy's own conversion cuts a duration's text short.
        texts = list(map(str, column)) if column.dtype.kind == "m" else column.astype(str)
        return pa.array(texts, pa.string(), mask=is_null)
    try:
        return column if column.type == pa.string() else column.cast(pa.string())
    except pa.ArrowException:  # lists, records and bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.array(cells, pa.string())


def _view(column: pa.Array) -> Array:
    """View an array's values, whatever stands at its nulls. Arrow's `to_numpy` imports pandas."""
    if is_boolean(column):
        return _unpack_bits(column, 1)
    letter = "f" if pa.types.is_floating(column.type) else str(column.type)[0]
    dtype = np.dtype(f"{letter}{column.type.byte_width}")
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def _find_nulls(column: pa.Array) -> Array:
    return ~_unpack_bits(column, 0) if column.null_count else np.zeros(len(column), bool)


def _unpack_bits(column: pa.Array, buffer: int) -> Array:
    bits = np.unpackbits(np.frombuffer(column.buffers()[buffer], np.uint8), bitorder="little")
    return bits[column.offset :][: len(column)].view(bool)
