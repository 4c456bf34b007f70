"""`rolling`: a fit for the window that ends at each row."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ._data.checks import check_integer
from ._data.frames import Data
from ._data.inputs import make_inputs, read_table
from ._data.options import BoundsLike, ConstraintsLike, CovType, Missing, WeightType, check_options
from ._many import Solutions, fit_windows
from ._many.windows import make_windows, read_window

# ``window`` has to be given, but follows ``y``, which need not be. None has a meaning of its own.
_NOT_GIVEN = "not given"


def rolling(
    X: Data,
    y: Data | None = None,
    window: int | str | datetime.timedelta | np.timedelta64 | None = _NOT_GIVEN,
    min_rows: int | None = None,
    *,
    data: Data | None = None,
    by: Data | str | Sequence[str] | None = None,
    on: Data | str | None = None,
    weights: Data | str | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    components: int | None = None,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | str | Sequence[str] | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
) -> Solutions:
    """Make one fit for each row, of the window that ends there.

    A window never holds a later row, even one of the same time, nor a row of another group. A value
    that has left the window leaves no trace, however large. The result keeps a copy of the rows,
    and no Φ for each.

    Parameters
    ----------
    X, y, data
        One table, or a formula and its frame, as for `fit`.
    window : int, duration or None
        A number of rows, absent ones included. Or a span of time, such as ``"90D"`` or a
        ``timedelta``, for the rows in (t − window, t]. With None each window starts at the first
        row of its group.
    min_rows : int, optional
        A window with fewer rows present has NaN statistics. By default this is ``window`` if that
        is a number of rows, and otherwise the number of parameters.
    by : array_like of shape (rows,), or the names of columns or index levels, optional
        Each row's group. The groups' rows may be interleaved.
    on : array_like of shape (rows,), or the name of a column or an index level, optional
        Each row's time, which must be in order within each group. A span of time uses the frame's
        index by default.
    weights, intercept, ridge, components, missing, weight_type, cov_type, lags, cluster
        As for `fit`.
    constraints, bounds
        As for `fit`.

    Returns
    -------
    Solutions, of shape (rows,)
        Member i is the window that ends at row i.

    Examples
    --------
    >>> rolling([0, 1, 2, 3], [0, 1, 3, 6], 2).coef.ravel().round(12)
    array([nan,  1.,  2.,  3.])
    >>> days = np.array(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-09"], "datetime64[D]")
    >>> rolling([0, 1, 2, 3], [0, 1, 3, 6], "3D", on=days).coef.ravel().round(12)
    array([nan,  1.,  2., nan])
    """
    if window is _NOT_GIVEN:
        raise TypeError('window is missing; give a number of rows, a span such as "90D", or None')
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
    inputs = make_inputs(X, y, data, weights=weights, by=by, cluster=cluster, on=on)
    if inputs.is_stack:
        raise ValueError("rolling takes one table, with no stack axes; call it for each table")
    size = read_window(window)
    table = read_table(inputs, options)
    table.schema.refuse_learning("in windows")
    parameters = table.x.width + (options.intercept and table.schema.x.has_constant)
    if min_rows is None:
        min_rows = size if isinstance(size, int) else parameters
    min_rows = check_integer(min_rows, "min_rows", 1, size if isinstance(size, int) else np.inf)
    return fit_windows(make_windows(table, size, min_rows), options)
