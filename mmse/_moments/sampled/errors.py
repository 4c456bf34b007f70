"""The moments of the error between true and predicted values, from one blocked pass."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square
from ..._numerics.scale import choose_exponents
from ..._numerics.threads import FOR_BLAS, Kernel, serial_blas, sum_blocks
from ..._numerics.twofold import ldexp
from .passes import block_weights, typical_row

# Outside 10^±250 there is a NaN, or the squares may have overflowed or vanished.
_SAFE = 1e250
# Where the shift accounts for this share of y's spread, its variance would lose two digits.
_OFF_CENTRE = 0.99
# Fewer values than this are summed by one thread, in smaller blocks that stay in cache.
_THREADED = 2_000_000
_SHARED, _ALONE = 2**17, 2**15


class _Means(NamedTuple):
    """Of |e|², |e|, |e/y|, y − shift and |y − shift|²."""

    square: Array
    absolute: Array
    relative: Array
    offset: Array
    spread: Array


def measure_errors(data: Samples, wanted: Sequence[str]) -> dict[str, Array]:
    """The five measures of ``data.y`` against the true ``data.x``. Only those wanted are right."""
    shift = typical_row(data)[: data.x.width]
    exponent = np.zeros(data.x.width, np.int32)
    means = _means(data, wanted, shift, exponent)
    size = (means.square + means.spread).real
    if not 1 / _SAFE < size.min() <= size.max() < _SAFE:
        exponent = choose_exponents(data.magnitudes().reshape(2, -1).max(axis=0))
        shift = ldexp(shift, -exponent)
        means = _means(data, wanted, shift, exponent)
    if (abs_square(means.offset) > _OFF_CENTRE * means.spread.real).any():
        means = _means(data, wanted, shift + means.offset, exponent)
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


def _means(data: Samples, wanted: Sequence[str], shift: Array, exponent: Array) -> _Means:
    """The means, in units of 2^exponent."""
    threaded = data.x.rows * len(shift) > _THREADED
    block = min(max((_SHARED if threaded else _ALONE) // len(shift), FOR_BLAS), data.x.rows)
    scaled = exponent.any()

    def new_kernel() -> Kernel:
        buffer = np.empty((len(shift), block), shift.dtype)
        ones = np.ones(block)

        def kernel(rows: slice) -> Array:
            true, predicted = data.x.block(rows), data.y.block(rows)
            lows = [data.x.dropped_bits(rows, true), data.y.dropped_bits(rows, predicted)]
            weight = ones[: true.shape[1]] if data.weights is None else block_weights(data, rows)
            arrays: list[Any] = [true, predicted, *lows]
            if data.rows_present < data.x.rows:
                arrays = [a if a is None else a[:, weight > 0] for a in arrays]
                weight = weight[weight > 0]
            if scaled:
                arrays = [a if a is None else ldexp(a, -exponent[:, None]) for a in arrays]
            true, predicted, true_low, predicted_low = arrays
            work = buffer[:, : len(weight)]
            sums = np.zeros((6, len(shift)), shift.dtype)

            def power(values: Array) -> Array:
                return np.vecdot(values, values if data.weights is None else values * weight)

            np.subtract(true, predicted, out=work)
            if true_low is not None:
                work += true_low
            if predicted_low is not None:
                work -= predicted_low
            sums[0], sums[5] = power(work), len(weight) if data.weights is None else weight.sum()
            if "mae" in wanted:
                sums[1] = np.abs(work, out=work) @ weight
            if "mape" in wanted:
                sums[2] = np.abs(np.divide(work, true, out=work), out=work) @ weight
            if "r2" in wanted:
                np.subtract(true, shift[:, None], out=work)
                if true_low is not None:
                    work += true_low
                sums[3], sums[4] = work @ weight, power(work)
            return sums

        return kernel

    with serial_blas() if data.x.rows > block and not threaded else nullcontext():
        sums = sum_blocks(data.x.rows, block, new_kernel, threaded)
    with np.errstate(invalid="ignore"):
        return _Means(*sums[:5] / sums[5].real)
