"""Stand-ins for 2-D arrays, whose rows become numbers only when they are sliced."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from .._numerics.arrays import Array, Index
from .frames import Native

# The code of a row that has no label.
MISSING = -1


@dataclass(frozen=True)
class Deferred:
    """Columns whose rows are taken from ``source`` and converted only when they are asked for."""

    source: Native
    convert: Callable[[Native], Array]
    shape: tuple[int, int]
    dtype: np.dtype[np.generic]

    def __getitem__(self, rows: Index) -> Array:
        block = self.convert(_take_source_rows(self.source, rows))
        return block.reshape(-1 if self.shape[1] else len(block), self.shape[1])


class Days(Deferred):
    """A column of dates or durations, in days. ``source`` holds them as NumPy's own times."""


class ZonedDays(Days):
    """Dates that came in another time zone than UTC, to which they have been converted."""


class Flags(Deferred):
    """A column of booleans with gaps, as 0, 1 and NaN."""


class Gapped(Deferred):
    """Integers with gaps, too long for float64 and its NaN. ``source`` is a masked array."""


@dataclass(frozen=True)
class Labels:
    """A column of text or categories: each row's place in ``levels``, or `MISSING`.

    ``order`` is a category's own order of levels, where that is not the sorted one. A slice is NaN
    where the label is missing and 0 elsewhere, which serves to find the gaps.
    """

    codes: Array
    levels: list[Native]
    order: tuple[object, ...] = ()
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape (rows, 1)."""
        return len(self.codes), 1

    def __getitem__(self, rows: Index) -> Array:
        return np.where(self.codes[rows, None] == MISSING, np.nan, 0.0)


@dataclass(frozen=True)
class Indicators:
    """Dummy columns, none of them formed: row i has ``values[i]``, or 1, in column ``codes[i]``.

    The code ``width`` stands for the reference level, which has no column.
    """

    codes: Array
    width: int
    values: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The shape (rows, columns)."""
        return len(self.codes), self.width

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The dtype of the entries."""
        return np.dtype(bool) if self.values is None else self.values.dtype

    def __getitem__(self, rows: Index) -> Array:
        codes = self.codes[rows]
        block = np.zeros((len(codes), self.width + 1), self.dtype)
        block[np.arange(len(codes)), codes] = 1 if self.values is None else self.values[rows]
        return block[:, :-1]

    def multiply(self, right: Array, rows: slice) -> Array:
        """Multiply some rows by a matrix, which comes down to looking up the matrix's rows."""
        found = np.concatenate([right, np.zeros((1, right.shape[1]))]).take(
            self.codes[rows], axis=0
        )
        return found if self.values is None else found * self.values[rows, None]

    def to_sparse(self, rows: slice) -> Native:
        """Return some rows as a CSR matrix. A row at the reference level has a stored zero."""
        from scipy.sparse import csr_array

        codes = self.codes[rows]
        entries = (codes < self.width) * (1.0 if self.values is None else self.values[rows])
        places = np.minimum(codes, self.width - 1)
        return csr_array((entries, places, np.arange(len(codes) + 1)), (len(codes), self.width))

    def select(self, index: Array) -> Indicators:
        """Return some of the columns."""
        places = np.full(self.width + 1, len(index))
        places[index] = np.arange(len(index))
        return Indicators(places[self.codes], len(index), self.values)


Part: TypeAlias = Array | Deferred | Labels | Indicators


def _take_source_rows(source: Native, rows: Index) -> Native:
    is_arrow = hasattr(source, "num_chunks")  # whose [] takes no row numbers
    return source.take(rows) if is_arrow and not isinstance(rows, slice) else source[rows]


def take_rows(part: Part, rows: Index) -> Part:
    """Return some rows of a part, given as a slice or as row numbers, without converting them."""
    if isinstance(part, Indicators):
        values = None if part.values is None else part.values[rows]
        return Indicators(part.codes[rows], part.width, values)
    if isinstance(part, Labels):
        return replace(part, codes=part.codes[rows])
    length = len(range(part.shape[0])[rows] if isinstance(rows, slice) else rows)
    shape = (length, part.shape[1])
    if isinstance(part, Deferred):
        return replace(part, source=_take_source_rows(part.source, rows), shape=shape)
    if isinstance(rows, slice):
        return part[rows]
    return Deferred(rows, partial(copy_rows, part), shape, part.dtype)


def copy_rows(part: Part, rows: Index) -> Array:
    """Return some rows of a part as an array. A slice of an array is a view."""
    # `take` is the quicker, but it would first copy an array that is not stored row by row.
    if isinstance(part, np.ndarray) and part.flags.c_contiguous and not isinstance(rows, slice):
        return part.take(rows, axis=0)
    return part[rows]
