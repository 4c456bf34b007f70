"""The arguments of `lmmse`, `update` and `transform`: paired by label, checked, without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ..._data.checks import as_numeric, check_distinct, find_columns, make_nonfinite_error
from ..._data.frames import Shaped, as_table, is_sparse
from ..._data.layout import broadcast_stack_shapes, count_axes
from ..._data.options import Missing
from ..._data.pairing import (
    check_axes,
    check_paired,
    get_row_labels,
    reorder_by_labels,
    reorder_covariance,
)
from ..._data.schema import is_dropping
from ..._moments.known.covariances import factor_covariance, shape_covariance, whiten_noise
from ..._moments.known.factored import FactoredCovariance, WhitenedNoise
from ..._moments.known.statistics import check_finite_members
from ..._numerics.arrays import Array
from ..._numerics.limits import check_size

MatrixLike: TypeAlias = ArrayLike | Shaped
DenseOrSparse: TypeAlias = Array | csr_array

# Arguments of these types have no labels, so a filter's every step is spared the search for any.
UNLABELLED = frozenset({np.ndarray, list, float, int, np.float64})
# A sparse matrix of up to this many cells is quicker to use as a dense one.
_FEW_CELLS = 10_000


class Observations(NamedTuple):
    """x = H s + noise. ``dropped`` counts the missing observations, over all members."""

    H: DenseOrSparse  # (..., observations, signals)
    x: Array  # (..., observations)
    noise: WhitenedNoise
    dropped: int = 0


def read_observations(
    H: MatrixLike,
    x: ArrayLike,
    noise_cov: ArrayLike,
    missing: Missing,
    signals: int | None = None,
    names: Sequence[str] | None = None,
) -> Observations:
    """Read observations of some signals, whose number and names an earlier H may have fixed.

    A dense H is not searched for NaN here. It shows in the estimate, which is much smaller.
    """
    drops = missing != "raise" and is_dropping(missing)
    if not UNLABELLED.issuperset((type(H), type(x), type(noise_cov))):
        x, noise_cov = _align_observations(H, x, noise_cov)
    values = as_numeric(x, "x", drops)
    is_row = values.ndim == 0 if signals is None else signals > 1
    matrix = read_matrix(H, "H", is_row, names, drops)
    if values.ndim == 0:
        values = values[None]

    rows, columns = matrix.shape[-2:]
    if not (rows and columns) or values.shape[-1] != rows or signals not in (None, columns):
        wanted = "signals" if signals is None else f"{signals} signals"
        raise ValueError(
            f"H has shape {matrix.shape} and x has shape {np.shape(x)}; "
            f"give (..., observations, {wanted}) and (..., observations)"
        )
    if drops:
        return _drop_missing(matrix, values, noise_cov)
    if not isinstance(matrix, np.ndarray):  # an empty row would hide a NaN
        check_observed(values, "x", 1)
    return Observations(matrix, values, whiten_noise(noise_cov, rows))


def _align_observations(
    H: MatrixLike, x: ArrayLike, noise_cov: ArrayLike
) -> tuple[ArrayLike, ArrayLike]:
    """Match the labels of x and of the noise to those of H's rows, or failing that, to x's."""
    labels = get_row_labels(H) if count_axes(H) <= 2 else None
    if count_axes(x) == 1 and count_axes(H) == 2:
        check_paired(H=H, x=x)
    else:  # the observations are the last axis of x
        x = reorder_by_labels(x, labels, "x", axis=max(count_axes(x) - 1, 0))
    check_axes(H=H, x=x)
    if labels is None:
        labels = get_row_labels(x) if count_axes(x) == 1 else getattr(x, "columns", None)
    return x, reorder_covariance(noise_cov, labels, "noise_cov")


def check_observed(values: Array, label: str, axes: int) -> None:
    """Refuse NaN and infinity in x or H, and name the option that leaves a NaN out."""
    try:
        check_finite_members(values, label, axes)
    except ValueError as error:
        if np.isinf(values).any():
            raise
        raise ValueError(f'{error}, or pass missing="drop"') from None


def read_map(
    F: MatrixLike, noise_cov: ArrayLike, signals: int, names: tuple[str, ...] | None
) -> tuple[Array, FactoredCovariance, tuple[str, ...] | None]:
    """Return a copy of F, the covariance of the noise added to F s, and the new signals' names.

    Those are the labels of F's rows, if they are text. Otherwise a square F keeps the old names.
    """
    matrix = read_matrix(F, "F", signals > 1, names)
    if matrix.shape == (1, 1) and not count_axes(F):
        matrix = as_dense(matrix) * np.eye(signals)
    rows, columns = matrix.shape[-2:]
    if columns != signals or not rows:
        raise ValueError(f"F has shape {matrix.shape}; give (..., new signals, {signals} signals)")
    check_size(rows, "F s has", "Transform by a few of F's rows at a time.")
    matrix = as_dense(matrix).copy()
    check_finite_members(matrix, "F", 2)

    labels = None if type(F) in UNLABELLED or count_axes(F) != 2 else get_row_labels(F)
    if labels is not None and labels.inferred_type == "string":
        names = check_distinct(labels, "F's index")
    elif rows != signals:
        names = None
    if type(noise_cov) not in UNLABELLED:
        noise_cov = reorder_covariance(noise_cov, names, "noise_cov")
    noise = factor_covariance(noise_cov, rows, "noise_cov")
    if not noise.is_finite:
        raise ValueError("noise_cov has an infinite variance; transform needs finite ones")
    return matrix, noise, names


def read_matrix(
    given: MatrixLike,
    label: str,
    is_row: bool,
    names: Sequence[str] | None,
    allows_gaps: bool = False,
) -> DenseOrSparse:
    """Return a matrix that has a column for each signal, in the order of the signals' ``names``.

    A vector is taken as one row or as one column, as ``is_row`` says.
    """
    if type(given) in UNLABELLED:
        matrix = as_numeric(given, label, allows_gaps)
    elif is_sparse(given):
        return _read_sparse(given, label, is_row, allows_gaps)
    else:
        if is_row and count_axes(given) == 1:
            given = reorder_by_labels(given, names, label)
        matrix = as_numeric(given, label, allows_gaps)
        table = as_table(given, label)
        if table and names and len(names) == len(table.names):
            matrix = matrix[:, find_columns(names, table.names, label)]
    if matrix.ndim < 2:
        return matrix.reshape((1, -1) if is_row else (-1, 1))
    return matrix


def _read_sparse(given: MatrixLike, label: str, is_row: bool, allows_gaps: bool) -> DenseOrSparse:
    """Return a copy of a sparse matrix, which is dense if it is small."""
    if count_axes(given) > 2:
        raise ValueError(f"{label} is sparse and has stack axes; give one matrix, or a dense stack")
    matrix = csr_array(given, copy=True)
    if matrix.ndim < 2 or np.prod(matrix.shape) <= _FEW_CELLS:
        return read_matrix(matrix.toarray(), label, is_row, None)
    is_bad = np.isinf(matrix.data) if allows_gaps else ~np.isfinite(matrix.data)
    if is_bad.any():
        cells, first = matrix.tocoo(), is_bad.argmax()
        place = f" at row {cells.row[first]}, column {cells.col[first]}"
        raise make_nonfinite_error(label, cells.data[first], place)
    return matrix


def as_dense(matrix: DenseOrSparse) -> Array:
    """Return a matrix as an array, which is a copy only if it was sparse."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _drop_missing(H: DenseOrSparse, x: Array, noise_cov: ArrayLike) -> Observations:
    """Leave out each observation that has a NaN in x or in its row of H.

    It keeps its place, with a value of 0 and with no weight, so that all members keep one shape.
    """
    size = x.shape[-1]
    broadcast_stack_shapes({"H": H.shape[:-2], "x": x.shape[:-1]})
    H, lacks_row = _fill_gaps(H)
    is_missing = np.isnan(x) | lacks_row
    dropped = int(np.count_nonzero(is_missing))
    if not dropped:
        return Observations(H, x, whiten_noise(noise_cov, size))
    x = np.where(is_missing, 0, x)

    # Members that lack the same observations still share one factorisation.
    for axis in range(is_missing.ndim - 1):
        first = is_missing.take([0], axis)
        if (is_missing == first).all():
            is_missing = first
    if is_missing.size == size:
        is_missing = is_missing.ravel()

    noise = shape_covariance(as_numeric(noise_cov, "noise_cov", True), size, "noise_cov")
    broadcast_stack_shapes({"x": is_missing.shape[:-1], "noise_cov": noise.shape[:-2]})
    if noise.shape[-2] == 1:
        noise = np.where(is_missing[..., None, :], np.inf, noise)
    else:  # it becomes an observation of nothing, in noise that is unrelated to the others'
        is_cut = is_missing[..., None] | is_missing[..., None, :]
        noise = np.where(is_cut, np.eye(size, dtype=noise.dtype), noise)
        H = as_dense(H) * ~is_missing[..., None]
    return Observations(H, x, whiten_noise(noise, size), dropped)


def _fill_gaps(H: DenseOrSparse) -> tuple[DenseOrSparse, Array]:
    """Return H with zeros in place of NaN, and which of its rows had any."""
    if isinstance(H, np.ndarray):
        is_gap = np.isnan(H)
        filled = np.where(is_gap, 0, H) if is_gap.any() else H
        return filled, np.asarray(is_gap.any(axis=-1))
    filled = csr_array((np.nan_to_num(H.data), H.indices, H.indptr), H.shape)
    return filled, np.isnan(H.sum(axis=1))
