"""Moments made from other moments, with no pass over the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._data.schema import ColumnSchema
from .moments import Moments, make_moments, recode


def with_intercept(m: Moments, intercept: bool) -> Moments:
    """Return the moments that a model with an intercept, or one without, has to solve."""
    if m.summary.effects:  # which have taken the place of an intercept
        return m
    if intercept and m.schema.x.has_constant:
        return m.centered()
    return recode(m, m.schema.x.remove_constant()).raw()


def with_dropped(m: Moments, rows: int) -> Moments:
    """Count more rows as dropped for a missing value."""
    if layout := m.summary.layout:
        summary = replace(m.summary, layout=layout._replace(dropped=layout.dropped + rows))
    else:
        summary = replace(m.summary, tally=m.summary.tally._replace(dropped=m.dropped + rows))
    return make_moments(summary, m.schema, m.is_centered)


def with_names(m: Moments, names: Sequence[str], targets: Sequence[str]) -> Moments:
    """Give the features and the targets other names."""
    x, y = (ColumnSchema(len(side), tuple(side)) for side in (names, targets))
    return make_moments(m.summary, m.schema._replace(x=x, y=y), m.is_centered)


def center_on(m: Moments, training: Moments) -> Moments:
    """Return moments whose J(θ) is the error on m's rows, with the training set's intercept."""
    summary = m.summary.center_on(training.summary) if training.is_centered else m.summary
    return make_moments(summary, m.schema)
