"""RLS in square-root form, a block at a time with the result of the textbook recursion.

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
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.linalg.blas import dnrm2

from .._data.checks import check_positive
from .._numerics.arrays import Array, adjoint
from .._numerics.limits import check_size
from ._base import AdaptiveFilter, Batch
from ._level import SILENCE

# The default δ as a share of |x|². A delay line fills one tap at a time, and needs δ to keep its
# first fits from magnifying the noise. Features do not, and their offsets would make δ a bias.
_SIGNAL_DELTA = 1e-2
_FEATURE_DELTA = 1e-6
# A row is part of a pause if its ‖x‖² is below this share of the usual one, which is 40 dB.
_PAUSE = 1e-4
# A pause forgets at most down to this share of what was known.
_PAUSE_DECAY = 1e-3
# Where the input no longer excites a direction, T is kept above this share of the input's level.
_FLOOR = 1e-3
# For a column that has always been zero, that level is this share of √δ.
_UNHEARD = 1e-2
# Rows in a block. There are fewer if its newest row would outweigh its oldest by e^_MOST_GROWTH.
_BLOCK = 64
_MOST_GROWTH = 4
# Past this trace, forming I + A Aᴴ rounds too much of the I away.
_LARGE_TRACE = 1e4
# Columns that LAPACK's QR takes at a time: for up to _BLOCK of them, and for more.
_NARROW_PANEL, _WIDE_PANEL = 8, 32
_IDENTITY = np.eye(_BLOCK, order="F")


class RLS(AdaptiveFilter):
    """Recursive least squares: θ minimises λⁿ δ ‖θ‖² + Σ λⁿ⁻ᵏ |dₖ − θᴴxₖ|² after every sample.

    Without forgetting it equals `mmse.fit` with ``ridge = delta / n`` and no intercept. With it,
    forgetting stops in a long pause, and in directions that the input has stopped exciting.

    Parameters
    ----------
    taps : int
    forgetting : float
        λ, above 0 and at most 1. The memory is about 1 / (1 − λ) samples.
    delta : float, optional
        δ, best chosen well below E|x|². The textbook's matrix P starts as I / δ. By default it
        is a small share of the first |x|², and grows with the input until the weights explain d.
        Then the units of x and d do not matter.

    Examples
    --------
    >>> rls = RLS(taps=1, delta=1)
    >>> rls.run([1, 1, 1], [4, 4, 4]).output.round(3), rls.taps.round(3)
    (array([0.   , 2.   , 2.667]), array([3.]))
    """

    _remedy = "its numbers overflowed, so rescale x and d"

    def __init__(self, taps: int, forgetting: float = 1.0, delta: float | None = None) -> None:
        super().__init__(taps)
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
        self._phase = 0  # rows into a block. Calls do not move blocks, lest they change the result.

    def __str__(self) -> str:
        return f"RLS, λ = {self.forgetting:g}"

    def _adapt(self, batch: Batch) -> None:
        self._weights = self._weights.astype(batch.d.dtype)
        self._root = np.array(self._root, batch.d.dtype, order="F")  # a copy, to work in place
        for part, power, usual, is_fresh in self._stretches(batch):
            if is_fresh and self.delta is None:
                self._shrink(_root_of_delta(part.rows[0], part.is_signal))
            if self._root[0, 0]:
                self._follow(part, power, usual)
            else:  # nothing has been heard, so δ is not yet known and w stays 0
                part.error[:] = part.d
                if part.path is not None:
                    part.path[1:] = 0

    def _follow(self, batch: Batch, power: Array, usual: Array) -> None:
        """Take the batch a block at a time."""
        count = len(batch.d)
        rate = -math.log(self.forgetting)
        block = max(int(min(_BLOCK, _MOST_GROWTH / rate)), 1) if rate else _BLOCK
        fading = self._fading(power > np.maximum(_PAUSE * usual, SILENCE), rate)
        starts = range(-self._phase % block, count, block)
        for start, stop in pairwise(sorted({0, *starts, count})):
            if rate and start in starts:
                self._prop_up(batch.rows[start], usual[start])
            self._update(batch.part(start, stop), np.exp(fading[start:stop].cumsum()))
        self._phase = (self._phase + count) % block

    def _update(self, block: Batch, growth: Array) -> None:
        """Take one block. Instead of the past fading, each row is scaled up by its ``growth``."""
        rows, d, error, path, _ = block
        trsm, trsv, gemm, tpqrt, potrf = _routines(d.dtype)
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
        self._absorb(joint)
        if self.forgetting < 1:
            self._root /= growth[-1]

    def _absorb(self, joint: Array, is_diagonal: bool = False) -> None:
        """Add the rows [U, d − U w] to the least-squares problem, and solve it again."""
        _, trsv, _, tpqrt, _ = _routines(self._root.dtype)
        size = len(self._weights)
        panel = min(size, _NARROW_PANEL if size <= _BLOCK else _WIDE_PANEL)
        triangle = size if is_diagonal else 0  # rows whose leading zeros LAPACK may skip
        root, *_ = tpqrt(triangle, panel, self._root, joint, overwrite_a=1, overwrite_b=1)
        self._weights = self._weights + trsv(root[:-1, :-1], root[:-1, -1])
        root[:, -1] = 0
        self._root = root

    def _shrink(self, scales: Array) -> None:
        """Add Σ |scale θ|² to the cost."""
        self._absorb(np.column_stack([np.diag(scales), -scales * self._weights]), is_diagonal=True)
        self._peaks = np.maximum(self._peaks, _UNHEARD * scales)

    def _prop_up(self, row: Array, usual: float) -> None:
        """Where T has faded to its floor, add rows that hold w still."""
        self._peaks = np.maximum(self._peaks, np.abs(row))
        # The peaks give the columns' proportions. Their size may be a burst's, long past.
        floor = _FLOOR * self._peaks * min(math.sqrt(usual) / dnrm2(self._peaks), 1)
        weak = np.abs(self._root.diagonal()[:-1]) < floor
        if weak.any():
            self._absorb(2 * floor[weak, None] * np.eye(len(row), len(row) + 1)[weak])

    def _fading(self, heard: Array, rate: float) -> Array:
        """−log √λ for each row, or 0 deep in a pause."""
        index = np.arange(len(heard))
        paused = index - np.maximum.accumulate(np.where(heard, index, -1 - self._paused))
        self._paused = int(paused[-1])
        return np.where(paused * rate < -math.log(_PAUSE_DECAY), rate / 2, 0)


def _root_of_delta(row: Array, is_signal: bool) -> Array:
    """The default √δ of each column, from the row at which the input rose."""
    size = np.abs(row)
    if is_signal:
        return np.full(len(row), math.sqrt(_SIGNAL_DELTA * np.mean(size**2)))
    return math.sqrt(_FEATURE_DELTA) * np.where(size, size, size[size > 0].min())


@cache
def _routines(dtype: np.dtype) -> list[Callable[..., Any]]:
    """BLAS's trsm, trsv and gemm, and LAPACK's tpqrt and potrf."""
    blas = get_blas_funcs(("trsm", "trsv", "gemm"), dtype=dtype)
    return [*blas, *get_lapack_funcs(("tpqrt", "potrf"), dtype=dtype)]
