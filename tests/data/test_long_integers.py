"""Integers too long for float64 keep all their bits, in every container and every kind of fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import mmse

HOLDERS = {
    "dict": dict,
    "pandas": lambda data: pd.DataFrame({k: pd.array(v) for k, v in data.items()}),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
}
STAMPS = pd.DataFrame({"y": np.arange(12.0), "a": 7 * np.arange(12) % 5 * 1.0, "g": list("ab") * 6})
STAMPS["t"] = 17 * 10**17 + 100 * np.arange(12)


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_a_gap_costs_long_integers_no_bits(holder):
    steps = list(range(30))
    data = holder(
        {
            "t": [*(17 * 10**17 + 2 * i for i in steps), None],
            "firm": [*(10**17 + i % 3 for i in steps), None],
            "y": [*steps, 0],
        }
    )
    fit = mmse.fit("y ~ t", data, missing="drop")
    assert (fit.coef.tolist(), fit.dropped) == ([0.5], 1)
    assert_allclose(fit.predict(data, missing="drop"), [*steps, np.nan], atol=1e-9)
    levels = mmse.fit("y ~ C(firm)", data, missing="drop")
    assert_allclose(levels.coef, [1, 2])
    groups = mmse.fit("y ~ t", data, by="firm", missing="drop")
    assert groups.groups.tolist() == [10**17, 10**17 + 1, 10**17 + 2]
    assert_allclose(groups.coef, 0.5)


def test_many_fits_predict_from_long_integers():
    fits = mmse.fit("y ~ t + a", STAMPS, by="g")
    assert_allclose(fits.predict(STAMPS, by="g"), STAMPS.y, atol=1e-9)
    assert_allclose(fits.predict(STAMPS), [STAMPS.y] * 2, atol=1e-9)


def test_a_formula_subtracts_long_integers_exactly():
    for term in "I(t - 1700000000000000001)", "center(t)":
        assert mmse.fit(f"y ~ {term}", STAMPS).coef == pytest.approx(0.01, rel=1e-14)
    assert mmse.fit("y ~ scale(t)", STAMPS).coef == pytest.approx(STAMPS.y.std())
    lagging = STAMPS.assign(u=STAMPS.t - 10 * np.arange(12))
    assert mmse.fit("I(t - u) ~ y", lagging).coef == pytest.approx(10)
    assert mmse.fit("I(t * t) ~ y", STAMPS).intercept == pytest.approx(1.7e18**2)
