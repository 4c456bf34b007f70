"""`fit`: moments from any kind of data, solved."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ._data.checks import check_nonnegative
from ._data.frames import Data, is_dask
from ._data.layout import has_stack_axes
from ._data.members import members_of
from ._data.samples import WeightType, clustered_samples
from ._data.schema import Missing
from ._many import fit_many
from ._model.inference import robust
from ._model.inference.robust import CovType
from ._model.many.fits import Options
from ._model.solution import Solution
from ._model.solver import solve
from ._moments.moments import Moments


def fit(
    X: Data,
    y: Data,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: Data | str | None = None,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | None = None,
    constraints: tuple[ArrayLike, ArrayLike] | None = None,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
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
    constraints, bounds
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
    is_many = by is not None or has_stack_axes(X, y)
    if not is_many:
        check_nonnegative(ridge, "ridge")  # before the data is read
    wanted = robust.request(cov_type, lags, cluster is not None, weight_type)
    source: Any
    if any(map(is_dask, (X, y, weights, cluster, by))):
        from . import distributed

        if has_stack_axes(X, y) or (is_many and wanted):
            raise ValueError("Dask takes no stack axes, nor by with robust errors; compute() first")
        labels = by if is_many else cluster
        source = distributed.Chunks(X, y, weights, labels, missing, weight_type, is_many)
    elif is_many:
        members, clusters = members_of(X, y, weights, by, cluster, missing, weight_type, intercept)
        schema = members.data.schema
        options = Options.checked(members.layout, schema, ridge, None, constraints, bounds)
        return fit_many(members, intercept, options, wanted, clusters)
    else:
        source = _InMemory(X, y, weights, cluster, missing, weight_type)
    moments = source.moments(intercept)
    solution = solve(moments, ridge, constraints=constraints, bounds=bounds)
    if wanted and not isinstance(solution, Solution):
        raise ValueError("robust errors need constraints without stack axes, or a stack of tables")
    if wanted is None:
        return solution
    return solution.with_robust(wanted, source.scores(solution, wanted))


class _InMemory:
    """Rows that are checked and encoded once, for both passes."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments: Any = arguments

    def moments(self, intercept: bool) -> Moments:
        arguments: Any = (*self._arguments, intercept)
        self._data, self._clusters = clustered_samples(*arguments)
        return Moments.of_samples(self._data).with_intercept(intercept)

    def scores(self, solution: Solution, wanted: robust.Request) -> robust.Scores:
        return robust.scores(solution.inference, wanted, self._data, self._clusters)
