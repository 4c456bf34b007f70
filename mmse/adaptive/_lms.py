"""LMS and NLMS, computed a block at a time with the result of the sample-by-sample recursion.

Within a block, w = w₀ + Σ μₖ eₖ uₖ* over the earlier rows uₖ. The errors therefore solve the unit
triangular system (I + strictly lower part of U Uᴴ diag μ) e = d − U w₀.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_blas_funcs

from .._data.checks import check_nonnegative, check_positive
from .._numerics.arrays import Array
from ._base import AdaptiveFilter, TrainingRows
from ._level import SILENCE

# A block has this many rows. Each row costs rows × taps products, so a long filter takes half.
_BLOCK = 64
# The blocks that are prepared together hold this many numbers, so that they stay in cache.
_PREPARED = 2**16
# The default ε is this share of the usual ‖x‖², so steps shrink once the input is 20 dB below that.
_EPS_SHARE = 0.01


class LMS(AdaptiveFilter):
    """Least mean squares: θ ← θ + μ x e*, with e = d − θᴴx.

    Parameters
    ----------
    taps : int
    mu : float
        The step. `step_bound` tells how large it may be.
    theta : array_like, shape (taps,), optional
        The starting θ, by default zero. For complex data it is the conjugate of the taps.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> lms = LMS(taps=2, mu=0.05)
    >>> output, error = lms.run(x, np.convolve(x, [1, -0.5])[:2000])
    >>> lms.taps.round(6)
    array([ 1. , -0.5])
    """

    _remedy = "lower mu to well below 2 / (3 · taps · E|x|²), or use NLMS"
    _runaway = 1e4

    def __init__(self, taps: int, mu: float, *, theta: ArrayLike | None = None) -> None:
        super().__init__(taps, theta)
        if np.array_equal(mu, 0):
            raise ValueError("mu must be above 0; to freeze the weights, call run with adapt=False")
        self.mu = check_positive(mu, "mu")

    def __str__(self) -> str:
        return f"{type(self).__name__}, μ = {self.mu:.3g}"

    def _adapt(self, batch: TrainingRows) -> None:
        self._descend(batch, np.broadcast_to(self.mu, len(batch.d)))

    def _descend(self, batch: TrainingRows, steps: Array) -> None:
        """Adapt with one step size for each row."""
        rows, d, error, path, _ = batch
        weights, size = self._weights.astype(d.dtype), rows.shape[1]
        gemv, trsv = get_blas_funcs(("gemv", "trsv"), (d,))
        block = _BLOCK if size <= _BLOCK else _BLOCK // 2
        most_blocks = max(_PREPARED // (block * max(size, block)), 1)
        error[:] = d
        start = 0
        while start < len(d):
            # The Gram matrices do not depend on the weights, so many blocks' are made at once.
            length = min(block, len(d) - start)
            count = min((len(d) - start) // length, most_blocks)
            span = slice(start, start + count * length)
            u = np.ascontiguousarray(rows[span]).reshape(count, length, size)
            scaled = u.conj() * steps[span].reshape(count, length, 1)
            errors = error[span].reshape(count, length)
            grams = scaled @ u.mT
            first = weights.copy()
            for u_t, scaled_t, gram, e in zip(u.mT, scaled.mT, grams.mT, errors, strict=True):
                # These work in place. Keyword arguments would double their cost.
                gemv(-1.0, u_t, weights, 1.0, e, 0, 1, 0, 1, 1, 1)  # e = d − U w
                trsv(gram, e, 1, 0, 1, 0, 1, 1)  # solve the triangular system for e
                gemv(1.0, scaled_t, e, 1.0, weights, 0, 1, 0, 1, 0, 1)  # w += Uᴴ diag μ e
            if path is not None:
                changes = (scaled * errors[..., None]).reshape(-1, size)
                path[1:][span] = first + changes.cumsum(axis=0)
                path[span.stop] = weights
            start = span.stop
        self._weights = weights


class NLMS(LMS):
    """Normalised LMS: θ ← θ + μ x e* / (ε + ‖x‖²), which is stable at any signal level.

    Parameters
    ----------
    taps : int
    mu : float
        The step, between 0 and 2.
    eps : float, optional
        ε, in the units of ‖x‖². It limits the step when the input is nearly silent. By default it
        is 1 % of the mean ‖x‖² so far, so the units of x and d do not matter. With that default,
        if the input grows much louder before the weights have explained d, they return to the
        starting θ.
    theta : array_like, shape (taps,), optional
        The starting θ, by default zero. For complex data it is the conjugate of the taps.

    Examples
    --------
    >>> nlms = NLMS(taps=2, mu=1, eps=0)
    >>> nlms.run([[1, 0], [0, 1]], [3, 4]).error, nlms.taps
    (array([3., 4.]), array([3., 4.]))
    """

    _remedy = "raise eps, or lower mu"
    _runaway = np.inf  # it is stable for any step that it accepts

    def __init__(
        self,
        taps: int,
        mu: float = 0.5,
        eps: float | None = None,
        *,
        theta: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, mu, theta=theta)
        if self.mu >= 2:
            raise ValueError(f"mu must be below 2 for NLMS to converge, not {mu}")
        self.eps = None if eps is None else check_nonnegative(eps, "eps")

    def _adapt(self, batch: TrainingRows) -> None:
        if self.eps is not None:
            self._descend(batch, self._normalize_step(self.eps + batch.compute_power()))
            return
        for part, power, usual, restarts in self._split_by_level(batch):
            if restarts:
                self._weights = self._start
            self._descend(part, self._normalize_step(_EPS_SHARE * usual + power))

    def _normalize_step(self, norm: Array) -> Array:
        """Return μ / norm for each row, or 0 where the row is silent."""
        return np.where(norm > SILENCE, self.mu / norm, 0)
