"""RLS in square-root form, computed a block at a time with the result of the textbook recursion.

The state is a triangular T with Tᴴ T = λⁿ δ I + Σ λⁿ⁻ᵏ uₖᴴ uₖ, updated by QR. Unlike the textbook's
inverse matrix it stays positive definite. With A = U T⁻¹, the residuals d − U w₀ of a block have
covariance I + A Aᴴ, and its Cholesky factor turns them into the one-step errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.linalg.blas import dnrm2

from .._data.checks import check_positive
from .._numerics.arrays import Array, adjoint
from .._numerics.limits import check_size
from ._base import AdaptiveFilter, TrainingRows
from ._level import SILENCE

# The default δ is this share of |x|² for a signal. Its delay line fills one tap at a time, and δ
# keeps the first fits from magnifying the noise.
_SIGNAL_DELTA = 1e-2
# Rows of features are full from the start. Their means may be large, so a larger δ would bias θ.
_FEATURE_DELTA = 1e-6
# With those shares the first few noisy samples would undo good starting weights, so if any were
# given these are used instead. For a signal, the starting weights then count as about one sample.
_STARTED_SIGNAL_DELTA = 1.0
_STARTED_FEATURE_DELTA = 1e-2
# A row is part of a pause if its ‖x‖² is below this share of the usual one, which is 40 dB.
_PAUSE = 1e-4
# During a pause, forgetting stops once the past has faded to this share of its weight.
_PAUSE_DECAY = 1e-3
# Where the input no longer excites a direction, T is kept above this share of the input's level.
_FLOOR = 1e-3
# For a column that has always been zero, that level is this share of √δ.
_UNHEARD = 1e-2
# A block has this many rows, or fewer if its newest would outweigh its oldest by e^_MOST_GROWTH.
_BLOCK = 64
_MOST_GROWTH = 4
# Past this trace, forming I + A Aᴴ rounds too much of the I away.
_LARGE_TRACE = 1e4
# LAPACK's QR takes this many columns at a time: the first for up to _BLOCK taps, else the second.
_NARROW_PANEL, _WIDE_PANEL = 8, 32
_IDENTITY = np.eye(_BLOCK, order="F")


class RLS(AdaptiveFilter):
    """Recursive least squares: θ minimises λⁿ δ ‖θ − θ₀‖² + Σ λⁿ⁻ᵏ |dₖ − θᴴxₖ|² at every sample.

    With λ = 1 and θ₀ = 0 it equals `mmse.fit` with ``ridge = delta / n`` and no intercept. With
    λ < 1, forgetting stops in a long pause, and in directions that the input no longer excites.

    Parameters
    ----------
    taps : int
    forgetting : float
        λ, above 0 and at most 1. The memory is about 1 / (1 − λ) samples.
    delta : float, optional
        δ, which makes θ₀ count as much as δ / E|x|² samples. The textbook's matrix P starts as
        I / δ. By default δ follows the first |x|², and grows with the input until the weights
        explain d. Then the units of x and d do not matter.
    theta : array_like, shape (taps,), optional
        The starting θ₀, by default zero. For complex data it is the conjugate of the taps.

    Examples
    --------
    >>> rls = RLS(taps=1, delta=1)
    >>> rls.run([1, 1, 1], [4, 4, 4]).output.round(3), rls.taps.round(3)
    (array([0.   , 2.   , 2.667]), array([3.]))
    """

    _remedy = "its numbers overflowed, so rescale x and d"

    def __init__(
        self,
        taps: int,
        forgetting: float = 1.0,
        delta: float | None = None,
        *,
        theta: ArrayLike | None = None,
    ) -> None:
        super().__init__(taps, theta)
        check_size(taps, "the filter has", "Use fewer taps, or NLMS.")
        self.forgetting = check_positive(forgetting, "forgetting")
        if self.forgetting > 1:
            raise ValueError(f"forgetting must be at most 1, not {forgetting}")
        self.delta = None if delta is None else check_positive(delta, "delta")
        first = math.sqrt(self.delta or 0)
        # T has a last column for the residuals, so that its QR solves for the change in w too.
        self._root = np.eye(taps + 1) * first
        self._peaks = np.full(taps, _UNHEARD * first)  # of each column's |x|
        self._paused = 0  # rows since the input was last heard
        self._phase = 0  # rows into a block, kept so that the lengths of calls change no result

    def __str__(self) -> str:
        return f"RLS, λ = {self.forgetting:g}"

    def _adapt(self, batch: TrainingRows) -> None:
        self._weights = self._weights.astype(batch.d.dtype)
        self._root = np.array(self._root, batch.d.dtype, order="F")  # a copy, to work in place
        for part, power, usual, restarts in self._split_by_level(batch):
            if restarts and self.delta is None:
                self._shrink_to_start(self._choose_root_of_delta(part.rows[0], part.is_signal))
            if self._root[0, 0]:
                self._update_blocks(part, power, usual)
            else:  # the input has been silent, so δ is not yet known
                self._hold_weights(part)

    def _update_blocks(self, batch: TrainingRows, power: Array, usual: Array) -> None:
        """Adapt to the rows a block at a time, given their ‖x‖² and its usual value."""
        count = len(batch.d)
        rate = -math.log(self.forgetting)
        block = max(int(min(_BLOCK, _MOST_GROWTH / rate)), 1) if rate else _BLOCK
        fading = self._compute_fading(power > np.maximum(_PAUSE * usual, SILENCE), rate)
        starts = range(-self._phase % block, count, block)
        for start, stop in pairwise(sorted({0, *starts, count})):
            if rate and start in starts:
                self._keep_above_floor(batch.rows[start], usual[start])
            self._update(batch.slice_rows(start, stop), np.exp(fading[start:stop].cumsum()))
        self._phase = (self._phase + count) % block

    def _update(self, block: TrainingRows, growth: Array) -> None:
        """Adapt to one block. Scaling each row up by its ``growth`` stands for fading the past."""
        rows, d, error, path, _ = block
        trsm, trsv, gemm, tpqrt, potrf = _get_routines(d.dtype)
        root, (length, size) = self._root, rows.shape
        joint = np.empty((length, size + 1), d.dtype, order="F")
        u, residual = joint[:, :-1], joint[:, -1]
        u[:] = rows
        residual[:] = d - u @ self._weights
        if self.forgetting < 1:
            joint *= growth[:, None]
        root[-1, -1] = 1  # any value but 0 serves, as A leaves this column out
        a = trsm(1.0, root, joint, side=1)[:, :-1]
        identity = _IDENTITY[:length, :length]
        covariance = gemm(1.0, a, a, 1.0, identity, trans_b=2)
        if covariance.trace().real < _LARGE_TRACE:
            factor = potrf(covariance, overwrite_a=1, clean=0)[0]
        else:
            factor = tpqrt(0, min(length, _NARROW_PANEL), identity, adjoint(a))[0]
        white = trsv(factor, residual, trans=2)
        error[:] = white * factor.diagonal().conj() / growth
        if path is not None:
            steps = adjoint(trsm(1.0, factor, a, trans_a=2)) * white
            path[1:] = self._weights + trsm(1.0, root[:-1, :-1], steps.cumsum(axis=1)).T
        self._add_rows(joint)
        if self.forgetting < 1:
            self._root /= growth[-1]

    def _add_rows(self, joint: Array, is_diagonal: bool = False) -> None:
        """Add the rows [U, d − U w] to the least-squares problem, and solve it again."""
        _, trsv, _, tpqrt, _ = _get_routines(self._root.dtype)
        size = len(self._weights)
        panel = min(size, _NARROW_PANEL if size <= _BLOCK else _WIDE_PANEL)
        triangle = size if is_diagonal else 0  # rows whose leading zeros LAPACK may skip
        root, *_ = tpqrt(triangle, panel, self._root, joint, overwrite_a=1, overwrite_b=1)
        self._weights = self._weights + trsv(root[:-1, :-1], root[:-1, -1])
        root[:, -1] = 0
        self._root = root

    def _choose_root_of_delta(self, row: Array, is_signal: bool) -> Array:
        """Return the default √δ of each column, from the row at which the input rose."""
        size, has_start = np.abs(row), self._start.any()
        if is_signal:
            share = _STARTED_SIGNAL_DELTA if has_start else _SIGNAL_DELTA
            return np.full(len(row), math.sqrt(share * np.mean(size**2)))
        share = _STARTED_FEATURE_DELTA if has_start else _FEATURE_DELTA
        return math.sqrt(share) * np.where(size, size, size[size > 0].min())

    def _shrink_to_start(self, scales: Array) -> None:
        """Add Σ |scale (θ − θ₀)|² to the cost, which draws θ back to the starting weights."""
        residuals = scales * (self._start - self._weights)
        self._add_rows(np.column_stack([np.diag(scales), residuals]), is_diagonal=True)
        self._peaks = np.maximum(self._peaks, _UNHEARD * scales)

    def _keep_above_floor(self, row: Array, usual: float) -> None:
        """Where T has faded to its floor, add rows that restore it and leave the weights alone."""
        self._peaks = np.maximum(self._peaks, np.abs(row))
        # The peaks give only the columns' proportions, as their size may come from an old burst.
        floor = _FLOOR * self._peaks * min(math.sqrt(usual) / dnrm2(self._peaks), 1)
        weak = np.abs(self._root.diagonal()[:-1]) < floor
        if weak.any():
            self._add_rows(2 * floor[weak, None] * np.eye(len(row), len(row) + 1)[weak])

    def _compute_fading(self, heard: Array, rate: float) -> Array:
        """Return −log √λ for each row, or 0 for a row that is far into a pause."""
        index = np.arange(len(heard))
        paused = index - np.maximum.accumulate(np.where(heard, index, -1 - self._paused))
        self._paused = int(paused[-1])
        return np.where(paused * rate < -math.log(_PAUSE_DECAY), rate / 2, 0)


@cache
def _get_routines(dtype: np.dtype) -> list[Callable[..., Any]]:
    """Return BLAS's trsm, trsv and gemm, and LAPACK's tpqrt and potrf."""
    blas = get_blas_funcs(("trsm", "trsv", "gemm"), dtype=dtype)
    return [*blas, *get_lapack_funcs(("tpqrt", "potrf"), dtype=dtype)]
