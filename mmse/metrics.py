"""Five measures of the error between true and predicted values.

Every function takes real or complex values of shape (rows,) or (rows, targets), and optional
weights of shape (rows,). It returns a float for one target, and shape (targets,) for several.
A measure that is undefined is NaN, with an `UndefinedWarning` that says why.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ._data.columns import as_columns
from ._data.frames import Data, recognise
from ._data.samples import Samples, attach_weights, make_no_rows_error, pair_rows
from ._moments.sampled.errors import measure_errors
from ._numerics.arrays import Statistic, freeze
from ._support.warnings import UndefinedWarning, warn

__all__ = ["mae", "mape", "mse", "r2", "report", "rmse"]


def mse(y_true: Data, y_pred: Data, weights: Data | None = None) -> Statistic:
    """Return the mean squared error, E|y − ŷ|²: a float, or shape (targets,).

    Examples
    --------
    >>> mse([1, 2], [1, 4])
    2.0
    """
    return _measure(y_true, y_pred, weights, ["mse"])["mse"]


def rmse(y_true: Data, y_pred: Data, weights: Data | None = None) -> Statistic:
    """Return the root mean squared error, in the units of y: a float, or shape (targets,).

    Examples
    --------
    >>> rmse([0, 0], [1, 7])
    5.0
    """
    return _measure(y_true, y_pred, weights, ["rmse"])["rmse"]


def mae(y_true: Data, y_pred: Data, weights: Data | None = None) -> Statistic:
    """Return the mean absolute error, E|y − ŷ|: a float, or shape (targets,).

    Examples
    --------
    >>> mae([0, 0], [1, 7])
    4.0
    """
    return _measure(y_true, y_pred, weights, ["mae"])["mae"]


def mape(y_true: Data, y_pred: Data, weights: Data | None = None) -> Statistic:
    """Return the mean of |y − ŷ| / |y| in percent: a float, or shape (targets,).

    It is undefined if any true value is 0.

    Examples
    --------
    >>> mape([2, 4], [3, 6])
    50.0
    """
    return _measure(y_true, y_pred, weights, ["mape"])["mape"]


def r2(y_true: Data, y_pred: Data, weights: Data | None = None) -> Statistic:
    """Return 1 − MSE / Var y: a float, or shape (targets,). It is undefined if y is constant.

    Examples
    --------
    >>> r2([0, 4], [1, 3])
    0.75
    """
    return _measure(y_true, y_pred, weights, ["r2"])["r2"]


def report(y_true: Data, y_pred: Data, weights: Data | None = None) -> dict[str, Statistic]:
    """Return all five measures, from one pass over the data.

    Parameters
    ----------
    y_true, y_pred : array_like, shape (rows,) or (rows, targets)
        A column and a vector mean the same. Two frames with the same names are matched by name.
    weights : array_like, shape (rows,), optional
        A row of weight zero is absent.

    Returns
    -------
    dict
        ``mse``, ``mae``, ``rmse``, ``mape`` and ``r2``: each a float, or shape (targets,).

    Examples
    --------
    >>> report([2, 6], [3, 3])
    {'mse': 5.0, 'mae': 2.0, 'rmse': 2.23606797749979, 'mape': 50.0, 'r2': -0.25}
    """
    return _measure(y_true, y_pred, weights, ["mse", "mae", "rmse", "mape", "r2"])


def _read_pairs(y_true: Data, y_pred: Data, weights: Data | None) -> Samples:
    """Read the true values as ``x`` and the predicted ones as ``y``, with their columns matched."""
    predictions = recognise(y_pred, "y_pred")
    true = as_columns(recognise(y_true, "y_true"), "y_true")
    predicted = as_columns(predictions, "y_pred")
    column = None if weights is None else recognise(weights, "weights")
    row_weights = pair_rows(true, predicted, column, drops=False)
    if true.width != predicted.width:
        raise ValueError(
            f"y_true has {true.width} column(s) but y_pred has {predicted.width}; "
            "give both the same targets"
        )
    if true.names != predicted.names and set(true.names or ()) & set(predicted.names or ()):
        predicted = as_columns(predictions, "y_pred", true.names)
    data = attach_weights(true, predicted, row_weights)
    if not data.rows_present:
        raise make_no_rows_error(0)
    return data


def _measure(
    y_true: Data, y_pred: Data, weights: Data | None, wanted: Sequence[str]
) -> dict[str, Statistic]:
    """Compute the wanted measures, and warn of any that is undefined."""
    measures = measure_errors(_read_pairs(y_true, y_pred, weights), wanted)
    if "mape" in wanted and np.isnan(measures["mape"]).any():
        warn("MAPE is undefined: y_true has a zero", UndefinedWarning)
    if "r2" in wanted and np.isnan(measures["r2"]).any():
        warn("R² is undefined: y_true is constant", UndefinedWarning)
    return {name: freeze(measures[name].squeeze()) for name in wanted}
