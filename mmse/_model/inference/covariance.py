"""The covariance of the estimates, from which all standard errors, tests and intervals come.

The parameters are θ and, if there is an intercept, the estimate at x = E[x]. These are
uncorrelated under the classical model. Anything that is estimated is a linear combination
zᴴθ + level · ŷ(E[x]) of them: the intercept, for one, has z = −E[x] and a level of 1.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.factorization import Factorization
from ..._numerics.routes.constrained import FIXED
from ..._numerics.twofold import ldexp

# The sums behind a robust variance keep ten digits, so a smaller share of the classical variance
# is what rounding leaves of zero.
CANCELLED = 1e-10
# A combination rests on the blind directions if they hold more than this share of its classical
# variance. A smaller share may be their rounding, and could not move a standard error.
_RESTS_ON = 1e-6
# Combinations of unit length are dependent if one is nearer than this to the span of the others.
_DEPENDENT = 1e-14


@dataclass(frozen=True, eq=False)
class Covariance:
    """The sandwich deviation² R M Rᴴ, for each target. Under the classical model M is I.

    R is a root of Φ⁻¹, and keeps the digits that the matrix itself would lose. Its rows have the
    balanced units of ``factorization``, which also tells what the data leave undetermined.
    """

    root: Array  # R, (..., parameters, rank)
    deviation: Array  # (..., targets)
    dof: Array  # of Student's t, (..., 1)
    factorization: Factorization
    features: int
    center: Array | None  # E[x], if there is an intercept
    is_complex: bool
    is_constrained: bool
    meat: Array | None = None  # M, (..., targets, rank, rank)
    blind: Array | None = None  # see `robust.RobustErrors`

    @property
    def _exponent(self) -> Array:
        return self.factorization.gram.scale.exponent[..., : self.features, None]

    @property
    def _is_singular(self) -> bool:
        return bool(self.root.size) and self.factorization.rank < self.factorization.gram.size

    @property
    def origin(self) -> Array:
        """The z of the intercept, (..., features, 1).

        It is −E[x], but 0 for a constant column, whose part the intercept takes.
        """
        assert self.center is not None
        gram = self.factorization.gram
        is_varying = (gram.power() > gram.scale.zero_threshold)[..., : self.features]
        return np.where(is_varying, -self.center, 0)[..., None]

    def whiten(self, z: Array, level: Array | float = 1.0) -> Array:
        """Return u = Rᴴ[z, level], (..., rank, cases), for z of shape (..., features, cases)."""
        root = self.root[..., : self.features, :]
        if root.shape[-1] < z.shape[-1]:  # the units go on the smaller of the two
            whitened = adjoint(ldexp(root, -self._exponent)) @ z
        else:
            whitened = adjoint(root) @ ldexp(z, -self._exponent)
        if self.center is not None:
            whitened = whitened.astype(np.result_type(whitened, level), copy=False)
            whitened += adjoint(self.root[..., self.features :, :]) * level
        return whitened

    def _whiten_unless_fixed(self, z: Array, level: Array | float) -> Array:
        """Whiten as `whiten` does, but give exactly 0 for a combination that constraints fix."""
        whitened = self.whiten(z, level)
        if not self.is_constrained:
            return whitened
        terms = replace(self, root=np.abs(self.root)).whiten(np.abs(z), np.abs(level))
        left, size = (abs_square(each).sum(axis=-2, keepdims=True) for each in (whitened, terms))
        return np.where(left > FIXED * size, whitened, 0)

    def _compute_variance(self, whitened: Array) -> Array:
        """Return uᴴMu for each column u, which is a variance in units of deviation².

        ``whitened`` has shape (..., 1 or targets, rank, cases), and the result lacks its rank.
        This is the one place that finds a robust variance undefined, and makes it NaN.
        """
        classical = abs_square(whitened).sum(axis=-2)
        if self.meat is None:
            return classical
        variance = _apply_form(self.meat, whitened)
        is_undefined = variance < CANCELLED * classical
        if self.blind is not None:
            unseen = _apply_form(self.blind[..., None, :, :], whitened)
            is_undefined |= unseen > _RESTS_ON * classical
        return np.where(is_undefined, np.nan, variance)

    def is_undetermined(self, z: Array) -> Array:
        """Tell which of the combinations zᴴθ, (..., features, cases), the data leave open."""
        z = ldexp(z, -self._exponent)
        if self.factorization.gram.size > self.features:  # a constraint made the intercept a column
            z = np.concatenate([z, np.zeros((*z.shape[:-2], 1, z.shape[-1]))], axis=-2)
        return self.factorization.is_outside(z)

    def compute_coef_stderr(self) -> Array:
        """Return the standard errors of θ, (..., features, targets), NaN where undefined."""
        whitened = adjoint(self.root[..., None, : self.features, :])
        spread = np.sqrt(self._compute_variance(whitened)).mT
        stderr = np.ldexp(spread, -self._exponent) * self.deviation[..., None, :]
        if not self._is_singular:
            return stderr
        return np.where(self.factorization.undetermined[..., : self.features, None], np.nan, stderr)

    def compute_stderr(self, z: Array, level: Array | float = 1.0) -> Array:
        """Return the standard errors of some combinations, (..., cases, targets).

        With z = x − E[x] and the default level, they are those of the estimates at x.
        """
        whitened = self._whiten_unless_fixed(z, level)[..., None, :, :]
        stderr = np.sqrt(self._compute_variance(whitened)).mT * self.deviation[..., None, :]
        if not self._is_singular:
            return stderr
        return np.where(self.is_undetermined(z)[..., None], np.nan, stderr)

    def compute_intercept_stderr(self) -> Array:
        """Return the standard error of the intercept, (..., targets)."""
        return self.compute_stderr(self.origin)[..., 0, :]

    def compute_matrix(self) -> Array:
        """Return the covariance of `coef` and then any intercept, (..., targets, k, k)."""
        rows = ldexp(self.root[..., : self.features, :].conj(), -self._exponent)
        stderr = self.compute_coef_stderr().mT
        if self.center is not None:
            rows = np.concatenate([rows, self._whiten_unless_fixed(self.origin, 1).mT], axis=-2)
            stderr = np.concatenate([stderr, self.compute_intercept_stderr()[..., None]], axis=-1)
        rows = rows[..., None, :, :] * self.deviation[..., None, None]
        if self.meat is None:
            matrix = rows @ adjoint(rows)
        else:
            matrix = rows @ self.meat.conj() @ adjoint(rows)
            matrix = (matrix + adjoint(matrix)) / 2
        is_undefined = np.isnan(stderr)
        return np.where(is_undefined[..., None] | is_undefined[..., None, :], np.nan, matrix)

    def factor_jointly(self, z: Array, level: Array | float) -> Array:
        """Return a triangular U for which deviation² UᴴU is the covariance of some combinations.

        Its shape is (..., 1 or targets, cases, cases). It is NaN if any mixture of them has no
        variance, or none that a robust error can tell.
        """
        whitened = self._whiten_unless_fixed(z, level)[..., None, :, :]
        *stack, rank, cases = whitened.shape
        if cases > rank:
            return np.full((*stack, cases, cases), np.nan)
        basis, factor = np.linalg.qr(whitened)
        lengths = np.sqrt(abs_square(whitened).sum(axis=-2))
        is_undefined = np.abs(factor.diagonal(0, -2, -1)) <= _DEPENDENT * lengths
        if self.meat is not None:
            # In that basis the classical covariance is I, so the robust one is well scaled.
            within = np.nan_to_num(adjoint(basis) @ self.meat @ basis)
            axes = basis @ np.linalg.eigh(within)[1]
            is_undefined = is_undefined | np.isnan(self._compute_variance(axes))
            within = np.where(is_undefined.any(axis=-1)[..., None, None], np.eye(cases), within)
            factor = adjoint(np.linalg.cholesky(within)) @ factor
        return np.where(is_undefined.any(axis=-1)[..., None, None], np.nan, factor)

    def compute_t(self, estimate: Array, stderr: Array) -> Array:
        """Divide estimates by their errors, with the targets last. A fixed estimate has no t."""
        deviation = self.deviation if stderr.ndim == self.dof.ndim else self.deviation[..., None, :]
        return divide(estimate, np.where((stderr == 0) & (deviation > 0), np.nan, stderr))

    def compute_pvalue(self, estimate: Array, stderr: Array) -> Array:
        """Return the two-sided p values against a true value of zero, with the targets last."""
        return self.compute_f_pvalue(self.compute_t(np.abs(estimate), stderr) ** 2, 1)

    def compute_f_pvalue(self, statistic: Array, hypotheses: int | Array) -> Array:
        """Return the chance of a larger F. Each complex number counts as two real ones."""
        from scipy.special import chdtrc, fdtrc

        parts = 1 + self.is_complex
        if np.isinf(self.dof).all():
            return chdtrc(parts * hypotheses, parts * hypotheses * statistic)
        return fdtrc(parts * hypotheses, parts * self._broadcast_dof(statistic), statistic)

    def compute_interval(self, estimate: Array, stderr: Array, level: float) -> Array:
        """Return the two ends of each interval, on a new last axis."""
        dof = (1 + self.is_complex) * self._broadcast_dof(stderr)
        return compute_t_interval(estimate, stderr, level, dof, self.is_complex)

    def _broadcast_dof(self, values: Array) -> Array:
        return self.dof if values.ndim == self.dof.ndim else self.dof[..., None]


def _apply_form(matrix: Array, columns: Array) -> Array:
    """Return uᴴ A u for each column u, where A is Hermitian."""
    return (columns.conj() * (matrix @ columns)).real.sum(axis=-2)


def compute_t_interval(
    estimate: Array, stderr: Array, level: float, dof: Array | float, is_complex: bool
) -> Array:
    """Return the ends of an interval by Student's t, which is normal if ``dof`` is infinite.

    Complex ends bound the real part and the imaginary part, each alone.
    """
    from scipy.special import stdtrit

    if not (isinstance(level, Real) and 0.0 < float(level) < 1.0):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    half = -stdtrit(dof, (1 - level) / 2) * stderr
    half = half * (1 + 1j) / np.sqrt(2) if is_complex else half
    return np.stack([estimate - half, estimate + half], axis=-1)


def divide(numerator: Array, denominator: Array) -> Array:
    """Divide without a warning at zero, as the t and the F of an exact fit are infinite."""
    with np.errstate(all="ignore"):
        return numerator / denominator
