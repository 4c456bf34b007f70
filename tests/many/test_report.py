"""The table of many fits."""

import numpy as np
import pandas as pd
from many_fits import quiet, table
from numpy.testing import assert_array_equal

import mmse


@quiet
def test_a_level_that_a_group_lacks_is_undetermined():
    X, y, _ = table((36,), 1)
    levels = list("uvw" * 4 + "uv" * 6 + "vw" * 6)
    frame = pd.DataFrame({"x": X[:, 0], "y": y, "c": levels, "g": np.arange(36) // 12})
    fits = mmse.fit("y ~ x + c", frame, by="g")
    shown = fits.table()[["x", "c[v]", "c[w]", "(intercept)"]].to_numpy()
    is_open = np.array([[0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 1, 1]], bool)
    assert_array_equal(shown, np.where(is_open, np.nan, np.c_[fits.coef, fits.intercept]))
    assert fits.coef[1, 2] == 0
    shrunk = mmse.fit("y ~ x + c", frame, by="g", ridge=0.1).table()
    assert_array_equal(shrunk["c[w]"].isna(), [False, True, False])


def test_features_keep_columns_of_their_own_whatever_their_names():
    X, y, _ = table((40,), 4)
    frame = pd.DataFrame(X, columns=["intercept", "mse", "coef(mse)", "stderr(mse)"])
    fits = mmse.fit(frame, y, by=np.arange(40) % 2)
    shown = fits.table()
    assert shown.columns.is_unique
    assert_array_equal(shown.iloc[:, :5], np.c_[fits.coef, fits.intercept])
    assert_array_equal(shown["stderr(intercept)"], fits.stderr[:, 0])
    assert_array_equal(shown["stderr((intercept))"], fits.intercept_stderr)
    assert_array_equal(shown["mse"], fits.mse)


def test_only_documented_members_are_listed():
    fits = mmse.fit(*table((2, 9))[:2])
    listed = [name for name in dir(fits) if not name.startswith("_")]
    assert "store" not in listed and "stderr" in listed
    assert all(getattr(mmse.Solutions, name).__doc__ for name in listed)
