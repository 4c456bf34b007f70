"""A root L of a given covariance, with L Lᴴ = C, in float64. Each way to one may decline."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..._numerics.arrays import Array, abs_square
from ..._numerics.gram import estimate_entry_rounding
from ..._numerics.threads import limit_threads_for_factoring

# A matrix of low rank shows it in a corner of this size, which spares an attempt on the whole.
_CORNER = 128


@np.errstate(all="ignore")  # an impossible matrix may overflow, or have a NaN
def find_root(matrix: Array, least_pivot: float, resolution: float) -> Array | None:
    """Return a root with as many columns as the rank, or None if that needs more care.

    Parameters
    ----------
    matrix : ndarray, shape (..., size, size)
        A stack must be Hermitian. One matrix need not have been checked at all.
    least_pivot : float
        Decline if the other variables leave less than this share of one's variance, but not none.
    resolution : float
        The relative rounding of the entries.
    """
    root = try_cholesky(matrix, least_pivot)
    if matrix.ndim > 2:
        return root
    rounding = estimate_entry_rounding(np.ones(len(matrix)), resolution)[0]
    if root is None:
        root = _try_pivoted_cholesky(matrix, least_pivot, rounding)
    return root if root is not None and _is_root(root, matrix, rounding) else None


def try_cholesky(matrix: Array, least_pivot: float) -> Array | None:
    """Return the lower triangular root, if the matrix or the whole stack is positive definite."""
    size = matrix.shape[-1]
    if matrix.ndim > 2:
        try:
            root = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return None
    else:
        if size > _CORNER and try_cholesky(matrix[:_CORNER, :_CORNER], least_pivot) is None:
            return None
        with limit_threads_for_factoring(size):
            # LAPACK stores by columns. Given the transpose, it returns the transpose of L.
            transposed, has_failed = get_lapack_funcs("potrf", (matrix,))(matrix.T)
        if has_failed:
            return None
        root = transposed.T
    pivots, power = root.diagonal(0, -2, -1).real ** 2, matrix.diagonal(0, -2, -1).real
    return root if (pivots > least_pivot * power).all() else None


def _try_pivoted_cholesky(matrix: Array, least_pivot: float, rounding: float) -> Array | None:
    """Take the variable with the greatest share of its variance left, until only rounding is left.

    Unlike LAPACK's routine, this reads only the rows that it takes, and no units affect it.
    """
    power = matrix.diagonal().real
    if not (power >= 0).all() or matrix[power == 0].any():
        return None
    weights = 1 / np.where(power, power, np.inf)
    shares = power * weights
    columns = np.empty(matrix.shape, matrix.dtype)  # only the rows that are filled take memory
    rank = 0
    while rank < len(matrix) and shares.max() > rounding:
        pivot = shares.argmax()
        if shares[pivot] <= least_pivot:
            return None
        column = matrix[pivot].conj() - columns[:rank, pivot].conj() @ columns[:rank]
        columns[rank] = column / math.sqrt(shares[pivot] * power[pivot])
        shares -= abs_square(columns[rank]) * weights
        shares[pivot] = 0
        rank += 1
    return columns[:rank].T.copy() if rank else None


def _is_root(root: Array, matrix: Array, rounding: float) -> bool:
    """Tell whether L Lᴴ is the matrix to rounding, and so finite, Hermitian and semidefinite.

    A factorisation reads only part of the matrix. Rather than multiply L Lᴴ out, compare its
    product with an irregular vector, in which an error in any entry shows (Freivalds' check).
    """
    size = len(matrix)
    deviations = np.sqrt(matrix.diagonal().real)
    irregular = np.sin(np.arange(1.0, size + 1) ** 2)
    probe = (irregular + np.sign(irregular)) / np.where(deviations, deviations, np.inf)
    error = matrix @ probe - root @ (probe @ root).conj()
    # A row's errors add like random ones, each weighted by up to 2; twice that leaves a margin.
    return bool((np.abs(error) <= 4 * math.sqrt(size) * rounding * deviations).all())
