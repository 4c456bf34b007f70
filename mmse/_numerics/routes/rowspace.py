"""The route for wide data: θ = Z α, where (Zᴴ Z + ridge I) α is the target's own centred rows.

That system is only as large as the rows are many. It is solved in the user's units, since those
are what the ridge and the minimum norm go by.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import null_space

from ..arrays import Array, Index, abs_square, adjoint
from ..factorization import Factorization
from ..gram import Gram
from ..limits import check_size
from ..scale import Scale
from ..threads import cached_property, limit_threads_for_factoring
from ..twofold import PRECISION, Matrix, Twofold, as_float64, ldexp, outer
from .cholesky import MARGIN, Cholesky, is_plainly_regular
from .pivoted import pivoted
from .rows import RowGram

# With a least eigenvalue above the first, one solve has twelve digits. Down to the second,
# refinement on the rows gets them back.
_DIRECT, _REFINABLE = 1e-4, 1e-8
# θ = Z α may cancel by this factor, and still have twelve digits.
_CANCELLATION = 1e4
# Twice the precision gains this factor on both of those, and keeps a margin.
_GAIN = 1e9
# A share of a column or a row that is this near to all of it is all of it.
_WHOLE = 1e-6
# Within 2^±200 the products of rows can neither overflow nor vanish.
_SAFE_EXPONENT = 200


def row_spaces(gram: RowGram, ridge: float = 0.0) -> Iterator[RowSpace]:
    """Those that can vouch for Φ + ridge I: in float64, and then in twice the precision."""
    is_plain = gram.source.low is None and not gram.source.exponent[gram.power() != 0].any()
    is_safe = np.abs(gram.scale.exponent).max() < _SAFE_EXPONENT
    if is_plain and is_safe and 0 < gram.most_rank < gram.size:
        for is_precise in False, True:
            if (space := RowSpace(gram, ridge, is_precise)).is_sound:
                yield space


class RowSpace(Factorization):
    """Φ + ridge I of wide rows. ``is_sound`` says whether its precision can vouch for it."""

    is_sound = False

    def __init__(self, gram: RowGram, ridge: float, is_precise: bool) -> None:
        super().__init__(gram)
        self.rank = gram.most_rank
        self._ridge = ridge
        self._gain = _GAIN if is_precise else 1.0
        self._kernel: Any = gram.precise_kernel if is_precise else gram.kernel
        (products, size), idle = self._kernel.products, self._kernel.idle
        if not (size + ridge).all():
            return
        # The idle direction gets an eigenvalue like the others', and no part in any solution.
        idle = idle * np.sqrt(size @ idle**2)
        system = products + outer(Twofold(idle) if is_precise else idle, idle)
        diagonal = np.diag_indices(len(size))
        system[diagonal] += ridge
        self._scale = (1 / np.sqrt(size + ridge))[:, None]
        system *= self._scale
        system *= self._scale.T
        with limit_threads_for_factoring(len(size)):
            self._system, self._least = _factored(system)
        zero_threshold = (
            0 if ridge else np.ldexp(gram.scale.zero_threshold, 2 * gram.scale.exponent).sum()
        )
        rounding = zero_threshold * self._scale.max() ** 2
        self.is_sound = self._least > max(_REFINABLE / self._gain, MARGIN * rounding)

    def _solved(self, right: Matrix) -> Matrix:
        return self._system.solve(right * self._scale) * self._scale

    def fitted(self, joint: RowGram, y: Index) -> tuple[Matrix, Array] | None:
        """θ and J for some columns of ``joint``, or None if θ would be short of digits."""
        kernel, ridge, is_precise = self._kernel, self._ridge, self._system.gram.is_precise
        targets = joint.select(y).factor.mT if is_precise else joint.centered_rows(y)
        alpha = self._solved(targets)
        coef = kernel.combined(alpha)
        for _ in range(0 if is_precise or self._least > _DIRECT else 2):
            step = self._solved(targets - kernel.rows_times(coef) - ridge * alpha)
            alpha = alpha + step
            coef = coef + kernel.combined(step)
        power = self.gram.unscaled_power(slice(None))
        length = abs_square(as_float64(alpha)).sum(axis=0)
        shares = power / (power.sum() or 1.0)
        rounding = length * (shares @ kernel.raw_power)
        if (
            rounding > (_CANCELLATION * self._gain) ** 2 * (shares @ abs_square(as_float64(coef)))
        ).any():
            return None
        theta = ldexp(coef.conj(), self.gram.scale.exponent[:, None])
        return theta, ridge * length * ridge  # the errors are ridge · α

    @cached_property
    def _exact(self) -> Factorization:
        return pivoted(self.gram)

    def solve(self, right: Matrix) -> Matrix:
        """A right side that is not known by its rows takes the precise route."""
        return self._exact.solve(right)

    @cached_property
    def whitener(self) -> Array:
        """That of a basis."""
        return self._exact.whitener

    def root(self) -> Array:
        """F with Fᴴ F = A in the user's units: the rows, less their idle combination."""
        return as_float64(self._kernel.combined(null_space(self._kernel.idle[None]))).T

    @cached_property
    def undetermined(self) -> Array:
        """All but the columns that are themselves in the span of the rows."""
        whitened = as_float64(self._kernel.combined(self._system.whitener * self._scale))
        is_open = abs_square(whitened).sum(axis=1) < 1 - _WHOLE
        # A column in far larger units is nearly in that span, whether or not it is so truly.
        if len(doubtful := np.flatnonzero(~is_open)):
            axes = np.zeros((self.gram.size, len(doubtful)))
            axes[doubtful, np.arange(len(doubtful))] = 1
            is_open[doubtful] = self.is_outside(axes)
        return is_open

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of what the rows do not span, (columns, nullity)."""
        check_size(self.gram.size, "the null space is as large as Φ, and X has", "")
        return np.linalg.qr(adjoint(self.root()), mode="complete")[0][:, self.rank :]

    def is_outside(self, z: Array) -> Array:
        """Which columns of z the rows do not span."""
        units, kernel = self.gram.scale.exponent[:, None], self._kernel
        given = ldexp(z, units).conj()
        left = given - as_float64(kernel.combined(self._solved(kernel.rows_times(given))))
        # This is judged in balanced units, where a row of the data has a power of about 1 a column.
        size = abs_square(z).sum(axis=0) + self.gram.size
        return abs_square(ldexp(left, -units)).sum(axis=0) > _WHOLE**2 * size


def _factored(system: Matrix) -> tuple[Factorization, float]:
    """A factorisation of the rows' own system, and about its least eigenvalue."""
    size = len(as_float64(system))
    gram = Gram(system, Scale(np.zeros(size, np.int32), np.full(size, PRECISION), np.zeros(size)))
    attempt = Cholesky(gram)
    if not gram.is_precise or is_plainly_regular(gram, attempt.smallest):
        return attempt, float(attempt.smallest)
    basis = pivoted(gram)
    return basis, 1 / abs_square(basis.rough_whitener).sum() if basis.rank == size else 0.0
