"""Saved fits come back whole, with their labels."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose, assert_array_equal

import mmse

MONTHS = pd.period_range("2024-01", periods=3, freq="M")
LABELS = {
    "periods": pd.Series(MONTHS),
    "intervals": pd.Series(pd.cut([0.5, 1.5, 2.5], [0, 1, 2, 3.5])),
    "decimals": pd.Series([Decimal("0.10"), Decimal("1.5"), Decimal(7)]),
    "zoned": pd.Series(MONTHS.to_timestamp().tz_localize("Asia/Tokyo")),
    "durations": pd.Series(pd.to_timedelta([1, 2, 3], "h")),
    "dates": pd.Series([datetime.date(2024, 1, day) for day in (1, 2, 3)]),
}


@pytest.mark.parametrize("kind", LABELS)
def test_groups_keep_their_labels_and_their_column(kind, tmp_path):
    X, y, _ = table((12,), 1)
    frame = pd.DataFrame({"x": X[:, 0], "y": y, "g": LABELS[kind].repeat(4).reset_index(drop=True)})
    fits = mmse.fit("y ~ x", frame, by="g")
    fits.save(tmp_path / "fits.json")
    back = mmse.load(tmp_path / "fits.json")
    assert back.by == ("g",) and repr(back.groups) == repr(fits.groups)
    assert_array_equal(back.predict(frame, by=back.by), fits.predict(frame, by="g"))


DAYS = pd.date_range("2024-03-28", periods=8, name="day")
INDEXES = {
    "dates": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=2))),
    "periods": DAYS.to_period(),
    "text": pd.Index([*"abcdefg", None]),
    "numbers": pd.RangeIndex(8, 0, -1),
    "levels": pd.MultiIndex.from_arrays([pd.Categorical(list("ba") * 4), DAYS]),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_windows_keep_their_index(kind, tmp_path):
    X, y, _ = table((8,), 1)
    fits = mmse.rolling("y ~ x", pd.DataFrame({"x": X[:, 0], "y": y}, INDEXES[kind]), 4)[2:]
    fits.save(tmp_path / "fits.json")
    back = mmse.load(tmp_path / "fits.json")
    pd.testing.assert_frame_equal(back.table(), fits.table(), check_freq=False)


@quiet
@pytest.mark.parametrize("features", [3, 50])
@pytest.mark.parametrize("option", ["ridge", "components", "constraints", "bounds", "cov_type"])
def test_a_saved_slice_keeps_its_options(features, option, tmp_path):
    X, y, rng = table((6, 60), features)
    options = {
        "ridge": rng.uniform(size=6),
        "components": 2,
        "constraints": (rng.normal(size=(6, 1, features + 1)), 1),
        "bounds": (None, np.r_[0.1, np.full(features - 1, 9)] + np.arange(6)[:, None]),
        "cov_type": "HC1",
    }
    fits = mmse.fit(X, y, **{option: options[option]})[:0:-1]
    fits.save(tmp_path / "fits.json")
    back = mmse.load(tmp_path / "fits.json")
    assert_array_equal(back.theta, fits.theta)
    assert_members(back, {0: fits[0], 4: fits[4]}, "mse stderr dof")
    assert_allclose(back.predict_interval(X[0, :2]), fits.predict_interval(X[0, :2]))
    assert str(back[1]) == str(fits[1])
