"""A formula's dot leaves out the same columns in memory, in files and on Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import mmse

SHUFFLED = [5, 3, 8, 1, 9, 2, 7, 4]


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("rownames", range(1, 9), False),
        ("patient_id", SHUFFLED, False),
        ("Unnamed: 0", range(8), False),
        ("obs", range(8), False),
        ("obs", SHUFFLED, True),
        ("year", range(2001, 2009), True),
        ("id", [1, 2, 3, 4] * 2, True),  # which is distinct within each of Dask's partitions
        ("id", np.arange(8) / 3, True),
    ],
)
def test_a_dot_means_the_same_everywhere(name, values, is_feature):
    x, y = np.random.default_rng(0).normal(size=(2, 8))
    frame = pd.DataFrame({name: values, "x": x, "y": y})
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    frames = frame, pl.from_pandas(frame), dd.from_pandas(frame, npartitions=2)
    fits = [mmse.fit("y ~ .", data) for data in frames]
    fits += [mmse.tables.fit(path, formula="y ~ .") for path in ("t.csv", "t.parquet")]
    assert {fit.names for fit in fits} == {(name, "x") if is_feature else ("x",)}


def test_an_identifier_is_fitted_when_it_is_named():
    data = {"rownames": [1, 2, 3, 4], "x": [0, 1, 1, 0], "y": [1, 2, 4, 3]}
    assert mmse.fit("y ~ . + rownames", data).names == ("x", "rownames")
    assert mmse.fit("y ~ . - rownames", data).names == ("x",)
