"""Which features help, and how much ridge: both answered from the moments.

Cross-validation reads the data once, into the moments of each fold. Every training set is then a
sum of folds, and every held-out error is the cost J of the fold that was left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._checks import finite, frozen, positions, whole
from ._folds import Split, fold_moments, splits
from ._moments import Moments
from ._partial import regression, remainders
from ._solution import Solution
from ._solver import solve, solved
from ._text import aligned, number, printable
from ._threads import factoring
from ._twofold import Array, adjoint, rounded

__all__ = [
    "Forward",
    "Gain",
    "RidgeCV",
    "forward",
    "forward_from_folds",
    "gain",
    "ridge_cv",
    "ridge_cv_from_folds",
    "ridge_path",
]
_PATIENCE = 5


@dataclass(frozen=True, eq=False)
class Gain:
    """What each candidate would add to the features in use. Printing it gives a table.

    Attributes
    ----------
    names : tuple of str
        The candidates, in the order of their columns.
    gain : ndarray, shape (candidates,) or (candidates, targets)
        The exact fall in J* from adding each one.
    correlation : ndarray, shaped as ``gain``
        Each one's own correlation with y, about the mean if the moments are centred. It is 0 for a
        column with no power.
    redundancy : ndarray, shape (candidates,)
        The share of each one's power that the features in use explain, from 0 to 1.
    given : tuple of str
        The features in use.
    mse : float or ndarray of shape (targets,)
        J* with those features alone.

    Examples
    --------
    >>> gain(Moments([[2, 1], [1, 2]], [7, 8], 42))["x1"]
    32.0
    """

    names: tuple[str, ...]
    gain: Array
    correlation: Array
    redundancy: Array
    given: tuple[str, ...]
    mse: Any

    def __getitem__(self, name: str) -> Any:
        return frozen(self.gain[positions(name, self.names, "the table of gains")[0], ...])

    def __str__(self) -> str:
        columns = zip(self.names, self.gain, self.correlation, self.redundancy, strict=True)
        rows = [
            [printable(name), *(_joined(value) for value in values)] for name, *values in columns
        ]
        table = aligned([["candidate", "fall in J*", "correlation with y", "redundancy"], *rows])
        return f"J* = {_joined(self.mse)} given {printable(', '.join(self.given)) or 'nothing'}\n\n{table}"


@dataclass(frozen=True, eq=False)
class Forward:
    """The result of forward selection. Printing it gives a table.

    Attributes
    ----------
    order : tuple of str
        The features in the order that they were added.
    cv_mse : ndarray, shape (steps,)
        The cross-validated error after each addition, averaged over targets.
    baseline : float
        That error with no features.
    selected : tuple of str
        The leading part of ``order`` that is kept.
    columns : tuple of int
        Their column numbers.
    solution : Solution
        Those features, fitted on all the rows. Its p values ignore the selection, and so flatter it.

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
            [printable(name), number(error), "kept" if 0 < i <= len(self.selected) else ""]
            for i, (name, error) in enumerate(steps)
        ]
        return aligned([["feature added", "cross-validated MSE", ""], *rows])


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
            [number(ridge), number(error), "best" if ridge == self.ridge else ""]
            for ridge, error in pairs
        ]
        return aligned([["ridge", "cross-validated MSE", ""], *rows], left=0)


def gain(m: Moments | Solution, given: Sequence[str | int] = ()) -> Gain:
    """The exact fall in J* from adding each other feature to those ``given``.

    With x̃ and ỹ the parts of a candidate and of y that the given features leave unexplained,
    the fall is |E[x̃ ỹ*]|² / E|x̃|².

    Parameters
    ----------
    m : Moments or Solution
        Pass ``m.centered()``, or a fit, for a model with an intercept.
    given : sequence of str or int
        The features in use.

    Examples
    --------
    >>> gain(Moments([[2, 1], [1, 2]], [7, 8], 42), given=[0]).gain
    array([13.5])
    """
    m = m.moments if isinstance(m, Solution) else m
    if not isinstance(m, Moments):
        raise TypeError("m must be Moments or a Solution, such as mmse.fit(X, y)")
    gram, features = m._gram, m._layout.features
    used = np.unique(positions(given, m.names, "m")).astype(int)
    others = np.setdiff1d(np.arange(features), used)
    left = remainders(gram, used, regression(gram, used), features)
    falls = (rounded(left.slopes()).conj() * rounded(left.cross)).real[others]
    power = rounded(left.power).real
    power = np.where(power > left.floor, power, 0)
    cost, units = power[features:], 2 * gram.exponent[features:]
    own = np.where(gram.diagonal() > gram.noise, gram.diagonal(), np.inf)
    return Gain(
        names=tuple(m.names[i] for i in others),
        gain=m._per_target(np.ldexp(np.minimum(falls, cost), units)),
        correlation=m._per_target(
            rounded(gram.matrix)[others, features:] / np.sqrt(np.outer(own[others], own[features:]))
        ),
        redundancy=frozen(np.clip(1 - power[others] / own[others], 0, 1)),
        given=tuple(m.names[i] for i in used),
        mse=m._per_target(np.ldexp(cost, units)),
    )


def forward(
    X: Any,
    y: Any,
    n_features: int | None = None,
    folds: Any = 5,
    *,
    max_features: int | None = None,
    weights: Any = None,
    intercept: bool = True,
) -> Forward:
    """Add features one at a time, each time the one that most lowers the cross-validated error.

    Parameters
    ----------
    X, y, weights, intercept
        As for `mmse.fit`.
    n_features : int, optional
        Keep exactly this many. By default, keep as many as give the least error, and at least one.
    folds : int, or array_like of shape (rows,)
        The number of folds, which are runs of consecutive rows, or a fold's label for each row.
    max_features : int, optional
        Search this far. By default the search ends after five additions that bring no new low.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> forward(X, 2 * X[:, 3] + X[:, 1], n_features=1).selected
    ('x3',)
    """
    return forward_from_folds(
        fold_moments(X, y, weights, intercept, folds), n_features, max_features=max_features
    )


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
    total, cases = splits(folds)
    features = steps = total._layout.features
    if max_features is not None:
        steps = min(whole(max_features, "max_features"), features)
    if n_features is not None:
        steps = whole(n_features, "n_features", 1, steps)
    baseline = sum(case.share * np.mean(case.held_out.sigma2) for case in cases)
    searches = [_Search(case) for case in cases]
    order: list[int] = []
    curve: list[float] = []
    best = 0
    while len(order) < steps and (n_features or max_features or len(order) < best + _PATIENCE):
        errors: Any = sum(search.errors_with_each(order) for search in searches)
        errors[order] = np.inf
        # Rounding must not decide between sets that fit equally well: the first wins.
        tie = 1e-9 * errors.min() + 1e-24 * baseline
        order.append(int(np.argmax(errors <= errors.min() + tie)))
        curve.append(errors[order[-1]])
        best = 1 + int(np.argmax(np.array(curve) <= min(curve) + tie))
    kept = order[: n_features or best]
    names = tuple(total.names[i] for i in order)
    return Forward(
        names,
        frozen(np.array(curve)),
        float(baseline),
        names[: len(kept)],
        tuple(kept),
        solve(total.select(kept)),
    )


def ridge_cv(
    X: Any,
    y: Any,
    ridges: Any = None,
    folds: Any = 5,
    *,
    weights: Any = None,
    intercept: bool = True,
) -> RidgeCV:
    """Choose the ridge that gives the least cross-validated error.

    Parameters
    ----------
    X, y, weights, intercept
        As for `mmse.fit`.
    ridges : array_like, shape (ridges,), optional
        By default 0, and values that span Φ's eigenvalues at four to a decade.
    folds : int, or array_like of shape (rows,)
        The number of folds, which are runs of consecutive rows, or a fold's label for each row.

    Examples
    --------
    >>> ridge_cv(range(10), [1, -1] * 5, [0, 1, 1000]).ridge
    1000.0
    """
    return ridge_cv_from_folds(fold_moments(X, y, weights, intercept, folds), ridges)


def ridge_cv_from_folds(folds: Sequence[Moments], ridges: Any = None) -> RidgeCV:
    """Do what `ridge_cv` does, given the moments of each fold: centred ones for an intercept.

    Examples
    --------
    >>> folds = [Moments.from_samples([k, k + 1], [2 * k, 2 * k + 2]) for k in range(3)]
    >>> ridge_cv_from_folds(folds).ridge
    0.0
    """
    total, cases = splits(folds)
    if ridges is None:
        decades = np.log10(total.eigenvalues[total.eigenvalues > 0].tolist() or [1])
        ridges = np.r_[0, 10 ** np.arange(math.floor(decades[-1]) - 4, decades[0] + 2, 0.25)]
    ridges = _checked_ridges(ridges)
    curve = np.zeros(len(ridges))
    with factoring(total._layout.features):
        for train, held_out, share in cases:
            curve += share * held_out.cost(ridge_path(train, ridges)).reshape(len(ridges), -1).mean(
                axis=1
            )
    best = float(ridges[curve.argmin()])
    return RidgeCV(frozen(ridges), frozen(curve), best, solve(total, best))


def ridge_path(m: Moments, ridges: Any) -> Array:
    """θ for each ridge, shape (ridges, features) or (ridges, features, targets).

    Examples
    --------
    >>> ridge_path(Moments([[2, 1], [1, 2]], [3, 3], 9), [0, 3])
    array([[1. , 1. ],
           [0.5, 0.5]])
    """
    values, vectors = m.eigenvalues[:, None], m.eigenvectors
    along = adjoint(vectors) @ m.p.reshape(len(values), -1)
    # θ = Σ v vᴴp / (λ + ridge) keeps ten digits up to a condition of 10⁶. Past that, solve.
    path = [
        vectors @ (along / (values + ridge))
        if values[-1] + ridge > 1e-6 * values[0]
        else solved(m, ridge)._theta
        for ridge in _checked_ridges(ridges)
    ]
    return m._per_target(np.array(path))


class _Search:
    """One split's held-out error for every feature that might be added next."""

    def __init__(self, split: Split) -> None:
        self.split, self.train = split, split.train._gram
        self.held_out = split.held_out._gram.rescaled(self.train.exponent)
        # No subset is worse conditioned than the whole, and nine digits are plenty here.
        if np.linalg.eigvalsh(rounded(self.train.matrix))[0] > 1e-7:
            self.train = self.train._replace(matrix=rounded(self.train.matrix))
            self.held_out = self.held_out._replace(matrix=rounded(self.held_out.matrix))

    def errors_with_each(self, order: list[int]) -> Array:
        train, held_out, share = self.split
        features, used = train._layout.features, np.array(order, int)
        weights = regression(self.train, used)
        fitted = remainders(self.train, used, weights, features)
        left = remainders(self.held_out, used, weights, features)
        # E|ỹ − b* x̃|² = E|ỹ|² − Re b* (2 E[x̃ ỹ*] − b E|x̃|²)
        slope = fitted.slopes()
        pull = left.cross * 2.0 - slope * left.power.real[:, None]
        fall = slope.real * pull.real + slope.imag * pull.imag
        costs = np.maximum(rounded(left.power.real[features:] - fall)[:features], 0)
        errors = np.ldexp(costs, 2 * self.train.exponent[features:]).mean(axis=1)
        # A feature that is redundant on the training rows alone still moves the minimum-norm θ.
        redundant = (rounded(fitted.power).real <= fitted.floor) & rounded(weights).any(axis=0)
        moving = redundant & (rounded(left.power).real > 100 * left.floor)
        for extra in set(moving[:features].nonzero()[0].tolist()) - set(order):
            theta = solved(train.select([*order, extra])).theta
            errors[extra] = np.mean(held_out.select([*order, extra]).cost(theta))
        return share * errors


def _checked_ridges(ridges: Any) -> Array:
    ridges = np.array(finite(ridges, "ridges"), ndmin=1)
    if ridges.ndim > 1 or not ridges.size or ridges.dtype != float or ridges.min() < 0:
        raise ValueError("ridges must be a list of one or more real numbers, each at least 0")
    return ridges


def _joined(values: Any) -> str:
    return ", ".join(number(value, 4) for value in np.ravel(values))
