"""Arithmetic in twice the working precision, on unevaluated sums of two floats.

Matrix products stay in BLAS. Each operand is cut into three slices, the first two so short that
their products are exact (Ozaki's splitting); only terms some 2⁻⁴⁰ of the result are rounded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .arrays import Array, adjoint

# A bound, with margin, on the error of a precise product relative to its operands' norms.
PRECISION = 2.0**-90
# A NumPy call on fewer values than this is mostly overhead.
_FEW_VALUES = 1000

# Whatever may stand between the brackets of an array.
Subscript: TypeAlias = Any
Part = TypeVar("Part")


class Twofold:
    """A real or complex array held as ``high + low``, good to about 30 digits.

    It mixes with plain arrays under ``+``, ``-``, ``*``, ``/`` and ``@``, so a formula that is
    written once runs in whichever precision its operands have.
    """

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # makes `array + twofold` defer to __radd__

    # The parts are arrays, or Python floats for one number. NumPy has no type that serves as both.
    def __init__(self, high: Any, low: Any = None) -> None:
        self.high = high
        self.low = high * 0.0 if low is None else low

    def __getitem__(self, index: Subscript) -> Twofold:
        return Twofold(self.high[index], self.low[index])

    def __setitem__(self, index: Subscript, value: Matrix | float) -> None:
        value = as_twofold(value)
        self.high[index], self.low[index] = value.high, value.low

    def __neg__(self) -> Twofold:
        return Twofold(-self.high, -self.low)

    def __add__(self, other: Matrix | float) -> Twofold:
        total = exact_sum(self.high, as_float64(other))
        total.low += self.low + other.low if isinstance(other, Twofold) else self.low
        return _normalize(total.high, total.low)

    __radd__ = __add__

    def __sub__(self, other: Matrix | float) -> Twofold:
        return self + -other

    def __rsub__(self, other: Matrix | float) -> Twofold:
        return -self + other

    def __mul__(self, other: Matrix | float) -> Twofold:
        """Multiply elementwise by Dekker's method, which needs one real factor."""
        other = as_twofold(other)
        if _is_complex(self.high) and _is_complex(other.high):
            turned = self * other.imag
            return self * other.real + Twofold(1j * turned.high, 1j * turned.low)
        (a1, a2), (b1, b2) = _split_in_halves(self.high), _split_in_halves(other.high)
        high = self.high * other.high
        low = a1 * b1 - high + a1 * b2 + a2 * b1 + a2 * b2
        return _normalize(high, low + (self.high * other.low + self.low * other.high))

    __rmul__ = __mul__

    def __truediv__(self, other: Matrix | float) -> Twofold:
        """Divide elementwise by a real divisor."""
        quotient = self.high / as_float64(other)
        return _normalize(quotient, (self - as_twofold(other) * quotient).high / as_float64(other))

    def __matmul__(self, other: Matrix) -> Twofold:
        (a1, a2, a3, a23), (b1, b2, b3, b23) = _split_operands(self, as_twofold(other))
        return _add_products(a1 @ b1, a1 @ b2 + a2 @ b1, a1 @ b3 + a3 @ b1 + a23 @ b23)

    def __rmatmul__(self, other: Array) -> Twofold:
        return Twofold(other) @ self

    def conj(self) -> Twofold:
        """Return the complex conjugate."""
        return Twofold(self.high.conj(), self.low.conj())

    @property
    def mT(self) -> Twofold:
        """The transpose of the last two axes."""
        return Twofold(self.high.mT, self.low.mT)

    def diagonal(self, offset: int, first: int, second: int) -> Twofold:
        """Return a diagonal, as `numpy.ndarray.diagonal` does."""
        return Twofold(*(part.diagonal(offset, first, second) for part in (self.high, self.low)))

    @property
    def real(self) -> Twofold:
        """The real part."""
        return Twofold(self.high.real, self.low.real)

    @property
    def imag(self) -> Twofold:
        """The imaginary part."""
        return Twofold(self.high.imag, self.low.imag)

    def sqrt(self) -> Twofold:
        """Return the square root of positive values, by one Newton step."""
        root = np.sqrt(self.high)
        return _normalize(root, (self - Twofold(root) * root).high / (2 * root))


Matrix: TypeAlias = Array | Twofold
# A result in the same precision as its argument.
Precision = TypeVar("Precision", Array, Twofold, Matrix)


def as_twofold(a: Matrix | float) -> Twofold:
    """Return ``a`` as a `Twofold`, which it may be already."""
    return a if isinstance(a, Twofold) else Twofold(a)


def as_float64(a: Matrix | float) -> Array:
    """Round ``a`` to the nearest float64."""
    return a.high if isinstance(a, Twofold) else a  # type: ignore[return-value]


def column_dots(a: Matrix, b: Matrix) -> Matrix:
    """Return the diagonal of aᴴb: the inner product of each pair of columns."""
    if isinstance(a, Twofold) or isinstance(b, Twofold):
        return (adjoint(as_twofold(a))[..., None, :] @ as_twofold(b).mT[..., None])[..., 0, 0]
    return np.vecdot(a.mT, b.mT)


def select_where(condition: Array | bool, a: Twofold, b: Twofold) -> Twofold:
    """Take ``a`` where the condition holds, and ``b`` elsewhere."""
    if isinstance(condition, bool):
        return a if condition else b
    return Twofold(np.where(condition, a.high, b.high), np.where(condition, a.low, b.low))


def sum_precisely(a: Array) -> Twofold:
    """Add up a vector in twice the precision."""
    return (Twofold(a[None]) @ np.ones((len(a), 1)))[0, 0]


def outer(a: Matrix, b: Matrix) -> Matrix:
    """Return the matrix a bᴴ of two vectors."""
    return a[..., None] * b.conj()[..., None, :]


def concatenate(parts: Sequence[Any], axis: int = -1) -> Any:
    """Join the parts along an axis, in twice the precision if any of them has it."""
    if not any(isinstance(part, Twofold) for part in parts):
        return np.concatenate(parts, axis)
    highs, lows = zip(*((part.high, part.low) for part in map(as_twofold, parts)), strict=True)
    return Twofold(np.concatenate(highs, axis), np.concatenate(lows, axis))


def ldexp(a: Precision, exponent: Array | int) -> Precision:
    """Return a · 2^exponent, which is exact."""
    if isinstance(a, Twofold):
        return Twofold(ldexp(a.high, exponent), ldexp(a.low, exponent))
    if a.dtype.kind == "c":
        return np.ldexp(a.real, exponent) + 1j * np.ldexp(a.imag, exponent)
    return np.ldexp(a, exponent)


def exact_sum(a: Array, b: Array) -> Twofold:
    """Add two floats, and keep the rounding error (Knuth's two-sum)."""
    high = a + b
    b_taken = high - a
    low = b_taken - high
    low += a
    b_taken -= b
    low -= b_taken
    return Twofold(high, low)


def split_into_slices(a: Twofold, axis: int) -> tuple[Array, Array, Array, Array]:
    """Cut ``a`` into s₁ + s₂ + s₃ for a product along ``axis``. Also return s₂ + s₃, rounded."""
    vectors = a.high.swapaxes(axis, -1)
    norm = np.sqrt(np.vecdot(vectors, vectors).real)[..., None].swapaxes(axis, -1)
    return slice_by_norm(a, norm, a.high.shape[axis])


def _split_operands(a: Twofold, b: Twofold) -> tuple[Sequence[Array], Sequence[Array]]:
    """Slice both sides of a @ b. Small ones are cut together, in half the calls."""
    left, right = a.high, b.high
    is_alike = left.shape[:-2] == right.shape[:-2] and left.dtype == right.dtype
    if not is_alike or left.size + right.size > _FEW_VALUES:
        return split_into_slices(a, axis=-1), split_into_slices(b, axis=-2)
    high = np.concatenate([left, right.mT], axis=-2)
    low = np.concatenate([a.low, b.low.mT], axis=-2)
    rows, parts = left.shape[-2], split_into_slices(Twofold(high, low), axis=-1)
    return [part[..., :rows, :] for part in parts], [part[..., rows:, :].mT for part in parts]


def slice_by_norm(a: Twofold, norm: Array, length: int) -> tuple[Array, Array, Array, Array]:
    """Do what `split_into_slices` does, given the norm and length of each entry's vector.

    s₁ and s₂ are whole multiples of a power of two, with norms of at most 2²⁶ such units. By
    Cauchy–Schwarz every partial sum of their inner products then fits in 53 bits.
    """
    # Adding and then subtracting 1.5 · 2⁵² units rounds to whole units.
    rounder: Array = np.ldexp(1.5 * 2.0**26, np.frexp(norm)[1])
    if a.high.dtype.kind == "c":
        rounder = rounder * (1 + 1j)
    first = a.high + rounder
    first -= rounder
    rest = a.high - first
    rounder *= 2.0 ** ((length.bit_length() + 1) // 2 - 26)
    second = rest + rounder
    second -= rounder
    third = rest - second
    third += a.low
    rest += a.low
    return first, second, third, rest


def sum_slice_products(parts: Sequence[Part], product: Callable[[Part, Part], Array]) -> Twofold:
    """Return the precise Z Zᴴ from the slices of Z's rows, where ``product(a, b)`` is a bᴴ."""
    s1, s2, s3, s23 = parts
    middle, small = product(s1, s2), product(s1, s3)
    return _add_products(
        product(s1, s1), middle + adjoint(middle), small + adjoint(small) + product(s23, s23)
    )


def _add_products(large: Array, middle: Array, small: Array) -> Twofold:
    """Add the products of the slices, which come in three sizes."""
    total = exact_sum(large, middle)
    return _normalize(total.high, total.low + small)


def _normalize(high: Array, low: Array) -> Twofold:
    """Move all that float64 can hold of high + low into the high part."""
    total = high + low
    return Twofold(total, low - (total - high))


def _split_in_halves(a: Array) -> tuple[Array, Array]:
    """Split floats into two of 26 bits each, whose products are exact (Veltkamp's method)."""
    spread = a * (2.0**27 + 1)
    upper = spread - (spread - a)
    return upper, a - upper


def _is_complex(a: Array | float) -> bool:
    return not isinstance(a, float) and np.asarray(a).dtype.kind == "c"
