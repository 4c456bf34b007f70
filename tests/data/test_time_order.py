"""Newey and West's errors refuse rows whose index of dates is out of order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mmse

DAYS = pd.date_range("2024", periods=30)


def make_frame(index):
    values = np.random.default_rng(0).normal(size=(len(index), 2)).cumsum(axis=0)
    return pd.DataFrame(values, index, ["x", "y"])


def shuffle(frame):
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "index", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D"), DAYS - DAYS[0], DAYS.date]
)
def test_shuffled_dates_are_refused(index):
    frame = make_frame(index)
    rising, falling = (mmse.fit("y ~ x", rows, cov_type="HAC") for rows in (frame, frame[::-1]))
    assert_allclose(rising.stderr, falling.stderr)
    mixed = shuffle(frame)
    for X, y in ("y ~ x", mixed), (mixed.x.to_numpy(), mixed.y), (mixed.x, np.ones((2, 2, 30))):
        with pytest.raises(ValueError, match=r"in order of time.*sort_index"):
            mmse.fit(X, y, cov_type="HAC")
    assert np.isfinite(mmse.fit("y ~ x", mixed, cov_type="HC1").stderr)


def test_a_panel_needs_order_only_within_its_series():
    panel = make_frame(pd.MultiIndex.from_product([["b", "a"], DAYS], names=["firm", "day"]))
    by_day = panel.sort_index(level="day")
    plain = panel.reset_index(drop=True)
    truth = mmse.fit("y ~ x", plain, cov_type="HAC").stderr
    assert_allclose(mmse.fit("y ~ x", panel, cov_type="HAC").stderr, truth)
    frames = panel, by_day, panel.reset_index("firm")
    errors = [mmse.fit("y ~ x", frame, by="firm", cov_type="HAC").stderr for frame in frames]
    assert_allclose(errors[1:], errors[:2])
    for by in None, "firm":
        with pytest.raises(ValueError, match="in order of time"):
            mmse.fit("y ~ x", shuffle(panel), by=by, cov_type="HAC")


def test_an_index_of_numbers_says_nothing_of_time():
    mixed = shuffle(make_frame(range(30)))
    found, plain = (mmse.fit(x, mixed.y.to_numpy(), cov_type="HAC") for x in (mixed.x, [*mixed.x]))
    assert found.stderr == plain.stderr
