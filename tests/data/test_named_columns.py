"""Weights, groups and clusters may name columns or index levels, which are then no features."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse._data.inputs import Inputs, read_table
from mmse._data.options import Options


def make_frame():
    rng = np.random.default_rng(0)
    labels = {"firm": np.repeat(list("abcd"), 6), "year": np.tile(np.arange(2001, 2007), 4)}
    numbers = {"x": rng.normal(size=24), "w": rng.uniform(1, 2, 24), "y": rng.normal(size=24)}
    return pd.DataFrame(labels | numbers)


FRAME = make_frame()
HOLDERS = {
    "pandas": lambda frame: frame,
    "index levels": lambda frame: frame.set_index([n for n in ("firm", "w") if n in frame]),
    "Polars": pl.from_pandas,
    "Arrow": pa.table,
    "dict": lambda frame: frame.to_dict("list"),
    "Dask": lambda frame: dd.from_pandas(frame, npartitions=2),
    "Dask's index": lambda frame: dd.from_pandas(frame.set_index("firm"), npartitions=2),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("option", ["by", "cluster"])
def test_a_named_column_is_no_feature(holder, option):
    x, y, w, firm = (FRAME[name].to_numpy() for name in ("x", "y", "w", "firm"))
    truth = mmse.fit(x, y, w, **{option: firm})
    for arguments in (
        ("y ~ .", holder(FRAME[["firm", "x", "w", "y"]])),
        (holder(FRAME[["firm", "x", "w"]]), y),
    ):
        found = mmse.fit(*arguments, weights="w", **{option: "firm"})
        assert found.names == ("x",)
        assert_allclose([found.coef, found.stderr], [truth.coef, truth.stderr])


def test_an_index_level_of_y_serves_an_array():
    y = FRAME.set_index("firm").y
    assert mmse.fit(FRAME.x.to_numpy(), y, by="firm").groups.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("cluster", "names"),
    [
        (["firm", "year"], [("firm",), ("year",)]),
        (("firm", "year"), [("firm",), ("year",)]),
        (FRAME[["firm", "year"]], [("firm",), ("year",)]),
        ([FRAME.firm, FRAME.year], [("firm",), ("year",)]),
        (["firm", FRAME.year.to_numpy()], [("firm",), ()]),
        (FRAME[["firm", "year"]].to_numpy(), [(), ()]),
    ],
)
def test_two_columns_are_two_ways_of_clustering(cluster, names):
    ways = read_table(Inputs("y ~ x", FRAME, cluster=cluster), Options()).clusters
    assert [way.names for way in ways] == names
    assert [way.labels[way.codes].tolist() for way in ways] == [[*FRAME.firm], [*FRAME.year]]


def test_groups_keep_the_names_of_their_columns():
    frame = FRAME.assign(late=FRAME.year > 2003)
    for by in ["late", "firm"], frame[["late", "firm"]], [frame.late, frame.firm]:
        fits = mmse.fit("y ~ x", frame, by=by)
        assert (fits.by, fits.groups[1]) == (("late", "firm"), (False, "b"))
    chunked = dd.from_pandas(frame[["late", "firm", "x", "y"]], npartitions=2)
    on_dask = mmse.fit("y ~ .", chunked, by=["late", "firm"])
    assert (on_dask.by, on_dask.groups.tolist()) == (fits.by, fits.groups.tolist())
    assert_allclose(on_dask.coef, fits.coef)


def test_a_whole_index_labels_each_row_with_a_tuple():
    index = pd.MultiIndex.from_arrays([FRAME.firm, FRAME.year > 2003])
    assert mmse.fit("y ~ x", FRAME, by=index).groups[1] == ("a", True)


def test_labels_that_are_also_names_of_columns_stay_labels():
    fits = mmse.fit({"a": [0, 1, 0, 1], "b": [0, 0, 0, 0]}, [0, 1, 0, 2], ridge=1e-9, by=[*"aabb"])
    assert_allclose(fits.coef[:, 0], [1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "frim"}, "for by, the frame has no column 'frim'; did you mean 'firm'"),
        ({"by": ["firm", "yaer"]}, "no column 'yaer'; did you mean 'year'"),
        ({"weights": "size"}, "for weights, the frame has no column 'size'"),
        ({"weights": "firm"}, "'firm' has 'a', which is not a number"),
        ({"cluster": ["firm", "year", "w"]}, "clustered one way or two"),
        ({"cluster": [FRAME.firm, FRAME.year[::-1]]}, "same index in different orders"),
        ({"by": [1, 2]}, "by has 2 labels; give one for each of 24 rows"),
        ({"by": [FRAME.firm.to_numpy(), np.arange(3)]}, "by needs columns of one length"),
    ],
)
def test_bad_names_and_columns(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mmse.fit("y ~ x", FRAME, **options)


def test_a_name_needs_a_frame():
    with pytest.raises(TypeError, match="the data have no named columns"):
        mmse.fit([1, 2, 3], [1, 2, 4], by="firm")
