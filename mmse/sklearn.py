"""The estimator for scikit-learn's pipelines and searches. Needs the extra ``sklearn``."""

from __future__ import annotations

import sys
from numbers import Real
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._data.frames import Data, as_table
from ._data.inputs import Inputs, read_table
from ._data.options import Options, check_options
from ._data.pairing import check_paired
from ._driver import InMemory, fit_source
from ._model.solution import Solution
from ._model.solver import solve_quietly
from ._moments.derived import with_intercept
from ._moments.moments import Moments, sum_moments
from ._numerics.arrays import Array, Statistic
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

    @property
    def coef_(self) -> Array:
        """The coefficients, shape (features,) or (targets, features)."""
        # scikit-learn's selectors take coefficient j for that of column j, and have no way to ask.
        caller = sys._getframe(1).f_globals.get("__name__", "")  # noqa: SLF001
        widths = [len(levels) - 1 for levels in self.solution_.levels.values()]
        is_one_each = set(widths) <= {1} and len(self.solution_.names) == self.n_features_in_
        if caller.startswith("sklearn.feature_selection") and not is_one_each:
            raise ValueError(
                "a category has a coefficient for each level, so columns cannot be selected by "
                "their coefficients; put a OneHotEncoder first, or use SequentialFeatureSelector"
            )
        return self.solution_.coef.T

    @property
    def intercept_(self) -> Statistic:
        """The intercept: a number, or shape (targets,)."""
        return self.solution_.intercept

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit X of shape (rows, features) and y of shape (rows,) or (rows, targets)."""
        for learnt in "solution_", "_moments":
            self.__dict__.pop(learnt, None)
        options = self._check_options()
        source = InMemory(self._check_inputs(X, y, sample_weight), options)
        self.solution_ = cast(Solution, fit_source(source, options))
        self._moments: Moments = self.solution_.moments
        return self

    def partial_fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        options = self._check_options()
        moments = sum_moments(read_table(self._check_inputs(X, y, sample_weight), options))
        if hasattr(self, "_moments"):
            moments = self._moments + moments
        moments = with_intercept(moments, options.intercept)
        if moments.names:  # else no category has shown a second level yet
            # The first few rows are always singular, which deserves no warning.
            self.solution_ = solve_quietly(moments, options)
        self._moments = moments
        return self

    def predict(self, X: Data) -> Array:
        """Return the estimates, shape (rows,) or (rows, targets)."""
        check_is_fitted(self, "solution_")
        return self.solution_.predict(self._check_features(X, reset=False))

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """Return R², averaged over targets. For a constant y it is 1 if y is met, and else 0."""
        estimates = self.predict(X)
        check_paired(X=X, y=y, sample_weight=sample_weight)
        targets = self.solution_.moments.schema.y
        if targets.width > 1 and as_table(y, "y"):  # its columns go by name
            y = targets.read(y, "y").columns.read_block(slice(None)).T
        weights = _broadcast_weights(sample_weight, y)
        if np.iscomplexobj(estimates) or np.iscomplexobj(np.asarray(y)):  # scikit-learn refuses it
            return float(np.mean(r2(y, estimates, weights)))
        return float(r2_score(y, estimates, sample_weight=weights))

    def _check_features(self, X: Any, reset: bool) -> Any:
        """Apply scikit-learn's rules for names and shapes, and leave the values to mmse."""
        if not hasattr(X, "columns"):
            X = X if issparse(X) else np.asanyarray(X)
            if X.dtype.kind not in "biufc" or X.ndim != 2 or 0 in X.shape:
                X = check_array(X, accept_sparse=True, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _check_inputs(self, X: Data, y: Data | None, weights: Data | None) -> Inputs:
        if y is None:
            raise ValueError("LinearMMSE requires y to be passed, but the target y is None")
        features = self._check_features(X, reset=not hasattr(self, "_moments"))
        inputs = Inputs(features, y, _broadcast_weights(weights, y))
        if inputs.is_stack:
            raise ValueError("LinearMMSE fits one table; for a stack of them use mmse.fit")
        return inputs

    def _check_options(self) -> Options:
        return check_options(
            intercept=self.fit_intercept,
            ridge=self.ridge,
            components=self.components,
            bounds=(0, None) if self.positive else None,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _broadcast_weights(weights: Data | None, y: Data) -> Data | None:
    """Give every row its weight, as scikit-learn lets one number stand for them all."""
    return np.full(np.shape(y)[0], weights) if isinstance(weights, Real) else weights
