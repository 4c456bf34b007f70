"""Stand-ins for 2-D arrays, whose rows become numbers only when they are sliced."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._numerics.arrays import Array
from .groups import MISSING


@dataclass(frozen=True)
class Deferred:
    """Rows of ``source``, converted."""

    source: Any
    convert: Callable[[Any], Array]
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Array:
        return self.convert(_rows_of(self.source, rows)).reshape(-1, self.shape[1])


class Days(Deferred):
    """A column of dates or durations, in days."""


class Flags(Deferred):
    """A column of booleans with gaps, as 0, 1 and NaN."""


class Gapped(Deferred):
    """Integers with gaps, too long for float64 and its NaN. ``source`` is a masked array."""


@dataclass(frozen=True)
class Labels:
    """A column of text or categories: each row's place in ``levels``, or `MISSING`.

    ``order`` is a categorical's own, where that is not the sorted one. Sliced, it gives only gaps.
    """

    codes: Array
    levels: list[Any]
    order: tuple[Any, ...] = ()
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, 1)."""
        return len(self.codes), 1

    def __getitem__(self, rows: slice) -> Array:
        return np.where(self.codes[rows, None] == MISSING, np.nan, 0.0)


@dataclass(frozen=True)
class Indicators:
    """Dummy columns, none of them formed: row i has ``values[i]``, or 1, in column ``codes[i]``.

    A code of ``width`` is the reference, which has no column.
    """

    codes: Array
    width: int
    values: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return len(self.codes), self.width

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the entries."""
        return np.dtype(bool) if self.values is None else self.values.dtype

    def __getitem__(self, rows: slice) -> Array:
        codes = self.codes[rows]
        block = np.zeros((len(codes), self.width + 1), self.dtype)
        block[np.arange(len(codes)), codes] = 1 if self.values is None else self.values[rows]
        return block[:, :-1]

    def times(self, right: Array, rows: slice) -> Array:
        """Some rows times a matrix, which is to look its rows up."""
        found = np.vstack([right, 0 * right[:1]]).take(self.codes[rows], axis=0)
        return found if self.values is None else found * self.values[rows, None]

    def stored(self, rows: slice) -> Any:
        """Some rows as a CSR matrix. A row at the reference has a stored zero."""
        from scipy.sparse import csr_array

        codes = self.codes[rows]
        entries = (codes < self.width) * (1.0 if self.values is None else self.values[rows])
        places = np.minimum(codes, self.width - 1)
        return csr_array((entries, places, np.arange(len(codes) + 1)), (len(codes), self.width))

    def select(self, index: Array) -> Indicators:
        """Some of the columns."""
        places = np.full(self.width + 1, len(index))
        places[index] = np.arange(len(index))
        return Indicators(places[self.codes], len(index), self.values)


# Some columns, of shape (rows, columns). Slicing its rows gives an array.
Part: TypeAlias = Array | Deferred | Labels | Indicators


def _rows_of(source: Any, rows: slice | Array) -> Any:
    is_arrow = hasattr(source, "num_chunks")  # whose [] takes no row numbers
    return source.take(rows) if is_arrow and not isinstance(rows, slice) else source[rows]


def take_rows(part: Any, rows: slice | Array) -> Any:
    """Rows of an array or a stand-in, given as a slice or as row numbers. None is converted."""
    if isinstance(part, Indicators):
        values = None if part.values is None else part.values[rows]
        return Indicators(part.codes[rows], part.width, values)
    length = len(range(part.shape[0])[rows] if isinstance(rows, slice) else rows)
    shape = (length, part.shape[1])
    if isinstance(part, Deferred):
        return replace(part, source=_rows_of(part.source, rows), shape=shape)
    if isinstance(rows, slice):
        return part[rows]
    pick = partial(part.take, axis=0) if part.flags.c_contiguous else part.__getitem__
    return Deferred(rows, pick, shape, part.dtype)
