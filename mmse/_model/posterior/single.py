"""The posterior of one model in float64, by LAPACK, in the smaller of its two spaces.

With the prior L Lᴴ and whitened observations, let A = H L. Among the signals, the error covariance
is L (I + AᴴA)⁻¹ Lᴴ. Among the observations, it is C − C Hᴴ (I + A Aᴴ)⁻¹ H C. Each route returns
None where float64 would lose too many digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..._moments.known.covariances import LARGE
from ..._moments.known.factored import UNIT_VARIANCES, FactoredCovariance, multiply_by_adjoint
from ..._numerics.arrays import Array, adjoint
from ..._numerics.threads import cached_property, choose_block_length, limit_threads_for_factoring
from .model import LinearModel
from .observations import DenseOrSparse, as_dense


class _ConditionLimits(NamedTuple):
    """The greatest condition at which one Cholesky factorisation is trusted, and two are.

    One loses as many digits as the condition has. A second, of the rows that the first has
    whitened, leaves half of that loss, as a QR factorisation would.
    """

    once: float
    twice: float
    cancellation: float  # a variance is found by subtraction only if it shrinks by less than this


# A small model keeps eleven digits. A large one keeps nine, as twice the precision takes seconds.
_SMALL_LIMITS = _ConditionLimits(3e3, 1e9, 1e2)
_LARGE_LIMITS = _ConditionLimits(1e7, 1e14, 1e5)
# Up to this many coordinates, the signals' space is tried first however few the observations are.
_FEW_COORDINATES = 64


@dataclass(eq=False)
class DowndatedCovariance:
    """C − G Gᴴ, for a prior C and a G with few columns. Its root is formed only when it is needed.

    With H whitened and I + A Aᴴ = R Rᴴ, G is C Hᴴ R⁻ᴴ.
    """

    prior: FactoredCovariance
    whitened_H: Array
    innovation_root: Array  # R
    explained: Array  # G
    diagonal: Array
    is_finite = True

    @cached_property
    def factored(self) -> FactoredCovariance:
        """The same covariance, by Andrews' root L − G (R + I)⁻¹ A."""
        root = self.prior.compute_root(len(self.diagonal))
        shifted = self.innovation_root + np.eye(len(self.innovation_root))
        return FactoredCovariance(
            UNIT_VARIANCES, root - self.explained @ np.linalg.solve(shifted, self.whitened_H @ root)
        )

    def compute_matrix(self, size: int) -> Array:
        """Return the whole matrix, of ``size`` rows."""
        prior = None if self.prior.axes is None else self.prior.compute_matrix(size)
        matrix = multiply_by_adjoint(self.explained, sign=-1, base=prior)
        np.fill_diagonal(matrix, self.diagonal)
        return matrix


ErrorCovariance: TypeAlias = FactoredCovariance | DowndatedCovariance
# A route takes the whitened innovation x − Hμ, and gives the mean's change and the covariance.
_Route: TypeAlias = Callable[
    [LinearModel, Array, _ConditionLimits], tuple[Array, ErrorCovariance] | None
]


@np.errstate(all="ignore")  # NaN and overflow are found in the result
def condition_one(
    model: LinearModel, x: Array, mean: Array
) -> tuple[Array, ErrorCovariance] | None:
    """Return the posterior's mean and covariance, or None if float64 cannot vouch for them.

    The model has no stack axes. x and the prior ``mean`` may have one, for many cases.
    """
    H, prior, noise = model
    if noise.has_exact or prior.has_rounded_infinite_axes:
        return None
    innovation = noise.whiten_vectors(x - mean @ H.T)
    observations, signals = H.shape
    coordinates = signals if prior.axes is None else prior.axes.shape[1]
    limits = _LARGE_LIMITS if signals > LARGE else _SMALL_LIMITS

    routes: list[_Route] = [_solve_among_signals]
    if coordinates > observations and prior.is_finite:
        routes.insert(0 if coordinates > _FEW_COORDINATES else 1, _solve_among_observations)
    for route in routes:
        found = route(model, innovation, limits)
        if found and np.isfinite(found[0]).all():
            return mean + found[0], found[1]
    return None


def _solve_among_signals(
    model: LinearModel, innovation: Array, limits: _ConditionLimits
) -> tuple[Array, FactoredCovariance] | None:
    """Regress the innovation on A, with the prior as a ridge: Φ = AᴴA + diag(1 / v)."""
    H, prior, noise = model
    rows = noise.whiten_rows(H if prior.axes is None else H @ prior.axes)
    conjugate = rows.conj()
    phi = as_dense(conjugate.T @ rows)
    phi.flat[:: len(phi) + 1] += prior.precisions
    _, whitener, condition = _invert_by_cholesky(phi)  # W Wᴴ = Φ⁻¹
    if not condition < limits.twice:
        return None
    theta = innovation @ conjugate @ whitener.conj() @ whitener.T

    if condition > limits.once:
        whitener = _sharpen_whitener(rows, prior.precisions, whitener)
        for _ in range(2):  # the first step corrects θ, and the second measures what error is left
            unexplained = (innovation - theta @ rows.T) @ conjugate - theta * prior.precisions
            step = unexplained @ whitener.conj() @ whitener.T
            theta = theta + step
        units = np.sqrt(phi.diagonal().real)
        error, size = (np.abs(part * units).max(axis=-1) for part in (step, theta))
        if not (error <= math.ulp(1.0) * math.sqrt(limits.twice) * size).all():
            return None

    if prior.axes is None:
        return theta, FactoredCovariance(UNIT_VARIANCES, whitener)
    return theta @ prior.axes.T, FactoredCovariance(UNIT_VARIANCES, prior.axes @ whitener)


def _sharpen_whitener(rows: DenseOrSparse, precisions: Array | float, whitener: Array) -> Array:
    """Correct a rough W by factoring Wᴴ Φ W, which is near I, and is summed from the rows."""
    phi = adjoint(whitener) * precisions @ whitener
    step = choose_block_length(len(phi))  # so that sparse rows never become dense all at once
    for start in range(0, rows.shape[0], step):
        block = rows[start : start + step] @ whitener
        phi += adjoint(block) @ block
    return whitener @ _invert_by_cholesky(phi)[1]


def _solve_among_observations(
    model: LinearModel, innovation: Array, limits: _ConditionLimits
) -> tuple[Array, DowndatedCovariance] | None:
    """Regress the signals on the innovation, whose covariance is S = H C Hᴴ + I."""
    H, prior, noise = model
    rows = noise.whiten_rows(H)
    cross = prior.premultiply(rows)  # H C
    covariance = rows @ adjoint(cross)
    covariance.flat[:: len(covariance) + 1] += 1
    factor, whitener, condition = _invert_by_cholesky(covariance)
    if not condition < limits.once:
        return None
    explained = adjoint(adjoint(whitener) @ cross)
    mse = prior.diagonal - np.vecdot(explained, explained).real
    if not (mse * limits.cancellation >= prior.diagonal).all():
        return None
    change = innovation @ whitener.conj() @ explained.T
    return change, DowndatedCovariance(prior, as_dense(rows), adjoint(factor), explained, mse)


def _invert_by_cholesky(matrix: Array) -> tuple[Array, Array, float]:
    """Return the U with UᴴU = matrix, its inverse, and a condition that no units affect.

    The condition is the trace of the inverse once the diagonal is scaled to 1. It is infinite or
    NaN if the matrix is not positive definite.
    """
    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), (matrix,))
    with limit_threads_for_factoring(len(matrix)):
        factor, has_failed = potrf(matrix)
        inverse = trtri(factor)[0]
    condition = np.vecdot(inverse, inverse).real @ matrix.diagonal().real
    return factor, inverse, math.inf if has_failed else condition
