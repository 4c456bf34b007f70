"""The covariances of a linear model, checked and split into uncorrelated coordinates."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_lapack_funcs

from ..._data.checks import as_numeric, make_nonfinite_error
from ..._data.layout import StackLayout
from ..._numerics.arrays import Array, adjoint
from ..._numerics.factorization import Factorization
from ..._numerics.gram import estimate_entry_rounding, make_known_gram
from ..._numerics.routes.basis import Basis
from ..._numerics.routes.choice import factorize
from ..._numerics.routes.stacked import split_by_rank
from ..._numerics.threads import limit_threads_for_factoring
from ..._numerics.twofold import ldexp
from .factored import UNIT_VARIANCES, FactoredCovariance, WhitenedNoise
from .statistics import balance_hermitian, check_members, check_semidefinite, get_given_resolution

T = TypeVar("T")

# Beyond this many variables twice the precision takes far too long. A given matrix is rounded to
# float64 already, so a backward-stable factor keeps all that it holds.
LARGE = 128
# A smaller matrix is factored in float64 only if no pivot is below this, which costs three digits.
_LEAST_PIVOT = 1e-3
# A large noise covariance with a pivot below this may be singular, which needs a precise look.
_LEAST_NOISE_PIVOT = 1e-9
# A variance that was computed as z z* may have an imaginary part of this share, from rounding.
_IMAGINARY = 1e-8
# A filter passes the same few covariances at every step, so those of up to this many entries are
# checked and factored only once.
_MOST_REMEMBERED = 1024


def factor_covariance(given: ArrayLike, size: int, label: str) -> FactoredCovariance:
    """Check the covariance of ``size`` variables, in any of its forms, and factor it."""
    return _read(_factor, as_numeric(given, label), size, label)


def whiten_noise(given: ArrayLike, size: int) -> WhitenedNoise:
    """Check the covariance of the noise in ``size`` observations, and decorrelate it."""
    return _read(_whiten, as_numeric(given, "noise_cov"), size, "noise_cov")


def _read(read: Callable[[Array, int, str], T], values: Array, size: int, label: str) -> T:
    if values.size > _MOST_REMEMBERED:
        return read(values, size, label)
    return cast(T, _read_once(read, values.tobytes(), values.dtype, values.shape, size, label))


@lru_cache(maxsize=32)
def _read_once(
    read: Callable[[Array, int, str], object],
    content: bytes,
    dtype: np.dtype[np.generic],
    shape: tuple[int, ...],
    size: int,
    label: str,
) -> object:
    return read(np.frombuffer(content, dtype).reshape(shape), size, label)


def shape_covariance(values: Array, size: int, label: str) -> Array:
    """Return a covariance as (..., size, size), or if it is diagonal as one row of variances."""
    if values.shape[-2:] not in ((), (1,), (size,), (1, 1), (1, size), (size, size)):
        raise ValueError(
            f"{label} has shape {values.shape}; give a number, {size} variances or a "
            f"{size} × {size} matrix. A stack ends in (1, 1), (1, {size}) or ({size}, {size})"
        )
    values = np.atleast_2d(values)
    if values.shape[-2] == 1 or values[..., 0, 1:].any():  # the first row spares a full count
        return values
    diagonal = values.diagonal(0, -2, -1)
    is_diagonal = np.count_nonzero(values) == np.count_nonzero(diagonal)
    return diagonal[..., None, :] if is_diagonal else values


def read_variances(values: Array, label: str) -> Array:
    """Check a row of variances, (..., 1, size), and return a real copy without that axis."""
    variances = values[..., 0, :]
    check_members(partial(_check_variances, label=label), variances, 1)
    return variances.real.astype(float)


def _check_variances(values: Array, label: str) -> None:
    if np.isnan(values).any():
        raise make_nonfinite_error(label, np.nan, "")
    if (values.real < 0).any() or (np.abs(values.imag) > _IMAGINARY * values.real).any():
        raise ValueError(f"{label} has a negative or complex variance; give real ones, 0 or more")


def _factor(values: Array, size: int, label: str) -> FactoredCovariance:
    values = shape_covariance(values, size, label)
    if values.shape[-2] == 1:
        return factor_variances(read_variances(values, label), size)
    matrix, exponent = balance_hermitian(values, label)
    resolution = get_given_resolution(values, label)
    least_pivot = 0.0 if size > LARGE else _LEAST_PIVOT
    root = _try_cholesky(matrix, least_pivot)
    if root is None and matrix.ndim == 2:
        root = _try_pivoted_cholesky(matrix, least_pivot, resolution)
    if root is None:
        _, root = _split_precisely(matrix, exponent, resolution, label, _get_precise_root)
        return FactoredCovariance(UNIT_VARIANCES, root)
    units = np.ldexp(1.0, exponent)[..., None]
    root *= units
    if root.shape != (size, size) or size <= LARGE:
        return FactoredCovariance(UNIT_VARIANCES, root)
    matrix *= units * units.mT
    return FactoredCovariance(UNIT_VARIANCES, root, matrix.diagonal().real, matrix)


def factor_variances(variances: Array, size: int) -> FactoredCovariance:
    """Return the covariance of uncorrelated variables. One of variance 0 gets an axis of zeros."""
    if variances.all():
        return FactoredCovariance(variances)
    is_infinite = np.isinf(variances)
    root = FactoredCovariance(variances).compute_root(size)
    if not is_infinite.any():
        return FactoredCovariance(UNIT_VARIANCES, root)
    return FactoredCovariance(np.where(is_infinite, np.inf, 1.0), root)


def _whiten(values: Array, size: int, label: str) -> WhitenedNoise:
    values = shape_covariance(values, size, label)
    if values.shape[-2] == 1:
        return WhitenedNoise(read_variances(values, label))
    matrix, exponent = balance_hermitian(values, label)
    root = _try_cholesky(matrix, _LEAST_NOISE_PIVOT if size > LARGE else _LEAST_PIVOT)
    if root is None:
        resolution = get_given_resolution(values, label)
        split = _split_precisely(matrix, exponent, resolution, label, _get_precise_whitener)
        return WhitenedNoise(*split)
    whitener = adjoint(np.linalg.inv(root)) * np.ldexp(1.0, -exponent)[..., None]
    return WhitenedNoise(UNIT_VARIANCES, whitener)


def _try_cholesky(matrix: Array, least_pivot: float) -> Array | None:
    """Return the triangular L with L Lᴴ = matrix, or None unless every pivot is above the least."""
    try:
        root = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return root if (root.diagonal(0, -2, -1).real ** 2 > least_pivot).all() else None


def _try_pivoted_cholesky(matrix: Array, least_pivot: float, resolution: float) -> Array | None:
    """Return an L with as many columns as the rank, or None unless L Lᴴ = matrix to rounding."""
    power = matrix.diagonal().real
    if matrix[power <= 0].any():
        return None
    rounding = estimate_entry_rounding(power, resolution).max()
    with limit_threads_for_factoring(len(matrix)):
        # LAPACK reads the transpose without a copy, and the transpose of its factor is our L.
        factor, order, rank, _ = get_lapack_funcs("pstrf", (matrix,))(matrix.T, tol=rounding)
    if factor[rank - 1, rank - 1].real ** 2 <= least_pivot:
        return None
    root = np.triu(factor[:rank]).T[np.argsort(order)]
    # The factorisation looks at the diagonal alone, so it can miss that a matrix is indefinite.
    residual = root @ adjoint(root)
    residual -= matrix
    parts = residual.view(float)
    return root if max(parts.max(), -parts.min()) <= 2 * rounding else None


def _split_precisely(
    matrix: Array,
    exponent: Array,
    resolution: float,
    label: str,
    split: Callable[[Factorization], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """Check and factor balanced matrices in twice the precision, which finds their exact rank.

    ``split`` makes variances and axes of a factorisation. They are returned for the whole stack.
    """
    shape = matrix.shape
    members = ldexp(matrix, exponent[..., None] + exponent[..., None, :]).reshape(-1, *shape[-2:])

    def check(index: int | slice) -> None:
        check_semidefinite(make_known_gram(members[index], resolution), label)

    def split_members(index: int | Array) -> tuple[Array, Array]:
        return split(factorize(make_known_gram(members[index], resolution)))

    StackLayout(shape[:-2]).checked(check)
    variances, axes = np.empty(members.shape[:-1]), np.zeros_like(members)
    for index, (own, columns) in split_by_rank(split_members, np.arange(len(members))):
        variances[index] = own
        axes[index, :, : columns.shape[-1]] = columns
    return variances.reshape(shape[:-1]), axes.reshape(shape)


def _get_precise_root(covariance: Factorization) -> tuple[Array, Array]:
    return UNIT_VARIANCES, adjoint(covariance.root())


def _get_precise_whitener(covariance: Factorization) -> tuple[Array, Array]:
    """Return the variances and the axes of `WhitenedNoise`. Those without noise come last."""
    gram = covariance.gram
    axes = ldexp(complete_whitener(covariance), -gram.scale.exponent[..., None])
    return np.arange(gram.size) < covariance.rank, axes


def complete_whitener(phi: Factorization) -> Array:
    """Return a square matrix: the whitener's columns, and then a basis of Φ's null space."""
    if not isinstance(phi, Basis):
        return phi.whitener
    weights, nullity = phi.relations.weights, len(phi.dependent)
    nulls = np.zeros((*weights.shape[:-2], phi.gram.size, nullity), phi.whitener.dtype)
    nulls[..., phi.independent, :] = -weights
    nulls[..., phi.dependent, :] = np.eye(nullity)
    return np.concatenate([phi.whitener, nulls], axis=-1)
