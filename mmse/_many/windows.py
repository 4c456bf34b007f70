"""From what `rolling` is asked for to the rows of each window."""

from __future__ import annotations

import re
from numbers import Number

import numpy as np

from .._data.checks import check_integer
from .._data.samples import Samples
from .._data.series import read_times
from .._moments.stacked.spans import span_rows, span_times
from .._moments.stacked.windows import Windows
from .._numerics.arrays import Array

# pandas would read a bare number as nanoseconds, and "3m", which may mean months, as minutes.
_UNCLEAR_DURATION = re.compile(r"[\d.\s]*m?\s*", re.IGNORECASE)


def read_window(window: object) -> int | np.timedelta64 | None:
    """Check a window, and return it as a number of rows or as a span of time."""
    if window is None:
        return None
    if isinstance(window, Number) and not isinstance(window, np.timedelta64):
        return check_integer(window, "window")
    return _read_duration(window)


def _read_duration(window: object) -> np.timedelta64:
    """Read a positive span of time. Months and years have no fixed length, and are refused."""
    import pandas

    try:
        if isinstance(window, str) and _UNCLEAR_DURATION.fullmatch(window):
            raise ValueError("it has no clear unit")
        if isinstance(window, np.timedelta64) and np.datetime_data(window.dtype)[0] == "generic":
            raise ValueError("it has no unit")
        duration = pandas.Timedelta(window).to_timedelta64()
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"window is {window!r:.60}; give a whole number of rows, or a fixed span of time "
            'such as "90D", "12h" or "30min"'
        ) from None
    if np.isnat(duration) or duration.astype(np.int64) <= 0:
        raise ValueError(f"window must be a positive span of time, not {window!r:.60}")
    return duration


def make_windows(data: Samples, window: int | np.timedelta64 | None, min_rows: int) -> Windows:
    """Make the window that ends at each row, within the row's own group."""
    count = data.x.rows
    edges, order = np.array([0, count]), None
    if data.groups is not None:
        edges, order = data.groups.edges, data.groups.order
    # Rows without a label come before the first edge. They are absent, and in no group's windows.
    unlabelled = edges[0]
    edges = np.concatenate([np.arange(unlabelled), edges])
    times = data.times
    if times is None and isinstance(window, np.timedelta64):
        times = _read_times_of_index(data)
    if times is not None:
        times = times if order is None else times[order]
        _check_order(times, edges, order)
    if isinstance(window, np.timedelta64):
        spans = span_times(edges, *_count_ticks(np.asarray(times), window))
    else:
        spans = span_rows(edges, min(window or count, count))
    return Windows(data, spans, order, min_rows)


def _read_times_of_index(data: Samples) -> Array:
    """Read the times from the frame's index, or from the one level of it that holds times."""
    index = data.row_labels
    levels = [] if index is None else [index.get_level_values(i) for i in range(index.nlevels)]
    timed = [level for level in levels if level.dtype.kind in "mM"]
    if len(timed) != 1:
        raise ValueError(
            'a window of time needs each row\'s time; give them as on=, such as on="date", '
            "or give a frame whose index holds dates"
        )
    return read_times(timed[0], "the index")


def _check_order(times: Array, edges: Array, order: Array | None) -> None:
    """Refuse times that go back within a group."""
    goes_back = times[1:] < times[:-1]
    goes_back[edges[1:-1] - 1] = False
    if goes_back.any():
        pair = goes_back.argmax() + np.arange(2)
        before, after = pair if order is None else order[pair]
        within = " of the same group" if len(edges) > 2 else ""
        raise ValueError(
            f"the times are not in order: row {after} is earlier than row {before}{within}; "
            "sort the rows by time"
        )


def _count_ticks(times: Array, window: np.timedelta64) -> tuple[Array, int]:
    """Return how many ticks each time is after the one before, and the window in those ticks."""
    if times.dtype.kind not in "mM":
        raise TypeError(
            "a window of time needs dates or durations, but on holds plain numbers; "
            "convert them, as with pandas.to_datetime or pandas.to_timedelta"
        )
    if times.dtype.kind == "M":
        times = times.astype(np.result_type(times.dtype, "datetime64[D]"), copy=False)
    tick = np.ones((), (times[:1] - times[:1]).dtype)
    ticks = times.astype(np.int64)
    # A difference is less than the window if and only if it is less than that, rounded up.
    length = min(int(-(-window // tick)), int(ticks.max()) - int(ticks.min()) + 1)
    steps = np.diff(ticks, prepend=ticks[0])
    return np.where(steps < 0, length, steps), length  # a step of centuries may overflow
