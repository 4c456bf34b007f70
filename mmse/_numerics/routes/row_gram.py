"""With fewer rows than columns, the centred rows are a factor of the joint matrix: A = Z Zᴴ."""

from __future__ import annotations

from typing import Self

import numpy as np

from ..arrays import Array, Index, abs_square
from ..gram import ALL, Gram
from ..scale import PASS_PRECISION, Scale
from ..threads import cached_property
from ..twofold import (
    PRECISION,
    Matrix,
    Twofold,
    as_float64,
    as_twofold,
    column_dots,
    concatenate,
    ldexp,
)
from .lowrank import Factored, LowRankGram
from .row_products import PreciseRowProducts, RowProducts, SplitRowProducts
from .rows import WideRows, reflect

# Within 2^±200 the products of rows can neither overflow nor vanish.
_SAFE_EXPONENT = 200


class RowGram(Factored):
    """The covariance of some `WideRows`, plus ``mean`` meanᴴ if that is given. No Φ is formed."""

    def __init__(self, source: WideRows, scale: Scale, mean: Twofold | None = None) -> None:
        self.source, self.scale, self.mean = source, scale, mean

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.source.values)

    @property
    def most_rank(self) -> int:
        """The highest rank that so many rows allow."""
        return min(self.height - (self.mean is None), self.size)

    @property
    def _units(self) -> Array:
        """The exponent that takes the rows' own units to those of the scale."""
        return self.source.exponent - self.scale.exponent

    @cached_property
    def factor(self) -> Matrix:  # type: ignore[override]
        """Z, (columns, rows), in the units of the scale."""
        z = ldexp(self.source.centered[0], self._units[:, None])
        if self.mean is None:
            return z
        return concatenate([z, (ldexp(self.mean, self._units) + self.mean_error)[:, None]])

    @property
    def mean_error(self) -> Twofold:
        """The digits that float64 left out of the rows' mean, in the units of the scale."""
        return ldexp(self.source.centered[1], self._units)

    def append(self, other: RowGram, share: float) -> RowGram:
        """Return the covariance of these rows, which have this share of the weight, and more."""
        source = self.source.append(other.source)
        ours, theirs = (gram.scale.rescale(source.exponent) for gram in (self, other))
        input_rounding = share * ours.input_rounding + (1 - share) * theirs.input_rounding
        sum_rounding = PASS_PRECISION * source.variance
        return RowGram(source, Scale(source.exponent, sum_rounding, input_rounding))

    @cached_property
    def has_products(self) -> bool:
        """Whether the rows can be multiplied in the user's units, as the three below do."""
        is_scaled = self.source.exponent[self.power() != 0].any()
        is_safe = np.abs(self.scale.exponent).max() < _SAFE_EXPONENT
        return bool(is_safe and not is_scaled and 0 < self.most_rank < self.size)

    @cached_property
    def products(self) -> RowProducts:
        """Products with Z in float64."""
        return RowProducts(self.source, self.mean)

    @cached_property
    def split_products(self) -> SplitRowProducts:
        """Products that combine the rows to some six more digits."""
        return SplitRowProducts(self.source, self.mean)

    @cached_property
    def precise_products(self) -> PreciseRowProducts:
        """Products with Z in twice the precision."""
        return PreciseRowProducts(self.products, ldexp(self.factor, self.scale.exponent[:, None]))

    def diagonal(self) -> Matrix:
        """Return the diagonal, in twice the precision."""
        return self._diagonal

    @cached_property
    def _diagonal(self) -> Matrix:
        return column_dots(self.factor.mT, self.factor.mT).real

    def power(self) -> Array:
        """Return the diagonal, in float64."""
        return self._power

    @cached_property
    def _power(self) -> Array:
        variance = self.source.variance
        power = variance if self.mean is None else variance + abs_square(self.mean.high)
        return np.ldexp(power, 2 * self._units)

    def select(self, index: Index) -> RowGram:
        """Return the moments of some columns."""
        mean = None if self.mean is None else self.mean[index]
        return RowGram(self.source.take(index), self.scale.take(index), mean)

    def with_scale(self, scale: Scale) -> Self:
        """Return the same moments in other units, or with other rounding."""
        return type(self)(self.source, scale, self.mean)

    def to_float64(self) -> Gram:
        """Return the same moments in float64."""
        gram = self.with_scale(self.scale)
        gram.factor = np.ascontiguousarray(self.center_rows(ALL).T)
        return gram

    def center_rows(self, columns: Index) -> Array:
        """Return some columns of Zᵀ in float64, (rows, columns), in the units of the scale."""
        source = self.source.take(columns)
        shifted = ldexp(source.values, -source.exponent) - source.offset
        if source.low is not None:
            shifted += ldexp(source.low, -source.exponent)
        shares = self.source.shares.high
        rows = (shifted - shares @ shifted) * np.sqrt(shares)[:, None]
        if self.mean is not None:
            rows = np.vstack([rows, self.mean.high[columns]])
        return ldexp(rows, self._units[columns])

    def drop_idle_row(self, rows: Array) -> Array:
        """Combine rows like those of `center_rows` into `most_rank` with the same moments.

        With a mean, these are the weighted rows as they were given.
        """
        root = np.sqrt(self.source.shares.high)[:, None]
        if self.mean is None:
            return reflect(rows, root)[1:]
        return rows[:-1] + root * rows[-1]

    def restore_idle_row(self, vectors: Array) -> Array:
        """Take vectors over the rows of `drop_idle_row` to vectors over the rows of the data."""
        if self.mean is not None:
            return vectors
        root = np.sqrt(self.source.shares.high)[:, None]
        return reflect(np.vstack([0 * vectors[:1], vectors]), root)

    def plus_outer(self, v: Matrix, factor: Matrix | None = None) -> Gram:
        """Return A + factor v vᴴ. With no factor, v can join the rows as their mean."""
        if factor is not None or self.mean is not None:
            return super().plus_outer(v, factor)
        sum_rounding = self.scale.sum_rounding + PRECISION * abs_square(as_float64(v))
        scale = self.scale._replace(sum_rounding=sum_rounding)
        return RowGram(self.source.rescale(scale.exponent), scale, as_twofold(v))

    def plus_diagonal(self, added: Array, scale: Scale) -> Gram:
        """Return A + diag(added), still as a factor. A ridge takes the stored values as exact."""
        return LowRankGram(as_twofold(self.factor), added, scale).as_stored()

    def plus_rows(self, rows: Twofold, scale: Scale) -> Gram:
        """Return A + rowsᴴ rows, still as a factor."""
        return self._as_factor().plus_rows(rows, scale)

    def with_constant(self) -> Gram:
        """Return the moments with one more column of power 1, still as a factor."""
        return self._as_factor().with_constant()

    def keep_columns(self, is_kept: Array, scale: Scale) -> Gram:
        """Return the moments with zeros in place of the other columns, still as a factor."""
        return self._as_factor().keep_columns(is_kept, scale)

    def _as_factor(self) -> LowRankGram:
        return LowRankGram(as_twofold(self.factor), np.zeros(self.size), self.scale)
