"""Products with the centred, weighted rows of wide data, in three precisions.

Call those rows Zᵀ, in the user's units. A model with no intercept has the mean as one more row.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..threads import Sum, cached_property, sum_blocks
from ..twofold import (
    Matrix,
    Twofold,
    as_float64,
    as_twofold,
    concatenate,
    exact_sum,
    split_into_slices,
    sum_slice_products,
)
from .rows import WORTH_A_THREAD, WideRows

# The products of rows with each other are worth a thread from this many values on.
_KERNEL_BLOCK = 2**19
# The slices of a block of this many values stay in cache.
_SLICED_BLOCK = 2**16
# Split products gain 26 bits on a column's norm, less a margin.
_SPLIT_GAIN = 2.0**22


def _sum_over_columns(shape: tuple[int, ...], values: int, work: Callable[[slice], Sum]) -> Sum:
    """Add up ``work`` over blocks of columns that have about this many values."""
    rows, columns = shape
    return sum_blocks(columns, max(values // rows, rows), lambda: work)


class RowProducts:
    """The products in float64. They centre the small factor, and so never form the centred rows.

    Attributes
    ----------
    idle : ndarray, shape (rows,)
        The unit combination of the rows that centring makes zero.
    raw_power : ndarray, shape (columns,)
        Each column's power as it is multiplied, which sets the size of its rounding.
    """

    def __init__(self, rows: WideRows, mean: Twofold | None) -> None:
        self._values, self._low = rows.values, rows.low
        if rows.low is not None:
            exact = exact_sum(rows.values, rows.low)
            self._values, self._low = exact.high, exact.low
        self._mean = mean
        self._shares = self._round(rows.shares)[:, None]
        self._root = self._shares.sqrt() if isinstance(self._shares, Twofold) else self._shares**0.5
        self.idle = as_float64(self._root)[:, 0]
        self.raw_power = rows.variance + abs_square(rows.offset)
        if mean is not None:
            self._origin = self._round(mean - rows.offset)[None]
            self.idle = np.append(self.idle, 0)
            self.raw_power += abs_square(mean.high)

    def _round(self, values: Twofold) -> Matrix:
        return values.high

    def _center(self, rows: Matrix) -> Matrix:
        return (rows - self._shares.mT @ rows) * self._root

    @cached_property
    def kernel(self) -> tuple[Matrix, Array]:
        """The rows' products with each other, and the size at which each row's are rounded."""
        values, shares = self._values, as_float64(self._shares)[:, 0]
        raw = _sum_over_columns(
            values.shape,
            max(_KERNEL_BLOCK, 4 * len(values) ** 2),
            lambda span: values[:, span] @ adjoint(values[:, span]),
        )
        kernel = self._center(adjoint(self._center(raw)))
        size = (raw.diagonal().real + raw.diagonal().real @ shares) * shares
        if self._mean is None:
            return kernel, size
        border = as_float64(self.multiply(self._mean.high.conj()[:, None]))
        bordered = np.block([[as_float64(kernel), border[:-1]], [adjoint(border)]])
        return bordered, np.append(size, border[-1].real)

    def multiply(self, coef: Matrix) -> Matrix:
        """Return Zᵀ coef, (rows, columns of coef)."""
        values, coef = self._values, as_float64(coef)
        raw = _sum_over_columns(
            values.shape, WORTH_A_THREAD, lambda span: values[:, span] @ coef[span]
        )
        if self._mean is None:
            return self._center(raw)
        return concatenate([self._center(raw), self._shares.mT @ raw + self._origin @ coef], 0)

    def combine(self, alpha: Matrix) -> Matrix:
        """Return Z* alpha, (features, columns of alpha), which combines the rows' conjugates."""
        own, of_mean = alpha[: len(self._values)], alpha[len(self._values) :]
        weights = own * self._root - self._shares * (self._root.mT @ own)
        if self._mean is None:
            return adjoint(self._combine_values(adjoint(weights)))
        weights = weights + self._shares * of_mean
        return adjoint(self._combine_values(adjoint(weights)) + adjoint(of_mean) * self._origin)

    def _combine_values(self, weights: Matrix) -> Matrix:
        values = self._values
        return concatenate(
            _sum_over_columns(
                values.shape, WORTH_A_THREAD, lambda span: [weights @ values[:, span]]
            )
        )


class SplitRowProducts(RowProducts):
    """Products whose `combine` is ``gain`` times as accurate, at a few times the cost of float64.

    Each factor is split into its first 26 bits, whose products are exact, and the rest.
    """

    def __init__(self, rows: WideRows, mean: Twofold | None) -> None:
        super().__init__(rows, mean)
        least_share = rows.shares.high.min()
        # No column of values has a larger norm than this.
        self._norms = np.sqrt((rows.variance + abs_square(rows.offset)) / least_share)
        self.gain = _SPLIT_GAIN * math.sqrt(least_share)

    def _round(self, values: Twofold) -> Matrix:
        return values

    def _combine_values(self, weights: Matrix) -> Matrix:
        weights = as_twofold(weights)
        norms = np.linalg.norm(weights.high, axis=1, keepdims=True)
        leading = _keep_leading_bits(weights.high, norms)
        both = np.vstack([leading, weights.high - leading + weights.low])

        def combine_block(span: slice) -> list[Array]:
            first = _keep_leading_bits(self._values[:, span], self._norms[span])
            products = both @ first
            rest = np.subtract(self._values[:, span], first, out=first)
            if self._low is not None:
                rest += self._low[:, span]
            products[len(leading) :] += weights.high @ rest
            return [products]

        blocks = _sum_over_columns(self._values.shape, _SLICED_BLOCK, combine_block)
        return exact_sum(*np.vsplit(np.hstack(blocks), 2))


def _keep_leading_bits(values: Array, norms: Array) -> Array:
    """Round vectors of these norms to whole multiples of 2⁻²⁶ of the next power of two."""
    # Adding and then subtracting 1.5 · 2⁵² units rounds to whole units.
    rounder = np.ldexp(1.5 * 2.0**26, np.frexp(norms)[1])
    rounder = rounder * (1 + 1j) if values.dtype.kind == "c" else rounder
    rounded = values + rounder
    rounded -= rounder
    return rounded


class PreciseRowProducts:
    """The same products in twice the precision, from ``factor``, which is Z itself."""

    def __init__(self, rough: RowProducts, factor: Twofold) -> None:
        self.idle, self.raw_power = rough.idle, rough.raw_power
        self._rows = factor.mT

    def _sum_blocks(self, work: Callable[[Twofold, slice], Sum]) -> Sum:
        rows = self._rows
        return _sum_over_columns(
            rows.high.shape, _SLICED_BLOCK, lambda span: work(rows[:, span], span)
        )

    @cached_property
    def kernel(self) -> tuple[Matrix, Array]:
        """The rows' products with each other, and the size at which each row's are rounded."""
        kernel = self._sum_blocks(
            lambda block, _: sum_slice_products(
                split_into_slices(block, axis=-1), lambda a, b: a @ adjoint(b)
            )
        )
        # A row that equals the mean has no size of its own, so it takes some from the others.
        size = kernel.high.diagonal().real
        return kernel, size + size.sum() * self.idle**2 / len(size)

    def multiply(self, coef: Matrix) -> Matrix:
        """Return Zᵀ coef, (rows, columns of coef)."""
        return self._sum_blocks(lambda block, span: block @ coef[span])

    def combine(self, alpha: Matrix) -> Matrix:
        """Return Z* alpha, (features, columns of alpha), which combines the rows' conjugates."""
        return adjoint(concatenate(self._sum_blocks(lambda block, _: [adjoint(alpha) @ block])))
