"""The blocked pass over the data, in two precisions.

Both return Σ w z zᴴ over the rows, where z = [x − shift, y − shift, 1]. Its last column holds the
sums and the total weight. Weights are divided by a common unit, so that they cannot overflow.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array, adjoint
from ..._numerics.products import RUN, product
from ..._numerics.threads import WIDE, Kernel, sum_blocks
from ..._numerics.twofold import Twofold, exact_sum, ldexp, split_into_slices, sum_slice_products

# Values within 2^±200 can be squared and split without overflow or underflow.
SAFE = 2.0**200
# The values in a block: the fast pass has one buffer of them, and the precise pass several.
_FAST_VALUES, _PRECISE_VALUES = 520_000, 150_000
# The fewest rows in a block, so that adding up its products costs little beside making them.
_FAST_ROWS, _PRECISE_ROWS = 2560, 1024
# Rows of up to this many columns are quick to transpose.
_QUICK_TO_TURN = 6
# Rows enough to tell what is typical of a table.
GLANCE = 32
# Of very many columns, sorting more rows than this would take as long as the pass.
_BRIEF_GLANCE = 5


def choose_weight_unit(data: Samples) -> float:
    """Return the power of two just below the largest weight."""
    return math.ldexp(0.5, math.frexp(data.heaviest)[1])


def read_block_weights(data: Samples, rows: slice) -> Array:
    """Return some rows' weights, in units of `choose_weight_unit`."""
    assert data.weights is not None
    return np.divide(data.weights[rows], choose_weight_unit(data), dtype=float)


def find_typical_row(data: Samples) -> Array:
    """Return the median of a few rows: near the mean, and exact for a constant column."""
    x, y, weights, *_ = data
    glance = GLANCE if x.width + y.width < WIDE else _BRIEF_GLANCE
    rows = slice(0, x.rows, x.rows // glance | 1)
    if weights is not None and not weights[rows].any():
        rows = slice(first := int(weights.argmax()), first + 1)
    sample = np.concatenate([x.read_block(rows), y.read_block(rows)])
    if weights is not None:
        sample = sample[:, weights[rows] > 0]
    sample.sort()
    return sample[:, sample.shape[1] // 2].copy()


def sum_in_float64(data: Samples, shift: Array) -> Array:
    """Sum in float64. Each block is shifted into buffers that stay in cache."""
    x, y, weights = data.x, data.y, data.weights
    size = len(shift) + 1
    parts = x.parts + y.parts
    block = min(_choose_block(size, _FAST_VALUES, _FAST_ROWS), x.rows)
    # Columns are copied into a buffer that is stored by columns. Transposing is slow, so a wide X
    # that is stored by rows keeps that layout, in a buffer of its own.
    kept_width = parts[0].shape[1] if x.rows > RUN and _is_wide_by_rows(parts[0]) else 0
    kept = parts.pop(0) if kept_width else parts[0]

    def new_kernel() -> Kernel[Array]:
        by_rows = np.empty((block, kept_width), shift.dtype)
        by_columns = np.empty((size - kept_width, block), shift.dtype)
        by_columns[-1] = 1
        tiled_shift = np.tile(shift[:kept_width], RUN) if kept_width else shift

        def sum_block(rows: slice) -> Array:
            length = rows.stop - rows.start
            first = by_rows[:length].T
            rest = by_columns[:, :length]
            if kept_width:  # joining many rows into one lengthens NumPy's inner loop
                source = kept[rows]
                width = kept_width * (math.gcd(length, RUN) if source.flags.c_contiguous else 1)
                out = first.T.reshape(-1, width)
                np.subtract(source.reshape(-1, width), tiled_shift[:width], out=out)
            start = kept_width
            for part in parts:
                stop = start + part.shape[1]
                out = rest[start - kept_width : stop - kept_width]
                np.subtract(part[rows].T, shift[start:stop, None], out=out)
                start = stop
            if weights is not None:
                root = np.sqrt(read_block_weights(data, rows), out=rest[-1])
                for buffer in first, rest[:-1]:
                    buffer *= root
                    if data.rows_present < x.rows:  # an absent row may hold NaN
                        buffer[:, root == 0] = 0
            return _multiply_joined(first, rest) if kept_width else product(rest, rest)

        return sum_block

    return sum_blocks(x.rows, block, new_kernel, threaded=size < WIDE)


def _multiply_joined(first: Array, rest: Array) -> Array:
    """Return z zᴴ, where z has the rows of ``first`` and then those of ``rest``."""
    split = len(first)
    sums = np.empty((split + len(rest),) * 2, first.dtype)
    sums[:split, :split] = product(first, first)
    sums[split:, split:] = product(rest, rest)
    sums[split:, :split] = product(rest, first)
    sums[:split, split:] = adjoint(sums[split:, :split])
    return sums


def sum_in_twofold(data: Samples, shift: Array, exponent: Array) -> Twofold:
    """Sum to about 30 digits, with each column first divided by 2^exponent."""
    size = len(shift) + 1

    def kernel(rows: slice) -> Twofold:
        return sum_slice_products(
            split_into_slices(read_precise_rows(data, rows, shift, exponent), axis=-1), product
        )

    block = _choose_block(size, _PRECISE_VALUES, max(size, _PRECISE_ROWS))
    return sum_blocks(data.x.rows, block, lambda: kernel, threaded=size < WIDE)


def read_precise_rows(data: Samples, rows: slice, shift: Array, exponent: Array) -> Twofold:
    """Return √w z for those of some rows that are present, shape (columns + 1, rows)."""
    x, y = data.x, data.y
    high = np.empty((len(shift) + 1, rows.stop - rows.start), shift.dtype)
    high[: x.width], high[x.width : -1], high[-1] = x.read_block(rows), y.read_block(rows), 1
    shift = np.append(shift, 0)[:, None]
    exponent = np.append(exponent, np.int32(0))[:, None]
    z = exact_sum(ldexp(high, -exponent) if exponent.any() else high, -shift)
    for side, span in (x, slice(x.width)), (y, slice(x.width, -1)):
        if (low := side.find_lost_bits(rows, high[span])) is not None:
            z[span] = z[span] + ldexp(low, -exponent[span])
    if data.weights is None:
        return z
    weight = read_block_weights(data, rows)
    present = slice(None) if weight.all() else weight > 0
    return z[:, present] * Twofold(weight[present]).sqrt()


def _choose_block(size: int, values: int, least: int) -> int:
    """Choose the rows in a block of about so many values, as a multiple of `RUN`."""
    return max(values // size, least) // RUN * RUN


def _is_wide_by_rows(part: Any) -> bool:
    """Tell whether an array is stored by rows, and has too many columns to transpose quickly."""
    row_step, column_step = part[:2].strides
    return part.shape[1] > _QUICK_TO_TURN and abs(row_step) > abs(column_step)
