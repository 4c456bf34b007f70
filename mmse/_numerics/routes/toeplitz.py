"""Toeplitz normal equations, held as their first row and solved in O(taps²)."""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, solve_toeplitz, toeplitz

from ..arrays import Array, Index, abs_square
from ..factorization import Factorization
from ..fourier import fast_length, transforms
from ..gram import ALL, Gram, estimate_entry_rounding
from ..limits import check_size
from ..scale import Scale
from ..threads import cached_property
from ..twofold import Matrix, as_float64, ldexp
from .cholesky import Cholesky

# Past this size NumPy's vector instructions repay a Python loop, against SciPy's compiled one.
_VECTORISED = 2500
# Rounding moves an eigenvalue by under this share of the largest: mostly, and for pure tones.
_ROUNDINGS = 2.0**-50, 2.0**-40
# A least eigenvalue this far above that rounding needs no help to stay positive.
_CLEAR = 100
# Refinement that has not reached the rounding in this many steps will not.
_MOST_STEPS = 12


class Triangular:
    """The lower triangular Toeplitz matrix L of a first column, or a stack of them."""

    def __init__(self, column: Array) -> None:
        self._length = column.shape[-1]
        self._is_real = column.dtype.kind == "f"
        self._size = fast_length(2 * self._length, is_real=True)
        self._forward, self._inverse = transforms(self._is_real)
        self._spectrum = self._forward(column, self._size)[..., None]

    def times(self, right: Array, adjoint: bool = False) -> Array:
        """L right, or Lᴴ right, by FFT. ``right`` has shape (..., rows, sides)."""
        if self._is_real and right.dtype.kind == "c":
            return self.times(right.real, adjoint) + 1j * self.times(right.imag, adjoint)
        spectrum = self._spectrum.conj() if adjoint else self._spectrum
        product = self._inverse(spectrum * self._forward(right, self._size, -2), self._size, -2)
        return product[..., : self._length, :]


class ToeplitzGram(Gram):
    """Φ[i, j] = row[j − i], bordered by p and σ² unless ``border`` is None."""

    is_precise = False

    def __init__(self, row: Array, border: Array | None, scale: Scale) -> None:
        self.row, self.border, self.scale, self.tail = row, border, scale, None

    @classmethod
    def of(cls, row: Array, border: Array, exponent: Array) -> Self:
        """From the first row of Φ and the column [p, σ²], in the units 2^exponent of x and d."""
        power = np.append(np.full(len(row), row[0].real), border[-1].real)
        units = np.repeat(exponent, [len(row), 1]).astype(np.int32)
        return cls(row, border, Scale(units, estimate_entry_rounding(power), 0 * power))

    @cached_property
    def matrix(self) -> Array:  # type: ignore[override]
        """The whole matrix, for whoever needs more than its products."""
        check_size(len(self.row), "the filter has", "Its taps and mse need no Φ, but this does.")
        phi = toeplitz(self.row.conj(), self.row)
        if self.border is None:
            return phi
        return np.block([[phi, self.border[:-1, None]], [self.border.conj()]])

    def _is_phi(self, index: Index) -> bool:
        return isinstance(index, slice) and range(self.size)[index] == range(len(self.row))

    def block(self, rows: Index, columns: Index) -> Matrix:
        """A block of the matrix."""
        if self.border is not None and np.array_equal(
            np.arange(self.size)[columns], [len(self.row)]
        ):
            return self.border[rows, None]
        return super().block(rows, columns)

    def times(self, rows: Index, columns: Index, right: Matrix) -> Matrix:
        """A block of the matrix, times ``right``: by FFT, if the block is Φ."""
        if self._is_phi(rows) and self._is_phi(columns):
            half, right = self._lower_half, as_float64(right)
            return half.times(right) + half.times(right, adjoint=True)
        return super().times(rows, columns, right)

    @cached_property
    def _lower_half(self) -> Triangular:
        """L, with Φ = L + Lᴴ."""
        return Triangular(np.append(self.row[0].real / 2, self.row[1:].conj()))

    def diagonal(self) -> Matrix:
        """The diagonal."""
        taps = np.full(len(self.row), self.row[0].real)
        return taps if self.border is None else np.append(taps, self.border[-1].real)

    def select(self, index: Index) -> Gram:
        """The moments of some columns."""
        if self._is_phi(index):
            return ToeplitzGram(self.row, None, self.scale.take(index))
        return super().select(index)

    def with_scale(self, scale: Scale) -> Self:
        """The same moments in other units, or with other rounding."""
        change = self.scale.exponent - scale.exponent
        border = None if self.border is None else ldexp(self.border, change + change[-1])
        return type(self)(ldexp(self.row, 2 * change[0]), border, scale)

    def with_ridge(self, ridge: float | Array) -> Gram:
        """Φ + ridge I, balanced."""
        if np.ndim(ridge):
            return super().with_ridge(ridge)
        row = self.row.copy()
        row[0] += np.ldexp(ridge, -2 * self.scale.exponent[0])
        return ToeplitzGram(row, None, self.scale).balanced()


class Levinson(Factorization):
    """Φ⁻¹ = (L Lᴴ − M Mᴴ) / x₀, by Gohberg and Semencul. After a breakdown ``smallest`` is 0.

    L and M are triangular and Toeplitz, and made of Φ⁻¹'s first column x, which Levinson's
    recursion gives. The Φ of a padded record is positive definite unless the record is silent, so
    its diagonal is lifted by as much as rounding can have taken from an eigenvalue.
    """

    def __init__(self, gram: ToeplitzGram) -> None:
        super().__init__(gram)
        for rounding in _ROUNDINGS:
            self._lift = rounding * 2 * np.abs(gram.row).sum()  # Gershgorin's bound on λmax
            row = np.append(gram.row[0] + self._lift, gram.row[1:])
            self.smallest = self._factor(row)
            if self.smallest > self._lift / 2:
                break
        is_clear = self.smallest > _CLEAR * self._lift
        self._system = gram if is_clear else ToeplitzGram(row, None, gram.scale)

    def _factor(self, row: Array) -> float:
        """Find L and M, and return a bound below the least eigenvalue."""
        x = _first_of_inverse(row)
        if not (np.isfinite(x).all() and x[0].real > 0):
            return 0.0
        self._columns = np.array([x, np.append(0, x[:0:-1].conj())]) / np.sqrt(x[0].real)
        self._factors = Triangular(self._columns)
        # ‖Φ⁻¹‖ ≤ ‖L‖², which is at most the peak of its column's spectrum.
        forward, _ = transforms(row.dtype.kind == "f")
        peak = abs_square(forward(self._columns[0], fast_length(4 * len(row)))).max()
        return 1 / peak if self.inverse_diagonal().min() > 0 else 0.0

    def inverse_diagonal(self) -> Array:
        """(Φ⁻¹)ᵢᵢ."""
        return np.cumsum(abs_square(self._columns[0]) - abs_square(self._columns[1]))

    def solve(self, right: Matrix) -> Matrix:
        """The θ with Φ θ = right. The formula cancels as Φ nears singularity, so it is refined."""
        right = as_float64(right)
        theta = self._rough_solve(right)
        for _ in range(_MOST_STEPS):
            residual = right - self._system.times(ALL, ALL, theta)
            is_rounding = np.linalg.norm(residual) <= self._lift * np.linalg.norm(theta)
            theta = theta + self._rough_solve(residual)
            if is_rounding:
                return theta
        row = self._system.row
        return solve_toeplitz((row.conj(), row), right, check_finite=False)

    def _rough_solve(self, right: Array) -> Array:
        first, second = self._factors.times(self._factors.times(right, adjoint=True))
        return first - second

    @cached_property
    def rough_whitener(self) -> Array:  # type: ignore[override]
        """The one thing that needs Φ in full."""
        return Cholesky(self._system).rough_whitener


def _first_of_inverse(row: Array) -> Array:
    """The first column of Φ⁻¹. After a breakdown it is not finite."""
    size = len(row)
    a = np.eye(1, size, dtype=row.dtype)[0]
    if size < _VECTORISED:
        try:
            return solve_toeplitz((row.conj(), row), a, check_finite=False)
        except LinAlgError:
            return a * np.nan
    # Durbin's recursion: a is the error filter of each order in turn, and Φ a = [error, 0, …].
    backwards, error = row[::-1].conj().copy(), row[0].real
    for order in range(1, size):
        if error <= 0:
            break
        head = a[: order + 1]
        reflection = -head.dot(backwards[-order - 1 :]) / error
        head += reflection * head[::-1].conj()
        error *= 1 - abs(reflection) ** 2
    return a / error if error > 0 else a * np.nan
