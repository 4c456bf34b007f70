"""`fit`: moments from any kind of data, solved."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ._data.frames import Data, is_dask
from ._data.inputs import Inputs
from ._data.options import (
    BoundsLike,
    ConstraintsLike,
    CovType,
    Missing,
    Options,
    WeightType,
    check_options,
)
from ._driver import InMemory, Source, fit_source
from ._model.solution import Solution


def fit(
    X: Data,
    y: Data,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: Data | str | None = None,
    components: int | None = None,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
) -> Solution | Any:
    """Fit ŷ = θᴴx + intercept, minimising Σ w |y − ŷ|² / Σ w + ridge ‖θ‖².

    This is `solve` on the centred moments of the samples, or on the raw ones without an intercept.

    Parameters
    ----------
    X : array_like, frame, sparse matrix or Dask collection, shape (rows, features) or (rows,)
        Real or complex, of any numeric dtype. A frame may have text, categories and dates. It is
        never changed. Or a formula such as ``"log(wage) ~ educ * gender"``.
    y : array_like, shape (rows,) or (rows, targets)
        Its rows are paired with those of X by position. If both are labelled, they must agree.
        After a formula it is the frame, and ``weights`` and ``cluster`` may name its columns.
    weights : array_like, shape (rows,), optional
        A row of weight zero is absent.
    intercept : bool
    ridge : float
        Added to Φ's diagonal. It never shrinks the intercept. Many fits may each have their own.
    by : array_like of shape (rows,), or the name of a column, or a list of names, optional
        A label for each row, of any kind and in any order. There is one fit for each label.
    missing : {"raise", "drop"}
        What to do with a row that lacks a value. The fit counts those that it drops.
    weight_type : {"precision", "frequency", "absolute"}
        Relative precisions, counts of identical rows, or known 1/σ².
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"}, optional
        The kind of standard error: classical by default, or clustered if there are clusters.
    lags : int, optional
        For "HAC". By default, Newey and West's 4 (rows / 100)^(2/9).
    cluster : array_like, shape (rows,), optional
        A label for each row. Errors may be correlated within a label.
    components, constraints, bounds
        As for `solve`.

    Returns
    -------
    Solution, or Solutions for groups and stacks
        In a stack X is (..., rows, features), y is (..., rows) or (..., rows, targets), and the
        leading axes broadcast. So do any of the weights, ridge, constraints and bounds.

    Examples
    --------
    >>> line = fit([0, 1, 2, 3], [101, 103, 105, 107])
    >>> line.coef, line.intercept, line.mse
    (array([2.]), 101.0, 0.0)
    >>> fit("y ~ g", {"y": [1, 3, 7, 9], "g": ["a", "a", "b", "b"]}).predict({"g": "b"})
    8.0
    """
    options = check_options(
        missing=missing,
        weight_type=weight_type,
        intercept=intercept,
        ridge=ridge,
        components=components,
        constraints=constraints,
        bounds=bounds,
        cov_type=cov_type,
        lags=lags,
        weights=weights,
        has_clusters=cluster is not None,
    )
    return fit_source(_choose_source(Inputs(X, y, weights, by, cluster), options), options)


def _choose_source(inputs: Inputs, options: Options) -> Source:
    if not any(map(is_dask, inputs)):
        return InMemory(inputs, options)
    from .distributed import OnDask

    return OnDask(inputs, options)
