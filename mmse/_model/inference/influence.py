"""Each row's influence on a fit: its leverage, its studentized residual and Cook's distance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._moments.moments import Moments
from ..._numerics.arrays import Array, abs_square, freeze
from ..._support.text import format_number
from ..new_rows import ModelRows
from .theory import EXACT, Inference

# Totals of the same weights agree to this share, even if they were stored in float32.
_SAME_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Influence:
    """How much each row weighs on a fit. A row that was dropped, or has no weight, has NaN.

    Attributes
    ----------
    residuals : ndarray, shape (rows,) or (rows, targets)
        y − ŷ.
    leverage : ndarray, shape (rows,)
        The weight of a row's own y in its ŷ.
    studentized : ndarray, shaped as ``residuals``
        Each residual over its deviation, as the other rows estimate it. Beyond ±3 is suspect.
    cooks_distance : ndarray, shaped as ``residuals``
        How far leaving the row out would move θ, against its confidence region.

    Examples
    --------
    >>> import mmse
    >>> x, y = [0, 1, 2, 3, 4], [0.1, 0.9, 20, 3.1, 3.9]
    >>> int(mmse.fit(x, y).influence(x, y).studentized.argmax())
    2
    """

    residuals: Array
    leverage: Array
    studentized: Array
    cooks_distance: Array


def is_weighted(m: Moments) -> bool:
    """Tell whether any precision was not 1. Only weights of 1 have a sum n and a product 1."""
    if m.count is None:
        return False
    return not math.isclose(m.total_weight, m.count) or m.summary.tally.log_weight != 0


def measure_influence(fit: Inference, rows: ModelRows) -> Influence:
    """Measure the influence of the fit's own rows."""
    x, y, weights = rows.x, rows.y, rows.weights
    assert y is not None and weights is not None
    m = fit.estimate.moments
    _check_own_rows(m, weights)
    if not is_weighted(m):
        weights = np.sign(weights)  # any weights are frequencies, and one copy of a row is judged
    fit.warn_of_obstacle("influence")
    deviation = fit.classical.deviation * np.sqrt(m.total_weight)
    residuals = np.where(np.isnan(weights)[:, None], np.nan, fit.estimate.compute_residuals(x, y))
    leverage = (fit.compute_lengths(x, rows.levels) * weights / m.total_weight).clip(max=1)
    if fit.obstacle:
        leverage[:] = np.nan
    with np.errstate(all="ignore"):  # a row of leverage 1 has no residual to judge
        room = np.where(leverage < 1 - EXACT, 1 - leverage, np.nan)[:, None]
        internal = residuals * np.sqrt(weights[:, None] / room) / deviation
        # Without the row, the sum of squares falls by its own internal².
        dof, power = fit.classical.dof, abs_square(internal)
        others = 1.0 if np.isinf(dof).all() else ((dof - power) / (dof - 1)).clip(0)
        studentized = internal / np.sqrt(others)
        cook = power * leverage[:, None] / (room * fit.parameters)
    residuals, studentized, cook = map(m.schema.shape_by_target, (residuals, studentized, cook))
    return Influence(residuals, freeze(leverage), studentized, cook)


def _check_own_rows(m: Moments, weights: Array) -> None:
    """Refuse rows that can be neither the fit's own, with its weights, nor some of those."""
    if m.count is None:
        return
    rows = np.count_nonzero(weights > 0)
    total = float(np.nansum(weights))
    if rows > m.count:
        raise ValueError(
            f"there are {rows:,} complete rows, but the fit had {m.count:,}; give only its own, "
            "and so none that it dropped for a missing weight or cluster"
        )
    has_same_total = math.isclose(total, m.total_weight, rel_tol=_SAME_WEIGHT)
    if not has_same_total and (rows == m.count or total > m.total_weight):
        raise ValueError(
            f"the weights add up to {format_number(total)}, "
            f"but the fit's to {format_number(m.total_weight)}; "
            "give the weights that it had, or none if it had none"
        )
