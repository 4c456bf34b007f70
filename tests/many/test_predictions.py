"""Estimates and intervals for new rows, by every member or by each row's own group."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mmse


def make_sales(rows=600, groups=5):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"c": rng.choice(list("uvw"), rows), "x": rng.normal(size=rows)})
    frame["g"] = (groups * rng.uniform(size=rows) ** 2).astype(int)
    frame["z"] = frame.x * frame.g + (frame.c == "v") + rng.normal(size=rows)
    return frame.assign(y=frame.z + rng.normal(size=rows))


@pytest.mark.parametrize(
    "formula", ["y ~ c * x", "y + z ~ x + c", "y ~ I(x + 1e9)", "y ~ c + x - 1"]
)
def test_each_row_gets_the_estimate_of_its_own_group(formula):
    frame = make_sales()
    fits = mmse.fit(formula, frame, by="g")
    weights = 1.0 + np.arange(600) % 3
    estimates = fits.predict(frame, by="g")
    ends = fits.predict_interval(frame, 0.9, weights=weights, by="g")
    for label, rows in frame.groupby("g"):
        single = mmse.fit(formula, rows)
        assert_allclose(estimates[rows.index], single.predict(rows), 1e-10, 1e-11)
        wanted = single.predict_interval(rows, 0.9, weights=weights[rows.index])
        assert_allclose(ends[rows.index], wanted, 1e-10, 1e-11)
        assert_allclose(fits.predict(rows)[label], single.predict(rows), 1e-10, 1e-11)


def test_rows_with_gaps_get_nan_or_are_refused():
    frame = make_sales()
    fits = mmse.fit("y ~ c + x", frame, by="g")
    new = pd.DataFrame({"c": ["u", "u", None, "v"], "x": [1, np.nan, 1, 1], "g": [None, 9, 1, 1]})
    for predict in fits.predict, fits.predict_interval:
        values = predict(new, by="g", missing="drop").reshape(4, -1)
        assert_array_equal(np.isnan(values).all(axis=1), [True, True, True, False])
        assert np.isnan(predict(new[:1], by="g", missing="drop")).all()
        assert np.isnan(predict(new, missing="drop")[:, 1:3]).all()
        assert len(predict(new[:0], by="g")) == 0
        with pytest.raises(ValueError, match="by has a missing value at row 0"):
            predict(new[::3], by="g")
        with pytest.raises(ValueError, match=r"missing value \(NaN\) at row 1"):
            predict(new[:2], by=[1, 1])


def test_weights_in_another_order_are_refused():
    frame = make_sales()
    fits = mmse.fit("y ~ x", frame, by="g")
    for by in None, "g":
        with pytest.raises(ValueError, match="the same index in different orders"):
            fits.predict_interval(frame, weights=(frame.g + 1.0)[::-1], by=by)


def test_estimates_by_group_take_memory_that_goes_with_the_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"c": pd.Categorical(rng.integers(40, size=20_000))})
    frame = frame.assign(g=np.arange(20_000) % 10, y=rng.normal(size=20_000))
    fits = mmse.fit("y ~ c", frame, by="g")
    tracemalloc.start()
    fits.predict(frame, by="g")
    fits.predict_interval(frame, by="g")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a Φ for each row would take 250 MB
