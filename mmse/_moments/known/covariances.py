"""The covariances of a linear model, checked and split into uncorrelated coordinates."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_lapack_funcs

from ..._data.checks import as_floating, as_numeric, make_nonfinite_error
from ..._data.layout import StackLayout
from ..._numerics.arrays import Array, adjoint
from ..._numerics.factorization import Factorization
from ..._numerics.gram import make_known_gram
from ..._numerics.routes.basis import Basis
from ..._numerics.routes.choice import factorize
from ..._numerics.routes.stacked import split_by_rank
from ..._numerics.threads import limit_threads_for_factoring
from ..._numerics.twofold import ldexp
from .factored import UNIT_VARIANCES, FactoredCovariance, WhitenedNoise
from .roots import find_root, try_cholesky
from .statistics import balance_hermitian, check_members, check_semidefinite, get_given_resolution

T = TypeVar("T")

# Beyond this many variables twice the precision takes far too long. A given matrix is rounded to
# float64 already, so a backward-stable factor keeps all that it holds.
LARGE = 128
# A smaller matrix is factored in float64 only if the other variables leave each one this share of
# its variance, or none. That costs at most three digits.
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
        return _factor_variances(read_variances(values, label), size)
    resolution = get_given_resolution(values, label)
    is_large = size > LARGE
    root = None
    if is_large and values.ndim == 2:  # a root that is found vouches for the matrix, too
        matrix = as_floating(values, label)
        root = find_root(matrix, 0.0, resolution)
    if root is None:
        matrix = _make_hermitian(values, label)
        root = find_root(matrix, 0.0 if is_large else _LEAST_PIVOT, resolution)
    if root is None:
        _, root = _split_precisely(matrix, resolution, label, _get_precise_root)
    elif is_large and root.shape == (size, size):  # the matrix is quicker to use than such a root
        matrix = matrix.copy()
        return FactoredCovariance(UNIT_VARIANCES, root, matrix.diagonal().real, matrix)
    return FactoredCovariance(UNIT_VARIANCES, root)


def _factor_variances(variances: Array, size: int) -> FactoredCovariance:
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
    matrix = _make_hermitian(values, label)
    root = try_cholesky(matrix, _LEAST_NOISE_PIVOT if size > LARGE else _LEAST_PIVOT)
    if root is None:
        resolution = get_given_resolution(values, label)
        return WhitenedNoise(*_split_precisely(matrix, resolution, label, _get_precise_whitener))
    if root.ndim > 2:
        return WhitenedNoise(UNIT_VARIANCES, adjoint(np.linalg.inv(root)))
    with limit_threads_for_factoring(size):
        return WhitenedNoise(UNIT_VARIANCES, get_lapack_funcs("trtri", (root,))(adjoint(root))[0])


def _make_hermitian(values: Array, label: str) -> Array:
    """Check square matrices, and return exactly Hermitian copies in the user's units."""
    matrix, exponent = balance_hermitian(values, label)
    units = np.ldexp(1.0, exponent)
    matrix *= units[..., None]
    matrix *= units[..., None, :]
    return matrix


def _split_precisely(
    matrix: Array,
    resolution: float,
    label: str,
    split: Callable[[Factorization], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """Check and factor Hermitian matrices in twice the precision, which finds their exact rank.

    ``split`` makes variances and axes of a factorisation. They are returned for the whole stack.
    """
    shape = matrix.shape
    members = matrix.reshape(-1, *shape[-2:])

    def check(index: int | slice) -> None:
        check_semidefinite(make_known_gram(members[index], resolution), label)

    def split_members(index: int | Array) -> tuple[Array, Array]:
        return split(factorize(make_known_gram(members[index], resolution)))

    StackLayout(shape[:-2]).check_members(check)
    variances, axes = np.empty(members.shape[:-1]), np.zeros_like(members)
    for index, (own, columns) in split_by_rank(split_members, np.arange(len(members))):
        variances[index] = own
        axes[index, :, : columns.shape[-1]] = columns
    return variances.reshape(shape[:-1]), axes.reshape(shape)


def _get_precise_root(covariance: Factorization) -> tuple[Array, Array]:
    return UNIT_VARIANCES, adjoint(covariance.compute_root())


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
