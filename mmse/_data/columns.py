"""A view of arrays, frames and sparse matrices as numeric columns, never copied whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, groupby
from operator import add

import numpy as np

from .._numerics.arrays import Array, Index
from .._numerics.threads import choose_block_length, run_blocks, sum_blocks
from .checks import (
    LAST_BITS,
    LONG,
    as_numeric,
    find_columns,
    format_names,
    get_resolution,
    make_nonfinite_row_error,
)
from .frames import Native, PandasIndex, Recognised, Table, Values, get_row_labels, is_sparse
from .pairing import check_same_labels
from .parts import Days, Deferred, Gapped, Indicators, Labels, Part, take_rows
from .series import read_column
from .terms.encoding import Encoding


class Columns:
    """Columns of equal length, held as the 2-D ``parts`` that they came in, side by side.

    ``label`` is what messages call them, ``flat`` says that they came as one vector, and ``index``
    holds any labels of the rows. Columns that an ``encoding`` computed have ``inherited`` the
    rounding of its inputs.
    """

    def __init__(
        self,
        parts: list[Part],
        label: str,
        names: tuple[str, ...] | None = None,
        flat: bool = False,
        index: PandasIndex | None = None,
        encoding: Encoding | None = None,
        inherited: Array | None = None,
    ) -> None:
        self.parts = parts
        self.label = label
        self.names = names
        self.flat = flat
        self.index = index
        self.encoding = encoding
        self.inherited = inherited
        self.rows: int = parts[0].shape[0]
        self.width = 0
        self.dtype: np.dtype[np.generic] = np.dtype(float)
        self.is_float = True  # and of no more bits than float64
        self.is_raw = False  # if there is text or a date among them, which is yet to be encoded
        for part in parts:
            self.is_raw |= encoding is None and isinstance(part, (Labels, Days))
            self.width += part.shape[1]
            self.is_float &= part.dtype.char in "efdFD"
            if part.dtype.kind == "c":
                self.dtype = np.dtype(complex)

    @property
    def sparse(self) -> Native:
        """The CSR matrix behind the columns, or None."""
        source = getattr(self.parts[0], "source", None)
        return source if source is not None and is_sparse(source) else None

    def take(self, rows: Index) -> Columns:
        """Return some rows, given as a slice or as an array of row numbers."""
        return self.replace_parts([take_rows(part, rows) for part in self.parts])

    def replace_parts(self, parts: list[Part]) -> Columns:
        """Return the same columns with other rows."""
        return Columns(
            parts, self.label, self.names, self.flat, None, self.encoding, self.inherited
        )

    def list_spans(self) -> list[tuple[Part, slice]]:
        """List each part with the slice of the columns that it holds."""
        ends = accumulate(part.shape[1] for part in self.parts)
        return [(p, slice(end - p.shape[1], end)) for p, end in zip(self.parts, ends, strict=True)]

    def split_runs(self) -> list[tuple[Columns, slice]]:
        """Split the columns into single categories, and the runs of others between them."""
        found = []
        for is_category, group in groupby(
            self.list_spans(), lambda pair: isinstance(pair[0], Indicators)
        ):
            pairs = list(group)
            for run in [[pair] for pair in pairs] if is_category else [pairs]:
                span = slice(run[0][1].start, run[-1][1].stop)
                found.append((Columns([part for part, _ in run], self.label), span))
        return found

    @property
    def is_stored(self) -> bool:
        """Whether the columns are one sparse matrix or one category, and so mostly zeros."""
        return len(self.parts) == 1 and (
            isinstance(self.parts[0], Indicators) or self.sparse is not None
        )

    def to_sparse(self, rows: slice) -> Native:
        """Return some rows as a CSR matrix of their own, or None unless `is_stored`."""
        if not self.is_stored:
            return None
        part = self.parts[0]
        return part.to_sparse(rows) if isinstance(part, Indicators) else self.sparse[rows]

    def take_first_column(self) -> Columns:
        """Return the first column alone."""
        part = self.parts[0]
        return Columns([part if part.shape[1] == 1 else part[:][:, :1]], self.label)

    def split_columns(self) -> list[Part]:
        """Return a part for each column."""
        return [
            part if part.shape[1] == 1 else part[:][:, j : j + 1]
            for part in self.parts
            for j in range(part.shape[1])
        ]

    def to_array(self) -> Array:
        """Return all the values, of shape (rows, columns), in a dtype that suits every part."""
        arrays = [part[:] for part in self.parts]
        return arrays[0] if len(arrays) == 1 else np.hstack(arrays)

    def find_gaps(self) -> Array:
        """Return a mask of the rows that have a NaN, or lack a label."""
        gaps = np.zeros(self.rows, bool)
        if (matrix := self.sparse) is not None:
            entries = np.flatnonzero(np.isnan(matrix.data))
            gaps[np.searchsorted(matrix.indptr, entries, "right") - 1] = True
            return gaps
        for part in self.parts:
            if isinstance(part, Gapped):
                gaps |= part.source.mask

        def mark_gaps(rows: slice) -> None:
            for part in self.parts:
                if part.dtype.kind in "fc" and (lacking := np.isnan(part[rows])).any():
                    gaps[rows] |= lacking.any(axis=1)

        run_blocks(self.rows, choose_block_length(self.width, 1), mark_gaps)
        return gaps

    def read_block(self, rows: slice) -> Array:
        """Return some rows as floats of shape (columns, rows). Do not write: it may be a view."""
        if len(self.parts) == 1:
            return self.parts[0][rows].T.astype(self.dtype, copy=False)
        return np.concatenate([part[rows].T for part in self.parts], dtype=self.dtype)

    @property
    def stored_width(self) -> int:
        """The number of values in a row, where a category counts as one."""
        return sum(1 if isinstance(part, Indicators) else part.shape[1] for part in self.parts)

    def is_matrix_of(self, dtype: np.dtype[np.generic]) -> bool:
        """Tell whether the columns are one sparse matrix, or one array that needs no conversion."""
        first = self.parts[0]
        is_array = len(self.parts) == 1 and isinstance(first, np.ndarray)
        return self.sparse is not None or (is_array and first.dtype == dtype)

    def multiply(self, right: Array, rows: slice, origin: Array | None = None) -> Array:
        """Subtract any ``origin`` from some rows, and multiply them by the matrix ``right``."""
        if self.sparse is not None and origin is None:
            is_all = rows.stop - rows.start == self.rows
            return (self.sparse if is_all else self.sparse[rows]) @ right
        if self.encoding and len(runs := self.split_runs()) > 1:
            terms = (
                run.multiply(right[i], rows, None if origin is None else origin[i])
                for run, i in runs
            )
            return reduce(add, terms)
        if isinstance(first := self.parts[0], Indicators) and len(self.parts) == 1:
            return first.multiply(right, rows) - (0 if origin is None else origin @ right)
        block = self.read_block(rows) if origin is None else self.read_shifted_block(rows, origin)
        return block.T @ right

    def find_lost_bits(self, rows: slice, block: Array) -> Array | None:
        """Return what long integers or longdoubles lost in being rounded to floats, or None."""
        if self.is_float:
            return None
        low = None
        for part, span in self.list_spans():
            if part.dtype.char in "gG":
                lost = part[rows].T - block[span]
            elif part.dtype.kind in "iu" and np.abs(block[span]).max() >= LONG:
                values = part[rows].T
                lost = (values - (values & LAST_BITS)) - block[span] + (values & LAST_BITS)
            else:
                continue
            low = np.zeros_like(block) if low is None else low
            low[span] = lost
        return low

    def is_exact_in_float64(self, sizes: Sequence[float]) -> bool:
        """Tell whether float64 holds every bit of columns whose values are about these sizes."""
        if self.is_float:
            return True
        pairs = zip(self.get_resolution(), sizes, strict=True)
        return all(eps >= math.ulp(1.0) if eps else 2 * size < LONG for eps, size in pairs)

    def read_shifted_block(self, rows: slice, shift: Array) -> Array:
        """Return a block of rows less ``shift``, rounded only after the subtraction."""
        block = self.read_block(rows)
        shifted = block - shift[:, None]
        low = self.find_lost_bits(rows, block)
        return shifted if low is None else shifted + low

    def get_resolution(self) -> list[float]:
        """Return the relative rounding that each column has suffered."""
        own = [eps for part in self.parts for eps in [get_resolution(part.dtype)] * part.shape[1]]
        return own if self.inherited is None else np.maximum(own, self.inherited).tolist()

    def measure_magnitudes(self, weights: Array | None = None) -> Array:
        """Return the largest absolute value in each column. Refuse the first NaN or infinity."""
        if (matrix := self.sparse) is not None:
            largest = np.zeros(self.width)
            matrix = matrix if weights is None else matrix[weights > 0]
            if np.isfinite(matrix.data).all():
                np.maximum.at(largest, matrix.indices, np.abs(matrix.data * 1.0))
                return largest

        def kernel(rows: slice) -> list[Array]:
            size = np.abs(self.read_block(rows))
            if weights is not None:
                size[:, weights[rows] == 0] = 0
            largest = size.max(axis=1, initial=0)
            if not np.isfinite(largest).all():
                row, column = np.argwhere(~np.isfinite(size.T))[0]
                name = repr(self.names[column]) if self.names else column
                raise make_nonfinite_row_error(
                    self.label,
                    size[column, row],
                    rows.start + row,
                    None if self.flat else str(name),
                )
            return [largest]

        return np.max(
            sum_blocks(self.rows, choose_block_length(self.width + 1, 1), lambda: kernel), axis=0
        )


def as_columns(
    data: Recognised,
    label: str,
    wanted: Sequence[str] | None = None,
    *,
    allows_gaps: bool = False,
    is_raw: bool = False,
) -> Columns:
    """View recognised data as columns. If it names them, pick the ``wanted`` ones, in that order.

    Text and dates are refused, unless the columns may be left raw for an encoding to convert.
    """
    if isinstance(data, Table):
        table = data if wanted is None else data.select(wanted, label)
        found = _view_table(table, label, allows_gaps)
    elif data.is_column:
        names = (data.name,) if data.name else None
        if names and wanted and len(wanted) == 1:
            find_columns(wanted, names, label)
        part = read_column(data.data, label, allows_gaps)
        found = Columns([part], label, names, True, data.row_labels)
    else:
        return _view_matrix(data, label, allows_gaps)
    if not is_raw and found.is_raw:
        _refuse_raw(found)
    return found


def _refuse_raw(found: Columns) -> None:
    for part, span in found.list_spans():
        label = f"{found.label} column {found.names[span.start]!r}" if found.names else found.label
        if isinstance(part, Days):
            raise TypeError(f"{label} holds dates or durations; convert them to a number")
        if isinstance(part, Labels) and part.levels and not isinstance(part.levels[0], str):
            raise TypeError(f"{label} is a category; convert it to numbers")
        if isinstance(part, Labels):
            raise TypeError(f"{label} has {format_names(part.levels[:1])}, which is not a number")


def _view_matrix(values: Values, label: str, allows_gaps: bool) -> Columns:
    data = values.data
    if type(data) is not np.ndarray and is_sparse(data):
        if data.ndim == 2 and data.shape[1]:
            return _view_sparse(data, label)
        data = data.toarray()
    array = as_numeric(data, label, allows_gaps)
    if array.ndim not in (1, 2):
        raise ValueError(f"{label} has shape {array.shape}; give it one row for each sample")
    if array.ndim == 1:
        return Columns([array[:, None]], label, None, True, values.row_labels)
    if array.shape[1] == 0:
        raise ValueError(f"{label} has no columns; give at least one")
    return Columns([array], label, None, False, values.row_labels)


def _view_sparse(matrix: Native, label: str) -> Columns:
    source = matrix.tocsr()
    if not source.has_canonical_format:
        source = source.copy()
        source.sum_duplicates()
    return Columns([Deferred(source, type(source).toarray, matrix.shape, matrix.dtype)], label)


def _view_table(table: Table, label: str, allows_gaps: bool) -> Columns:
    names, index = table.names, table.row_labels
    if not names:
        raise ValueError(f"{label} has no columns; give at least one")
    matrix = table.to_matrix()
    if matrix is not None and matrix.dtype.kind in "biufc":
        return Columns([matrix], label, names, False, index)
    columns = {f"{label} column {name!r}": table.column(j) for j, name in enumerate(names)}
    if index is None:  # a dict may hold series, each with an index of its own
        index = check_same_labels((own, get_row_labels(each)) for own, each in columns.items())
    parts = [read_column(column, own, allows_gaps) for own, column in columns.items()]
    lengths = {part.shape[0] for part in parts}
    if len(lengths) > 1:
        raise ValueError(f"{label} has columns of unequal length, {sorted(lengths)}")
    return Columns(parts, label, names, False, index)
