"""The estimator for scikit-learn's pipelines and searches. Needs the extra ``sklearn``."""

from __future__ import annotations

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._data.frames import Data, as_table
from ._data.options import check_options
from ._data.pairing import check_paired
from ._model.solution import Solution
from ._model.solver import solve_quietly, warn_if_singular
from ._moments.derived import with_intercept
from ._moments.moments import Moments
from ._numerics.arrays import Array
from .metrics import r2

__all__ = ["LinearMMSE"]


class LinearMMSE(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Least squares or ridge regression through `mmse`, on real or complex data.

    Parameters
    ----------
    ridge : float
        Added to Φ's diagonal: `Ridge`'s ``alpha`` divided by the number of rows.
    fit_intercept : bool
    components : int, optional
        Keep θ within this many leading eigen-directions of Φ.
    positive : bool
        Keep every coefficient at 0 or above.

    Attributes
    ----------
    coef_ : ndarray, shape (features,) or (targets, features)
        A frame's category has one for each level but its reference, as ``solution_.names`` says.
    intercept_ : float or ndarray of shape (targets,)
    solution_ : Solution
        The whole fit, with its moments, standard errors and report.

    Examples
    --------
    >>> model = LinearMMSE().partial_fit([[0], [1]], [1, 3]).partial_fit([[2]], [5])
    >>> model.coef_, model.intercept_
    (array([2.]), 1.0)
    """

    def __init__(
        self,
        ridge: float = 0.0,
        fit_intercept: bool = True,
        components: int | None = None,
        positive: bool = False,
    ) -> None:
        self.ridge = ridge
        self.fit_intercept = fit_intercept
        self.components = components
        self.positive = positive

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit X of shape (rows, features) and y of shape (rows,) or (rows, targets)."""
        for learnt in "solution_", "_rows":
            self.__dict__.pop(learnt, None)
        return self._keep(warn_if_singular(self._solve(self._moments(X, y, sample_weight))))

    def partial_fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        moments = self._moments(X, y, sample_weight)
        if not moments.names:  # no category has shown a second level yet
            self._rows = moments
            return self
        # The first few rows are always singular, which deserves no warning.
        return self._keep(self._solve(moments))

    def predict(self, X: Data) -> Array:
        """The estimates, shape (rows,) or (rows, targets)."""
        check_is_fitted(self, "solution_")
        return self.solution_.predict(self._features(X, reset=False))

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """R², averaged over targets. That of a constant y is 1 if it is met, and else 0."""
        estimates = self.predict(X)
        check_paired(X=X, y=y, sample_weight=sample_weight)
        targets = self.solution_.moments.schema.y
        if targets.width > 1 and as_table(y, "y"):  # its columns go by name
            y = targets.read(y, "y").columns.block(slice(None)).T
        weights = _each_row(sample_weight, y)
        if np.iscomplexobj(estimates) or np.iscomplexobj(np.asarray(y)):  # scikit-learn refuses it
            return float(np.mean(r2(y, estimates, weights)))
        return float(r2_score(y, estimates, sample_weight=weights))

    def _features(self, X: Any, reset: bool) -> Any:
        """Apply scikit-learn's rules for names and shapes, and leave the values to mmse."""
        if not hasattr(X, "columns"):
            X = X if issparse(X) else np.asanyarray(X)
            if X.dtype.kind not in "biufc" or X.ndim != 2 or 0 in X.shape:
                X = check_array(X, accept_sparse=True, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _moments(self, X: Any, y: Any, weights: Any) -> Moments:
        if y is None:
            raise ValueError("LinearMMSE requires y to be passed, but the target y is None")
        is_first = not hasattr(self, "_rows")
        moments = Moments.from_samples(self._features(X, is_first), y, _each_row(weights, y))
        moments = moments if is_first else self._rows + moments
        return with_intercept(moments, self.fit_intercept)

    def _solve(self, moments: Moments) -> Solution:
        bounds = (0, None) if self.positive else None
        options = check_options(ridge=self.ridge, components=self.components, bounds=bounds)
        return solve_quietly(moments, options)

    def _keep(self, solution: Solution) -> Self:
        self.solution_, self._rows = solution, solution.moments
        self.coef_, self.intercept_ = solution.coef.T, solution.intercept
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _each_row(weights: Any, y: Any) -> Any:
    """scikit-learn lets one weight stand for every row's."""
    return np.full(len(y), weights) if isinstance(weights, Real) else weights
