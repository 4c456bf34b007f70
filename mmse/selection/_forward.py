"""Forward selection by cross-validated error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.checks import check_integer
from .._data.frames import Data
from .._data.inputs import make_inputs, read_table
from .._data.options import Missing, Options, WeightType, check_options
from .._model.solution import Solution
from .._model.solver import solve_quietly, warn_if_singular
from .._moments.held_out import check_targets_in_range
from .._moments.moments import Moments
from .._moments.stepwise import Stepwise
from .._numerics.arrays import Array, freeze
from .._numerics.threads import limit_threads_for_factoring
from .._support.progress import Progress
from .._support.text import align_columns, escape_controls, format_number
from ._folds import Split, assign_folds, compute_relative_error, split_moments, split_rows

# The search ends after this many additions that bring no new low.
_PATIENCE = 5
# Rounding must not decide between sizes whose errors agree to this share. The smaller wins.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Forward:
    """The result of forward selection. Printing it gives a table.

    Attributes
    ----------
    order : tuple of str
        The features in the order that they were added, on all the rows.
    cv_mse : ndarray, shape (steps,)
        The cross-validated error of choosing that many, averaged over targets. Each training set
        makes its own choice, so no held-out row has a say in it.
    baseline : float
        That error with no features.
    relative_error : ndarray, shape (steps + 1,)
        The error with no features and after each step, as a share of the target's variance. For
        several targets it is the geometric mean of their shares. The choice goes by this.
    selected : tuple of str
        The leading part of ``order`` that is kept.
    columns : tuple of int
        Their column numbers.
    solution : Solution
        Those features, fitted on all the rows. Its report says that its p values ignore this.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> forward(X, 2 * X[:, 3] + X[:, 1]).columns
    (3, 1)
    """

    order: tuple[str, ...]
    cv_mse: Array
    baseline: float
    relative_error: Array
    selected: tuple[str, ...]
    columns: tuple[int, ...]
    solution: Solution

    def __str__(self) -> str:
        steps = zip(["(none)", *self.order], [self.baseline, *self.cv_mse], strict=True)
        rows = [
            [
                escape_controls(name),
                format_number(error),
                "kept" if 0 < i <= len(self.selected) else "",
            ]
            for i, (name, error) in enumerate(steps)
        ]
        return align_columns([["feature added", "cross-validated MSE", ""], *rows])


def forward(
    X: Data,
    y: Data | None = None,
    n_features: int | None = None,
    folds: int | Data = 5,
    *,
    data: Data | None = None,
    max_features: int | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    shuffle: bool = True,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
) -> Forward:
    """Add features one at a time, each the one that most lowers J. Cross-validation says how many.

    For several targets it lowers the geometric mean of their J, so their units do not matter.

    Parameters
    ----------
    X, y, data, weights, intercept, missing, weight_type
        As for `mmse.fit`.
    n_features : int, optional
        Keep exactly this many. By default, keep as many as give the least error, and at least one.
    folds : int, or array_like of shape (rows,)
        The number of folds, or a fold's label for each row.
    max_features : int, optional
        Search this far. By default the search ends after five additions that bring no new low.
    shuffle : bool
        Deal rows to the folds by a fixed shuffle. For a series, False keeps runs of rows together.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> forward(X, 2 * X[:, 3] + X[:, 1], n_features=1).selected
    ('x3',)
    """
    options = check_options(missing=missing, weight_type=weight_type, intercept=intercept)
    samples = read_table(make_inputs(X, y, data, weights=weights), options)
    total, splits = split_rows(samples, options.intercept, assign_folds(samples, folds, shuffle))
    return _search(total, splits, n_features, max_features)


def forward_from_folds(
    folds: Sequence[Moments], n_features: int | None = None, *, max_features: int | None = None
) -> Forward:
    """Do what `forward` does, given the moments of each fold: centred ones for an intercept.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(3, 20, 4))
    >>> forward_from_folds([Moments.from_samples(x, x[:, 2]) for x in X]).selected
    ('x2',)
    """
    return _search(*split_moments(folds), n_features, max_features)


def _search(
    total: Moments, splits: list[Split], n_features: int | None, max_features: int | None
) -> Forward:
    """Choose the number of features on the splits, and then the features on all the rows."""
    features = steps = len(total.names)
    if max_features is not None:
        steps = min(check_integer(max_features, "max_features"), features)
    if n_features is not None:
        steps = check_integer(n_features, "n_features", 1, steps)
    check_targets_in_range(total)
    nothing = np.zeros((1, 1, len(total.targets)))
    baseline = np.sum([split.held_out.compute_errors(nothing, columns=[0]) for split in splits], 0)
    with limit_threads_for_factoring(features):
        errors = _compute_curve(total, splits, steps, can_stop=not (n_features or max_features))
        search = Stepwise(total.equations)
        search.extend(len(errors))
    relative = compute_relative_error(np.vstack([baseline, errors]), total)
    does_any_help = relative[1:].min() < relative[0]
    kept = search.order[: n_features or (_find_best_size(relative[1:]) if does_any_help else 1)]
    order = tuple(total.names[i] for i in search.order)
    return Forward(
        order=order,
        cv_mse=freeze(errors.mean(axis=1)),
        baseline=float(baseline.mean()),
        relative_error=freeze(relative),
        selected=order[: len(kept)],
        columns=tuple(kept),
        solution=warn_if_singular(solve_quietly(total.select(kept), Options(is_selected=True))),
    )


def _compute_curve(total: Moments, splits: list[Split], steps: int, can_stop: bool) -> Array:
    """Return the held-out errors, (steps, targets), of each training set's own first choices."""
    searches = [Stepwise(split.train.equations) for split in splits]
    length = min(2 * _PATIENCE, steps) if can_stop else steps
    while True:
        errors = np.zeros((length, len(total.targets)))
        with Progress("folds", len(splits)) as progress:
            for split, search in zip(splits, searches, strict=True):
                search.extend(length)
                thetas = search.compute_thetas()
                errors += split.held_out.compute_errors(thetas, columns=search.order)
                progress.advance()
        if can_stop:
            relative = compute_relative_error(errors, total)
            for end in range(1, length + 1):
                if end >= _find_best_size(relative[:end]) + _PATIENCE:
                    return errors[:end]
        if length == steps:
            return errors
        length = min(3 * length, steps)


def _find_best_size(relative: Array) -> int:
    """Return the number of features with the least error, or the smallest of a tie."""
    return 1 + int(np.argmax(relative <= relative.min() * (1 + _TIE)))
