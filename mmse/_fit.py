"""`fit`: moments from any kind of data, solved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from ._data.frames import Data, Shaped, is_dask
from ._data.inputs import Inputs, make_inputs
from ._data.options import (
    BoundsLike,
    ConstraintsLike,
    CovType,
    Missing,
    Options,
    WeightType,
    check_options,
)
from ._driver import InMemory, SolutionOrSolutions, Source, fit_source
from ._many import Solutions
from ._model.inference.prediction import name_weights_column
from ._model.solution import Solution


class _Frame(Shaped, Protocol):
    """A frame of any library."""

    @property
    def columns(self) -> object: ...


# Lists whose depth shows that they are one table, and not a stack of them.
_Lists: TypeAlias = Sequence[complex] | Sequence[Sequence[complex]]


class _Keywords(TypedDict, total=False):
    """The keywords of `fit` that have no bearing on the type of its result."""

    data: Data | None
    components: int | None
    missing: Missing
    weight_type: WeightType
    cov_type: CovType | None
    lags: int | None
    cluster: Data | None
    constraints: ConstraintsLike | None
    bounds: BoundsLike | None


@overload
def fit(  # type: ignore[overload-overlap]
    X: str | _Frame | Mapping[str, object],
    y: Data | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: None = None,
    **options: Unpack[_Keywords],
) -> Solution: ...
@overload
def fit(  # type: ignore[overload-overlap]
    X: _Lists,
    y: _Lists,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: None = None,
    **options: Unpack[_Keywords],
) -> Solution: ...
@overload
def fit(
    X: Data,
    y: Data | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: None = None,
    **options: Unpack[_Keywords],
) -> SolutionOrSolutions: ...
@overload
def fit(
    X: Data,
    y: Data | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    by: Data,
    **options: Unpack[_Keywords],
) -> Solutions: ...
def fit(
    X: Data,
    y: Data | None = None,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    *,
    data: Data | None = None,
    by: Data | None = None,
    components: int | None = None,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
) -> Solution | Solutions:
    """Fit ŷ = θᴴx + intercept, minimising Σ w |y − ŷ|² / Σ w + ridge ‖θ‖².

    This is `solve` on the centred moments of the samples, or on the raw ones without an intercept.

    Parameters
    ----------
    X : array_like, frame, sparse matrix or Dask collection, shape (rows, features) or (rows,)
        Real or complex, of any numeric dtype. A frame may have text, categories and dates. It is
        never changed. X may also be a formula, such as ``"log(wage) ~ educ * gender"``.
    y : array_like, shape (rows,) or (rows, targets)
        Its rows are paired with those of X by position. If both are labelled, they must agree.
        After a formula, this is the formula's frame.
    weights : array_like of shape (rows,), or a name, optional
        A row of weight zero is absent. Here, in ``by`` and in ``cluster``, a name stands for a
        column or an index level of the frame, which is then not a feature.
    intercept : bool
    ridge : float
        Added to Φ's diagonal. It never shrinks the intercept. Many fits may each have their own.
    data : frame or dict, optional
        The frame of a formula, if it is not given as ``y``.
    by : array_like of shape (rows,), or a name, or a list of names, optional
        A label for each row, of any kind and in any order. There is one fit for each label.
    missing : {"raise", "drop"}
        What to do with a row that lacks a value. The fit counts those that it drops.
    weight_type : {"precision", "frequency", "absolute"}
        Relative precisions, counts of identical rows, or known 1/σ².
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"}, optional
        The kind of standard error: classical by default, or clustered if there are clusters.
    lags : int, optional
        For "HAC". By default, Newey and West's 4 (rows / 100)^(2/9).
    cluster : array_like of shape (rows,), or a name, or a list of two, optional
        A label for each row. Errors may be correlated within a label, or within either of two.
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
        formula=X,
        weights=name_weights_column(weights, [X, y, data]),
        has_clusters=cluster is not None,
        has_groups=by is not None,
    )
    inputs = make_inputs(X, y, data, weights=weights, by=by, cluster=cluster)
    return fit_source(_choose_source(inputs, options), options)


def _choose_source(inputs: Inputs, options: Options) -> Source:
    if not any(map(is_dask, inputs)):
        return InMemory(inputs, options)
    from .distributed import OnDask

    return OnDask(inputs, options)
