"""A = Z Zᴴ + D, for a few columns of Z and a diagonal D: signals in noise, or wide rows."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from scipy.linalg import qr

from ..arrays import Array, Index, adjoint
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..limits import check_size
from ..scale import Scale
from ..threads import cached_property
from ..twofold import Matrix, Twofold, as_float64, as_twofold, column_dots, concatenate, ldexp
from .cholesky import Cholesky

# Pivots favour columns in large units, as the minimum norm does, by a factor of up to 2 to this.
_FAVOR_BITS = 24


class Factored(Gram):
    """Z Zᴴ, held as its ``factor`` Z. The whole matrix is formed only if it is asked for."""

    factor: Matrix
    tail = None
    is_precise = True

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        """The whole matrix."""
        return self.block(ALL, ALL)

    def block(self, rows: Index, columns: Index) -> Matrix:
        """Return a block of the matrix."""
        left, right = self.factor[rows], self.factor[columns]
        size = min(len(self.scale.sum_rounding[index]) for index in (rows, columns))
        check_size(size, "this needs all of Φ, and X has", "Use it on fewer features.")
        return left @ adjoint(right)

    def times(self, rows: Index, columns: Index, right: Matrix) -> Matrix:
        """Multiply a block of the matrix by ``right``, without forming the block."""
        return self.factor[rows] @ (adjoint(self.factor[columns]) @ right)

    def choose_candidates(self, rest: Array, basis: Array, weights: Array) -> Array | slice:
        """Choose the columns of ``rest`` that add most to the basis, as many as the rank allows."""
        if self.most_rank == self.size:
            return ALL
        left = as_twofold(self.factor[rest])
        if len(basis):
            left = left - weights.mT.conj() @ self.factor[basis]
        favor = self.scale.favor_large_units(rest, _FAVOR_BITS)
        order = qr(left.high.T * favor, mode="r", pivoting=True, overwrite_a=True)[1]
        return order[: max(self.most_rank - len(basis), 1)]


class LowRankGram(Factored):
    """Z Zᴴ + D, where ``own`` is D's diagonal."""

    factor: Twofold

    def __init__(self, factor: Twofold, own: Array, scale: Scale) -> None:
        self.factor, self.own, self.scale = factor, own, scale

    @property
    def most_rank(self) -> int:
        """The greatest possible rank, which is that of Z if D is zero."""
        return self.size if self.own.any() else min(self.factor.high.shape)

    def block(self, rows: Index, columns: Index) -> Matrix:
        """Return a block of the matrix."""
        index = np.arange(self.size)
        shared = super().block(rows, columns)
        return shared + self.own[rows, None] * (index[rows, None] == index[columns])

    def times(self, rows: Index, columns: Index, right: Matrix) -> Matrix:
        """Multiply a block of the matrix by ``right``, without forming the block."""
        if not self.own.any():  # then ``right`` may be as wide as the matrix itself
            return super().times(rows, columns, right)
        own = Twofold(np.zeros((self.size, as_float64(right).shape[-1]), as_float64(right).dtype))
        own[columns] = Twofold(self.own[columns, None]) * right
        return super().times(rows, columns, right) + own[rows]

    def plus_rows(self, rows: Twofold, scale: Scale) -> Gram:
        """Return A + rowsᴴ rows, by adding the rows to Z as columns."""
        return LowRankGram(concatenate([self.factor, adjoint(rows)]), self.own, scale)

    def with_constant(self) -> Gram:
        """Return the moments with one more column, orthogonal to the others and of power 1."""
        factor = Twofold(*(np.pad(part, (0, 1)) for part in (self.factor.high, self.factor.low)))
        own = np.append(self.own, self.own.any())  # D stays either positive or zero
        factor[-1, -1] = 1 - own[-1]
        return LowRankGram(factor, own, Scale(*(np.pad(part, (0, 1)) for part in self.scale)))

    def keep_columns(self, is_kept: Array, scale: Scale) -> Gram:
        """Return the moments with zeros in place of the other columns."""
        return LowRankGram(self.factor * is_kept[:, None], self.own * is_kept, scale)

    def diagonal(self) -> Matrix:
        """Return the diagonal, which is real."""
        return column_dots(self.factor.mT, self.factor.mT).real + self.own

    def select(self, index: Index) -> Gram:
        """Return the moments of some columns."""
        return LowRankGram(self.factor[index], self.own[index], self.scale.take(index))

    def with_scale(self, scale: Scale) -> Self:
        """Return the same moments in other units, or with other rounding."""
        change = self.scale.exponent - scale.exponent
        return type(self)(ldexp(self.factor, change[:, None]), ldexp(self.own, 2 * change), scale)


class Woodbury(Factorization):
    """A⁻¹ = D^(−1/2) (I − U S Uᴴ) D^(−1/2), from the SVD of D^(−1/2) Z. It takes linear time."""

    gram: LowRankGram

    def __init__(self, gram: LowRankGram) -> None:
        super().__init__(gram)
        self.smallest = float(gram.own.min())  # no eigenvalue is below it

    @cached_property
    def rough_whitener(self) -> Array:  # type: ignore[override]
        """A W with W Wᴴ ≈ A⁻¹, for which the whole matrix has to be formed and factored."""
        return Cholesky(self.gram).rough_whitener

    def multiply_basis(self, right: Matrix) -> Matrix:
        """Multiply A by ``right``, without forming A."""
        return self.gram.times(ALL, ALL, right)

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array]:
        """D^(−1/2), U, and the diagonal of S, which is s² / (1 + s²) for the singular values s."""
        scale = self.gram.own[:, None] ** -0.5
        vectors, values, _ = np.linalg.svd(self.gram.factor.high * scale, full_matrices=False)
        return scale, vectors, (values**2 / (1 + values**2))[:, None]

    def _rough_solve(self, right: Array) -> Array:
        scale, vectors, shares = self._parts
        right = right * scale
        return (right - vectors @ (shares * (adjoint(vectors) @ right))) * scale

    @cached_property
    def _rate(self) -> float:
        return math.ulp(1.0) * self.rank / float(self.smallest)
