"""Forward selection by cross-validated error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.checks import check_integer
from .._data.frames import Data
from .._data.inputs import Inputs, read_table
from .._data.options import Missing, WeightType, check_options
from .._driver import solve
from .._model.solution import Solution, mark_as_selected
from .._moments.moments import Moments
from .._moments.stepwise import Stepwise
from .._numerics.arrays import Array, freeze
from .._numerics.threads import limit_threads_for_factoring
from .._support.text import align_columns, escape_controls, format_number
from ._folds import Split, splits, splits_of_rows

# The search ends after this many additions that bring no new low.
_PATIENCE = 5
# Rounding must not decide between sizes whose errors agree to this share, or are both next to
# nothing beside the baseline. The smaller wins.
_TIE, _NOTHING = 1e-9, 1e-24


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
    y: Data,
    n_features: int | None = None,
    folds: int | Data = 5,
    *,
    max_features: int | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    shuffle: bool = True,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
) -> Forward:
    """Add features one at a time, each the one that most lowers J. Cross-validation says how many.

    Parameters
    ----------
    X, y, weights, intercept, missing, weight_type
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
    data = read_table(
        Inputs(X, y, weights), check_options(missing=missing, weight_type=weight_type)
    )
    return _forward(*splits_of_rows(data, intercept, folds, shuffle), n_features, max_features)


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
    return _forward(*splits(folds), n_features, max_features)


def _forward(
    total: Moments, cases: list[Split], n_features: int | None, max_features: int | None
) -> Forward:
    features = steps = len(total.names)
    if max_features is not None:
        steps = min(check_integer(max_features, "max_features"), features)
    if n_features is not None:
        steps = check_integer(n_features, "n_features", 1, steps)
    baseline = sum(case.share * np.mean(case.held_out.sigma2) for case in cases)
    if not np.isfinite(baseline):
        raise ValueError(
            "y is too large for its squares to be compared; rescale it to within 1e±150"
        )
    with limit_threads_for_factoring(features):
        curve = _curve(cases, steps, baseline, is_patient=bool(n_features or max_features))
        search = Stepwise(total.equations)
        search.extend(len(curve))
    best = _best(curve, baseline) if curve.min() < baseline else 1  # else none helps
    kept = search.order[: n_features or best]
    names = tuple(total.names[i] for i in search.order)
    solution = mark_as_selected(solve(total.select(kept)))
    return Forward(names, freeze(curve), float(baseline), names[: len(kept)], tuple(kept), solution)


def _curve(cases: list[Split], steps: int, baseline: float, is_patient: bool) -> Array:
    """The held-out error of each training set's own first choice, first two, and so on."""
    searches = [Stepwise(case.train.equations) for case in cases]
    length = steps if is_patient else min(2 * _PATIENCE, steps)
    while True:
        curve = np.zeros(length)
        for (_, held_out, share), search in zip(cases, searches, strict=True):
            search.extend(length)
            costs = held_out.select(search.order).cost(
                held_out.schema.shape_by_target(search.thetas())
            )
            curve += share * np.reshape(costs, (length, -1)).mean(axis=1)
        for end in range(1, 0 if is_patient else length + 1):
            if end >= _best(curve[:end], baseline) + _PATIENCE:
                return curve[:end]
        if length == steps:
            return curve
        length = min(3 * length, steps)


def _best(curve: Array, baseline: float) -> int:
    """The number of features with the least error."""
    return 1 + int(np.argmax(curve <= curve.min() * (1 + _TIE) + _NOTHING * baseline))
