"""The ridge path, and the choice of a ridge by cross-validated error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_finite
from .._data.frames import Data
from .._data.inputs import Inputs, read_table
from .._data.options import Missing, WeightType, check_options
from .._driver import solve
from .._model.solution import Solution
from .._model.solver import solve_for_ridges
from .._moments.moments import Moments
from .._numerics.arrays import Array, freeze
from .._numerics.threads import limit_threads_for_factoring
from .._support.text import align_columns, format_number
from ._folds import Split, splits, splits_of_rows


@dataclass(frozen=True, eq=False)
class RidgeCV:
    """The result of choosing a ridge. Printing it gives a table.

    Attributes
    ----------
    ridges, cv_mse : ndarray, shape (ridges,)
        The values tried, and the cross-validated error of each, averaged over targets.
    ridge : float
        The best of them.
    solution : Solution
        That ridge, fitted on all the rows.

    Examples
    --------
    >>> ridge_cv(range(10), range(10), [0, 1]).solution.coef
    array([1.])
    """

    ridges: Array
    cv_mse: Array
    ridge: float
    solution: Solution

    def __str__(self) -> str:
        pairs = zip(self.ridges, self.cv_mse, strict=True)
        rows = [
            [format_number(ridge), format_number(error), "best" if ridge == self.ridge else ""]
            for ridge, error in pairs
        ]
        return align_columns([["ridge", "cross-validated MSE", ""], *rows], left=0)


def ridge_cv(
    X: Data,
    y: Data,
    ridges: ArrayLike | None = None,
    folds: int | Data = 5,
    *,
    weights: Data | None = None,
    intercept: bool = True,
    shuffle: bool = True,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
) -> RidgeCV:
    """Choose the ridge that gives the least cross-validated error.

    Parameters
    ----------
    X, y, weights, intercept, missing, weight_type
        As for `mmse.fit`.
    ridges : array_like, shape (ridges,), optional
        By default 0, and values that span Φ's eigenvalues at four to a decade.
    folds, shuffle
        As for `forward`.

    Examples
    --------
    >>> ridge_cv(range(10), [1, -1] * 5, [0, 1, 1000]).ridge
    1000.0
    """
    data = read_table(
        Inputs(X, y, weights), check_options(missing=missing, weight_type=weight_type)
    )
    return _ridge_cv(*splits_of_rows(data, intercept, folds, shuffle), ridges)


def ridge_cv_from_folds(folds: Sequence[Moments], ridges: ArrayLike | None = None) -> RidgeCV:
    """Do what `ridge_cv` does, given the moments of each fold: centred ones for an intercept.

    Examples
    --------
    >>> folds = [Moments.from_samples([k, k + 1], [2 * k, 2 * k + 2]) for k in range(3)]
    >>> ridge_cv_from_folds(folds).ridge
    0.0
    """
    return _ridge_cv(*splits(folds), ridges)


def _ridge_cv(total: Moments, cases: list[Split], ridges: ArrayLike | None) -> RidgeCV:
    if ridges is None:
        decades = np.log10(total.eigenvalues[total.eigenvalues > 0].tolist() or [1])
        ridges = np.r_[0, 10 ** np.arange(math.floor(decades[-1]) - 4, decades[0] + 2, 0.25)]
    ridges = _checked_ridges(ridges)
    curve = np.zeros(len(ridges))
    with limit_threads_for_factoring(len(total.names)):
        for train, held_out, share in cases:
            costs = held_out.cost(ridge_path(train, ridges))
            curve += share * np.reshape(costs, (len(ridges), -1)).mean(axis=1)
    best = float(ridges[curve.argmin()])
    return RidgeCV(freeze(ridges), freeze(curve), best, solve(total, best))


def ridge_path(m: Moments | Solution, ridges: ArrayLike) -> Array:
    """θ for each ridge, shape (ridges, features) or (ridges, features, targets).

    Examples
    --------
    >>> ridge_path(Moments([[2, 1], [1, 2]], [3, 3], 9), [0, 3])
    array([[1. , 1. ],
           [0.5, 0.5]])
    """
    m = m.moments if isinstance(m, Solution) else m
    return m.schema.shape_by_target(solve_for_ridges(m, _checked_ridges(ridges)))


def _checked_ridges(ridges: ArrayLike) -> Array:
    ridges = np.array(check_finite(ridges, "ridges"), ndmin=1)
    if ridges.ndim > 1 or not ridges.size or ridges.dtype != float or ridges.min() < 0:
        raise ValueError("ridges must be a list of one or more real numbers, each at least 0")
    return ridges
