"""The predictor for a recorded series, and the choice of its order."""

from __future__ import annotations

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import as_numeric, check_integer, check_nonnegative
from .._moments.nested import compute_nested_errors
from .._numerics.arrays import Array
from ._autoregression import Autoregression
from ._names import get_column_names
from ._predictor import Predictor, autoregression
from ._record import DesignMethod, Recording

# With fewer rows than this for each weight J falls to 0 by chance, and any criterion follows it.
_ROWS_PER_WEIGHT = 2
# Below this share of the power, as under a steep trend, one factor's rounding sways the choice.
_FAINT = 1e-7
# An error is rounding below these shares: of the power, and of the largest among the channels.
_EXACT, _DEPENDENT = 1e-20, 1e-12


def predictor(
    x: ArrayLike,
    order: int | Literal["aic", "bic"],
    horizon: int = 1,
    *,
    max_order: int = 20,
    method: DesignMethod = "exact",
    intercept: bool = True,
    ridge: float = 0.0,
) -> Predictor:
    """The filter that best estimates x[n + horizon] from x[n], …, x[n − order + 1].

    Parameters
    ----------
    x : array_like, shape (samples,) or (samples, channels)
        Each channel is predicted from them all: a vector autoregression. A frame's columns must
        keep their names and order in later calls.
    order : int, "aic" or "bic"
        A criterion compares the orders from 1 up, on the rows that all can use and with no ridge.
        The best is then fitted as if it had been given.
    horizon : int
    max_order : int
        The highest order to compare. For a short series it is lowered, to leave two rows for each
        weight.
    method, intercept, ridge
        As for `wiener`. At a horizon of 1, "correlation" gives the Yule–Walker predictor, whose
        forecasts are always stable.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> predictor([0, 1, 3, 7, 15], order=1).forecast([15]).round(9)
    array([31.])
    >>> predictor(np.sin(np.arange(100)), order="bic").order
    2
    """
    columns = get_column_names(x)
    x = as_numeric(x, "x")
    if not x.size:
        raise ValueError("x has no samples; give a series longer than the order")
    if x.ndim not in (1, 2):
        raise ValueError(f"x has shape {x.shape}; give (samples,) or (samples, channels)")
    horizon, ridge = check_integer(horizon, "horizon"), check_nonnegative(ridge, "ridge")
    # The nearer steps are designed later, when the caller may have changed its array.
    series = x if horizon == 1 else x.copy()
    record = Recording.of(series, None, check_integer(max_order, "max_order"), method, intercept)
    if isinstance(order, str):
        order = _best_order(record, horizon, order)
    record = record._replace(taps=check_integer(order, "order"))
    channels = x.shape[1:] if len(record.inputs) > 1 else ()
    nearer = partial(_nearer, record, horizon, ridge) if horizon > 1 else None
    return Predictor(record.solution(-horizon, ridge), -horizon, channels, {}, columns, nearer)


def _best_order(record: Recording, horizon: int, criterion: str) -> int:
    """The order, up to the record's taps, of least rows · log det E[e eᴴ] + penalty · weights."""
    if criterion not in ("aic", "bic"):
        raise ValueError(f'order must be a whole number, "aic" or "bic", not {criterion!r}')
    channels = len(record.inputs)
    affordable = (record.length - horizon + 1) // (_ROWS_PER_WEIGHT * channels + 1)
    most = max(min(record.taps, affordable), 1)
    m = record._replace(taps=most).moments(range(-horizon, 1 - horizon))
    rows, orders = m.count or record.length, np.arange(1, most + 1)
    by_lag = np.arange(channels * most).reshape(channels, most).T
    shares = np.linalg.eigvalsh(compute_nested_errors(m, by_lag))
    if shares.min() < _FAINT and not record.is_padded:
        shares = np.linalg.eigvalsh(_precise_errors(record, most, horizon))
    shares = np.maximum(shares, np.maximum(_DEPENDENT * shares[:, -1:], _EXACT))
    penalty = (2 if criterion == "aic" else np.log(rows)) * channels**2 * orders
    return int(orders[np.argmin(rows * np.log(shares).sum(axis=1) + penalty)])


def _precise_errors(record: Recording, most: int, horizon: int) -> Array:
    """What `compute_nested_errors` gives, from each order's own fit to the common rows."""
    errors, rank = [], -1
    for order in range(1, most + 1):
        later = [signal._replace(values=signal.values[most - order :]) for signal in record.inputs]
        fit = record._replace(inputs=later, targets=later, taps=order).solution(
            -horizon, 0, warns=False
        )
        if fit.rank > rank:  # a lag that depends on the others only averages their rounding
            size = np.sqrt(np.where(fit.moments.sigma2, fit.moments.sigma2, 1))
            rank, latest = fit.rank, fit.error_covariance / np.outer(size, size)
        errors.append(latest)
    return np.array(errors)


def _nearer(record: Recording, horizon: int, ridge: float) -> list[Autoregression]:
    """The model for each shorter horizon. Any warning of rank was given already."""
    return [
        autoregression(record.solution(-step, ridge, warns=False)) for step in range(1, horizon)
    ]
