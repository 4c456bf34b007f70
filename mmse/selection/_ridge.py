"""The ridge path, and the choice of a ridge by cross-validated error."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_finite
from .._data.frames import Data
from .._data.inputs import make_inputs, read_table
from .._data.options import Missing, Options, WeightType, check_options
from .._data.samples import Samples
from .._model.ridge_path import evaluate_ridges, solve_for_ridges
from .._model.solution import Solution
from .._model.solver import solve_quietly, warn_if_singular
from .._moments.held_out import check_targets_in_range
from .._moments.left_out import Components, compute_components, leave_folds_out, leave_rows_out
from .._moments.moments import Moments, check_single
from .._moments.sampled.wide import is_wide
from .._numerics.arrays import Array, freeze
from .._numerics.threads import WIDE, limit_threads_for_factoring, sum_blocks
from .._support.progress import Progress
from .._support.text import align_columns, format_number
from ._folds import (
    Split,
    assign_folds,
    check_fold_count,
    compute_relative_error,
    drop_absent_rows,
    hold_out,
    list_fold_rows,
    split_moments,
    split_rows,
    sum_total,
)

# The default ridges go from this many decades below Φ's least eigenvalue to this many above its
# largest, in steps of this many.
_BELOW, _ABOVE, _STEP = 4, 2, 0.25
# Rounding must not decide between ridges whose errors agree to this share. The first wins.
_TIE = 1e-14
# From this many features on, a fold is enough work for a thread of its own.
_WORTH_A_THREAD = 150


@dataclass(frozen=True, eq=False)
class RidgeCV:
    """The result of choosing a ridge. Printing it gives a short summary.

    Attributes
    ----------
    ridges, cv_mse : ndarray, shape (ridges,)
        The values tried, and the cross-validated error of each, averaged over targets.
    relative_error : ndarray, shape (ridges,)
        That error as a share of the target's variance. For several targets it is the geometric
        mean of their shares, so it does not depend on their units.
    ridge : float
        The value with the least ``relative_error``.
    solution : Solution
        That ridge, fitted on all the rows.

    Examples
    --------
    >>> print(ridge_cv(range(10), [1, -1] * 5, [0, 1, 1000], "loo"))
    best ridge           1000
    cross-validated MSE  1.23639
    relative error       1.23639
    ridges tried         3, from 0 to 1000
    The best is the largest that was tried, so a larger one may be better.
    """

    ridges: Array
    cv_mse: Array
    relative_error: Array
    ridge: float
    solution: Solution

    def __str__(self) -> str:
        best = np.argmax(self.ridges == self.ridge)
        least, largest = self.ridges.min(), self.ridges.max()
        span = f"{len(self.ridges)}, from {format_number(least)} to {format_number(largest)}"
        rows = [
            ["best ridge", format_number(self.ridge)],
            ["cross-validated MSE", format_number(self.cv_mse[best])],
            ["relative error", format_number(self.relative_error[best])],
            ["ridges tried", span],
        ]
        text = align_columns(rows, left=2)
        if least < self.ridge == largest:
            text += "\nThe best is the largest that was tried, so a larger one may be better."
        elif 0 < self.ridge == least < largest:
            text += "\nThe best is the smallest that was tried, so a smaller one may be better."
        return text


def ridge_cv(
    X: Data,
    y: Data | None = None,
    ridges: ArrayLike | None = None,
    folds: int | Literal["loo"] | Data = 5,
    *,
    data: Data | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    shuffle: bool = True,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
) -> RidgeCV:
    """Choose the ridge that gives the least cross-validated error.

    Several targets share one ridge, and their units do not affect the choice.

    Parameters
    ----------
    X, y, data, weights, intercept, missing, weight_type
        As for `mmse.fit`.
    ridges : array_like, shape (ridges,), optional
        By default 0, and values that span Φ's eigenvalues at four to a decade.
    folds : int, "loo", or array_like of shape (rows,)
        The number of folds, or a fold's label for each row. "loo" leaves out each row in turn, with
        its whole weight. That is exact, and needs only one decomposition.
    shuffle : bool
        As for `forward`.

    Examples
    --------
    >>> ridge_cv(range(10), [1, -1] * 5, [0, 1, 1000]).ridge
    1000.0
    """
    given = None if ridges is None else _check_ridges(ridges)
    options = check_options(missing=missing, weight_type=weight_type, intercept=intercept)
    samples = read_table(make_inputs(X, y, data, weights=weights), options)
    numbers = assign_folds(samples, folds, shuffle)
    with limit_threads_for_factoring(min(samples.x.width, samples.rows_present)):
        if np.bincount(numbers).max() == 1 or is_wide(samples):
            return _choose_from_one_fit(samples, options.intercept, numbers, given)
        return _choose_from_splits(*split_rows(samples, options.intercept, numbers), given)


def ridge_cv_from_folds(folds: Sequence[Moments], ridges: ArrayLike | None = None) -> RidgeCV:
    """Do what `ridge_cv` does, given the moments of each fold: centred ones for an intercept.

    Examples
    --------
    >>> folds = [Moments.from_samples([k, k + 1], [2 * k, 2 * k + 2]) for k in range(3)]
    >>> ridge_cv_from_folds(folds).ridge
    0.0
    """
    given = None if ridges is None else _check_ridges(ridges)
    total, splits = split_moments(folds)
    with total.equations.limit_threads():
        return _choose_from_splits(total, splits, given)


def ridge_path(m: Moments | Solution, ridges: ArrayLike) -> Array:
    """Return θ for each ridge, shape (ridges, features) or (ridges, features, targets).

    Examples
    --------
    >>> ridge_path(Moments([[2, 1], [1, 2]], [3, 3], 9), [0, 3])
    array([[1. , 1. ],
           [0.5, 0.5]])
    """
    m = m.moments if isinstance(m, Solution) else m
    check_single(m)
    return m.schema.shape_by_target(solve_for_ridges(m, _check_ridges(ridges)))


def _choose_from_splits(total: Moments, splits: list[Split], ridges: Array | None) -> RidgeCV:
    """Choose by fitting each training set."""
    check_targets_in_range(total)
    if ridges is None:
        ridges = _span_eigenvalues(total.spectrum.values)
    return _choose(total, ridges, _sum_errors(splits.__getitem__, len(splits), total, ridges))


def _choose_from_one_fit(
    samples: Samples, intercept: bool, numbers: Array, ridges: Array | None
) -> RidgeCV:
    """Choose from one decomposition of all the rows, which suits folds of one row, or wide data.

    Where its formulas cannot vouch for a fold or a ridge, the training sets are fitted after all.
    """
    total = sum_total(samples, intercept)
    check_targets_in_range(total)
    present, sizes = drop_absent_rows(samples), np.bincount(numbers)
    check_fold_count(len(sizes[sizes > 0]))
    folds = list_fold_rows(numbers) if sizes.max() > 1 else None
    components = compute_components(present, total, 0.0 if ridges is None else ridges.min())
    if ridges is None:
        ridges = _span_eigenvalues(components.values[: total.rank])
    errors = np.empty((len(ridges), total.schema.y.width))
    for is_own, own in components.split_by_ridge(ridges):
        errors[is_own] = _leave_out(present, total, own, ridges[is_own], folds)
    return _choose(total, ridges, errors)


def _leave_out(
    data: Samples, total: Moments, components: Components, ridges: Array, folds: list[Array] | None
) -> Array:
    """Return the held-out errors of some folds of wide data, or else of each row."""

    def refit(held_out: Sequence[Array] | Array, some: Array) -> Array:
        def get_split(fold: int) -> Split:
            return hold_out(data, total.is_centered, held_out[fold])

        return _sum_errors(get_split, len(held_out), total, some)

    if folds is None:
        errors, rows = leave_rows_out(data, total, components, ridges)
        return errors + refit(rows[:, None], ridges) if len(rows) else errors
    errors = leave_folds_out(data, components, ridges, folds)
    is_unknown = np.isnan(errors[:, 0])
    if is_unknown.any():
        errors[is_unknown] = refit(folds, ridges[is_unknown])
    return errors


def _sum_errors(
    get_split: Callable[[int], Split], count: int, total: Moments, ridges: Array
) -> Array:
    """Sum the held-out errors of so many splits, (ridges, targets)."""

    def compute_errors(span: slice) -> Array:
        train, held_out = get_split(span.start)
        errors = evaluate_ridges(train, ridges, held_out.compute_errors)
        progress.advance()
        return errors

    is_threaded = _WORTH_A_THREAD <= total.schema.x.width < WIDE
    with Progress("folds", count) as progress:
        return sum_blocks(count, 1, lambda: compute_errors, threaded=is_threaded)


def _choose(total: Moments, ridges: Array, errors: Array) -> RidgeCV:
    relative = compute_relative_error(errors, total)
    best = float(ridges[np.argmax(relative <= relative.min() * (1 + _TIE))])
    solution = warn_if_singular(solve_quietly(total, Options(ridge=best)))
    return RidgeCV(freeze(ridges), freeze(errors.mean(axis=1)), freeze(relative), best, solution)


def _span_eigenvalues(values: Array) -> Array:
    """Return the default ridges for these eigenvalues, which come largest first."""
    decades = np.log10(values[values > 0].tolist() or [1])
    return np.r_[0, 10 ** np.arange(math.floor(decades[-1]) - _BELOW, decades[0] + _ABOVE, _STEP)]


def _check_ridges(ridges: ArrayLike) -> Array:
    ridges = np.array(check_finite(ridges, "ridges"), ndmin=1)
    if ridges.ndim > 1 or not ridges.size or ridges.dtype != float or ridges.min() < 0:
        raise ValueError("ridges must be a list of one or more real numbers, each at least 0")
    return ridges
