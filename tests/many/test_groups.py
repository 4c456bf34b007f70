"""Groups of one table: their labels, and their moments."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose, assert_array_equal

import mmse

LABELS = {
    "integers": lambda k: (k - 5) * 2**59,
    "floats": lambda k: k / 4,
    "text": lambda k: [f"g{i:02}" for i in k],
    "pandas": lambda k: pd.Series([f"g{i:02}" for i in k], dtype="category"),
    "polars": lambda k: pl.Series([f"g{i:02}" for i in k]),
    "dates": lambda k: np.datetime64("2020-01-01") + k * np.timedelta64(1, "D"),
    "pairs": lambda k: [(i // 3, "abc"[i % 3]) for i in k.tolist()],
}


@quiet
@pytest.mark.parametrize("kind", LABELS)
def test_groups_of_any_label_order_and_size(kind, tmp_path):
    codes = np.repeat(np.arange(12), [1, 1, 1, 1, 2, 3, 30, 31, 32, 33, 90, 200])
    X, y, rng = table(codes.shape)
    codes = rng.permutation(codes)
    fits = mmse.fit(X, y, by=LABELS[kind](codes))
    labels = list(LABELS[kind](np.arange(12)))
    singles = {k: mmse.fit(X[codes == k], y[codes == k]) for k in (0, 4, 6, 11)}
    fits.save(tmp_path / "fits.json")
    for copy in fits, mmse.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits)):
        assert list(copy.groups) == labels
        assert_array_equal(copy.coef, fits.coef)
        assert_members(copy, singles, "coef intercept mse rank stderr")
    assert_allclose(fits.group(labels[6]).coef, singles[6].coef)
    assert_allclose(
        fits.predict(X, by=LABELS[kind](codes))[codes == 6], singles[6].predict(X[codes == 6])
    )
    assert_array_equal(fits.table()["rows"], np.bincount(codes))
    assert len(str(fits).splitlines()) < 15


@quiet
@pytest.mark.parametrize("intercept", [True, False])
def test_groups_of_a_frame_with_formulas_gaps_chunks_and_dask(intercept):
    X, y, rng = table((300,))
    frame = pd.DataFrame({"a": X[:, 0], "c": np.repeat(list("wvu"), 100), "y": y})
    frame["firm"] = rng.choice(list("pqrst"), 300)
    frame.loc[:40, "firm"] = "early"
    frame.loc[70, "a"], frame.loc[80, "firm"] = np.nan, None
    options = {"missing": "drop", "intercept": intercept}
    single = mmse.fit("y ~ a + c", frame[frame.firm == "q"], **options)
    with pytest.raises(ValueError, match="by has a missing value at row 80"):
        mmse.fit("y ~ c", frame, by="firm")
    chunks = dd.from_pandas(frame, npartitions=4)
    for fits in (
        mmse.fit("y ~ .", frame, by="firm", **options),
        mmse.fit(frame[["a", "c", "firm"]], frame.y, by="firm", **options),
        mmse.fit("y ~ a + c", chunks, by="firm", **options),
        mmse.fit(chunks[["a", "c"]], chunks.y, by=chunks.firm, **options),
    ):
        assert list(fits.groups) == ["early", *"pqrst"] and fits.dropped == 2
        assert_members(fits, {2: single}, "coef intercept mse r2 stderr")
        rows = frame[frame.firm == "q"].dropna()
        assert_allclose(fits.predict(rows, by="firm"), single.predict(rows))
    rolled = mmse.rolling("y ~ a + c", frame, 250, 200, **options)
    assert_members(rolled, {299: mmse.fit("y ~ a + c", frame[50:], **options)})
    assert rolled.table().index.equals(frame.index)


def test_groups_of_an_arrow_table_in_pieces():
    X, y, _ = table((60,), 1)
    whole = pa.table({"x": X[:, 0], "g": np.arange(60) % 4})
    fits = mmse.fit(pa.concat_tables([whole[:25], whole[25:]]), y, by="g")
    assert_members(fits, {3: mmse.fit(X[3::4], y[3::4])}, "coef condition error_covariance bic")


@quiet
def test_a_member_counts_as_dropped_only_its_rows_with_a_missing_value():
    X, y, rng = table((4, 12))
    w, order = np.ones(y.shape), rng.permutation(48)
    w[:, 3] = 0
    y[2] = X[2].sum(axis=-1)  # hard
    y[1, 5] = y[2, 0] = y[2, 11] = y[3, 3] = np.nan
    flat = X.reshape(48, 3), y.ravel(), w.ravel()
    for fits in (
        mmse.fit(X, y, w, missing="drop"),
        mmse.fit(*(a[order] for a in flat), by=order // 12, missing="drop"),
        mmse.rolling(*flat[:2], 12, 6, weights=flat[2], missing="drop")[11::12],
    ):
        assert [fit.dropped for fit in fits] == [0, 1, 2, 0]


def make_panel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.arange(60) % 2, "b": np.arange(60) // 2 % 2})
    frame["x"] = rng.normal(size=60)
    return frame.assign(y=(frame.a + 10 * frame.b) * frame.x + rng.normal(size=60))


def test_the_columns_of_by_are_matched_by_name():
    frame = make_panel()
    fits = mmse.fit("y ~ x", frame, by=["a", "b"])
    assert fits.by == fits[1:].by == ("a", "b")
    own = [fits.group((row.a, row.b)).predict({"x": row.x}) for row in frame.itertuples()]
    for by in ["b", "a"], fits.by, frame[["b", "a"]]:
        assert_allclose(fits.predict(frame, by=by), own)
    first = mmse.Moments.from_samples("y ~ x", frame[:30], by=["a", "b"])
    second = mmse.Moments.from_samples("y ~ x", frame[30:], by=["b", "a"])
    assert_allclose(mmse.solve((first + second).centered()).coef, fits.coef)
    with pytest.raises(ValueError, match="the groups are by 'a', 'b', not by 'a', 'c'"):
        fits.predict(frame.assign(c=frame.b), by=["a", "c"])


def test_moments_with_a_repeated_group_are_not_added():
    fits = mmse.fit("y ~ x", make_panel(), by="a")
    repeated = fits[[0, 0, 1]].moments
    for first, second in (repeated, fits.moments), (fits.moments, repeated):
        with pytest.raises(ValueError, match="the group 0 more than once"):
            first + second
    assert_array_equal((fits[[1, 0]].moments + fits[:1].moments).count, [60, 30])


def test_counts_are_the_rows_that_were_fitted():
    X, y, _ = table((12,), 1)
    y[[0, 9, 10, 11]] = np.nan
    options = {"by": np.arange(12) // 3, "missing": "drop"}
    assert_array_equal(mmse.fit(X, y, **options).count, [2, 3, 3, 0])
    fits = mmse.fit(X, y, np.full(12, 5), weight_type="frequency", **options)
    assert_array_equal(fits[::-1].count, [0, 15, 15, 10])


def test_a_mean_for_each_group_and_window():
    frame = make_panel()
    means = frame.groupby("a").y
    fits = mmse.fit("y ~ 1", frame, by="a")
    assert_allclose([fits.intercept, fits.intercept_stderr], [means.mean(), means.sem()])
    assert_allclose(fits.predict(frame, by="a"), means.transform("mean"))
    assert_allclose(fits.predict_interval(frame[:2], mean=True, by="a"), fits.intercept_conf_int())
    assert_allclose(mmse.rolling("y ~ 1", frame, 7).intercept, frame.y.rolling(7).mean())
