"""The rows less what the effects explain of them, and the moments of what is left."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from .._data.columns import Columns
from .._data.samples import Samples
from .._numerics.arrays import Array
from .._numerics.gram import Gram
from .._numerics.scale import Scale
from .._numerics.threads import Sum
from .._numerics.twofold import Twofold
from .absorbed.effects import Effects
from .absorbed.levels import compute_deviations
from .summary import MeanAndCovariance

# Rows are made dense to subtract the effects, and this many values at a time take 130 MB.
_DENSE_VALUES = 2**24
# The projection's own rounding may leave this share of the variance of a column that the effects
# explain in full. It is a billionth of its deviation.
_PROJECTION_ROUNDING = 2.0**-60


def measure_columns(whole: MeanAndCovariance) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column, in the user's units."""
    gram = whole.covariance
    return whole.unscaled_mean.high, np.ldexp(np.sqrt(gram.power().clip(0)), gram.scale.exponent)


def sum_present_rows(function: Callable[[Samples], Sum], data: Samples) -> Sum:
    """Add up ``function`` of the rows that are present, few enough at a time to be made dense."""
    step = max(_DENSE_VALUES // (data.x.width + data.y.width), 1)
    present = None if data.rows_present == data.x.rows else np.flatnonzero(np.asarray(data.weights))
    starts = range(0, data.rows_present, step)
    spans = (slice(start, min(start + step, data.rows_present)) for start in starts)
    parts = (data.take(span if present is None else present[span]) for span in spans)
    return reduce(add, map(function, parts))


def apply_within(function: Callable[[Samples], Sum], effects: Effects, data: Samples) -> Sum:
    """Call ``function`` on what the effects leave of some rows."""
    levels = effects.locate(data.effects)
    left = compute_deviations(
        data, effects.mean, lambda rows: effects.add_up([each.codes[rows] for each in levels])
    )
    x = Columns([left[:, : data.x.width]], data.x.label)
    y = Columns([left[:, data.x.width :]], data.y.label)
    return function(data._replace(x=x, y=y, effects=levels))


def attach_effects(
    within: MeanAndCovariance, whole: MeanAndCovariance, effects: Effects
) -> MeanAndCovariance:
    """Complete the summary of what the effects leave, given that of the ``whole`` columns.

    What is left has the rounding of the whole columns, and that of the projection. So the rule of
    rank finds a feature that the effects explain, whose remainder is nothing but rounding.
    """
    before = whole.covariance.balance()
    gram: Gram = within.covariance.rescale(before.scale.exponent)
    sum_rounding = gram.scale.sum_rounding + _PROJECTION_ROUNDING * np.abs(before.power())
    scale = Scale(before.scale.exponent, sum_rounding, before.scale.input_rounding)
    # The dummies make a constant, so what they leave has a mean of zero.
    mean = Twofold(np.zeros_like(within.mean.high))
    return replace(
        within,
        covariance=gram.with_scale(scale),
        mean=mean,
        tally=whole.tally,
        has_means=False,
        effects=effects,
    )
