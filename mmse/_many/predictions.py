"""Many fits' estimates for new rows, and their intervals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.checks import as_numeric, check_finite, check_row_weights
from .._data.columns import Columns
from .._data.groups import locate_groups
from .._data.layout import broadcast_stack_shapes, count_axes, flatten_stack
from .._data.members import labels_in
from .._data.options import Missing
from .._data.pairing import check_same_labels, get_row_labels
from .._data.schema import is_dropping
from .._model.estimate import CANCELLATION
from .._model.solution import Solution
from .._numerics.arrays import Array
from .._numerics.gram import ALL
from .._numerics.twofold import Twofold, as_float64
from .fits import Fits


class _Cases(NamedTuple):
    """Member ``members[i]`` estimates the rows ``x[i]``. Results have ``shape``, then targets."""

    members: Array
    x: Twofold  # (cases, rows, features), with the last bits of long integers
    shape: tuple[int, ...]


def _cases(fits: Fits, index: Array, X: Any, by: Any, missing: Missing) -> _Cases:
    side, drops = fits.schema.x, is_dropping(missing)
    if count_axes(X) > 2 and by is None:
        stack, single = as_numeric(X, "X", drops), False
        side.read(stack[(0,) * (stack.ndim - 2)], "X")  # refuses the wrong width
        check_finite(np.where(np.isnan(stack), 0, stack) if drops else stack, "X")
        x = _floats(Columns([stack.reshape(-1, side.width)], "X"), stack.shape)
    else:
        table, single, gaps = side.read(X, "X", missing)
        if table.rows:
            table.magnitudes(None if gaps is None else ~gaps)  # refuses NaN
        x = _floats(table, (table.rows, table.width))
        if gaps is not None and gaps.any():
            x.high = np.where(gaps[:, None], np.nan, x.high)
    if by is None:
        shape = broadcast_stack_shapes({"the fits": index.shape, "X": x.high.shape[:-2]})
        rows = () if single else x.high.shape[-2:-1]
        x = Twofold(flatten_stack(x.high, shape, 2), flatten_stack(x.low, shape, 2))
        return _Cases(flatten_stack(index, shape, 0), x, shape + rows)
    labels, groups = labels_in(X, by)[0], fits.layout.groups
    check_same_labels([("X", table.index), ("by", get_row_labels(labels))])
    places = locate_groups(None if groups is None else groups[index.ravel()], labels, "by")
    if len(places) != table.rows:
        raise ValueError(f"by has {len(places):,} labels; give one for each of {table.rows:,} rows")
    return _Cases(index.ravel()[places], x[:, None], (table.rows,))


def _floats(table: Columns, shape: tuple[int, ...]) -> Twofold:
    block = table.block(ALL)
    low = table.dropped_bits(ALL, block) if table.rows else None
    low = np.broadcast_to(0.0, shape) if low is None else low.T.reshape(shape)
    return Twofold(block.T.reshape(shape), low)


def _from_mean(fit: Solution, x: Twofold) -> tuple[Array, Array]:
    """X − E[x], and the estimates without the cancellation of θᴴx + intercept."""
    center = fit.estimate.center[..., None, :]
    offsets = x.high - center + x.low
    coef = fit.estimate.theta.conj()
    level = fit.estimate.intercept[..., None, :]
    if fit.moments.is_centered:
        mean, features = fit.moments.summary.unscaled_mean[..., None, :], offsets.shape[-1]
        level = mean.high[..., features:] + as_float64(center - mean[..., :features]) @ coef
        level = level + fit.estimate.offset
    return offsets, offsets @ coef + level


def predictions(fits: Fits, index: Array, X: Any, by: Any, missing: Missing) -> Array:
    """What `Solutions.predict` returns."""
    members, x, shape = _cases(fits, index, X, by, missing)
    coef = np.moveaxis(fits.results.theta[..., members], -1, 0).conj()
    intercept = fits.results.intercept.T[members, None]
    values = x.high @ coef + intercept
    size = np.fmax.reduce(np.abs(values), axis=1, keepdims=True, initial=0)
    lossy = np.flatnonzero((np.abs(intercept) > CANCELLATION * size).any(axis=(1, 2)))
    if len(lossy) and values.size:
        rows = x[lossy]
        values[lossy] = fits.gathered(members[lossy], lambda fit, i: _from_mean(fit, rows[i])[1])
    _check_determined(fits, members, x, "predict")
    return values.reshape(shape + (() if fits.schema.flat else values.shape[-1:]))


def _check_determined(fits: Fits, members: Array, x: Twofold, figure: str) -> None:
    """Warn if a singular member cannot determine the estimate for one of its rows."""
    singular = np.flatnonzero(fits.results.rank[members] < fits.schema.x.width)

    def check(fit: Solution, cases: Any) -> None:
        fit.inference.determines(_from_mean(fit, x[singular[cases]])[0].mT, figure)

    if len(singular) and x.high.size:
        fits.gathered(members[singular], check)


def intervals(
    fits: Fits,
    index: Array,
    X: Any,
    by: Any,
    level: float,
    mean: bool,
    weights: Any,
    missing: Missing,
) -> Array:
    """What `Solutions.predict_interval` returns."""
    members, x, shape = _cases(fits, index, X, by, missing)
    weights = check_row_weights(weights, shape)
    weights = np.broadcast_to(weights, shape).reshape(x.high.shape[:2])

    def ends(fit: Solution, cases: Any) -> Array:
        offsets, estimates = _from_mean(fit, x[cases])
        covariance = fit.inference.covariance("predict_interval")
        stderr = np.sqrt(covariance.leverage(offsets.mT)) * covariance.deviation[..., None, :]
        if not mean:
            share = np.asarray(fit.moments.total_weight)[..., None] / weights[cases]
            own = fit.inference.classical.deviation[..., None, :] * np.sqrt(share)[..., None]
            stderr = np.hypot(stderr, own)
        return covariance.interval(estimates, stderr, level)

    shape += (2,) if fits.schema.flat else (fits.schema.y.width, 2)
    values = fits.gathered(members, ends)
    _check_determined(fits, members, x, "predict_interval")
    return np.full(shape, np.nan) if values is None else values.reshape(shape)
