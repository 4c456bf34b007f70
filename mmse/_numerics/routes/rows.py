"""The rows of wide data, which take less space than their moments would."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.linalg import qr

from ..arrays import Array, Index, abs_square, adjoint
from ..scale import MODEST
from ..threads import cached_property, run_blocks, sum_blocks
from ..twofold import (
    Twofold,
    as_float64,
    as_twofold,
    concatenate,
    exact_sum,
    ldexp,
    sum_precisely,
)

_Values = TypeVar("_Values", Array, Twofold)
# One sweep over this many values is worth starting a thread for.
WORTH_A_THREAD = 2**21
# A block of this many values is enough work for a thread, and stays in cache.
_BLOCK, _PRECISE_BLOCK = 2**17, 2**15
# Rows of fewer columns than this are slow to copy.
_LEAST_COLUMNS = 256


@dataclass(frozen=True, eq=False)
class WideRows:
    """Weighted rows whose exact values are origin + values + low.

    Attributes
    ----------
    values : ndarray, shape (rows, columns)
    low : ndarray of that shape, or None
        Any bits that float64 cannot hold.
    weights, shares : shape (rows,)
        The weights, and each one's share of their total.
    origin : ndarray, shape (columns,)
        It is near the mean for a column whose mean is large, and else zero.
    exponent, offset, variance : ndarray, shape (columns,)
        ``offset`` is the mean less the origin. It and ``variance`` have float64's precision, and
        are in units of 2^exponent.
    """

    values: Array
    low: Array | None
    weights: Array
    shares: Twofold
    origin: Array
    exponent: Array
    offset: Array
    variance: Array

    @classmethod
    def from_values(
        cls,
        values: Array,
        low: Array | None,
        weights: Array,
        exponent: Array,
        source: Array | None = None,
    ) -> WideRows:
        """Measure rows whose weights are above zero. ``values`` is kept, and may be overwritten.

        Its first columns may still be in ``source``, to be copied and measured in one sweep.
        """
        exact_shares = divide_by_sum(weights)
        shares = exact_shares.high
        is_scaled = exponent.any()
        origin, offset = np.zeros((2, values.shape[1]), values.dtype)
        variance = np.empty(values.shape[1])

        def measure(span: slice) -> int:
            block = values[:, span]
            if source is not None:
                block[:, : source[:, span].shape[1]] = source[:, span]
            scaled = ldexp(block, -exponent[span]) if is_scaled else block
            offset[span] = mean = shares @ scaled
            variance[span] = _average_squares(scaled, shares) - abs_square(mean)
            far = span.start + np.flatnonzero(MODEST**2 * variance[span] <= abs_square(mean))
            if len(far):
                move_origin(far)
            return len(far)

        def move_origin(columns: Array) -> None:
            """Measure columns from one of their own values, where that subtraction is exact."""
            part = values[:, columns]
            shift = part[weights.argmax()]
            origin[columns] = shift * ~exact_sum(part, -shift).low.any(axis=0)
            values[:, columns] = part = part - origin[columns]
            part = ldexp(part if low is None else part + low[:, columns], -exponent[columns])
            offset[columns] = shares @ part
            variance[columns] = shares @ abs_square(part - offset[columns])

        width = max(_BLOCK // len(values), _LEAST_COLUMNS)
        sum_blocks(values.shape[1], width, lambda: measure, threaded=values.size > WORTH_A_THREAD)
        return cls(values, low, weights, exact_shares, origin, exponent, offset, variance)

    @classmethod
    def from_triangle(
        cls, triangle: Twofold, mean: Twofold, mean_error: Twofold, exponent: Array, weight: float
    ) -> WideRows:
        """Make up equally weighted rows with the covariance that `compute_triangle` describes.

        Their mean is ``mean + mean_error``, and their weights add up to ``weight``. The first three
        arguments are in units of 2^exponent.
        """
        # A triangle with no rows loses its width in JSON.
        triangle = Twofold(*(a.reshape(-1, len(exponent)) for a in (triangle.high, triangle.low)))
        count = len(triangle.high) + 1
        weights = np.full(count, weight / count)
        shares = divide_by_sum(weights)
        root = shares.sqrt()[:, None]
        centered = reflect(concatenate([np.zeros((1, len(exponent))), triangle], 0), root)
        rows = ldexp(centered / root + (mean_error + mean.low), exponent)
        origin = ldexp(mean.high, exponent)
        variance = abs_square(triangle.high).sum(axis=0)
        return cls(rows.high, rows.low, weights, shares, origin, exponent, mean.low, variance)

    def compute_triangle(self) -> Twofold:
        """Return R of the centred rows' pivoted QR, (rows − 1, columns), in units of 2^exponent.

        RᵀR* is the covariance, to twice the precision. It depends on the rows only through their
        covariance, so no row can be read from it.
        """
        rows = reflect(self.centered[0].mT, self.shares.sqrt()[:, None])[1:]  # the first is zero
        if not len(as_float64(rows)):
            return as_twofold(rows)
        deviation = np.sqrt(np.where(self.variance > 0, self.variance, 1))
        q, r, _ = qr(ldexp(as_float64(rows), -np.frexp(deviation)[1]), pivoting=True)
        q = q * np.where(r.diagonal().real < 0, -1, 1)  # LAPACK's signs would follow the rows'
        # One Newton step makes Q unitary to twice the precision.
        excess = as_float64(adjoint(Twofold(q)) @ q - np.eye(len(q)))
        return adjoint(exact_sum(q, q @ excess / -2)) @ rows

    def take(self, index: Index) -> WideRows:
        """Return some columns."""
        low = None if self.low is None else self.low[:, index]
        parts = (part[index] for part in (self.origin, self.exponent, self.offset, self.variance))
        return WideRows(self.values[:, index], low, self.weights, self.shares, *parts)

    def rescale(self, exponent: Array) -> WideRows:
        """Return the same rows, measured in units of 2^exponent."""
        change = self.exponent - exponent
        if not change.any():
            return self
        offset = ldexp(self.offset, change)
        variance = np.ldexp(self.variance, 2 * change)
        return replace(self, exponent=exponent, offset=offset, variance=variance)

    def append(self, other: WideRows) -> WideRows:
        """Return these rows, followed by the other's."""
        weights = np.append(self.weights, other.weights)
        exponent = np.maximum(self.exponent, other.exponent)
        if self.low is None and other.low is None:
            values = np.vstack([rows.values + rows.origin for rows in (self, other)])
            return WideRows.from_values(values, None, weights, exponent)
        both = concatenate([Twofold(r.values, r.low) + r.origin for r in (self, other)], 0)
        return WideRows.from_values(both.high, both.low, weights, exponent)

    @property
    def mean(self) -> Twofold:
        """The mean, in units of 2^exponent."""
        return exact_sum(ldexp(self.origin, -self.exponent), self.offset)

    @cached_property
    def centered(self) -> tuple[Twofold, Twofold]:
        """The centred, weighted rows Z, (columns, rows), and the rounding error of `mean`."""
        z = Twofold(*np.empty((2, *self.values.shape), self.values.dtype))
        mean_error = Twofold(0 * self.offset)
        root = self.shares.sqrt()[:, None]

        def center(span: slice) -> None:
            units = -self.exponent[span]
            part = exact_sum(ldexp(self.values[:, span], units), -self.offset[span])
            if self.low is not None:
                part = part + ldexp(self.low[:, span], units)
            mean_error[span] = (self.shares[None] @ part)[0]
            z[:, span] = (part - mean_error[span]) * root

        run_blocks(len(self.offset), max(_PRECISE_BLOCK // len(self.values), 1), center)
        return z.mT, mean_error


def reflect(rows: _Values, unit: _Values) -> _Values:
    """Apply Householder's reflection that swaps a positive unit vector, (rows, 1), with −e₀.

    If that vector is the roots of the rows' shares, it turns the first of n centred, weighted rows
    to zero, and leaves their covariance to the other n − 1.
    """
    normal = unit + np.eye(len(as_float64(unit)), 1)
    return rows - normal * (normal.mT @ rows / normal[:1])


def _average_squares(values: Array, shares: Array) -> Array:
    if shares.min() == shares.max():
        return np.einsum("ij,ij->j", values, values.conj()).real * shares[0]
    return np.einsum("i,ij,ij->j", shares, values, values.conj()).real


def divide_by_sum(weights: Array) -> Twofold:
    """Return each weight's share of their total."""
    if weights.min() == weights.max():
        share = Twofold(1.0) / float(len(weights))
        return Twofold(np.full(len(weights), share.high), np.full(len(weights), share.low))
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return Twofold(scaled) / sum_precisely(scaled)
