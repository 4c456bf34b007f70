"""`rolling`: a fit for the window that ends at each row."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ._data.checks import check_integer
from ._data.frames import Data
from ._data.inputs import Inputs, read_table
from ._data.options import BoundsLike, ConstraintsLike, CovType, Missing, WeightType, check_options
from ._many import Solutions, fit_members
from ._moments.stacked.windows import Windows


def rolling(
    X: Data,
    y: Data,
    window: int | None,
    min_rows: int | None = None,
    *,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
) -> Solutions:
    """One fit for each row, of the window that ends there.

    A value that has left the window leaves no trace, however large. The result keeps a copy of the
    rows, and no Φ for each.

    Parameters
    ----------
    X, y
        One table, as for `fit`.
    window : int or None
        The number of rows, absent ones included. With None each window starts at the first row.
    min_rows : int, optional
        A window with fewer rows present has NaN figures. By default this is ``window``, or for None
        the number of parameters.
    weights, intercept, ridge, missing, weight_type, cov_type, lags, cluster, constraints, bounds
        As for `fit`.

    Returns
    -------
    Solutions, of shape (rows,)

    Examples
    --------
    >>> rolling([0, 1, 2, 3], [0, 1, 3, 6], 2).coef.ravel().round(12)
    array([nan,  1.,  2.,  3.])
    """
    options = check_options(
        missing=missing,
        weight_type=weight_type,
        intercept=intercept,
        ridge=ridge,
        constraints=constraints,
        bounds=bounds,
        cov_type=cov_type,
        lags=lags,
        has_clusters=cluster is not None,
    )
    inputs = Inputs(X, y, weights, cluster=cluster)
    if inputs.is_stack:
        raise ValueError("rolling takes one table, with no stack axes; call it for each table")
    length = None if window is None else check_integer(window, "window")
    data = read_table(inputs, options)
    data.schema.refuse_learning("in windows")
    if min_rows is None:
        min_rows = length or data.x.width + bool(intercept and data.schema.x.has_constant)
    least = check_integer(min_rows, "min_rows", 1, length or np.inf)
    windows = Windows(data, length or data.x.rows, least)
    return fit_members(windows.members, options, windows)
