"""A Hermitian matrix of second moments, asked for a block at a time."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from .arrays import Array, Index, adjoint
from .scale import Scale
from .twofold import (
    PRECISION,
    Matrix,
    Twofold,
    as_float64,
    as_twofold,
    column_dots,
    concatenate,
    ldexp,
    outer,
)

ALL = slice(None)


class Gram:
    """E[z zᴴ] of some columns z, in the units of ``scale``. Subclasses hold it in less space.

    ``matrix`` is a plain array only where float64 is known to be enough, and a `Twofold` otherwise.
    It may lack its last rows, so that many targets take linear space. ``tail`` is then the rest of
    the diagonal.
    """

    def __init__(self, matrix: Matrix, scale: Scale, tail: Matrix | None = None) -> None:
        self.matrix, self.scale, self.tail = matrix, scale, tail

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.scale.exponent.shape[-1]

    @property
    def rows(self) -> int:
        """The number of leading columns whose products with all the others are known."""
        return self.size - (0 if self.tail is None else as_float64(self.tail).shape[-1])

    @property
    def most_rank(self) -> int:
        """The highest rank that a matrix can have when it is held in this form."""
        return self.size

    @property
    def is_precise(self) -> bool:
        """Whether blocks come in twice the precision."""
        return isinstance(self.matrix, Twofold)

    def block(self, rows: Index, columns: Index) -> Matrix:
        """Return a block of the matrix."""
        if isinstance(rows, slice) or isinstance(columns, slice):
            return self.matrix[..., rows, columns]
        return self.matrix[..., rows[:, None], columns]

    def times(self, rows: Index, columns: Index, right: Matrix) -> Matrix:
        """Multiply a block of the matrix by ``right``."""
        return self.block(rows, columns) @ right

    def diagonal(self) -> Matrix:
        """Return the diagonal, which is real, in the precision that the matrix has."""
        diagonal = self.matrix.diagonal(0, -2, -1).real
        return diagonal if self.tail is None else concatenate([diagonal, self.tail])

    def power(self) -> Array:
        """Return the diagonal in float64."""
        return as_float64(self.diagonal())

    def unscale_block(self, rows: Index, columns: Index) -> Array:
        """Return a block in the user's units, in float64."""
        exponent = self.scale.exponent
        units = exponent[..., rows, None] + exponent[..., None, columns]
        return ldexp(as_float64(self.block(rows, columns)), units)

    def unscale_power(self, index: Index) -> Array:
        """Return some of the diagonal in the user's units, in float64."""
        return np.ldexp(self.power()[..., index], 2 * self.scale.exponent[..., index])

    def select(self, index: Index) -> Gram:
        """Return the moments of some columns. Those that have no row must come last."""
        if self.tail is None:
            return Gram(self.block(index, index), self.scale.take(index))
        index = np.arange(self.size)[index]
        has_row = index < self.rows
        matrix = self.block(index[has_row], index)
        tail = self.diagonal()[..., index[~has_row]]
        if has_row.all():
            return Gram(matrix, self.scale.take(index))
        if has_row[:-1].all():  # one column's row is its mirror image
            row = concatenate([matrix[..., -1].conj(), tail])
            return Gram(concatenate([matrix, row[..., None, :]], -2), self.scale.take(index))
        return Gram(matrix, self.scale.take(index), tail)

    def with_scale(self, scale: Scale) -> Self:
        """Return the same moments in other units, or with other rounding."""
        change = self.scale.exponent - scale.exponent
        rows = self.rows
        matrix = ldexp(self.matrix, change[..., :rows, None] + change[..., None, :])
        tail = None if self.tail is None else ldexp(self.tail, 2 * change[..., rows:])
        return type(self)(matrix, scale, tail)

    def rescale(self, exponent: Array) -> Self:
        """Return the same moments in units of 2^exponent."""
        if self.scale.exponent.tobytes() == exponent.tobytes():
            return self
        return self.with_scale(self.scale.rescale(exponent))

    def balance(self) -> Self:
        """Return the same moments in units that bring the diagonal near 1."""
        size = np.sqrt(np.abs(self.power()) + self.scale.zero_threshold)
        # A column of exact zeros takes the unit 1.
        return self.rescale((self.scale.exponent + np.frexp(size)[1]) * size.astype(bool))

    def to_float64(self) -> Gram:
        """Return the same moments in float64."""
        tail = None if self.tail is None else as_float64(self.tail)
        return Gram(as_float64(self.matrix), self.scale, tail)

    def as_stored(self) -> Self:
        """Return the same moments, with the data's values taken as exact."""
        return self.with_scale(self.scale._replace(input_rounding=0 * self.scale.input_rounding))

    def plus_outer(self, v: Matrix, factor: Matrix | None = None) -> Gram:
        """Return A + factor v vᴴ. The factor is real, has shape (..., 1), and is 1 by default."""
        rows = self.rows
        left = v if factor is None else v * factor
        tail = self.tail
        if tail is not None:
            tail = tail + (left[..., rows:] * v[..., rows:].conj()).real
        scale = self.scale
        if isinstance(v, Twofold):
            rounding = PRECISION * np.abs(as_float64(left) * v.high)
            scale = scale._replace(sum_rounding=scale.sum_rounding + rounding)
        return Gram(self.matrix + outer(left[..., :rows], v), scale, tail)

    def with_sums(self, columns: Array, weights: Array) -> Gram:
        """Return the moments once Kᴴx is added to some ``columns``.

        K is ``weights``, and x is the first len(K) columns. The columns that change must have no
        weight in K themselves. The scale is left as it is.
        """
        x = slice(len(weights))
        has_row = columns < self.rows
        matrix = as_twofold(self.block(slice(self.rows), ALL)) + 0.0
        before = matrix[x, columns]
        matrix[:, columns] = matrix[:, columns] + matrix[:, x] @ weights
        tail = None if self.tail is None else as_twofold(self.tail) + 0.0
        if tail is not None:
            growth = column_dots(weights, before + matrix[x, columns]).real[~has_row]
            tail[columns[~has_row] - self.rows] = tail[columns[~has_row] - self.rows] + growth
        rows = columns[has_row]
        matrix[rows] = matrix[rows] + adjoint(weights[:, has_row]) @ matrix[x]
        return Gram(matrix, self.scale, tail)

    def choose_candidates(self, rest: Array, basis: Array, weights: Array) -> Array | slice:
        """Choose which of the columns ``rest`` are worth trying as the next pivots of a basis.

        ``weights`` are those of their regressions on the basis so far.
        """
        return ALL

    def with_constant(self) -> Gram:
        """Return the moments with one more column, orthogonal to the others and of power 1."""
        matrix = as_twofold(self.block(ALL, ALL))
        margins = [(0, 0)] * (matrix.high.ndim - 2) + [(0, 1), (0, 1)]
        parts = np.broadcast_arrays(matrix.high, matrix.low)
        wider = Twofold(*(np.pad(part, margins) for part in parts))
        wider[..., -1, -1] = 1.0
        return Gram(wider, Scale(*(np.pad(part, margins[:-1]) for part in self.scale)))

    def clear_columns(self, columns: Array) -> Gram:
        """Return the moments with zeros in place of some columns, which must have rows."""
        matrix = as_twofold(self.block(slice(self.rows), ALL)) + 0.0
        scale = self.scale.take(np.arange(self.size))
        matrix[..., columns] = matrix[..., columns, :] = 0.0
        scale.sum_rounding[..., columns] = scale.input_rounding[..., columns] = 0.0
        return Gram(matrix, scale, self.tail)

    def keep_columns(self, is_kept: Array, scale: Scale) -> Gram:
        """Return the moments with zeros in place of the other columns, which may take any units."""
        return Gram(self.block(ALL, ALL) * (is_kept[..., None] & is_kept[..., None, :]), scale)

    def with_ridge(self, ridge: float | Array) -> Gram:
        """Return A + ridge I, balanced. The ridge is in the user's units, and may be an array."""
        ridge_exponent = np.frexp(np.sqrt(ridge))[1]
        is_live = self.power() > 0
        exponent = np.where(
            is_live, np.maximum(self.scale.exponent, ridge_exponent), ridge_exponent
        )
        exponent = np.where(ridge, exponent, self.scale.exponent)
        gram = self.rescale(exponent)
        scale = Scale(
            exponent, gram.scale.sum_rounding * is_live, gram.scale.input_rounding * is_live
        )
        return gram.plus_diagonal(np.ldexp(ridge, -2 * exponent), scale)

    def plus_diagonal(self, added: Array, scale: Scale) -> Gram:
        """Return A + diag(added), with the rounding that ``scale`` gives in the same units."""
        return Gram(self.block(ALL, ALL) + added[..., None] * np.eye(self.size), scale)

    def plus_rows(self, rows: Twofold, scale: Scale) -> Gram:
        """Return A + rowsᴴ rows, with the rounding that ``scale`` gives in the same units."""
        return Gram(adjoint(rows) @ rows + self.block(ALL, ALL), scale)


def make_known_gram(matrix: Array, resolution: float = math.ulp(1.0)) -> Gram:
    """Balance a matrix that was given as rounded numbers, and allow for that rounding."""
    zeros = np.zeros(matrix.shape[:-1])
    gram = Gram(Twofold(matrix), Scale(zeros.astype(np.int32), zeros, zeros)).balance()
    sum_rounding = estimate_entry_rounding(np.abs(gram.power()), resolution)
    return Gram(gram.matrix, gram.scale._replace(sum_rounding=sum_rounding))


def estimate_entry_rounding(power: Array, resolution: float = math.ulp(1.0)) -> Array:
    """Estimate `Scale.sum_rounding` for rounded entries, which move eigenvalues by √size ulps."""
    return 4 * resolution * math.sqrt(power.shape[-1]) * power
