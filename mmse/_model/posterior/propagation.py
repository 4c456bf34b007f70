"""The covariance of F s + noise, kept as a square root that does not grow."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..._moments.known.covariances import LARGE
from ..._moments.known.factored import UNIT_VARIANCES, FactoredCovariance
from ..._moments.known.statistics import get_given_resolution
from ..._numerics.arrays import Array
from .precise import has_cancelled, multiply_cleanly


def propagate(F: Array, error: FactoredCovariance, noise: FactoredCovariance) -> FactoredCovariance:
    """Return F C Fᴴ + Q, whose root is [F L, √Q] for the root L of C.

    Axes of infinite variance are mapped by themselves, and stay infinite.
    """
    rows, signals = F.shape[-2:]
    root = error.compute_root(signals)
    finite_root = root if error.is_finite else root * np.isfinite(error.variances)[..., None, :]
    mapped = F @ finite_root
    if not noise.has_every_variance:  # a combination that was known exactly must stay so
        mapped *= ~has_cancelled(mapped, F, finite_root)
    if not noise.is_zero:
        mapped = _join_columns(mapped, noise.compute_root(rows))
    mapped = _triangularize(mapped)
    if error.is_finite:
        return FactoredCovariance(UNIT_VARIANCES, mapped)

    infinite = multiply_cleanly(F, root - finite_root, get_given_resolution(F, "F")).high
    is_infinite = infinite.any(axis=-2)
    # Each member's infinite axes go first, so that no more are kept than some member has.
    order = np.argsort(~is_infinite, axis=-1)[..., : is_infinite.sum(axis=-1).max()]
    axes = _join_columns(mapped, np.take_along_axis(infinite, order[..., None, :], axis=-1))
    variances = np.ones((*axes.shape[:-2], axes.shape[-1]))
    variances[..., mapped.shape[-1] :] = np.where(
        np.take_along_axis(is_infinite, order, axis=-1), np.inf, 1
    )
    return FactoredCovariance(variances, axes)


def _join_columns(left: Array, right: Array) -> Array:
    """Put two matrices side by side. Their stack axes broadcast."""
    if left.shape[:-2] != right.shape[:-2]:
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(part, stack + part.shape[-2:]) for part in (left, right))
    return np.concatenate([left, right], axis=-1)


def _triangularize(root: Array) -> Array:
    """Return a root of the same covariance that has no more columns than rows.

    If the transpose of the root is Q R, then the transpose of R is such a root.
    """
    rows, columns = root.shape[-2:]
    if columns <= rows:
        return root
    if root.ndim > 2 or rows > LARGE:
        return np.asarray(np.linalg.qr(root.mT, mode="r")).mT
    # On a filter's small matrices, NumPy's wrapper would take five times as long as LAPACK does.
    factored = get_lapack_funcs("geqrf", (root,))(root.T)[0]
    return factored[:rows].T * _make_lower_mask(rows)


@cache
def _make_lower_mask(size: int) -> Array:
    return np.tri(size)
