"""Rolling windows, of rows and of time, in one table and within groups."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose, assert_array_equal

import mmse


def test_windows_keep_no_matrix_for_each_row():
    X, y, _ = table((30_000,), 12)
    mmse.rolling(X[:200], y[:200], 100)  # what this imports is not to be counted
    tracemalloc.start()
    fits = mmse.rolling(X, y, 100)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 4 * X.nbytes and fits.shape == (30_000,)


@quiet
@pytest.mark.parametrize("window", [1, 5, 7, 64, 20_000, None])
@pytest.mark.parametrize("noise", [1, 1e-7])
def test_windows(window, noise):
    rows = 200 if window and window < 100 else 36_000
    X, y, rng = table((rows,), 1 if rows > 200 else 2)
    w = rng.uniform(size=rows) * (np.arange(rows) % 9 != 4)
    quiet_rows = slice(None) if rows == 200 else slice(16_500)
    y[quiet_rows] = X[quiet_rows].sum(axis=1) + noise * y[quiet_rows]
    X[w == 0] = np.nan
    fits = mmse.rolling(X, y, window, 1, weights=w)
    ends = [0, 63, 128, 199] + [16_383, 16_384, 19_999, 20_000, 32_768, 35_999] * (rows > 200)
    spans = {i: slice(max(i + 1 - (window or rows), 0), i + 1) for i in ends}
    singles = {i: mmse.fit(X[s], y[s], w[s]) for i, s in spans.items()}
    assert_members(fits[ends], dict(enumerate(singles.values())), "coef intercept mse rank dof aic")


@pytest.mark.parametrize("size", [1e9, 1e150])
def test_a_value_that_has_left_the_window_leaves_no_trace(size):
    X, y, _ = table((100,), 2)
    clean = mmse.rolling(X, y, 10)
    X[30, 0], y[33] = size, -size
    with np.errstate(over="ignore"):
        fits = mmse.rolling(X, y, 10)
    X[:] = 0  # the fits have their own copy
    for name in "coef", "mse", "stderr":
        assert_allclose(getattr(fits[43:], name), getattr(clean[43:], name), 1e-10)
    assert np.isnan(fits.coef[:9]).all() and np.isfinite(fits.coef[9:]).all()
    assert next(iter(fits)) is None
    with pytest.raises(ValueError, match="too few rows"):
        fits[0]
    assert np.isnan(mmse.rolling(*table((9,))[:2], None).mse).sum() == 3


def fit_lines(x, y, is_inside):
    """Return each window's slope and count, given a mask of its rows, by the textbook's sums."""
    count = is_inside.sum(axis=1)
    with np.errstate(all="ignore"):
        centered = is_inside * (x - (is_inside @ x / count)[:, None])
        slope = centered @ y / (centered**2).sum(axis=1)
    return np.where(count >= 3, slope, np.nan), count * (count >= 3)


@settings(max_examples=16, derandomize=True, deadline=None)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 3, 40]),
    st.sampled_from([3, 17, 60, None, "1D", "5D", "36h", "90D"]),
    st.sampled_from([1, 1e-9]),
    st.sampled_from([24, 64, None]),
)
def test_windows_hold_the_right_rows(seed, groups, window, noise, block):
    rng, rows = np.random.default_rng(seed), 150
    labels, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    y = (1 + labels) * x + noise * rng.normal(size=rows)
    days = rng.choice([0, 0, 0, 1, 2, 40], rows, p=[0.3, 0.3, 0.1, 0.2, 0.08, 0.02]).cumsum()
    is_present = rng.uniform(size=rows) > 0.1
    is_inside = (labels[:, None] == labels) & np.tri(rows, dtype=bool)
    if isinstance(window, str):
        is_inside &= days[:, None] - days < pd.Timedelta(window) / pd.Timedelta("1D")
    elif window:
        is_inside &= is_inside[:, ::-1].cumsum(axis=1)[:, ::-1] <= window
    slope, count = fit_lines(x, y, is_inside & is_present)
    with pytest.MonkeyPatch.context() as patch:
        if block:  # windows then span several blocks, as they do on long tables
            patch.setattr("mmse._moments.stacked.sources._LONGEST_BLOCK", block)
        fits = mmse.rolling(
            x,
            np.where(is_present, y, np.nan),
            window,
            3,
            by=labels,
            on=days.astype("datetime64[D]"),
            missing="drop",
        )
    assert_allclose(fits.coef[:, 0], slope, 1e-9, 1e-11)
    assert_array_equal(fits.count, count)
    assert_array_equal(fits.dof, np.where(count, count - 2, np.nan))
    if count.any():
        assert_allclose(
            fits.moments.p[count > 0] / fits.moments.power[count > 0], fits.coef[count > 0]
        )


def make_prices():
    rng = np.random.default_rng(0)
    dates = pd.date_range("2024-03-01", periods=40, tz="Europe/Paris", name="date").repeat(2)
    frame = pd.DataFrame({"symbol": ["p", "q"] * 40, "x": rng.normal(size=80)}, dates)
    return frame.assign(y=frame.x + rng.normal(size=80))


def test_windows_of_time_are_those_of_pandas():
    frame = make_prices()
    own = frame[frame.symbol == "q"]
    slope = own.y.rolling("7D").cov(own.x) / own.x.rolling("7D").var()
    flat = frame.reset_index()
    for data, options in (
        (frame, {"window": "7D"}),
        (frame.set_index("symbol", append=True), {"window": datetime.timedelta(7)}),
        (flat, {"window": np.timedelta64(1, "W"), "on": "date"}),
        (pl.from_pandas(flat), {"window": pd.Timedelta("7D"), "on": "date"}),
    ):
        fits = mmse.rolling("y ~ .", data=data, by="symbol", **options)
        assert fits.names == ("x",)
        assert_allclose(fits.coef[1::2, 0], slope)
    assert mmse.rolling("y ~ x", frame, "7D", by="symbol").table().index.equals(frame.index)


def test_a_window_is_not_changed_by_later_rows_or_other_groups():
    frame = make_prices()
    changed = frame.copy()
    changed.iloc[1::2, 1:] *= 1e9
    changed.iloc[50:, 1:] += 1e9
    before, after = (mmse.rolling("y ~ x", f, "9D", 4, by="symbol") for f in (frame, changed))
    assert_array_equal(after.coef[:50:2], before.coef[:50:2])
    # Without groups the times are tied in pairs, and the first of a pair does not see the second.
    assert_array_equal(mmse.rolling("y ~ x", frame, "2D").count[:6], [0, 2, 3, 4, 3, 4])


def test_rows_without_a_group_are_dropped_from_windows():
    frame = make_prices()
    frame.iloc[[10, 11], 0] = None
    fits = mmse.rolling("y ~ x", frame, 4, by="symbol", missing="drop")
    assert fits.dropped == 2 and np.isnan(fits.coef[10:12]).all()
    assert_members(fits, {12: mmse.fit("y ~ x", frame.iloc[[4, 6, 8, 12]])})


def test_nanoseconds_in_many_groups_do_not_overflow():
    times = np.tile(np.array(["1900", "1990", "2000", "2005"], "datetime64[ns]"), 50)
    X, y, _ = table((200,), 1)
    fits = mmse.rolling(X, y, "36000D", on=times, by=np.arange(200) // 4)
    assert_array_equal(fits.count, [0, 2, 2, 3] * 50)


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "window is missing"),
        ({"window": "90"}, "fixed span of time"),
        ({"window": "3M"}, "fixed span of time"),
        ({"window": "1Y"}, "fixed span of time"),
        ({"window": "-2D"}, "positive span"),
        ({"window": 2.5}, "whole number"),
        ({"window": "2D", "on": np.arange(80)}, "plain numbers"),
        ({"window": 5, "on": -np.arange(80), "by": "symbol"}, "row 2 is earlier than row 0 of the"),
        ({"window": 5, "min_rows": 6}, "from 1 to 5"),
    ],
)
def test_bad_windows_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mmse.rolling("y ~ x", data=make_prices(), **options)


def test_windows_of_time_need_times_in_order():
    frame = make_prices()
    with pytest.raises(ValueError, match="give them as on="):
        mmse.rolling("y ~ x", frame.reset_index(), "2D")
    with pytest.raises(ValueError, match="not in order"):
        mmse.rolling("y ~ x", frame[::-1], "2D")
