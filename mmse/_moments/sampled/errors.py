"""The moments of the error between true and predicted values, from one blocked pass."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square
from ..._numerics.scale import choose_exponents
from ..._numerics.threads import FOR_BLAS, Kernel, serial_blas, sum_blocks
from ..._numerics.twofold import ldexp
from .passes import find_typical_row, read_block_weights

# Outside 10^±250 there is a NaN, or the squares may have overflowed or vanished.
_SAFE = 1e250
# Where the shift accounts for this share of y's spread, its variance would lose two digits.
_OFF_CENTRE = 0.99
# Fewer values than this are summed by one thread.
_THREADED = 2_000_000
# The values in a block: many where threads share the work, and else few enough to stay in cache.
_SHARED_BLOCK = 2**17
_CACHED_BLOCK = 2**15


class _Means(NamedTuple):
    """The means of |e|², |e|, |e/y|, y − shift and |y − shift|², for each target."""

    square: Array
    absolute: Array
    relative: Array
    offset: Array
    spread: Array


class _ErrorBlock(NamedTuple):
    """Values of shape (targets, rows). The low parts are what float64 lost of long integers."""

    true: Array
    predicted: Array
    true_low: Array | None
    predicted_low: Array | None
    weights: Array | None


def measure_errors(data: Samples, wanted: Sequence[str]) -> dict[str, Array]:
    """Measure ``data.y`` against the true ``data.x``. Only the ``wanted`` measures are valid."""
    shift = find_typical_row(data)[: data.x.width]
    exponent = np.zeros(data.x.width, np.int32)
    means = _average(data, wanted, shift, exponent)
    size = (means.square + means.spread).real
    if not 1 / _SAFE < size.min() <= size.max() < _SAFE:
        exponent = choose_exponents(data.measure_magnitudes().reshape(2, -1).max(axis=0))
        shift = ldexp(shift, -exponent)
        means = _average(data, wanted, shift, exponent)
    if (abs_square(means.offset) > _OFF_CENTRE * means.spread.real).any():
        means = _average(data, wanted, shift + means.offset, exponent)
    square, relative = means.square.real, means.relative.real
    variance = means.spread.real - abs_square(means.offset)
    with np.errstate(over="ignore"):
        return {
            "mse": np.ldexp(square, 2 * exponent),
            "mae": np.ldexp(means.absolute.real, exponent),
            "rmse": np.ldexp(np.sqrt(square), exponent),
            "mape": np.where(np.isfinite(relative), 100 * relative, np.nan),
            "r2": 1 - square / np.where(variance > 0, variance, np.nan),
        }


def _average(data: Samples, wanted: Sequence[str], shift: Array, exponent: Array) -> _Means:
    """Make one pass over the rows for the means, in units of 2^exponent."""
    rows, targets = data.x.rows, len(shift)
    is_threaded = rows * targets > _THREADED
    values = _SHARED_BLOCK if is_threaded else _CACHED_BLOCK
    block = min(max(values // targets, FOR_BLAS), rows)
    scale = exponent if exponent.any() else None

    def make_kernel() -> Kernel[Array]:
        buffer = np.empty((targets, block), shift.dtype)
        ones = np.ones(block)
        return lambda span: _sum_block(_read_block(data, span, scale), wanted, shift, buffer, ones)

    with serial_blas() if rows > block and not is_threaded else nullcontext():
        sums = sum_blocks(rows, block, make_kernel, is_threaded)
    with np.errstate(invalid="ignore"):
        return _Means(*sums[:-1] / sums[-1].real)


def _read_block(data: Samples, rows: slice, exponent: Array | None) -> _ErrorBlock:
    """Return the rows that are present in one block, divided by any 2^exponent."""
    true, predicted = data.x.read_block(rows), data.y.read_block(rows)
    true_low = data.x.find_lost_bits(rows, true)
    predicted_low = data.y.find_lost_bits(rows, predicted)
    weights = None if data.weights is None else read_block_weights(data, rows)
    present = weights > 0 if weights is not None and data.rows_present < data.x.rows else None
    if present is None and exponent is None:
        return _ErrorBlock(true, predicted, true_low, predicted_low, weights)

    def prepare(values: Array) -> Array:
        values = values if present is None else values[:, present]
        return values if exponent is None else ldexp(values, -exponent[:, None])

    return _ErrorBlock(
        prepare(true),
        prepare(predicted),
        None if true_low is None else prepare(true_low),
        None if predicted_low is None else prepare(predicted_low),
        weights if weights is None or present is None else weights[present],
    )


def _sum_block(
    block: _ErrorBlock, wanted: Sequence[str], shift: Array, buffer: Array, ones: Array
) -> Array:
    """Return a block's weighted sums for each of the `_Means`, and then the sum of its weights."""
    true, predicted, true_low, predicted_low, given_weights = block
    rows = true.shape[1]
    weights = ones[:rows] if given_weights is None else given_weights
    work = buffer[:, :rows]
    sums = np.zeros((len(_Means._fields) + 1, len(shift)), shift.dtype)
    square, absolute, relative, offset, spread, total_weight = sums

    def sum_squares(values: Array) -> Array:
        return np.vecdot(values, values if given_weights is None else values * weights)

    total_weight[:] = rows if given_weights is None else weights.sum()
    np.subtract(true, predicted, out=work)
    if true_low is not None:
        work += true_low
    if predicted_low is not None:
        work -= predicted_low
    square[:] = sum_squares(work)
    if "mae" in wanted:
        absolute[:] = np.abs(work, out=work) @ weights
    if "mape" in wanted:
        relative[:] = np.abs(np.divide(work, true, out=work), out=work) @ weights
    if "r2" in wanted:
        np.subtract(true, shift[:, None], out=work)
        if true_low is not None:
            work += true_low
        offset[:] = work @ weights
        spread[:] = sum_squares(work)
    return sums
