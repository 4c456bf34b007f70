"""The covariance of the estimates, from which all standard errors, tests and intervals come.

The parameters are θ and, if there is an intercept, the estimate at x = E[x]. These are
uncorrelated under the classical model, and the intercept is a combination of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.factorization import Factorization
from ..._numerics.routes.constrained import FIXED
from ..._numerics.twofold import ldexp


class Robust(NamedTuple):
    """A covariance from a second pass: its `Covariance.root`, in the targets' balanced units."""

    kind: str
    detail: str
    root: Array
    dof: int


@dataclass(frozen=True, eq=False)
class Covariance:
    """For target t it is deviation[t]² R Rᴴ, with R = root[t], or root[0] if they share one.

    A root keeps the digits that the matrix itself would lose. Its rows have the balanced units of
    ``factorization``, which also tells the combinations that the data leave undetermined.
    """

    root: Array  # (..., 1 or targets, parameters, rank)
    deviation: Array  # (..., targets)
    dof: Array  # of Student's t, (..., 1)
    factorization: Factorization
    features: int
    center: Array | None  # E[x], if there is an intercept
    is_complex: bool

    @property
    def _exponent(self) -> Array:
        return self.factorization.gram.scale.exponent[..., : self.features, None]

    @property
    def undetermined(self) -> Array:
        """Which coefficients the data leave open, (..., features)."""
        return self.factorization.undetermined[..., : self.features]

    def stderr(self) -> Array:
        """Of θ, (..., features, targets), with NaN where it is undetermined."""
        spread = np.sqrt(abs_square(self.root[..., : self.features, :]).sum(axis=-1)).mT
        stderr = np.ldexp(spread, -self._exponent) * self.deviation[..., None, :]
        return np.where(self.undetermined[..., None], np.nan, stderr) if self.root.size else stderr

    def matrix(self) -> Array:
        """Of the coefficients and then any intercept, (..., targets, parameters, parameters)."""
        rows = ldexp(self.root[..., : self.features, :].conj(), -self._exponent[..., None, :, :])
        is_open = self.undetermined
        if self.center is not None:
            rows = np.concatenate([rows, self._intercept_root().mT], axis=-2)
            is_open = np.concatenate([is_open, self.is_undetermined(self.origin())], axis=-1)
        rows = np.where(is_open[..., None, :, None], np.nan, rows) * self.deviation[..., None, None]
        return rows @ adjoint(rows) + 0 * self.deviation[..., None, None]

    def whitened(self, z: Array, level: Array | float = 1.0) -> Array:
        """Rᴴa, (..., 1 or targets, rank, cases), for the combinations zᴴθ + level · ŷ(E[x])."""
        features, z = self.features, ldexp(z, -self._exponent)
        whitened = adjoint(self.root[..., :features, :]) @ z[..., None, :, :]
        if self.center is not None:
            whitened = whitened + adjoint(self.root[..., features:, :]) * level
        return whitened

    def is_undetermined(self, z: Array) -> Array:
        """Which of the combinations zᴴθ, (..., features, cases), the data leave open."""
        z = ldexp(z, -self._exponent)
        if (
            self.factorization.gram.size > self.features
        ):  # a constraint has made the intercept one of its own
            z = np.concatenate([z, 0 * z[..., :1, :]], axis=-2)
        return self.factorization.is_outside(z)

    def leverage(self, z: Array) -> Array:
        """The estimate's variance at each column z = x − E[x], over deviation². It may be NaN."""
        leverage = abs_square(self.whitened(z)).sum(axis=-2).mT
        if self.root.size and self.factorization.rank < self.factorization.gram.size:
            leverage[self.is_undetermined(z)] = np.nan
        return leverage

    def origin(self) -> Array:
        """X − E[x] where the estimate is the intercept, (..., features, 1).

        That is x = 0, but for a constant column, whose part the intercept takes.
        """
        assert self.center is not None
        is_varying = (
            self.factorization.gram.power() > self.factorization.gram.scale.zero_threshold
        )[..., : self.features]
        return np.where(is_varying, -self.center, 0)[..., None]

    def intercept_stderr(self) -> Array:
        """Of the intercept, (..., targets)."""
        spread = np.sqrt(abs_square(self._intercept_root()).sum(axis=(-2, -1)))
        if self.root.size and self.factorization.rank < self.factorization.gram.size:
            spread = np.where(self.is_undetermined(self.origin()), np.nan, spread)
        return spread * self.deviation

    def _intercept_root(self) -> Array:
        """`whitened` at the origin. Where constraints fix the intercept, its terms cancel."""
        whitened = self.whitened(self.origin())
        if self.factorization.gram.size == self.features:
            return whitened
        terms = replace(self, root=np.abs(self.root)).whitened(np.abs(self.origin()))
        left, size = (abs_square(each).sum(axis=-2, keepdims=True) for each in (whitened, terms))
        return np.where(left > FIXED * size, whitened, 0)

    def t(self, estimate: Array, stderr: Array) -> Array:
        """Estimates over their errors. One that the model fixes has none. Targets come last."""
        deviation = self.deviation if stderr.ndim == self.dof.ndim else self.deviation[..., None, :]
        return ratio(estimate, np.where((stderr == 0) & (deviation > 0), np.nan, stderr))

    def pvalue(self, estimate: Array, stderr: Array) -> Array:
        """Two-sided, against a true value of zero. The last axis is the targets."""
        return self.tail(self.t(np.abs(estimate), stderr) ** 2, 1)

    def tail(self, statistic: Array, hypotheses: int | Array) -> Array:
        """The chance of a larger F. Each complex number counts as two real ones."""
        from scipy.special import chdtrc, fdtrc

        parts = 1 + self.is_complex
        if np.isinf(self.dof).all():
            return chdtrc(parts * hypotheses, parts * hypotheses * statistic)
        return fdtrc(parts * hypotheses, parts * self._dof_beside(statistic), statistic)

    def interval(self, estimate: Array, stderr: Array, level: float) -> Array:
        """The two ends, on a new last axis. Complex ends bound each part alone."""
        dof = (1 + self.is_complex) * self._dof_beside(stderr)
        return two_sided(estimate, stderr, level, dof, self.is_complex)

    def _dof_beside(self, values: Array) -> Array:
        return self.dof if values.ndim == self.dof.ndim else self.dof[..., None]


def two_sided(
    estimate: Array, stderr: Array, level: float, dof: Array | float, is_complex: bool
) -> Array:
    """The ends of an interval by Student's t, which is normal if ``dof`` is infinite."""
    from scipy.special import stdtrit

    if not (isinstance(level, Real) and 0.0 < float(level) < 1.0):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    half = -stdtrit(dof, (1 - level) / 2) * stderr
    half = half * (1 + 1j) / np.sqrt(2) if is_complex else half
    return np.stack([estimate - half, estimate + half], axis=-1)


def bordered(whitener: Array) -> Array:
    """A whitener of θ's equations, with the estimate at E[x] as a last parameter."""
    *stack, features, rank = whitener.shape
    root = np.zeros((*stack, features + 1, rank + 1), whitener.dtype)
    root[..., :features, :rank], root[..., -1, -1] = whitener, 1
    return root


def ratio(estimate: Array, stderr: Array) -> Array:
    """A t value, which is infinite for an exact fit."""
    with np.errstate(all="ignore"):
        return estimate / stderr
