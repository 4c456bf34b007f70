"""With fewer rows than columns, the centred rows are a factor of the joint matrix: A = Z Zᴴ."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Array, Index, abs_square
from ..gram import ALL, Gram
from ..scale import MODEST, PASS_PRECISION, Scale
from ..threads import cached_property, sum_blocks
from ..twofold import (
    PRECISION,
    Matrix,
    Twofold,
    as_float64,
    as_twofold,
    column_dots,
    concatenate,
    exact_sum,
    ldexp,
    sum_precisely,
)
from .kernel import LIGHT, Kernel, PreciseKernel
from .lowrank import Factored, LowRankGram

# Values in a block: enough for a thread to have work, and few enough to stay in cache.
_BLOCK, _PRECISE_BLOCK = 2**17, 2**15
# Rows of fewer columns than this are slow to copy.
_LEAST_COLUMNS = 256


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that are exactly origin + values + low, each (rows, columns) or (columns,).

    ``low`` has any bits that float64 dropped. ``offset`` is the mean less the origin. It and
    ``variance`` are good to float64's precision, and in units of 2^exponent.
    """

    values: Array
    low: Array | None
    weights: Array
    origin: Array
    exponent: Array
    offset: Array
    variance: Array

    @classmethod
    def of(
        cls,
        values: Array,
        low: Array | None,
        weights: Array,
        exponent: Array,
        source: Array | None = None,
    ) -> Rows:
        """Measure rows whose weights are above zero. It takes ``values`` for its own.

        Their first columns may still be in ``source``, to be copied while they are in cache.
        """
        shares = shares_of(weights).high
        is_scaled = exponent.any()
        origin, offset = np.zeros((2, values.shape[1]), values.dtype)
        variance = np.empty(values.shape[1])

        def measure(span: slice) -> int:
            block = values[:, span]
            if source is not None:
                block[:, : source[:, span].shape[1]] = source[:, span]
            scaled = ldexp(block, -exponent[span]) if is_scaled else block
            offset[span] = mean = shares @ scaled
            variance[span] = _mean_square(scaled, shares) - abs_square(mean)
            far = span.start + np.flatnonzero(MODEST**2 * variance[span] <= abs_square(mean))
            if len(far):  # these are measured from one of their own values, where that is exact
                part, shift = values[:, far], values[weights.argmax(), far]
                origin[far] = shift = shift * ~exact_sum(part, -shift).low.any(axis=0)
                values[:, far] = part = part - shift
                part = ldexp(part if low is None else part + low[:, far], -exponent[far])
                offset[far] = shares @ part
                variance[far] = shares @ abs_square(part - offset[far])
            return 0

        columns = max(_BLOCK // len(values), _LEAST_COLUMNS)
        sum_blocks(values.shape[1], columns, lambda: measure, threaded=values.size > LIGHT)
        return cls(values, low, weights, origin, exponent, offset, variance)

    def take(self, index: Index) -> Rows:
        """Some columns."""
        low = None if self.low is None else self.low[:, index]
        parts = (part[index] for part in (self.origin, self.exponent, self.offset, self.variance))
        return Rows(self.values[:, index], low, self.weights, *parts)

    def rescaled(self, exponent: Array) -> Rows:
        """The same rows, measured in units of 2^exponent."""
        change = self.exponent - exponent
        if not change.any():
            return self
        offset = ldexp(self.offset, change)
        variance = np.ldexp(self.variance, 2 * change)
        return replace(self, exponent=exponent, offset=offset, variance=variance)

    def above(self, other: Rows) -> Rows:
        """These rows, and then the other's."""
        lows = [0 * r.values if r.low is None else r.low for r in (self, other)]
        low = None if self.low is None and other.low is None else np.vstack(lows)
        values = np.vstack([rows.values + rows.origin for rows in (self, other)])
        weights = np.append(self.weights, other.weights)
        return Rows.of(values, low, weights, np.maximum(self.exponent, other.exponent))

    @property
    def mean(self) -> Twofold:
        """The mean, in units of 2^exponent."""
        return exact_sum(ldexp(self.origin, -self.exponent), self.offset)

    @cached_property
    def shares(self) -> Twofold:
        """The weights over their sum."""
        return shares_of(self.weights)

    @cached_property
    def centered(self) -> tuple[Twofold, Twofold]:
        """Z, (columns, rows), in twice the precision, and what that adds to `mean`."""
        z = Twofold(*np.empty((2, *self.values.shape), self.values.dtype))
        missing = Twofold(0 * self.offset)
        root = self.shares.sqrt()[:, None]

        def center(span: slice) -> int:
            units = -self.exponent[span]
            part = exact_sum(ldexp(self.values[:, span], units), -self.offset[span])
            part = part if self.low is None else part + ldexp(self.low[:, span], units)
            missing[span] = (self.shares[None] @ part)[0]
            z[:, span] = (part - missing[span]) * root
            return 0

        sum_blocks(len(self.offset), max(_PRECISE_BLOCK // len(self.values), 1), lambda: center)
        return z.mT, missing


def _mean_square(values: Array, shares: Array) -> Array:
    if shares.min() == shares.max():
        return np.einsum("ij,ij->j", values, values.conj()).real * shares[0]
    return np.einsum("i,ij,ij->j", shares, values, values.conj()).real


def shares_of(weights: Array) -> Twofold:
    """The weights over their sum."""
    if weights.min() == weights.max():
        share = Twofold(1.0) / float(len(weights))
        return Twofold(np.full(len(weights), share.high), np.full(len(weights), share.low))
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return Twofold(scaled) / sum_precisely(scaled)


class RowGram(Factored):
    """The covariance of some `Rows`, plus ``mean`` meanᴴ if that is given. No Φ is formed."""

    def __init__(self, source: Rows, scale: Scale, mean: Twofold | None = None) -> None:
        self.source, self.scale, self.mean, self.tail = source, scale, mean, None

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.source.values)

    @property
    def most_rank(self) -> int:
        """The rank that the rows allow."""
        return min(self.height - (self.mean is None), self.size)

    @cached_property
    def factor(self) -> Matrix:  # type: ignore[override]
        """Z, (columns, rows), in the units of the scale."""
        change = self.source.exponent - self.scale.exponent
        z = ldexp(self.source.centered[0], change[:, None])
        if self.mean is None:
            return z
        return concatenate([z, self.sharpened(ldexp(self.mean, change))[:, None]])

    def sharpened(self, mean: Twofold) -> Twofold:
        """A mean of these rows, about any point, with the digits that float64 left out."""
        return mean + ldexp(self.source.centered[1], self.source.exponent - self.scale.exponent)

    def above(self, other: RowGram, share: float) -> RowGram:
        """The covariance of these rows, which have this share of the weight, and the other's."""
        source = self.source.above(other.source)
        ours, theirs = (gram.scale.rescaled(source.exponent) for gram in (self, other))
        input_rounding = share * ours.input_rounding + (1 - share) * theirs.input_rounding
        return RowGram(
            source, Scale(source.exponent, PASS_PRECISION * source.variance, input_rounding)
        )

    @cached_property
    def kernel(self) -> Kernel:
        """Z in float64 and in the user's units."""
        return Kernel(self.source, None if self.mean is None else self.mean.high)

    @cached_property
    def precise_kernel(self) -> PreciseKernel:
        """The same in twice the precision."""
        return PreciseKernel(self.kernel, ldexp(self.factor, self.scale.exponent[:, None]))

    @cached_property
    def _diagonal(self) -> Matrix:
        return column_dots(self.factor.mT, self.factor.mT).real

    def diagonal(self) -> Matrix:
        """The diagonal."""
        return self._diagonal

    def power(self) -> Array:
        """The diagonal, to float64's precision."""
        return self._power

    @cached_property
    def _power(self) -> Array:
        variance = self.source.variance
        power = variance if self.mean is None else variance + abs_square(self.mean.high)
        return np.ldexp(power, 2 * (self.source.exponent - self.scale.exponent))

    def select(self, index: Index) -> RowGram:
        """The moments of some columns."""
        mean = None if self.mean is None else self.mean[index]
        return RowGram(self.source.take(index), self.scale.take(index), mean)

    def with_scale(self, scale: Scale) -> Self:
        """The same moments in other units, or with other rounding."""
        return type(self)(self.source, scale, self.mean)

    def rough(self) -> Gram:
        """The same moments in float64."""
        gram = self.with_scale(self.scale)
        gram.factor = np.ascontiguousarray(self.centered_rows(ALL).T)
        return gram

    def centered_rows(self, columns: Index) -> Array:
        """Some columns' own rows of Z in float64, (rows, columns), in the units of the scale."""
        source = self.source.take(columns)
        change = (self.source.exponent - self.scale.exponent)[columns]
        shifted = ldexp(source.values, -source.exponent) - source.offset
        if source.low is not None:
            shifted += ldexp(source.low, -source.exponent)
        shares = self.source.shares.high
        rows = (shifted - shares @ shifted) * np.sqrt(shares)[:, None]
        return ldexp(
            rows if self.mean is None else np.vstack([rows, self.mean.high[columns]]), change
        )

    def plus_outer(self, v: Matrix, factor: Any = None) -> Gram:
        """A + v vᴴ, for which v joins the rows."""
        if factor is not None or self.mean is not None:
            return super().plus_outer(v, factor)
        scale = self.scale._replace(
            sum_rounding=self.scale.sum_rounding + PRECISION * abs_square(as_float64(v))
        )
        return RowGram(self.source.rescaled(scale.exponent), scale, as_twofold(v))

    def plus_diagonal(self, added: Array, scale: Scale) -> Gram:
        """A + diag(added), still as a factor."""
        return LowRankGram(as_twofold(self.factor), added, scale)

    def plus_rows(self, rows: Twofold, scale: Scale) -> Gram:
        """A + rowsᴴ rows, still as a factor."""
        return self.plus_diagonal(np.zeros(self.size), scale).plus_rows(rows, scale)
