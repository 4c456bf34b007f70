"""Toeplitz normal equations, held as their first row and solved in O(taps²)."""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, solve_toeplitz, toeplitz

from ..arrays import Array, Index, abs_square
from ..factorization import Factorization
from ..fourier import choose_fft_length, get_transforms
from ..gram import ALL, Gram, estimate_entry_rounding
from ..limits import check_size
from ..scale import Scale
from ..threads import cached_property
from ..twofold import Matrix, as_float64, ldexp
from .cholesky import Cholesky

# From this size on, a Python loop over NumPy's vector instructions beats SciPy's compiled loop.
_VECTORISED = 2500
# Rounding moves an eigenvalue by less than these shares of the largest one. The first holds for
# most signals, and the second even for pure tones.
ROUNDINGS = 2.0**-50, 2.0**-40
# If the least eigenvalue is this many times that rounding, Φ is solved with its diagonal as it is.
_CLEAR = 100
# Refinement that has not reached the rounding in this many steps will not.
_MOST_STEPS = 12
# Added to a divisor, this turns 0 / 0 into 0 and changes no other quotient.
_TINY = float(np.finfo(float).tiny)


class TriangularToeplitz:
    """The lower triangular Toeplitz matrix L of a first column, or a stack of them."""

    def __init__(self, column: Array) -> None:
        self._length = column.shape[-1]
        self._is_real = column.dtype.kind == "f"
        self._size = choose_fft_length(2 * self._length, is_real=True)
        self._forward, self._inverse = get_transforms(self._is_real)
        self._spectrum = self._forward(column, self._size)[..., None]

    def times(self, right: Array, adjoint: bool = False) -> Array:
        """Return L @ right, or Lᴴ @ right, by FFT. ``right`` has shape (..., rows, columns)."""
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
    def from_row(cls, row: Array, border: Array, exponent: Array) -> Self:
        """Build it from Φ's first row and the column [p, σ²], in units 2^exponent of x and d."""
        power = np.append(np.full(len(row), row[0].real), border[-1].real)
        units = np.repeat(exponent, [len(row), 1]).astype(np.int32)
        return cls(row, border, Scale(units, estimate_entry_rounding(power), 0 * power))

    @cached_property
    def matrix(self) -> Array:  # type: ignore[override]
        """The whole matrix, which is formed only when products with it are not enough."""
        check_size(len(self.row), "the filter has", "Only its taps and mse need no Φ.")
        phi = toeplitz(self.row.conj(), self.row)
        if self.border is None:
            return phi
        return np.block([[phi, self.border[:-1, None]], [self.border.conj()]])

    def _is_phi(self, index: Index) -> bool:
        return isinstance(index, slice) and range(self.size)[index] == range(len(self.row))

    def block(self, rows: Index, columns: Index) -> Matrix:
        """Return a block of the matrix. The column [p, σ²] is read without forming Φ."""
        is_last_column = np.array_equal(np.arange(self.size)[columns], [len(self.row)])
        if self.border is not None and is_last_column:
            return self.border[rows, None]
        return super().block(rows, columns)

    def times(self, rows: Index, columns: Index, right: Matrix) -> Matrix:
        """Multiply a block of the matrix by ``right``, using the FFT if the block is Φ."""
        if self._is_phi(rows) and self._is_phi(columns):
            half, right = self._lower_half, as_float64(right)
            return half.times(right) + half.times(right, adjoint=True)
        return super().times(rows, columns, right)

    @cached_property
    def _lower_half(self) -> TriangularToeplitz:
        """The lower triangular L for which Φ = L + Lᴴ."""
        return TriangularToeplitz(np.append(self.row[0].real / 2, self.row[1:].conj()))

    def diagonal(self) -> Matrix:
        """Return the diagonal, which is real."""
        taps = np.full(len(self.row), self.row[0].real)
        return taps if self.border is None else np.append(taps, self.border[-1].real)

    def select(self, index: Index) -> Gram:
        """Return the moments of some columns, which stay Toeplitz if they are all of Φ's."""
        if self._is_phi(index):
            return ToeplitzGram(self.row, None, self.scale.take(index))
        return super().select(index)

    def with_scale(self, scale: Scale) -> Self:
        """Return the same moments in other units, or with other rounding."""
        change = self.scale.exponent - scale.exponent
        border = None if self.border is None else ldexp(self.border, change + change[-1])
        return type(self)(ldexp(self.row, 2 * change[0]), border, scale)

    def with_ridge(self, ridge: float | Array) -> Gram:
        """Return Φ + ridge I, in units that bring its diagonal near 1."""
        if np.ndim(ridge):
            return super().with_ridge(ridge)
        row = self.row.copy()
        row[0] += np.ldexp(ridge, -2 * self.scale.exponent[0])
        return ToeplitzGram(row, None, self.scale).balance()


class Levinson(Factorization):
    """The inverse of a Toeplitz Φ, in Gohberg and Semencul's form Φ⁻¹ = (L Lᴴ − M Mᴴ) / x₀.

    Levinson's recursion gives x, the first column of Φ⁻¹. L and M are triangular Toeplitz matrices
    made of its entries. If the recursion breaks down, ``smallest`` is 0.

    The Φ of a padded record is positive definite unless the record is silent. Its diagonal is
    therefore raised by as much as rounding can have taken from an eigenvalue.
    """

    def __init__(self, gram: ToeplitzGram) -> None:
        super().__init__(gram)
        for rounding in ROUNDINGS:
            self._lift = rounding * 2 * np.abs(gram.row).sum()  # Gershgorin's bound on λmax
            row = np.append(gram.row[0] + self._lift, gram.row[1:])
            self.smallest = self._factor(row)
            if self.smallest > self._lift / 2:
                break
        is_clear = self.smallest > _CLEAR * self._lift
        self._system = gram if is_clear else ToeplitzGram(row, None, gram.scale)

    def _factor(self, row: Array) -> float:
        """Find L and M, and return a lower bound on the least eigenvalue."""
        x = _solve_first_column(row)
        if not (np.isfinite(x).all() and x[0].real > 0):
            return 0.0
        self._columns = np.array([x, np.append(0, x[:0:-1].conj())]) / np.sqrt(x[0].real)
        self._factors = TriangularToeplitz(self._columns)
        # ‖Φ⁻¹‖ ≤ ‖L‖², which is at most the peak of its column's spectrum.
        forward, _ = get_transforms(row.dtype.kind == "f")
        peak = abs_square(forward(self._columns[0], choose_fft_length(4 * len(row)))).max()
        return 1 / peak if self.compute_inverse_diagonal().min() > 0 else 0.0

    def compute_inverse_diagonal(self) -> Array:
        """Return the diagonal of Φ⁻¹."""
        return np.cumsum(abs_square(self._columns[0]) - abs_square(self._columns[1]))

    def solve(self, right: Matrix) -> Matrix:
        """Solve Φ θ = right. The formula loses digits as Φ nears singularity, so θ is refined."""
        right = as_float64(right)
        theta = self._apply_inverse(right)
        for _ in range(_MOST_STEPS):
            residual = right - self._system.times(ALL, ALL, theta)
            is_rounding = np.linalg.norm(residual) <= self._lift * np.linalg.norm(theta)
            theta = theta + self._apply_inverse(residual)
            if is_rounding:
                return theta
        row = self._system.row
        return solve_toeplitz((row.conj(), row), right, check_finite=False)

    def _apply_inverse(self, right: Array) -> Array:
        first, second = self._factors.times(self._factors.times(right, adjoint=True))
        return first - second

    @cached_property
    def rough_whitener(self) -> Array:  # type: ignore[override]
        """W, with W Wᴴ = Φ⁻¹ in float64. This is the only member that forms Φ in full."""
        return Cholesky(self._system).rough_whitener


def run_levinson_durbin(r: Array) -> tuple[Array, Array, Array]:
    """Find the linear predictor of each order in turn from r[k] = E[x[n] x*[n − k]].

    ``r`` has shape (order + 1, ...). The axes of a stack come last, so that each step is a few long
    vector operations. Its values must be far from underflow.

    Return the error filter a of the highest order, the reflection coefficient κ of each order
    from 1, and the mean squared error J of each order from 0.

    If r is not positive semidefinite, some |κ| is above 1 or NaN. Once J is 0, and for a silent
    signal, κ is 0 as long as the later lags agree with the predictor.
    """
    a = np.zeros(r.shape, r.dtype)
    a[0] = 1
    reflections = np.empty_like(a[1:])
    costs = np.empty(r.shape)
    costs[0] = cost = r[0].real
    backwards = np.ascontiguousarray(r[::-1].conj())  # since vecdot conjugates it again
    with np.errstate(all="ignore"):
        for order in range(1, len(r)):
            current = a[: order + 1]
            # κ = −Σⱼ a[j] r[order − j] / J
            unexplained = np.vecdot(backwards[-order - 1 :].T, current.T).T
            reflections[order - 1] = kappa = -unexplained / (cost + _TINY)
            # a[j] ← a[j] + κ a*[order − j], and J ← J (1 − |κ|²)
            current += kappa * current[::-1].conj()
            costs[order] = cost = cost * (1 - abs(kappa) ** 2)
    return a, reflections, costs


def _solve_first_column(row: Array) -> Array:
    """Return the first column of Φ⁻¹, or NaN if Levinson's recursion breaks down."""
    if len(row) < _VECTORISED:
        unit = np.eye(1, len(row), dtype=row.dtype)[0]
        try:
            return solve_toeplitz((row.conj(), row), unit, check_finite=False)
        except LinAlgError:
            return row * np.nan
    # The error filter a solves Φ a = [J, 0, …].
    a, _, costs = run_levinson_durbin(row.conj())
    return a / costs[-1] if (costs > 0).all() else row * np.nan
