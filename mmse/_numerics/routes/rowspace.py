"""The route for wide data: θ = Z α, where (Zᴴ Z + ridge I) α is the target's own centred rows.

That system is only as large as the rows are many. It is solved in the user's units, since those
are what the ridge and the minimum norm go by.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import null_space

from ..arrays import Array, abs_square, adjoint
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..limits import check_size
from ..scale import Scale
from ..threads import cached_property, limit_threads_for_factoring
from ..twofold import PRECISION, Matrix, Twofold, as_float64, ldexp, outer
from .cholesky import MARGIN, Cholesky, is_plainly_regular
from .pivoted import find_basis
from .row_gram import RowGram

# One solve in float64 has twelve digits if the scaled system's least eigenvalue is above this.
_DIRECT = 1e-4
# Refinement gets them back down to this one with products in float64, or with split products.
_REFINABLE, _REFINABLE_BY_SPLITTING = 1e-8, 1e-10
# Refinement stops once the error that is left is this share of θ, which takes only a few steps.
_CONVERGED, _MOST_STEPS = 1e-13, 10
# In float64, θ = Z α may cancel by this factor and still have twelve digits.
_CANCELLATION = 1e4
# A residual's rounding may be magnified by less, since its partial sums can exceed its terms.
_MAGNIFICATION = 3e3
# Twice the precision is this much more accurate, with a margin.
_PRECISE_GAIN = 1e9
# A share of a column or a row that is this near to all of it is all of it.
_WHOLE = 1e-6


def make_row_systems(phi: RowGram, ridge: float = 0.0) -> Iterator[RowSystem]:
    """Yield the rows' system in float64, and then in twice the precision, if each has full rank."""
    if phi.has_products:
        for is_precise in False, True:
            system = RowSystem(phi, ridge, is_precise)
            if system.smallest:
                yield system


def factorize_rows(phi: RowGram) -> RowSpace | None:
    """Factor Φ through its rows, if they are independent beyond doubt."""
    return next((RowSpace(system) for system in make_row_systems(phi) if system.is_sound), None)


class RowSystem:
    """Zᴴ Z + ridge I, scaled to a unit diagonal and factored.

    Attributes
    ----------
    smallest : float
        About its least eigenvalue, or 0 if the rounding of the data could account for that.
    """

    smallest = 0.0

    def __init__(self, phi: RowGram, ridge: float, is_precise: bool) -> None:
        self.phi, self._ridge, self._is_precise = phi, ridge, is_precise
        self.products = phi.precise_products if is_precise else phi.products
        kernel, size = self.products.kernel
        if not (size + ridge).all():
            return
        # The idle direction gets an eigenvalue like the others', and no part in any solution.
        idle = self.products.idle * np.sqrt(size @ self.products.idle**2)
        system = kernel + outer(Twofold(idle) if is_precise else idle, idle)
        system[np.diag_indices(len(size))] += ridge
        self._scale = (1 / np.sqrt(size + ridge))[:, None]
        system *= self._scale
        system *= self._scale.T
        with limit_threads_for_factoring(len(size)):
            self._factorization, smallest = _factorize(system)
        # With a ridge, the stored values are taken as exact.
        rounding = 0 if ridge else np.ldexp(phi.scale.zero_threshold, 2 * phi.scale.exponent).sum()
        if smallest > MARGIN * rounding * self._scale.max() ** 2:
            self.smallest = smallest

    @property
    def is_sound(self) -> bool:
        """Whether the system's own precision is enough to solve it."""
        return self.smallest > _REFINABLE / (_PRECISE_GAIN if self._is_precise else 1)

    @property
    def whitener(self) -> Array:
        """W, such that W Wᴴ is the inverse of the system."""
        return self._factorization.whitener * self._scale

    def solve(self, right: Matrix) -> Matrix:
        """Return the α with (Zᴴ Z + ridge I) α = right."""
        return self._factorization.solve(right * self._scale) * self._scale

    def fit(self, targets: RowGram) -> tuple[Matrix, Array] | None:
        """Return θ and J in balanced units, or None if θ would be short of digits."""
        found = self._fit_precisely(targets) if self._is_precise else self._fit_and_refine(targets)
        if found is None:
            return None
        alpha, coef = found
        theta = ldexp(coef.conj(), self.phi.scale.exponent[:, None])
        # The rows' errors are ridge · α.
        return theta, self._ridge * abs_square(alpha).sum(axis=0) * self._ridge

    def _fit_precisely(self, targets: RowGram) -> tuple[Array, Matrix] | None:
        """Return α and Z α, in twice the precision throughout."""
        if not self.is_sound:
            return None
        alpha = self.solve(targets.factor.mT)
        coef = self.products.combine(alpha)
        is_lost = self._cancels(as_float64(alpha), as_float64(coef), _PRECISE_GAIN)
        return None if is_lost else (as_float64(alpha), coef)

    def _fit_and_refine(self, targets: RowGram) -> tuple[Array, Array] | None:
        """Return α and Z α from float64, with split products for Z α if its terms cancel."""
        if self.smallest <= _REFINABLE_BY_SPLITTING:
            return None
        rows = targets.center_rows(ALL)
        alpha = as_float64(self.solve(rows))
        if self.is_sound:
            coef = as_float64(self.products.combine(alpha))
            if not self._cancels(alpha, coef, 1.0):
                return (alpha, coef) if self.smallest > _DIRECT else self._refine(rows, alpha, coef)
        coef = as_float64(self.phi.split_products.combine(alpha))
        gain = min(self.phi.split_products.gain, 1 / self._rate)  # the corrections are in float64
        if self._cancels(alpha, coef, gain) or self._magnifies_residual(rows, coef):
            return None
        return self._refine(rows, alpha, coef)

    def _cancels(self, alpha: Array, coef: Array, gain: float) -> bool:
        """Tell whether Z α loses its digits in products ``gain`` times as accurate as float64's."""
        terms = abs_square(alpha).sum(axis=0) * (self._shares @ self.products.raw_power)
        return bool((terms > (_CANCELLATION * gain) ** 2 * self._measure(coef)).any())

    def _magnifies_residual(self, rows: Array, coef: Array) -> bool:
        """Tell whether θ would lose its digits to the rounding of a residual in float64.

        An error e in the residual moves θ by at most |e| / √λ, for the system's least eigenvalue λ.
        """
        terms = abs_square(rows).sum(axis=0) + self.products.raw_power @ abs_square(coef)
        least = max(self._ridge, self.smallest / self._scale.max() ** 2)
        return bool((terms > _MAGNIFICATION**2 * least * abs_square(coef).sum(axis=0)).any())

    def _refine(self, rows: Array, alpha: Array, coef: Array) -> tuple[Array, Array]:
        """Correct α and Z α by their residual against the targets' ``rows``, in float64."""
        for _ in range(_MOST_STEPS):
            residual = rows - as_float64(self.products.multiply(coef)) - self._ridge * alpha
            step = as_float64(self.solve(residual))
            change = as_float64(self.products.combine(step))
            alpha, coef = alpha + step, coef + change
            tolerance = (_CONVERGED / self._rate) ** 2
            is_short = abs_square(change).sum(axis=0) <= tolerance * abs_square(coef).sum(axis=0)
            if (is_short & (self._measure(change) <= tolerance * self._measure(coef))).all():
                break
        return alpha, coef

    @property
    def _rate(self) -> float:
        """The factor by which a step of refinement shrinks the error, at worst."""
        return math.ulp(1.0) * self.phi.height / self.smallest

    @cached_property
    def _shares(self) -> Array:
        """Each feature's share of the total power."""
        power = self.phi.unscale_power(ALL)
        return power / (power.sum() or 1.0)

    def _measure(self, coef: Array) -> Array:
        """Return the mean square of each target's coefficients, weighted by the features' power."""
        return self._shares @ abs_square(coef)


def _factorize(system: Matrix) -> tuple[Factorization, float]:
    """Factor the rows' system, and estimate its least eigenvalue."""
    size = len(as_float64(system))
    gram = Gram(system, Scale(np.zeros(size, np.int32), np.full(size, PRECISION), np.zeros(size)))
    attempt = Cholesky(gram)
    if not gram.is_precise or is_plainly_regular(gram, attempt.smallest):
        return attempt, float(attempt.smallest)
    basis = find_basis(gram)
    return basis, 1 / abs_square(basis.rough_whitener).sum() if basis.rank == size else 0.0


class RowSpace(Factorization):
    """Φ of wide rows that are independent, so that its range is the space which they span."""

    def __init__(self, system: RowSystem) -> None:
        super().__init__(system.phi)
        self.rank = system.phi.most_rank
        self.system = system

    @cached_property
    def _basis(self) -> Factorization:
        return find_basis(self.gram)

    def solve(self, right: Matrix) -> Matrix:
        """Solve on a basis of the columns, as this right side is not known by its rows."""
        return self._basis.solve(right)

    @cached_property
    def whitener(self) -> Array:
        """W, with W Wᴴ a generalised inverse of Φ, by pivoted Cholesky."""
        return self._basis.whitener

    def compute_root(self) -> Array:
        """Return F with Fᴴ F = Φ in the user's units: the rows, less their idle combination."""
        products = self.system.products
        return as_float64(products.combine(null_space(products.idle[None]))).T

    @cached_property
    def undetermined(self) -> Array:
        """Which columns take part in a dependency: all but those whose axis the rows span."""
        whitened = as_float64(self.system.products.combine(self.system.whitener))
        is_open = abs_square(whitened).sum(axis=1) < 1 - _WHOLE
        # The axis of a column in far larger units is nearly in that span, whether it is so or not.
        doubtful = np.flatnonzero(~is_open)
        if len(doubtful):
            axes = np.zeros((self.gram.size, len(doubtful)))
            axes[doubtful, np.arange(len(doubtful))] = 1
            is_open[doubtful] = self.is_outside(axes)
        return is_open

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of what the rows do not span, (columns, nullity)."""
        check_size(self.gram.size, "the null space is as large as Φ, and X has", "")
        return np.linalg.qr(adjoint(self.compute_root()), mode="complete")[0][:, self.rank :]

    def is_outside(self, z: Array) -> Array:
        """Tell which columns of z the rows do not span."""
        units, products = self.gram.scale.exponent[:, None], self.system.products
        given = ldexp(z, units).conj()
        inside = as_float64(products.combine(self.system.solve(products.multiply(given))))
        # This is judged in balanced units, where a row of the data has a power of about 1 a column.
        size = abs_square(z).sum(axis=0) + self.gram.size
        return abs_square(ldexp(given - inside, -units)).sum(axis=0) > _WHOLE**2 * size
