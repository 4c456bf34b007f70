"""The least θᴴΦθ − 2 Re θᴴp for which A θ = b, from the same factorisations."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..factorization import Factorization
from ..gram import Gram
from ..scale import Scale
from ..threads import cached_property
from ..twofold import PRECISION, Matrix, Twofold, as_float64, as_twofold, ldexp
from .choice import factorize

# A weight with less than this share of its variance left is one that the constraints fix.
FIXED = 1e-26


class Constrained:
    """Lagrange's method on Φ + AᴴA, which is singular only where A too leaves θ free.

    The added term is constant where the constraints hold. A's rows must be independent, and they
    and all that `solve` takes or gives have the units of the Gram matrix.
    """

    def __init__(self, gram: Gram, a: Twofold) -> None:
        self._given_units = _choose_row_units(a)
        self._given = a.high
        a, self._steps = _eliminate(ldexp(a, self._given_units))
        self._row_units = _choose_row_units(a)
        a = self._rows = ldexp(a, self._row_units)
        sum_rounding = gram.scale.sum_rounding + PRECISION * abs_square(a.high).sum(axis=-2)
        system = gram.plus_rows(a, gram.scale._replace(sum_rounding=sum_rounding)).balance()
        self._change = (gram.scale.exponent - system.scale.exponent)[..., None]
        self.a = ldexp(a, self._change.mT)
        self.factorization: Factorization = factorize(system)

    @property
    def rank(self) -> int:
        """The number of directions that are left for the data to determine."""
        return self.factorization.rank - self.a.high.shape[-2]

    def solve(self, p: Matrix, b: Twofold) -> Twofold:
        """Return θ = θ₀ + Φ⁻¹Aᴴμ, where θ₀ is the free minimum and the multipliers make A θ = b."""
        b = ldexp(b, self._given_units) + np.zeros(1, self.a.high.dtype)  # complex if A is
        for row, factors in enumerate(self._steps):
            b[..., row + 1 :, :] -= factors * b[..., row, None, :]
        b = ldexp(b, self._row_units)
        free = self.factorization.solve(ldexp(p, self._change) + adjoint(self.a) @ b)
        pushes = self.factorization.solve(adjoint(self.a))
        response = self.a @ pushes
        sum_rounding = PRECISION * response.high.diagonal(0, -2, -1).real
        scale = Scale(np.zeros(sum_rounding.shape, np.int32), sum_rounding, 0 * sum_rounding)
        inner = Gram(response, scale).balance()  # A Φ⁻¹Aᴴ
        units = -inner.scale.exponent[..., None]
        multipliers = ldexp(factorize(inner).solve(ldexp(b - self.a @ free, units)), units)
        theta = ldexp(free + as_twofold(pushes) @ multipliers, self._change)
        return self._substitute_pivots(theta, b)

    def _substitute_pivots(self, theta: Twofold, b: Twofold) -> Twofold:
        """Compute each row's pivot weight from the others, as it may be too small for J to show."""
        for row in reversed(range(b.high.shape[-2])):
            entries = self._rows[..., row, :, None]
            is_pivot = _mark_largest(entries.high, axis=-2)
            theta = theta * ~is_pivot
            others = np.ones(is_pivot.mT.shape) @ (entries * theta)
            theta += (b[..., row, None, :] - others) / _pick(entries, is_pivot, -2) * is_pivot
        return theta

    @cached_property
    def whitener(self) -> Array:
        """W, with W Wᴴ the inverse of Φ within the directions that keep the constraints."""
        whitener = self.factorization.whitener
        across = np.linalg.qr(adjoint(as_float64(self.a @ whitener)), mode="complete")[0]
        within = whitener @ across[..., self.factorization.rank - self.rank :]
        # A pivot in far smaller units has all its variance from the others, below their rounding.
        zeros = Twofold(np.zeros((*self.a.high.shape[:-1], within.shape[-1])))
        exact = self._substitute_pivots(Twofold(ldexp(within, self._change)), zeros)
        is_faint = abs_square(within).sum(axis=-1) <= FIXED * abs_square(whitener).sum(axis=-1)
        within = ldexp(exact.high, -self._change)
        faint = np.flatnonzero(is_faint.reshape(-1, is_faint.shape[-1]).any(axis=0))
        if len(faint):
            is_faint[..., faint] &= self._are_fixed(faint)
            within[is_faint] = 0
        return within

    def _are_fixed(self, columns: Array) -> Array:
        """Tell whether each of these weights is a combination of A's rows, whatever the units."""
        sizes = np.abs(self._given).max(axis=-2, keepdims=True)
        span = np.linalg.qr(adjoint(self._given / np.where(sizes, sizes, 1)))[0]
        left = -span @ adjoint(span[..., columns, :])
        left[..., columns, np.arange(len(columns))] += 1
        return abs_square(left).sum(axis=-2) <= FIXED


def _choose_row_units(a: Twofold) -> Array:
    """Return the exponents that bring each row's largest entry near 1."""
    return -np.frexp(np.abs(a.high).max(axis=-1, keepdims=True))[1]


def _eliminate(a: Twofold) -> tuple[Twofold, list[Twofold]]:
    """Eliminate A in place on each row's largest entry. Also return the factors, to apply to b.

    Unlike units can leave rows nearly parallel, and AᴴA would then lose what tells them apart.
    """
    steps = []
    for row in range(a.high.shape[-2] - 1):
        own, later = a[..., row, None, :], a[..., row + 1 :, :]
        is_pivot = _mark_largest(own.high, axis=-1)
        factors = _pick(later, is_pivot, -1) / _pick(own, is_pivot, -1)
        if factors.high.any():
            a[..., row + 1 :, :] = (later - factors * own) * ~is_pivot
        steps.append(factors)
    return a, steps


def _mark_largest(values: Array, axis: int) -> Array:
    """Return a mask of the one largest magnitude along an axis."""
    mask = np.zeros(values.shape, bool)
    np.put_along_axis(mask, np.abs(values).argmax(axis, keepdims=True), True, axis)
    return mask


def _pick(values: Twofold, mask: Array, axis: int) -> Twofold:
    """Return the one value that a mask marks along an axis, which is kept."""
    return Twofold(*((part * mask).sum(axis, keepdims=True) for part in (values.high, values.low)))
