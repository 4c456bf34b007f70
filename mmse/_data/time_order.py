"""Newey and West's errors take neighbouring rows for neighbours in time. Dates can belie that."""

from __future__ import annotations

import numpy as np

from .._numerics.arrays import Array
from .frames import PandasIndex
from .groups import Groups, group_rows
from .parts import MISSING
from .series import read_column

# What pandas infers of an index of times.
_TIMES = ("datetime64", "datetime", "date", "period", "timedelta64", "timedelta")


def check_time_order(index: PandasIndex | None, groups: Groups | None = None) -> None:
    """Refuse rows whose index has dates that are out of order, within any one of the ``groups``.

    Falling dates serve as well as rising ones. A panel may also come one series after another, if
    the other levels of its index tell the series apart.
    """
    if index is None:
        return
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    dated = [i for i, level in enumerate(levels) if level.inferred_type in _TIMES]
    if len(dated) != 1:
        return
    days = read_column(levels[dated[0]], "the index", allows_gaps=True)[:][:, 0]
    rows = np.arange(len(days)) if groups is None or groups.order is None else groups.order
    fits = np.zeros(len(days), int) if groups is None else _number_runs(groups)
    is_used = (fits != MISSING) & ~np.isnan(days[rows])
    rows, fits = rows[is_used], fits[is_used]
    if _is_ordered_within(days[rows], fits):
        return
    if len(levels) > 1:
        others = [level[rows] for i, level in enumerate(levels) if i != dated[0]]
        series = group_rows(dict(enumerate([fits, *others])), "the index")
        if _are_consecutive(series):
            order = slice(None) if series.order is None else series.order
            if _is_ordered_within(days[rows][order], _number_runs(series)):
                return
    raise ValueError(
        'cov_type="HAC" needs the rows in order of time, and the dates of their index are not; '
        "sort them, as with frame.sort_index()"
    )


def _number_runs(groups: Groups) -> Array:
    """Return the group of each row, in the groups' order. A row without a label has `MISSING`."""
    return np.repeat(np.arange(MISSING, len(groups.labels)), np.diff(groups.edges, prepend=0))


def _is_ordered_within(days: Array, runs: Array) -> bool:
    """Tell whether the dates never both rise and fall within a run of equal numbers."""
    steps = np.diff(days) * (np.diff(runs) == 0)
    return not np.intersect1d(runs[1:][steps > 0], runs[1:][steps < 0]).size


def _are_consecutive(groups: Groups) -> bool:
    """Tell whether the rows of each group follow one another, with no others between."""
    if groups.order is None:
        return True
    spans = groups.order[groups.edges[1:] - 1] - groups.order[groups.edges[:-1]] + 1
    return bool((spans == np.diff(groups.edges)).all())
