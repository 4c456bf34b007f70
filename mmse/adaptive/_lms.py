"""LMS and NLMS, a block at a time with the result of the sample-by-sample recursion.

Within a block, w = w₀ + Σ μₖ eₖ uₖ* over the earlier rows uₖ. The errors therefore solve the unit
triangular system (I + strictly lower part of U Uᴴ diag μ) e = d − U w₀.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_blas_funcs

from .._data.checks import check_nonnegative, check_positive
from .._numerics.arrays import Array
from ._base import AdaptiveFilter, Batch
from ._level import SILENCE

# Rows in a block. Its Gram matrix costs rows × taps a sample, so long filters take half as many.
_BLOCK = 64
# Numbers in the blocks that are prepared at once, few enough to stay in cache.
_PREPARED = 2**16
# The default ε as a share of the usual ‖x‖²: steps shrink for an input 20 dB below its level.
_EPS_SHARE = 0.01


class LMS(AdaptiveFilter):
    """Least mean squares: θ ← θ + μ x e*, with e = d − θᴴx.

    Parameters
    ----------
    taps : int
    mu : float
        The step. `step_bound` gives the limit of stability.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> lms = LMS(taps=2, mu=0.05)
    >>> output, error = lms.run(x, np.convolve(x, [1, -0.5])[:2000])
    >>> lms.taps.round(6)
    array([ 1. , -0.5])
    """

    _remedy = "start afresh and lower mu to well below 2 / (3 · taps · E|x|²), or use NLMS"
    _runaway = 1e4

    def __init__(self, taps: int, mu: float) -> None:
        super().__init__(taps)
        self.mu = check_positive(mu, "mu")

    def __str__(self) -> str:
        return f"{type(self).__name__}, μ = {self.mu:.3g}"

    def _adapt(self, batch: Batch) -> None:
        self._descend(batch, np.broadcast_to(self.mu, len(batch.d)))

    def _descend(self, batch: Batch, steps: Array) -> None:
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
            pushes = u.conj() * steps[span].reshape(count, length, 1)
            errors = error[span].reshape(count, length)
            grams = pushes @ u.mT
            first = weights.copy()
            for u_t, push_t, gram, e in zip(u.mT, pushes.mT, grams.mT, errors, strict=True):
                # In place, and with positional arguments, as keywords would double the cost:
                gemv(-1.0, u_t, weights, 1.0, e, 0, 1, 0, 1, 1, 1)  # e = d − U w
                trsv(gram, e, 1, 0, 1, 0, 1, 1)
                gemv(1.0, push_t, e, 1.0, weights, 0, 1, 0, 1, 0, 1)  # w += Uᴴ diag μ e
            if path is not None:
                changes = (pushes * errors[..., None]).reshape(-1, size)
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
        is 1 % of the mean ‖x‖² so far, and weights that have explained nothing return to zero
        when the input grows louder. Then the units of x and d do not matter.

    Examples
    --------
    >>> nlms = NLMS(taps=2, mu=1, eps=0)
    >>> nlms.run([[1, 0], [0, 1]], [3, 4]).error, nlms.taps
    (array([3., 4.]), array([3., 4.]))
    """

    _remedy = "raise eps, or lower mu"
    _runaway = np.inf  # it is stable for any step that it accepts

    def __init__(self, taps: int, mu: float = 0.5, eps: float | None = None) -> None:
        super().__init__(taps, mu)
        if self.mu >= 2:
            raise ValueError(f"mu must be below 2 for NLMS to converge, not {mu}")
        self.eps = None if eps is None else check_nonnegative(eps, "eps")

    def _adapt(self, batch: Batch) -> None:
        if self.eps is not None:
            self._descend(batch, self._steps(self.eps + batch.power()))
            return
        for part, power, usual, is_fresh in self._stretches(batch):
            if is_fresh:
                self._weights = np.zeros_like(self._weights)
            self._descend(part, self._steps(_EPS_SHARE * usual + power))

    def _steps(self, norm: Array) -> Array:
        return np.where(norm > SILENCE, self.mu / norm, 0)
