"""Choose a predictor's order by an information criterion."""

from __future__ import annotations

import numpy as np

from .._moments.nested import compute_nested_errors
from .._numerics.arrays import Array
from .._support.warnings import warn
from ._recording import Recording

# With fewer rows than this for each weight, J falls to 0 by chance, and any criterion follows it.
_ROWS_PER_WEIGHT = 2
# If an error is below this share of the power, as under a steep trend, the rounding of a single
# Cholesky factor could change the choice. Each order is then fitted on its own.
_FAINT = 1e-7
# An error below this share of the signal's power is rounding, and counts as none.
_EXACT = 1e-20
# So does an eigenvalue of the channels' E[e eᴴ] that is below this share of the largest.
_DEPENDENT = 1e-12


def choose_order(record: Recording, horizon: int, criterion: str) -> int:
    """Return the order, up to ``record.taps``, of least rows · log det E[e eᴴ] + penalty · weights.

    Warn if that is the highest order compared, since a higher one may then be better.
    """
    if criterion not in ("aic", "bic"):
        raise ValueError(f'order must be a whole number, "aic" or "bic", not {criterion!r}')
    channels = len(record.inputs)
    affordable = (record.length - horizon + 1) // (_ROWS_PER_WEIGHT * channels + 1)
    highest = max(min(record.taps, affordable), 1)
    m = record._replace(taps=highest).compute_moments(range(-horizon, 1 - horizon))
    by_lag = np.arange(channels * highest).reshape(channels, highest).T
    shares = np.linalg.eigvalsh(compute_nested_errors(m, by_lag))
    if shares.min() < _FAINT and not record.is_padded:
        shares = np.linalg.eigvalsh(_fit_each_order(record, highest, horizon))
    shares = np.maximum(shares, np.maximum(_DEPENDENT * shares[:, -1:], _EXACT))

    rows = m.count or record.length
    weights = channels**2 * np.arange(1, highest + 1)
    penalty = 2 if criterion == "aic" else np.log(rows)
    best = 1 + int(np.argmin(rows * np.log(shares).sum(axis=1) + penalty * weights))
    if best == highest:
        remedy = "raise max_order"
        if affordable <= record.taps:
            remedy = "x is too short to compare more, even with a higher max_order"
        warn(
            f"{criterion.upper()} chose order {best}, the highest that was compared, "
            f"so a higher one may be better; {remedy}",
            UserWarning,
        )
    return best


def _fit_each_order(record: Recording, highest: int, horizon: int) -> Array:
    """Return what `compute_nested_errors` does, from a fit of each order to the common rows."""
    errors, rank = [], -1
    for order in range(1, highest + 1):
        signals = [each._replace(values=each.values[highest - order :]) for each in record.inputs]
        common = record._replace(inputs=signals, targets=signals, taps=order)
        fit = common.solve(-horizon, 0, warns=False)
        if fit.rank > rank:  # a lag that depends on the others only averages their rounding
            size = np.sqrt(np.where(fit.moments.sigma2, fit.moments.sigma2, 1))
            rank = fit.rank
            latest = fit.error_covariance / np.outer(size, size)
        errors.append(latest)
    return np.array(errors)
