"""New rows are read by the fit's own names, and a single value in a dict serves every row."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from truth import A, B

import mmse

DAYS = pd.date_range("2024-01-01", periods=8)
DATA = {"x": [0, 1, 5, 2, 7, 3, 1, 4], "g": list("aabbabab"), "day": DAYS, "shop": [1, 2] * 4}
DATA["y"] = 2 * np.array(DATA["x"]) + 10 * (np.array(DATA["g"]) == "b") + np.arange(8)


@pytest.mark.parametrize(
    "day", ["2024-01-03", datetime.date(2024, 1, 3), DAYS[2], DAYS.to_numpy()[2]], ids=repr
)
@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_a_single_value_serves_every_row(day, column):
    fit = mmse.fit("y ~ x + g + day", DATA)
    assert_allclose(fit.predict({"x": column([0, 1, 2]), "g": "b", "day": day}), [12, 14, 16])
    assert_allclose(fit.predict({"x": 1, "g": column(["a", "b"]), "day": day}), [4, 14])
    assert fit.predict({"x": 1, "g": "b", "day": day}) == pytest.approx(14)


def test_a_single_value_in_intervals_groups_and_gaps():
    fit = mmse.fit("y ~ x + g", DATA)
    whole = fit.predict_interval({"x": [0, 1], "g": ["a", "a"]})
    assert_array_equal(fit.predict_interval({"x": [0, 1], "g": "a"}), whole)
    assert np.isnan(fit.predict({"x": [0, 1], "g": None}, missing="drop")).all()
    fits = mmse.fit("y ~ x", DATA, by="shop")
    first, second = (fits.group(shop).predict([3, 4]) for shop in (1, 2))
    assert_allclose(fits.predict({"x": [3, 4], "shop": 2}, by="shop"), second)
    assert_allclose(fits.predict({"x": 3, "shop": [1, 2]}, by="shop"), [first[0], second[0]])


def test_columns_of_unequal_length_are_not_repeated():
    with pytest.raises(ValueError, match="columns of unequal length"):
        mmse.fit("y ~ x + g", DATA).predict({"x": [0, 1, 2], "g": ["a"]})


def test_prediction_goes_by_name():
    fit = mmse.fit(pd.DataFrame({"a": A, "b": B}), A + 10 * B)
    new = {"note": ["x"], "b": [2], "a": [1]}
    for row in {"b": 2, "a": 1}, pd.Series({"b": 2, "a": 1}), [1, 2]:
        assert fit.predict(row) == 21
    for table in new, pd.DataFrame(new), pl.DataFrame(new), [[1, 2]]:
        assert_array_equal(fit.predict(table), [21])
    assert fit.predict(np.empty((0, 2))).shape == (0,)
    with pytest.raises(ValueError, match="no column 'b'; did you mean 'B'"):
        fit.predict({"a": 1, "B": 2})
    with pytest.raises(ValueError, match="give the fit's 2"):
        fit.predict([[1, 2, 3]])
    with pytest.raises(ValueError, match="row 1, column 0"):
        fit.predict([[1, 2], [np.nan, 2]])
