"""Labelled rows are paired only where their labels agree, and labelled columns by name."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import Table
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose
from truth import A, B

import mmse

FRAME = pd.DataFrame({"a": A, "b": B})
Y = FRAME.a + 10 * FRAME.b
SHUFFLED = Y[::-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: mmse.fit(FRAME.a.drop(3), Y.drop(30)),
        lambda: mmse.fit(FRAME.a.drop(3), Y),
        lambda: mmse.fit({"a": FRAME.a, "b": FRAME.b[::-1]}, Y.to_numpy()),
        lambda: mmse.fit({"a": FRAME.a}, SHUFFLED),
        lambda: mmse.fit(FRAME.set_index([A, B]), Y),
        lambda: mmse.fit(FRAME, Y.to_numpy(), SHUFFLED + 1),
        lambda: mmse.fit(FRAME.to_xarray(), SHUFFLED.to_xarray()),
        lambda: mmse.metrics.mse(Y, SHUFFLED),
        lambda: mmse.selection.ridge_cv(FRAME, Y, folds=SHUFFLED % 3),
        lambda: mmse.signal.wiener(Y, SHUFFLED, 2),
        lambda: mmse.adaptive.NLMS(2).run(Y, SHUFFLED),
    ],
)
def test_rows_whose_labels_differ_are_refused(call):
    with pytest.raises(ValueError, match=r"index.*; align them"):
        call()


HOLDERS = {
    "Arrow table": pa.table,
    "Arrow batch": pa.record_batch,
    "Polars": pl.DataFrame,
    "records": lambda data: pd.DataFrame(data).to_records(index=False),
    "astropy": Table,
    "dataset": lambda data: pd.DataFrame(data).to_xarray(),
    "data array": lambda data: xr.DataArray(pd.DataFrame(data)),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_columns_go_by_name(holder):
    for fit in mmse.fit(FRAME, Y), mmse.fit(holder({"a": A, "b": B}), Y):
        assert_allclose(fit.predict(holder({"b": [2], "a": [1]})), [21])
    assert_allclose(mmse.metrics.mse(FRAME, holder({"b": B + 1, "a": A})), [0, 1])


def test_a_named_row_or_column():
    assert mmse.fit(FRAME, Y).predict(namedtuple("Row", "b a")(2, 1)) == pytest.approx(21)
    with pytest.raises(ValueError, match="no column 'a'"):
        mmse.fit(FRAME.a, Y).predict(FRAME.b)


@pytest.mark.parametrize(
    "wrap", [xr.DataArray, Masked, lambda values: pint.Quantity(values, "m"), pa.array]
)
def test_wrapped_arrays(wrap):
    assert_allclose(mmse.fit(wrap(A * 1.0), wrap(2.0 * A)).coef, [2])


def test_astropys_masked_values_are_refused():
    with pytest.raises(ValueError, match="masked value at row 7"):
        mmse.fit(Masked(A * 1.0, mask=np.arange(40) == 7), B)
